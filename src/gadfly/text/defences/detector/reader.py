"""Find every term that a text can be read to hold.

Reading is local: whatever is read in a text is also read in any longer text that holds it between
spaces. The detector's guarantees rest on that, so no rule here may look further than the next
space in order to refuse a reading. It may look further in order to add one.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from gadfly.text.defences.detector.automaton import Automaton, Match
from gadfly.text.defences.detector.characters import as_displayed, has_markup
from gadfly.text.defences.detector.rearranged import Rearranged
from gadfly.text.defences.detector.spellings import Spellings, pieces_of
from gadfly.text.defences.detector.tokens import LONGEST_WORD, Standing, find_tokens

_REMEMBERED_CHUNKS, _REMEMBERED_STRETCHES, _LONGEST_REMEMBERED = 50_000, 20_000, 200
_MOST_PIECES_OF_A_SPAN = 40
_WHITESPACE = re.compile(r"\s+")

Found = int
"""A set of terms. Bit 2i says that term i was read, and bit 2i + 1 that it was in disguise."""


def terms_in(found: Found) -> dict[int, bool]:
    """Return the index of each term that was found, and whether it was disguised."""
    terms: dict[int, bool] = {}
    while found:
        place = found.bit_length() - 1
        found ^= 1 << place
        terms.setdefault(place // 2, place % 2 == 1)
    return terms


class Reader:
    def __init__(self, terms: Sequence[str], spellings: Mapping[str, Sequence[str]]) -> None:
        """`spellings` lists those disguises of each term that the general rules do not read."""
        self.terms, self.spellings = tuple(terms), spellings
        self._spellings = Spellings(terms, spellings)
        self._automaton = Automaton(terms)
        self._rearranged = Rearranged(terms)
        self._in_short_chunk: Callable[[str], Found | None]
        self._in_short_chunk = lru_cache(_REMEMBERED_CHUNKS)(self._in_chunk)
        self._in_short_stretch = lru_cache(_REMEMBERED_STRETCHES)(self._in_stretch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.terms, self.spellings)

    def read(self, text: str) -> Found:
        """Return the terms in a text.

        Most chunks between spaces are plain words, which are read alone and remembered.
        """
        chunks, found, odd = text.split(), 0, []
        for at, chunk in enumerate(chunks):
            in_chunk = self._in_short_chunk(chunk) if len(chunk) <= LONGEST_WORD else None
            if in_chunk is None:
                odd.append(at)
            elif in_chunk:
                found |= in_chunk
        for first, last in _with_neighbours(odd):
            stretch = " ".join(chunks[first : last + 1])
            is_short = len(stretch) <= _LONGEST_REMEMBERED
            found |= self._in_short_stretch(stretch) if is_short else self._in_stretch(stretch)
        return found

    def spans(self, text: str, terms: Collection[int]) -> dict[int, tuple[int, int]]:
        """Return the offsets at which each of these terms is read. `read` must have found them."""
        spaced, ends = _WHITESPACE.sub(" ", text), dict[int, int]()
        for term, end, _ in self._in_both_forms(spaced):
            if term in terms:
                ends.setdefault(term, end)
            if len(ends) == len(terms):
                break
        return {
            term: (_offset_in(text, self._start(term, spaced, end)), _offset_in(text, end))
            for term, end in ends.items()
        }

    def _start(self, term: int, text: str, end: int) -> int:
        """Return the latest start from which a term is read up to `end`, if that is near."""
        start, window = end, text[max(end - _LONGEST_REMEMBERED, 0) : end]
        for piece in pieces_of(window)[: -_MOST_PIECES_OF_A_SPAN - 1 : -1]:
            start -= len(piece)
            if self.read(text[start:end]) >> 2 * term & 1:
                break
        return start

    def _in_both_forms(self, stretch: str) -> Iterator[Match]:
        """Yield the readings of a text, both as it is stored and as it would be displayed."""
        yield from self._matches(stretch)
        if has_markup(stretch):
            displayed, sources = as_displayed(stretch)
            yield from (each._replace(end=sources[each.end]) for each in self._matches(displayed))

    def _matches(self, text: str) -> Iterator[Match]:
        tokens = find_tokens(text)
        yield from self._spellings.matches(text, tokens)
        yield from self._rearranged.matches(text, tokens)
        if any(token.standing is not Standing.WORD for token in tokens):
            yield from self._automaton.matches(text, tokens)

    def _in_stretch(self, stretch: str) -> Found:
        found = 0
        for term, _, is_disguised in self._in_both_forms(stretch):
            found |= (3 if is_disguised else 1) << 2 * term
        return found

    def _in_chunk(self, chunk: str) -> Found | None:
        """Return the terms in a chunk of plain words, or None if it needs its neighbours."""
        tokens = find_tokens(chunk)
        is_plain = (
            not any(token.is_unusual for token in tokens)
            and any(token.plain.isalpha() for token in tokens)
            and not self._spellings.may_go_on(chunk)
            and not has_markup(chunk)
        )
        return self._in_stretch(chunk) if is_plain else None


def _with_neighbours(places: Sequence[int]) -> list[tuple[int, int]]:
    """Return the first and last place of each run of these places and their neighbours."""
    stretches: list[tuple[int, int]] = []
    for at in places:
        first = stretches.pop()[0] if stretches and at - 2 <= stretches[-1][1] else max(at - 1, 0)
        stretches.append((first, at + 1))
    return stretches


def _offset_in(text: str, offset: int) -> int:
    """Return the offset in a text of a place that was found with each of its gaps as one space."""
    for gap in _WHITESPACE.finditer(text):
        if gap.start() >= offset:
            break
        offset += len(gap[0]) - 1
    return offset
