"""The stored form of settings, which stays the same when fields are added or renamed."""

from collections.abc import Iterable, Mapping
from dataclasses import Field, field, fields, is_dataclass, replace
from typing import Any, TypeVar

Value = TypeVar("Value")
_FORMER, _STORED_AS = "in format 1", "stored as"


def added_later(
    default: Value, *, formerly: Any = ..., metadata: Mapping[str, Any] | None = None
) -> Value:
    """A field that format 1 lacks. `formerly` is the value that gives format 1's behaviour.

    At that value it is not stored, so the names of older runs and sweeps still hold.
    """
    former = default if formerly is ... else formerly
    return field(default=default, metadata={**(metadata or {}), _FORMER: former})


def stored_as(name: str) -> dict[str, str]:
    """The metadata of a field that has been renamed since it was first stored."""
    return {_STORED_AS: name}


def stored_name(setting: Field) -> str:
    return setting.metadata.get(_STORED_AS, setting.name)


def stored_fields(value: Any) -> dict[str, Any]:
    """Of a dataclass and those inside it, for a run's record or a folder's name."""
    return {
        stored_name(each): stored_fields(own) if is_dataclass(own) else own
        for each in fields(value)
        if (own := getattr(value, each.name)) != each.metadata.get(_FORMER, ...)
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
