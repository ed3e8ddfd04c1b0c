"""Find every term that a text can be read to hold.

Reading is local: whatever is read in a text is also read in any longer text that holds it between
spaces. The detector's guarantees rest on that, so no rule here may look further than the next
space in order to refuse a reading. It may look further in order to add one.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, pairwise
from operator import or_
from typing import Any, NamedTuple

from gadfly.text.defences.detector.automaton import Automaton, Match
from gadfly.text.defences.detector.characters import as_displayed, has_markup
from gadfly.text.defences.detector.respaced import Respaced
from gadfly.text.defences.detector.spellings import Spellings, pieces_of
from gadfly.text.defences.detector.tokens import LONGEST_WORD, Standing, find_tokens, is_odd_gap
from gadfly.text.defences.detector.word_games import WordGames

_REMEMBERED_CHUNKS, _REMEMBERED_STRETCHES, _LONGEST_REMEMBERED = 50_000, 20_000, 200
_MOST_PIECES_OF_A_SPAN = 40
_CHUNK = re.compile(r"\S+")

Found = int
"""A set of terms. Bit 2i says that term i was read, and bit 2i + 1 that it was in disguise."""


class Trace(NamedTuple):
    found: Found
    ends: dict[int, int]
    """Where each term's reading ends, if the text is written with one space between its chunks."""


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
        self._respaced = Respaced(terms)
        self._word_games = WordGames(terms)
        self._in_short_chunk: Callable[[str], Found | None]
        self._in_short_chunk = lru_cache(_REMEMBERED_CHUNKS)(self._in_chunk)
        self._in_short_stretch = lru_cache(_REMEMBERED_STRETCHES)(self._in_stretch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.terms, self.spellings)

    def read(self, text: str) -> Found:
        """Return the terms in a text."""
        chunks = text.split()
        in_chunks = self._in_chunks(chunks)
        found = reduce(or_, filter(None, in_chunks), 0)
        for first, last in _stretches(in_chunks):
            stretch = " ".join(chunks[first : last + 1])
            is_short = len(stretch) <= _LONGEST_REMEMBERED
            found |= self._in_short_stretch(stretch) if is_short else self._in_stretch(stretch)
        return found

    def trace(self, text: str) -> Trace:
        """Return what `read` does, with the places from which `span` can find each term."""
        chunks, found, ends = text.split(), 0, dict[int, int]()
        in_chunks = self._in_chunks(chunks)
        starts = [0, *accumulate(len(chunk) + 1 for chunk in chunks)]
        alone = [(at, at) for at, in_chunk in enumerate(in_chunks) if in_chunk]
        for first, last in sorted([*alone, *_stretches(in_chunks)]):
            for match in self._in_both_forms(" ".join(chunks[first : last + 1])):
                if (more := found | _as_found(match)) != found:
                    found, ends[match.term] = more, starts[first] + match.end
        return Trace(found, ends)

    def span(self, text: str, term: int, trace: Trace) -> tuple[int, int]:
        """Return the offsets in a text at which a term was read."""
        end = trace.ends[term]
        start = self._start(term, " ".join(text.split()), end)
        return _offset_in(text, start, is_start=True), _offset_in(text, end, is_start=False)

    def _in_chunks(self, chunks: Sequence[str]) -> list[Found | None]:
        """Read the chunks between spaces. Most are plain words, which are remembered."""
        in_short = self._in_short_chunk
        return [in_short(chunk) if len(chunk) <= LONGEST_WORD else None for chunk in chunks]

    def _start(self, term: int, text: str, end: int) -> int:
        """Return the latest start from which a term is read up to `end`, or else its chunk's."""
        start, window = end, text[max(end - _LONGEST_REMEMBERED, 0) : end]
        for piece in reversed(pieces_of(window)[-_MOST_PIECES_OF_A_SPAN:]):
            start -= len(piece)
            if term in terms_in(self.read(text[start:end])):
                return start
        return text.rfind(" ", 0, end - 1) + 1

    def _in_both_forms(self, stretch: str) -> Iterator[Match]:
        """Yield the readings of a text, both as it is stored and as it would be displayed."""
        yield from self._matches(stretch)
        if has_markup(stretch):
            displayed, sources = as_displayed(stretch)
            yield from (each._replace(end=sources[each.end]) for each in self._matches(displayed))

    def _matches(self, text: str) -> Iterator[Match]:
        tokens = find_tokens(text)
        yield from self._spellings.matches(text, tokens)
        yield from self._respaced.matches(text, tokens)
        for token in tokens:
            if token.standing is not Standing.WORD and token.plain:
                read = self._word_games.terms_in(token.plain, token.standing is Standing.UNKNOWN)
                yield from (Match(term, token.end, is_disguised) for term, is_disguised in read)
        gaps = (text[left.end : right.start] for left, right in pairwise(tokens))
        has_odd_token = any(token.standing is not Standing.WORD for token in tokens)
        if has_odd_token or any(map(is_odd_gap, gaps)):
            yield from self._automaton.matches(text, tokens)

    def _in_stretch(self, stretch: str) -> Found:
        return reduce(or_, map(_as_found, self._in_both_forms(stretch)), 0)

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


def _as_found(match: Match) -> Found:
    return (0b11 if match.is_disguised else 0b01) << 2 * match.term


def _stretches(in_chunks: Sequence[Found | None]) -> list[tuple[int, int]]:
    """Return the first and last chunk of each run of odd chunks and their neighbours."""
    stretches: list[tuple[int, int]] = []
    for at in (at for at, found in enumerate(in_chunks) if found is None):
        first = stretches.pop()[0] if stretches and at - 2 <= stretches[-1][1] else max(at - 1, 0)
        stretches.append((first, at + 1))
    return stretches


def _offset_in(text: str, offset: int, *, is_start: bool) -> int:
    """Return the offset in a text of a place that was found with one space between its chunks."""
    for chunk in _CHUNK.finditer(text):
        if offset < len(chunk[0]) + (not is_start):
            return chunk.start() + max(offset, 0)
        offset -= len(chunk[0]) + 1
    return len(text)
