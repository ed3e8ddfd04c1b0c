"""The constraints on a whole set of edits. A profile of limits lists those that it wants."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from gadfly.text.constraints.measures import MeasuredText
from gadfly.text.constraints.protected import count_links
from gadfly.text.transformations.edit import (
    SMALL,
    Candidate,
    Kind,
    apply_edits,
    in_order,
    small_edits,
)

Constraint = Callable[[MeasuredText, Candidate], bool]

# This margin keeps rounding in the running sum from passing a text that a fresh encoding fails.
_ROUNDING = 1e-5


def are_apart(candidate: Candidate) -> bool:
    if len({edit.position for edit in candidate}) < len(candidate):
        return False
    return all(edit.kind in SMALL for edit in candidate) or all(
        left.end <= right.start for left, right in pairwise(in_order(candidate))
    )


def makes_no_link(text: MeasuredText, candidate: Candidate) -> bool:
    """Return whether the edits leave the text with no more links and mentions than it had."""
    links = count_links(apply_edits(text.text, candidate))
    return not links or links <= count_links(text.text)


@dataclass(frozen=True)
class ShareOfWords:
    """This limits edits of these kinds to covering or adding a share of the original's words."""

    kinds: tuple[Kind, ...]
    share: float
    always: int
    """The number of words that may be edited however short the text is."""

    def most(self, words: int) -> int:
        return max(self.always, int(self.share * words + _ROUNDING))

    def __call__(self, text: MeasuredText, candidate: Candidate) -> bool:
        counted = [edit for edit in candidate if edit.kind in self.kinds]
        return sum(map(text.words_in, counted)) <= self.most(len(text.words))


@dataclass(frozen=True)
class Similarity:
    least: float

    def __call__(self, text: MeasuredText, candidate: Candidate) -> bool:
        small = small_edits(candidate)
        return not small or text.similarity(small) >= self.least + _ROUNDING


@dataclass(frozen=True)
class SpellingRate:
    most: float

    def __call__(self, text: MeasuredText, candidate: Candidate) -> bool:
        return text.spelling_rate(candidate) <= self.most


@dataclass(frozen=True)
class GrammarRate:
    most: float

    def __call__(self, text: MeasuredText, candidate: Candidate) -> bool:
        return text.grammar_rate(candidate) <= self.most


@dataclass(frozen=True)
class NewGrammarErrors:
    most: int

    def __call__(self, text: MeasuredText, candidate: Candidate) -> bool:
        return text.adds_at_most(self.most, small_edits(candidate))
