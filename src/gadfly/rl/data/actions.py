"""Reads a file's actions, which are amounts, or choices that it calls by numbers, ids or names."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.data.columns import names_ids
from gadfly.rl.data.formats.base import Contents
from gadfly.rl.data.logs import MOST_CHOICES, Choices, are_whole, choices_among
from gadfly.rl.data.values import Labels, as_numbers, as_rows, labels_of

_LARGEST_EXACT = 2**24  # In single precision.


@dataclass(frozen=True)
class LoggedActions:
    values: np.ndarray
    choices: Choices | None
    names: list[str] = field(default_factory=list)
    """The file's own name for each choice."""
    are_numbered: bool = False
    """Whether the values are gadfly's own numbers for those names."""


def read_actions(
    contents: Contents,
    columns: Sequence[str],
    count: int,
    discrete: bool | None,
    *,
    likely_choices: bool,
) -> LoggedActions:
    """Read the action columns, and decide whether they are discrete unless `discrete` says.

    With `likely_choices`, whole numbers are discrete unless there are too many different ones.
    """
    are_ids = discrete is not False and any(map(names_ids, columns))
    parts = []
    for name in columns:
        try:
            parts.append(as_rows(name, contents.load(name), count))
        except InputError:
            if not are_ids:
                raise
            return _numbered(_labels(contents, columns, count))  # Such as 17, 18 and 18b.
    if discrete is not False and any(part.dtype.kind in "OSU" for part in parts):
        labels = _labels(contents, columns, count)
        if (numbers := _whole_numbers(labels.names)) is None:
            return _numbered(labels)
        parts, discrete = [numbers[labels.codes][:, None]], True
    if len(parts) == 1 and parts[0].shape[1] == 1 and discrete is not False:
        column = parts[0]
        if (are_ids or likely_choices) and column.dtype.kind in "iuf" and are_whole(column):
            discrete = discrete or are_ids or len(np.unique(column)) <= MOST_CHOICES or None
        if discrete and column.dtype.kind in "iuf" and np.abs(column).max() > _LARGEST_EXACT:
            return _numbered(_labels(contents, columns, count))
    pairs = zip(columns, parts, strict=True)
    values = np.hstack([as_numbers(*pair, count).astype(np.float32, copy=False) for pair in pairs])
    if (choices := choices_among(values, discrete)) is None:
        return LoggedActions(values, None)
    names = [", ".join(map(_written, action)) for action in choices.actions]
    if values.shape[1] == 1:
        labels = _labels(contents, columns, count)
        rows = np.unique(values[:, 0], return_index=True)[1]
        names = [str(name).removesuffix(".0") for name in labels.names[labels.codes[rows]]]
    return LoggedActions(values, choices, names)


def numbered_like(
    contents: Contents, columns: Sequence[str], count: int, names: list[str]
) -> np.ndarray:
    """Return actions with the numbers that their `names` have in other logs, or -1 for new ones."""
    labels, numbers = _labels(contents, columns, count), {n: at for at, n in enumerate(names)}
    known = [numbers.get(str(name), -1) for name in labels.names]
    return np.array(known, np.float32)[labels.codes, None]


def _labels(contents: Contents, columns: Sequence[str], count: int) -> Labels:
    first, *others = (labels_of(contents, name, count) for name in columns)
    if not others:
        return first
    parts = [first, *others]
    rows, codes = np.unique(np.column_stack([p.codes for p in parts]), axis=0, return_inverse=True)
    names = [", ".join(str(p.names[at]) for p, at in zip(parts, row, strict=True)) for row in rows]
    return Labels(codes.ravel(), np.array(names))


def _numbered(labels: Labels) -> LoggedActions:
    distinct, numbers = np.unique(labels.names, return_inverse=True)
    choices = choices_among(np.arange(len(distinct), dtype=np.float32)[:, None], True)
    values = numbers.astype(np.float32)[labels.codes, None]
    return LoggedActions(values, choices, list(map(str, distinct)), are_numbered=True)


def _whole_numbers(names: np.ndarray) -> np.ndarray | None:
    """Return the names as integers if all spell one, since ReAgent writes action 1 as "1"."""
    with suppress(ValueError, OverflowError):
        if ((numbers := names.astype(np.int64)).astype(str) == names).all():
            return numbers
    return None


def _written(value: np.floating) -> str:
    return np.format_float_positional(value, trim="-")
