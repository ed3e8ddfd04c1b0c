"""The stored form of settings, which stays the same when fields are added or renamed."""

from collections.abc import Iterable
from dataclasses import field, fields, replace
from typing import Any, TypeVar

Value = TypeVar("Value")
_FORMER = "in format 1"


def added_later(default: Value, *, formerly: Any = ...) -> Value:
    """A field that format 1 lacks. `formerly` is the value that gives format 1's behaviour.

    At that value it is not stored, so the names of older runs and sweeps still hold.
    """
    return field(default=default, metadata={_FORMER: default if formerly is ... else formerly})


def stored_fields(value: Any) -> dict[str, Any]:
    """Of a dataclass, for a run's record or a folder's name."""
    return {
        each.name: getattr(value, each.name)
        for each in fields(value)
        if getattr(value, each.name) != each.metadata.get(_FORMER, ...)
    }


def as_formerly(settings: Any, stored: Iterable[str] = ()) -> Any:
    """With the older behaviour for each setting that is at its default, and is not in `stored`."""
    return replace(
        settings,
        **{
            each.name: each.metadata[_FORMER]
            for each in fields(settings)
            if _FORMER in each.metadata
            and each.name not in stored
            and getattr(settings, each.name) == each.default
        },
    )
