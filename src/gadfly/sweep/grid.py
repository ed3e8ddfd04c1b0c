"""A TOML grid, checked and expanded into points. Its keys are the settings' own fields."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from gadfly.errors import InputError
from gadfly.schema.rl_settings import LogColumns, RlSettings
from gadfly.schema.text_settings import TextSettings, TrainSettings

Settings = TypeVar("Settings", LogColumns, RlSettings, TextSettings, TrainSettings)

_INPUTS = {"data": str, "include": tuple[str, ...]}
_TYPES: dict[str, dict[str, Any]] = {
    "text": _INPUTS
    | {"test": str, "model": str}
    | get_type_hints(TrainSettings)
    | get_type_hints(TextSettings),
    # An audit of several learners is as many audits of one.
    "rl": _INPUTS | get_type_hints(RlSettings) | {"learner": str},
}
_NOT_FOR_GRIDS = {
    "workers": "Give the command --workers.",
    "fail_under": "A sweep measures. To gate on a result, run that audit alone.",
    "max_false_positives": "A sweep measures. To gate on a result, run that audit alone.",
    "family_texts": 'List the families to try, as in family = [["typo"], ["unicode"]].',
    "defence": 'Run that audit alone, or list learner = "riql".',
    "trusted_share": "It belongs to a defence. Run that audit alone.",
    "curve": "List the budgets to try, as in rate = [0.03, 0.1, 0.3].",
    "unseen": 'List the attacks that know the scan, as in attack = ["stealth", "stealth-mirror"].',
    "policy": "A sweep shares what the attacks learn by itself.",
    **dict.fromkeys(
        (
            f"{role}{part}"
            for role in ("paraphraser", "judge")
            for part in ("", "_model", "_header")
        ),
        "Run that audit alone.",
    ),
    "judge_all": "Run that audit alone.",
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
# `header` and `request` may hold a key.
_NEVER_SHOWN = ("header", "request", "include", "seed", "seeds")


@dataclass(frozen=True)
class Point:
    """One value from each axis of a table."""

    half: str
    place: str
    """The table that it came from."""
    values: Mapping[str, Any]

    def settings(self, kind: type[Settings], **fixed: Any) -> Settings:
        given = {f.name: self.values[f.name] for f in fields(kind) if f.name in self.values}
        return kind(**given | fixed)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name the table in an error about its values, and call each flag by its key."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.place}: {in_keys(str(error))}") from error


def read_grid(path: Path) -> list[Point]:
    try:
        grid = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    points: list[Point] = []
    for half, entry in grid.items():
        tables = entry if isinstance(entry, list) else [entry]
        if half not in _TYPES or not all(isinstance(table, dict) for table in tables):
            raise InputError(f"{path} has {half!r} at its top. Put keys under [text] or [rl].")
        for number, table in enumerate(tables, start=1):
            place = f"{path.name}, [{half}]" + (f" number {number}" if len(tables) > 1 else "")
            points += _expand(half, place, table)
    if not points:
        raise InputError(f"{path} holds no grid. Add a [text] or an [rl] table.")
    return points


def shown_keys(points: list[Point]) -> list[str]:
    """The keys that tell the cells of the table apart."""
    keys = dict.fromkeys(key for point in points for key in point.values)
    return [key for key in keys if key not in _NEVER_SHOWN]


def in_keys(message: str) -> str:
    """`--max-texts` becomes `max_texts`."""

    def key_of(flag: re.Match) -> str:
        key = flag[1].replace("-", "_")
        is_key = key not in _NOT_FOR_GRIDS and any(key in known for known in _TYPES.values())
        return f"`{key}`" if is_key else flag[0]

    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", key_of, message)


def _expand(half: str, place: str, table: dict[str, Any]) -> list[Point]:
    with Point(half, place, {}).blamed():
        axes = {key: _axis(key, value, _TYPES[half]) for key, value in table.items()}
        if "data" not in axes:
            raise InputError('`data` is missing. Add data = "FILE".')
        values = (dict(zip(axes, each, strict=True)) for each in product(*axes.values()))
        points = [Point(half, place, each) for each in values]
        for point in points:
            _check_values(point)
    return points


def _axis(key: str, value: Any, types: dict[str, Any]) -> list[Any]:
    if key not in types:
        near = get_close_matches(key, set(types) - set(_NOT_FOR_GRIDS), n=1)
        fix = f"Did you mean `{near[0]}`?" if near else "The audit's --help lists its settings."
        raise InputError(f"There is no key {key!r}. {fix}")
    if key in _NOT_FOR_GRIDS:
        raise InputError(f"`{key}` has no place in a grid. {_NOT_FOR_GRIDS[key]}")
    if value == []:
        raise InputError(f"`{key}` is an empty list. Give it a value, or remove it.")
    kind, options = types[key], _listed(value)
    if get_origin(kind) is not tuple:
        return [_converted(key, option, kind) for option in options]
    # Such a setting is a list itself, so its axis is a list of lists.
    lists = options if all(isinstance(option, list) for option in options) else [options]
    return [tuple(_converted(key, item, get_args(kind)[0]) for item in each) for each in lists]


def _converted(key: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, UnionType) or NoneType in get_args(kind):
        kind = get_args(kind)[0]
    if kind is Path or get_origin(kind) is Literal:
        kind = str
    # A label or a column may be a number.
    if type(value) is kind or (type(value) is int and kind in (float, str)):
        return kind(value)
    found = "of the wrong type" if key in ("header", "request", "model") else repr(value)
    raise InputError(f"`{key}` is {found}. Give {_KINDS[kind]}.")


def _check_values(point: Point) -> None:
    if point.half == "rl":
        point.settings(RlSettings)
        return
    point.settings(TextSettings)
    point.settings(TrainSettings)
    training = [f.name for f in fields(TrainSettings) if f.name in point.values.keys() - {"seed"}]
    if training and "model" in point.values:
        raise InputError(
            f"`model` names a finished model, and `{training[0]}` is for one to train. "
            "Give each a [[text]] table of its own."
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
