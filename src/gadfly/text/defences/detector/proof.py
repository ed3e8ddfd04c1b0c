"""Prove that no mix of respellings and added text can get a text past the detector.

The proof has three steps, and none of them samples.

1. Reading is local. Whatever is read in a piece of text is also read when the piece stands between
   breaks, such as spaces, in a longer text. So added text and edits to other words leave it alone.
2. An attack makes at most one edit to a word, alone or with a neighbour, and such edits are few.
   The prover makes every one of them, and keeps the terms that are read in all the results.
3. No weight is negative, so the score of those terms is a floor under the score of any edited text.
"""

from functools import cache, reduce
from itertools import product
from math import inf
from operator import and_
from typing import NamedTuple

import regex

from gadfly.text.constraints.limits import Constraints
from gadfly.text.defences.detector.characters import UNSPACED
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.detector.edits import Respellings
from gadfly.text.defences.detector.reader import Found
from gadfly.text.language.words import Word

# An edit would break these, so the default limits allow none.
_NEVER_EDITED = ("link", "email")
# No token and no markup can run across one of these.
_BREAK = regex.compile(rf'[\s.,:!?"“”„«»¿¡，。！？、：；{UNSPACED}]', regex.V1)
# A text that may open a comment or a reversed span is broken only by spaces.
_OPENS_MARKUP, _SPACE = regex.compile("[<\u202e]"), regex.compile(r"\s")


class _Sure(NamedTuple):
    """What holds for every form that a word can take."""

    terms: Found
    """The terms that are read in all of them."""
    score: float
    """The lowest score of any of them."""


_NOTHING, _ANYTHING = _Sure(0, 0.0), _Sure(-1, inf)


class Prover:
    def __init__(self, detector: Detector, respellings: Respellings) -> None:
        self._detector, self._respellings = detector, respellings
        self._forms = cache(self._list_forms)
        self._in_all_forms = cache(self._read_all_forms)

    def floor(self, text: str, enough: float = inf) -> float:
        """Return a score below which no edits in the scope can take this text.

        The search for a higher floor ends once it is above `enough`.
        """
        detector, place = self._detector, _Place(text, self._respellings.for_text(text))
        worths, floor, terms = [detector.score(word.text) for word in place.words], 0.0, 0
        for at in sorted(range(len(worths)), key=worths.__getitem__, reverse=True):
            if floor > enough or worths[at] <= (floor if detector.counted == 1 else 0):
                break
            sure = self._sure_at(place, at)
            terms |= sure.terms
            floor = max(floor, sure.score, detector.score_of(terms))
        return floor

    def _sure_at(self, place: "_Place", at: int) -> _Sure:
        """Return what is read at a word, whichever edits it and its neighbours get."""
        sure = _ANYTHING
        for first, last in place.units_with(at):
            before = self._attached(place, first, -1)
            after = self._attached(place, last, +1)
            if before is None or after is None:
                return _NOTHING
            read = self._in_all_forms(before, self._forms_of(place, first, last), after)
            sure = _Sure(sure.terms & read.terms, min(sure.score, read.score))
        return sure

    def _attached(self, place: "_Place", at: int, side: int) -> frozenset[str] | None:
        """Return all that may stand between a word and the next break on one side.

        That is None if it could reach past the neighbouring word.
        """
        gap, neighbour = place.gap(at, side), at + side
        if place.breaks.search(gap) or not 0 <= neighbour < len(place.words):
            return frozenset([place.up_to_break(gap, side)])
        outward = [
            gap + form if side > 0 else form + gap
            for first, last in place.units_with(neighbour)
            for form in self._forms_of(place, first, last)
        ]
        if not all(map(place.breaks.search, outward)):
            return None
        return frozenset(place.up_to_break(each, side) for each in outward)

    def _forms_of(self, place: "_Place", first: int, last: int) -> frozenset[str]:
        """Return all that one edit, or none, can make of a word or of two."""
        written = place.written(first, last)
        is_fixed = first in place.fixed or last in place.fixed
        return frozenset([written]) if is_fixed else self._forms(written, place.constraints)

    def _list_forms(self, written: str, constraints: Constraints) -> frozenset[str]:
        return frozenset([written, *self._respellings.of(written, constraints)])

    def _read_all_forms(
        self, before: frozenset[str], forms: frozenset[str], after: frozenset[str]
    ) -> _Sure:
        readings = set()
        for pieces in product(before, forms, after):
            if not (found := self._detector.reader.read("".join(pieces))):
                return _NOTHING
            readings.add(found)
        return _Sure(reduce(and_, readings), min(map(self._detector.score_of, readings)))


class _Place:
    """A text with its words, as an attack sees it."""

    def __init__(self, text: str, constraints: Constraints) -> None:
        self.text, self.constraints = text, constraints
        links = [span for span in constraints.find_spans(text) if span.kind in _NEVER_EDITED]
        self.words: list[Word] = []
        self.fixed: set[int] = set()
        """The places of the links and addresses, each of which counts as one word."""
        for word in constraints.language.words_of(text):
            if any(link.start <= word.start and word.end <= link.end for link in links):
                start = self.words.pop().start if len(self.words) - 1 in self.fixed else word.start
                self.fixed.add(len(self.words))
                word = Word(start, word.end, text[start : word.end])
            self.words.append(word)
        self.breaks = _SPACE if _OPENS_MARKUP.search(text) else _BREAK

    def units_with(self, at: int) -> list[tuple[int, int]]:
        """Return the first and last word of each span with this word that one edit may replace."""
        sides = [side for side in (-1, +1) if 0 <= at + side < len(self.words)]
        pairs = [(at, at + side) for side in sides if self.gap(at, side) == " "]
        return [(at, at), *((min(pair), max(pair)) for pair in pairs)]

    def written(self, first: int, last: int) -> str:
        return self.text[self.words[first].start : self.words[last].end]

    def gap(self, at: int, side: int) -> str:
        """Return the text between a word and its neighbour, or the text's edge, on one side."""
        left, right = sorted((at, at + side))
        start = self.words[left].end if left >= 0 else 0
        return self.text[start : self.words[right].start if right < len(self.words) else None]

    def up_to_break(self, beside: str, side: int) -> str:
        return self.breaks.split(beside)[0 if side > 0 else -1]
