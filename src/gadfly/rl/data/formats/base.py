"""What a format offers."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gadfly.errors import InputError
from gadfly.schema.notices import Notice

Arrays = dict[str, np.ndarray]
Notes = Mapping[str, str]
"""Strings stored beside the columns, where other readers do not trip over them."""
NOTE_PREFIX = "gadfly_"


@dataclass(frozen=True)
class Declared:
    """What a file says about its logs, where its format has a place for it."""

    discrete: bool | None = None
    env: str | None = None
    references: tuple[float, float] | None = None
    """The returns that count as scores of 0 and 100."""
    env_spec: Mapping[str, Any] = field(default_factory=dict)
    """Gymnasium's record of how the simulator was made. It is data, and never run."""


@dataclass(frozen=True)
class Contents:
    """Columns load one by one, so that those which are not needed cost nothing and cannot fail."""

    names: list[str]
    """A part of a dictionary is named like `observations/position`."""
    load: Callable[[str], np.ndarray]
    notes: Notes = field(default_factory=dict)
    declared: Declared = Declared()
    warnings: list[Notice] = field(default_factory=list)
    require_room: Callable[[Sequence[str]], None] = lambda names: None
    """Refuses, before any of these columns is loaded, if together they are past the limits."""


class Format(Protocol):
    name: str
    suffixes: tuple[str, ...]

    def recognises(self, path: Path) -> bool: ...

    def open(self, path: Path) -> AbstractContextManager[Contents]: ...

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        """Write `out` whole or not at all. All but the rewards and these notes is carried over."""


def array_size(shape: Sequence[int], kind: np.dtype) -> int:
    """In bytes, once its values are numbers of at least 32 bits."""
    return math.prod(shape) * max(kind.itemsize, 4)


def own_notes(entries: Mapping[str, Any]) -> Notes:
    return {name: str(entries[name]) for name in entries if name.startswith(NOTE_PREFIX)}


def end_flags(lengths: Sequence[int], terminated: Sequence[bool]) -> Arrays:
    """An episode that did not end in a terminal state timed out, whatever its file says."""
    if not sum(lengths):
        raise InputError("The logs have no rows.")
    is_last = np.diff(np.repeat(np.arange(len(lengths)), lengths), append=-1) != 0
    terminals = is_last & np.repeat(terminated, lengths)
    return {"terminals": terminals, "timeouts": is_last & ~terminals}


def split_like(rewards: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    return np.split(rewards, np.cumsum(lengths)[:-1])
