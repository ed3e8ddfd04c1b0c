"""The guard: what it learns, what it stores and what it says of a text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self
from unicodedata import normalize

from gadfly.text.constraints.protected import compile_patterns, find_protected

ODDITIES = ("disguises",)
"""What each number of `Guard.oddities` counts."""


class Correction(NamedTuple):
    """`text[start:end]` is read as `meant`."""

    start: int
    end: int
    meant: str
    disguised: bool
    """Whether no slip of the finger or honest style gives what was written."""


class Guard:
    def __init__(self, protect: Sequence[str] = ()) -> None:
        self.protect = tuple(protect)
        self._patterns = compile_patterns(protect)

    @classmethod
    def learn(cls, texts: Iterable[str], protect: Sequence[str] = ()) -> Self:
        return cls(protect)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(record["protect"])

    def to_record(self) -> dict[str, Any]:
        return {"protect": list(self.protect)}

    def corrections(self, text: str) -> list[Correction]:
        spans = find_protected(text, self._patterns)
        return [
            Correction(*word.span(), plain, True)
            for word in re.finditer(r"\S+", text)
            if (plain := normalize("NFKC", word.group())) != word.group()
            and not any(span.start < word.end() and word.start() < span.end for span in spans)
        ]

    def restore(self, text: str) -> str:
        return corrected(text, self.corrections(text))

    def oddities(self, text: str) -> tuple[float, ...]:
        return (float(len(self.corrections(text))),)


def corrected(text: str, corrections: Sequence[Correction]) -> str:
    pieces, done = [], 0
    for correction in corrections:
        pieces += [text[done : correction.start], correction.meant]
        done = correction.end
    return "".join([*pieces, text[done:]])
