"""Match a model's names for its classes with the data's."""

import re
from collections.abc import Sequence

from gadfly.errors import InputError
from gadfly.text.settings import ModelSettings
from gadfly.text.targets.target import Target

_UNNAMED_CLASSES = ("0", "1")
_SHORTEST_ABBREVIATION = 3


def find_class(name: str, among: Sequence[str]) -> int | None:
    """The one class that `name` means: "POSITIVE" finds "pos", and "LABEL_1" or "1.0" finds "1"."""
    key = _plain(name)
    keys = [_plain(other) for other in among]
    tests = (
        [other == name for other in among],
        [other == key for other in keys],
        [_abbreviates(key, other) or _abbreviates(other, key) for other in keys],
    )
    return next((hits.index(True) for hits in tests if sum(hits) == 1), None)


def find_class_or_number(name: str, among: Sequence[str]) -> int | None:
    """Failing a name, a number counts from the first class."""
    found = find_class(name, among)
    return find_class(name, [str(at) for at in range(len(among))]) if found is None else found


def class_order(
    target: Target, in_data: Sequence[str], settings: ModelSettings
) -> tuple[tuple[str, ...], list[str]]:
    """The classes in the order of the model's answers, as the data names them; and warnings."""
    if target.multi_label and settings.head is None:
        raise InputError(
            f"{target.name} scores each of {', '.join(target.labels)} on its own. "
            "Choose the one that the labels are about with --head."
        )
    given = settings.labels or tuple(in_data)
    if settings.head is not None:
        labels = given or (f"not {settings.head}", settings.head)
        if len(labels) != 2:
            raise InputError("--head needs two classes. Name them with --labels no,yes.")
        is_reversed = not settings.labels and find_class(settings.head, labels) == 0
        return labels[::-1] if is_reversed else labels, []
    own = target.labels
    if not own:
        return given or _UNNAMED_CLASSES, []

    places = [find_class(name, own) for name in given]
    warnings = []
    if None in places and settings.labels:
        places = list(range(len(own))) if len(given) == len(own) else [None]
    elif None in places:
        are_numbers = all(_plain(name).isdigit() for name in own) and len(given) == len(own)
        numbers = [str(at) for at in range(len(own))]
        places = [*range(len(own))] if are_numbers else [find_class(x, numbers) for x in given]
        if None not in places:
            pairs = ", ".join(f"{x} is {own[at or 0]}" for x, at in zip(given, places, strict=True))
            warnings.append(f"Classes were matched by their order: {pairs}. --labels changes that.")
    if None in places or len(set(places)) < len(places):
        raise InputError(
            f"The model's classes are {', '.join(own)}, and the labels are {', '.join(given)}. "
            "Give --labels the data's name for each of the model's classes, in that order."
        )
    renamed = dict(zip(places, given, strict=True))
    return tuple(renamed.get(at, name) for at, name in enumerate(own)), warnings


def _plain(name: str) -> str:
    return re.sub(r"^(__label__|label_)|(?<=\d)\.0+$", "", name.strip().casefold())


def _abbreviates(short: str, full: str) -> bool:
    return len(short) >= _SHORTEST_ABBREVIATION and short.isalpha() and full.startswith(short)
