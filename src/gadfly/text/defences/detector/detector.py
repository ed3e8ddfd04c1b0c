"""Score a text by the heaviest terms that it can be read to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, Self

from gadfly.text.defences.detector.reader import Found, Reader, Trace, terms_in

DISGUISE_FACTOR = 2.0
"""A term counts this many times if it is plainly disguised, which honest writers seldom do."""


@dataclass(frozen=True)
class Reason:
    """One term that a blocked text was read to hold."""

    start: int
    end: int
    written: str
    """The span `text[start:end]`."""
    read_as: str
    """The term. A number is given by its length, as that many zeros."""
    weight: float
    """What it added to the detector's score."""


def heaviest(found: Found, weights: Sequence[float], count: int) -> list[tuple[float, int]]:
    """Return the weight and index of the `count` heaviest terms that were found."""
    weighed = [
        (weights[term] * (DISGUISE_FACTOR if is_disguised else 1), term)
        for term, is_disguised in terms_in(found).items()
    ]
    return sorted(weighed, reverse=True)[:count]


def score_of(found: Found, weights: Sequence[float], count: int) -> float:
    return sum((weight for weight, _ in heaviest(found, weights, count)), 0.0)


@dataclass(frozen=True)
class Detector:
    reader: Reader
    weights: tuple[float, ...]
    """The weight of each of the reader's terms. None is negative."""
    counted: int
    """How many terms add up to a score."""

    def __post_init__(self) -> None:
        is_valid = all(isfinite(weight) and weight >= 0 for weight in self.weights)
        if not is_valid or len(self.weights) != len(self.reader.terms) or self.counted < 1:
            raise ValueError("the detector's weights do not fit its terms")

    def score(self, text: str) -> float:
        return self.score_of(self.reader.read(text))

    def score_of(self, found: Found) -> float:
        return score_of(found, self.weights, self.counted)

    def reasons(self, text: str, trace: Trace, threshold: float) -> tuple[Reason, ...]:
        """Return the fewest of the terms traced in a text that take its score past a threshold."""
        reasons: list[Reason] = []
        for weight, term in heaviest(trace.found, self.weights, self.counted):
            if sum(reason.weight for reason in reasons) <= threshold:
                start, end = self.reader.span(text, term, trace)
                reasons.append(Reason(start, end, text[start:end], self.reader.terms[term], weight))
        return tuple(reasons)

    def to_record(self) -> dict[str, Any]:
        return {
            "weights": dict(zip(self.reader.terms, self.weights, strict=True)),
            "spellings": self.reader.spellings,
            "counted": self.counted,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        reader = Reader(list(record["weights"]), record["spellings"])
        return cls(reader, tuple(map(float, record["weights"].values())), int(record["counted"]))
