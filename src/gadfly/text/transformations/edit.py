"""One change to one word, and sets of them."""

from collections.abc import Iterable
from enum import Enum
from operator import attrgetter
from typing import NamedTuple


class Kind(Enum):
    """What an edit does to its word. The limits judge each kind by its own rules."""

    TYPO = "typo"
    SWAP = "swap"
    INSERTION = "insertion"
    FORMAT = "format"
    OWN = "own"
    """From a user's operation, whose author vouches that it keeps the meaning."""
    PROBE = "probe"
    """Only for asking what a word is worth: never part of a success."""


class Edit(NamedTuple):
    position: int
    """The word's index in its text."""
    start: int
    end: int
    replacement: str
    operation: str
    kind: Kind


Candidate = tuple[Edit, ...]
_START = attrgetter("start")


def apply_edits(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with the edits, which must lie inside it, and nothing else changed."""
    pieces = []
    for edit in sorted(edits, key=_START):
        pieces += [text[start : edit.start], edit.replacement]
        start = edit.end
    return "".join([*pieces, text[start:end]])
