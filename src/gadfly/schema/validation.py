"""The checks on settings. Python callers get those that the command line makes, in its words."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from gadfly.errors import InputError


def _rule(wording: str, allows: Callable[[float], bool]) -> dict[str, Any]:
    return {"rule": (wording, allows)}


POSITIVE = _rule("above 0", lambda value: 0 < value < inf)
NOT_NEGATIVE = _rule("of 0 or more", lambda value: 0 <= value < inf)
FRACTION = _rule("from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = _rule("above 0 and at most 1", lambda value: 0 < value <= 1)
BELOW_ONE = _rule("of at least 0 and less than 1", lambda value: 0 <= value < 1)
RATE = _rule("between 0 and 1", lambda value: 0 < value < 1)


@dataclass(frozen=True, kw_only=True)
class Validated:
    """Each field is checked against its type, and against a rule above if that is its metadata."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            if (value := getattr(self, setting.name)) is None:
                continue
            kind: Any = setting.type
            if get_origin(kind) in (Union, UnionType):
                kind = get_args(kind)[0]
            if get_origin(kind) is tuple:
                value = (value,) if isinstance(value, str) or callable(value) else tuple(value)
                for item in value:
                    _check(flag_of(setting.name), item, get_args(kind)[0], None)
            else:
                _check(flag_of(setting.name), value, kind, setting.metadata.get("rule"))
            object.__setattr__(self, setting.name, Path(value) if kind is Path else value)


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _check(flag: str, value: Any, kind: Any, rule: tuple[str, Callable] | None) -> None:
    if callable(value):
        spec = f"{getattr(value, '__module__', 'module')}:{getattr(value, '__name__', 'function')}"
        raise InputError(
            f"Settings name a function in a string. Write {spec!r}, or 'file.py:function'."
        )
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise InputError(f"{flag} is {value!r}. Choose from {', '.join(get_args(kind))}.")
    if kind in (int, float):
        wording, allows = rule or ("", lambda value: True)
        # 1e4 is a whole number too.
        is_number = isinstance(value, Real) and (
            kind is float or isinstance(value, Integral) or float(value).is_integer()
        )
        if not (is_number and allows(value)):
            wanted = f"{'whole ' if kind is int else ''}number {wording}".strip()
            raise InputError(f"{flag} is {value!r}. Give a {wanted}.")
