"""How a setting is declared, and what follows from its declaration.

A setting is one field of a frozen dataclass:

    budget: Annotated[Count, Topic.ATTACKS, DAILY] = 100
    \"\"\"The most queries for each attacked text.\"\"\"

The name gives its flag, its TOML key and its Python keyword. The type says which values are valid,
and the docstring is its help. The `Topic` is its heading in the help, and implies a `Role` unless
the annotation names another. The role says how runs store it, resume with it and compare by it.
"""

import re
import sys
from collections.abc import Container, Hashable
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cache
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
from msgspec import Meta

from gadfly.errors import InputError

Chosen = TypeVar("Chosen", bound="Settings")

_FINITE = sys.float_info.max
Count = Annotated[int, Meta(ge=0, description="a whole number of 0 or more")]
PositiveCount = Annotated[int, Meta(gt=0, description="a whole number above 0")]
NotNegative = Annotated[float, Meta(ge=0, le=_FINITE, description="a number of 0 or more")]
Positive = Annotated[float, Meta(gt=0, le=_FINITE, description="a number above 0")]
Fraction = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Share = Annotated[float, Meta(gt=0, le=1, description="a number above 0 and at most 1")]
BelowOne = Annotated[float, Meta(ge=0, lt=1, description="a number of at least 0 and less than 1")]
Rate = Annotated[float, Meta(gt=0, lt=1, description="a number between 0 and 1")]
_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}

DAILY = "daily"
"""This marks a setting that most users need. The help opens with such settings."""


class Role(Enum):
    """What a setting means for the results of a run."""

    TERM = auto()
    """It sets the attacker's terms. A run stores it, and two audits compare only if it is alike."""
    SETUP = auto()
    """It decides the results and a run stores it, but audits that differ in it still compare."""
    FILE = auto()
    """It names a file. A run stores the hash of the file's content, so the file may move."""
    SECRET = auto()
    """It may hold a key, so it is never stored, printed or quoted in an error."""
    OPERATION = auto()
    """It changes how a run is carried out or judged, but not what it finds. It is not stored."""


class Topic(Enum):
    """A heading in the help, with the usual role of the settings under it."""

    DATA = "Reading the data", Role.SETUP
    MODEL = "Reading the model's answers", Role.SETUP
    SERVER = "Calling the model", Role.OPERATION
    ATTACKS = "The attacks", Role.TERM
    EDITS = "The edits", Role.TERM
    EFFORT = "How much to try", Role.SETUP
    LEARNING = "What the attacks learn", Role.TERM
    ADVISERS = "A paraphraser and a judge", Role.TERM
    DEFENCES = "The defences", Role.SETUP
    TRAINING = "Training", Role.SETUP
    SCORING = "Scoring a policy", Role.SETUP
    GATES = "Gates", Role.OPERATION
    RUNNING = "Running", Role.OPERATION

    def __init__(self, heading: str, role: Role) -> None:
        self.heading, self.role = heading, role


@dataclass(frozen=True)
class Setting:
    """All that is declared about one field of a settings class."""

    name: str
    type: Any
    """The type without the marks of topic and role, and with any limits on its values."""
    default: Any = None
    topic: Topic = Topic.DATA
    role: Role = Role.SETUP
    is_daily: bool = False

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is tuple

    def checked(self, value: Any) -> Any:
        """Return the value in this setting's type, or raise an error that says what to give."""
        if self.is_list:
            is_single = isinstance(value, str) or not hasattr(value, "__iter__")
            return tuple(self._checked(item) for item in ([value] if is_single else value))
        return None if value is None and self.default is None else self._checked(value)

    def _checked(self, value: Any) -> Any:
        if callable(value):
            module, name = (getattr(value, part, "...") for part in ("__module__", "__name__"))
            raise InputError(
                f"Settings name a function in a string. Write '{module}:{name}', "
                "or 'file.py:function'."
            )
        kind = _single_type(self.type)
        value = value.item() if hasattr(value, "dtype") and not value.shape else value
        if kind in (str, Path) and (isinstance(value, str | PathLike) or type(value) is int):
            return kind(str(value))  # A label or a column may be given as a number.
        try:
            # Not strict for a float, because 1e4 is a whole number too.
            return msgspec.convert(value, kind, strict=not isinstance(value, float))
        except (msgspec.ValidationError, TypeError):
            found = "of the wrong type" if self.role is Role.SECRET else repr(value)
            raise InputError(f"{self.flag} is {found}. {_what_to_give(kind)}.") from None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of every command's settings. It checks each value against its declaration."""

    def __post_init__(self) -> None:
        for setting in declared(type(self)).values():
            if (value := getattr(self, setting.name)) is not setting.default:
                self._set(setting.name, setting.checked(value))
        for name, reason in self.refused().items():
            if getattr(self, name) not in (None, (), declared(type(self))[name].default):
                raise InputError(f"{reason} Drop {flag_of(name)}.")

    @classmethod
    def refused(cls) -> dict[str, str]:
        """Return the inherited settings that this class cannot use, each with the reason."""
        return {}

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def deciding(self) -> dict[str, Any]:
        """Return the settings that a run stores, and that the command must repeat to resume it."""
        return {name: getattr(self, name) for name in names_of(type(self), Role.TERM, Role.SETUP)}

    def narrowed(self, kind: type[Chosen], **changes: Any) -> Chosen:
        """Return the part of these settings that `kind` declares, with any changes."""
        return kind(**{name: getattr(self, name) for name in declared(kind)} | changes)


def declared(kind: type[Settings]) -> dict[str, Setting]:
    """Return every setting of a class by name."""
    return _declared(cast(Hashable, kind))


@cache
def _declared(kind: Any) -> dict[str, Setting]:
    settings = {}
    for field in fields(kind):
        base, *marks = get_args(field.type)
        limits = [mark for mark in marks if isinstance(mark, Meta)]
        [topic] = (mark for mark in marks if isinstance(mark, Topic))
        settings[field.name] = Setting(
            name=field.name,
            type=Annotated[base, *limits] if limits else base,
            default=field.default,
            topic=topic,
            role=next((mark for mark in marks if isinstance(mark, Role)), topic.role),
            is_daily=DAILY in marks,
        )
    return settings


def names_of(kind: type[Settings], *roles: Role) -> list[str]:
    """Return the names of a class's settings that have any of these roles."""
    return [name for name, setting in declared(kind).items() if setting.role in roles]


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def flags_as_keys(message: str, keys: Container[str]) -> str:
    """Rewrite a message for a TOML file, so that `--max-texts` becomes `max_texts`."""

    def key_of(flag: re.Match[str]) -> str:
        return f"`{key}`" if (key := flag[1].replace("-", "_")) in keys else flag[0]

    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", key_of, message)


def _single_type(kind: Any) -> Any:
    """Return the type of one item of a list, or of an optional value when it is given."""
    if get_origin(kind) in (tuple, Union, UnionType):
        return next(each for each in get_args(kind) if each is not NoneType)
    return kind


def _what_to_give(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"Choose from {', '.join(get_args(kind))}"
    if get_origin(kind) is Annotated:
        return f"Give {get_args(kind)[1].description}"
    return f"Give {_DESCRIPTIONS.get(kind, 'text in quotes')}"
