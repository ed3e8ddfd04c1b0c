"""The stored form of settings, which stays the same when fields are added or renamed."""

from collections.abc import Mapping
from dataclasses import Field, field, fields, is_dataclass, replace
from typing import Any, TypeVar

Value = TypeVar("Value")
_FORMER, _FORMER_DEFAULT, _STORED_AS = "in format 1", "default in format 1", "stored as"


def added_later(
    default: Value,
    *,
    formerly: Any = ...,
    metadata: Mapping[str, Any] | None = None,
    repr: bool = True,
) -> Value:
    """A field that format 1 lacks. `formerly` is the value that gives format 1's behaviour.

    Settings that all behave as in format 1 are stored as then, so older runs keep their names.
    """
    former = default if formerly is ... else formerly
    return field(default=default, repr=repr, metadata={**(metadata or {}), _FORMER: former})


def former_default(value: Any) -> dict[str, Any]:
    """The metadata of a field that format 1 stored too, with another default."""
    return {_FORMER_DEFAULT: value}


def stored_as(name: str) -> dict[str, str]:
    """The metadata of a field that has been renamed since it was first stored."""
    return {_STORED_AS: name}


def stored_name(setting: Field) -> str:
    return setting.metadata.get(_STORED_AS, setting.name)


def stored_fields(value: Any) -> dict[str, Any]:
    """Of a dataclass and those inside it, for a run's record or a folder's name."""
    former = [e for e in fields(value) if getattr(value, e.name) == e.metadata.get(_FORMER, ...)]
    changed = [e for e in fields(value) if e.metadata.get(_FORMER, e.default) != e.default]
    if any(each not in former for each in changed):  # A new run, whose user chose such a value.
        former = [each for each in former if each not in changed]
    return {
        stored_name(each): stored_fields(own)
        if is_dataclass(own := getattr(value, each.name))
        else own
        for each in fields(value)
        if each not in former
    }


def as_formerly(settings: Any, stored: Mapping[str, Any] | None = None) -> Any:
    """With the older behaviour for each setting at its default, unless `stored` says otherwise."""
    stored, older = stored or {}, {}
    for each in fields(settings):
        if getattr(settings, each.name) != each.default:
            continue
        if _FORMER in each.metadata and each.name not in stored:
            older[each.name] = each.metadata[_FORMER]
        elif (former := each.metadata.get(_FORMER_DEFAULT)) and stored.get(
            each.name, former
        ) == former:
            older[each.name] = former
    return replace(settings, **older)
