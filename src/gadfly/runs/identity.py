"""What a result belongs to: the stored form of settings, and the hash of a model or of code."""

import hashlib
from collections.abc import Iterable
from dataclasses import field, fields
from pathlib import Path
from typing import Any, TypeVar

from gadfly.runs.files import file_digest

Value = TypeVar("Value")


def added_later(default: Value) -> Value:
    """A field that format 1 lacks. At its default it is not stored, so older names still hold."""
    return field(default=default, metadata={"added_later": True})


def stored_fields(value: Any) -> dict[str, Any]:
    """Of a dataclass, for a run's record or a folder's name."""
    return {
        each.name: getattr(value, each.name)
        for each in fields(value)
        if "added_later" not in each.metadata or getattr(value, each.name) != each.default
    }


def files_digest(files: Iterable[Path]) -> str:
    """Of what the files hold, wherever they lie. One file has its own hash."""
    digests = sorted(map(file_digest, set(files)))
    return (
        digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    )
