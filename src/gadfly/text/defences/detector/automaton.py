"""Find the terms that odd tokens can be read as, in one pass over a text.

This is the Shift-And algorithm with errors (Wu and Manber, 1992). All terms lie side by side in one
integer, with a bit for each letter and a spare bit before each term. A set bit means that the term
has been read up to that letter, so a shift and a mask advance every term at once. Time is linear in
the text, whatever the text holds.

A term may be read in three ways, each with its own state. All allow look-alikes and repeats.

- A spread term runs from the start of a token to the end of one, with anything but letters between
  its own: "f.o.o.l" and "fo ol". It must touch an odd token, so "pen is" stays as it is.
- An embedded term starts and ends anywhere in unknown tokens: "xxfoolxx".
- A garbled term is a whole token, in which letters may be hidden, and a few inner ones may be
  added, dropped, replaced or swapped: "f**l" and "folol".
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import regex

from gadfly.text.defences.detector.characters import (
    SOUNDS_LIKE,
    bare,
    is_invisible,
    is_symbol,
    letters_shown_by,
    unreadable_letters,
)
from gadfly.text.defences.detector.tokens import Standing, Token, is_odd_gap

# A shorter term is too like other words to be read boldly.
SHORTEST_FOR_A_GUESS, _SHORTEST_FOR_TWO_SLIPS = 4, 7
_REMEMBERED = 5000
# A word may also end where the case changes, or where another script takes over.
_SEAM = regex.compile(
    r"[a-z](?=[A-Z])|[A-Z]{2}(?=[a-z])"
    r"|[A-Za-z](?=[^\P{L}\p{Latin}]{2})|[^\P{L}\p{Latin}]{2}(?=[A-Za-z])"
)

_Garbled = tuple[int, int, int, int, int]
"""The garbled terms with no slip, with one and with two. Then come those of the last two kinds that
have just skipped a letter, which makes one swap if that letter follows."""
_NONE_GARBLED: _Garbled = (0, 0, 0, 0, 0)


class Match(NamedTuple):
    term: int
    """The index of the term."""
    end: int
    is_disguised: bool
    """Whether all its letters are there, but in a form that honest writers do not use."""


class _Step(NamedTuple):
    """What one character can be, as masks of the terms' letters."""

    shows: int
    hides: int
    """The letters that it may hide, inside an odd token."""
    replaces: int
    """The letters that it may replace, at the cost of a slip."""
    parts_words: bool
    """Whether a term may end before it, or start after it, inside a token."""


class Automaton:
    def __init__(self, terms: Sequence[str]) -> None:
        self._of_letter: dict[str, int] = {}
        self._term_at: dict[int, int] = {}
        self.start = self.first = self.last = self.all = self.long = self.longer = 0
        place = 0
        for index, term in enumerate(terms):
            if not any(char.isdigit() for char in term):
                place = self._add(index, [bare(c) for c in term if not is_invisible(c)], place)
        self.inner = self.long & ~self.first & ~self.last
        self.step: Callable[[str], _Step | None] = lru_cache(_REMEMBERED)(self._step)

    def _add(self, index: int, letters: list[str], place: int) -> int:
        """Lay out a term after the spare bit at `place`, and return the next free place."""
        end = place + len(letters)
        for at, letter in enumerate(letters, start=place + 1):
            self._of_letter[letter] = self._of_letter.get(letter, 0) | 1 << at
        bits = (2 << end) - (2 << place)
        self.start |= 1 << place
        self.first |= 2 << place
        self.last |= 1 << end
        self.all |= bits
        self.long |= bits if len(letters) >= SHORTEST_FOR_A_GUESS else 0
        self.longer |= bits if len(letters) >= _SHORTEST_FOR_TWO_SLIPS else 0
        self._term_at[end] = index
        return end + 1

    def _step(self, char: str) -> _Step | None:
        """Return what a character can be, or None if it shows nothing."""
        if is_invisible(char):
            return None
        shows = self._mask(letters_shown_by(char))
        if is_symbol(char):
            return _Step(shows, self.long & ~self.first, self.long, parts_words=not shows)
        hides = self.inner if char in "$@" else 0
        hides |= self._mask("aeiou") & self.long if char in "xX" else 0
        sounds = self._mask(SOUNDS_LIKE.get(char.lower(), "")) & self.long
        return _Step(shows, hides, self.inner | sounds, parts_words=False)

    def _mask(self, letters: str) -> int:
        return reduce(or_, map(self.exactly, set(letters)), 0)

    def terms_in(self, bits: int) -> Iterator[int]:
        """Yield the index of each term whose last bit is set."""
        while bits:
            place = bits.bit_length() - 1
            bits ^= 1 << place
            yield self._term_at[place]

    def exactly(self, letter: str) -> int:
        return self._of_letter.get(letter, 0)

    def matches(self, text: str, tokens: Sequence[Token]) -> list[Match]:
        """Return where each term is first read, and first read in disguise."""
        reading, done = _Pass(self, text), 0
        for token in tokens:
            reading.gap(done, token.start)
            if done and is_odd_gap(text[done : token.start]):
                reading.touch()
            if token.standing is Standing.WORD:
                reading.word(token)
            else:
                reading.odd(token)
            done = token.end
        reading.gap(done, len(text))
        return reading.matches


class _Pass:
    """The state of the automaton as it goes through one text."""

    def __init__(self, automaton: Automaton, text: str) -> None:
        self._terms, self._text = automaton, text
        self._spread = self._embedded = 0
        self._untouched = 0
        """The spread terms that have met only words and gaps so far."""
        self._garbled = _NONE_GARBLED
        self._found = self._disguised = 0
        self.matches: list[Match] = []

    def gap(self, start: int, end: int) -> None:
        """Read the spaces, punctuation and symbols between two tokens."""
        terms = self._terms
        for at in range(start, end):
            if (step := terms.step(char := self._text[at])) is None:
                continue
            if shows := step.shows:
                self._untouched |= (self._untouched | terms.start) << 1 & shows
                self._spread |= self._spread << 1 & shows
                self._embedded |= self._embedded << 1 & shows
            if char.isspace():
                self._garbled = _NONE_GARBLED
                continue
            self._garbled = self._after(self._garbled, 0, shows, 0, step.replaces)
            self._accept(at + 1, 0)
            if at + 1 == end:  # It may hide the first letter of the next token.
                exact, one, two, skipped_one, skipped_two = self._garbled
                one |= terms.first & step.replaces
                self._garbled = (exact, one, two, skipped_one, skipped_two)

    def touch(self) -> None:
        """Let the spread terms that are under way count, since they have met something odd."""
        self._spread |= self._untouched & ~self._terms.last
        self._untouched = 0

    def word(self, token: Token) -> None:
        """Read a token that is only itself, and so can only be a whole part of a spread term."""
        terms = self._terms
        untouched, spread = self._untouched | terms.start, self._spread
        for letter in token.plain:
            if not untouched and not spread:
                break
            step = None if letter.isalpha() else terms.step(letter)
            shows = step.shows if step else terms.exactly(letter)
            untouched, spread = untouched << 1 & shows, spread << 1 & shows
        self._untouched, self._spread = untouched, spread
        self._embedded, self._garbled = 0, _NONE_GARBLED
        self._accept(token.end, 0)

    def odd(self, token: Token) -> None:
        """Read a rare or unknown token in every way."""
        terms, written = self._terms, self._text[token.start : token.end]
        unreadable = unreadable_letters(written)
        seams = {seam.end() for seam in _SEAM.finditer(written)}
        anywhere = terms.start if token.standing is Standing.UNKNOWN else 0
        self.touch()
        edge = terms.start
        for at, char in enumerate(written, start=token.start):
            step = terms.step(char)
            if step is None or step.parts_words or at - token.start in seams:
                self._accept(at, 0)
                edge = terms.start
            if step is None:
                continue
            shows, hides, replaces, parts_words = step
            spread, embedded = self._spread, self._embedded
            self._spread = ((spread | edge) << 1 | spread) & shows
            self._embedded = ((embedded | anywhere | edge) << 1 | embedded) & shows & terms.long
            if not char.isalpha():
                self._spread |= spread
                self._embedded |= embedded
            shows = terms.all if char in unreadable else shows
            self._garbled = self._after(self._garbled, edge, shows, hides, replaces)
            edge = terms.start if parts_words else 0
            if anywhere and (inside := self._embedded & terms.last):
                self._record(inside, 0, token.end)
        self._accept(token.end, self._embedded)

    def _after(
        self, garbled: _Garbled, edge: int, shows: int, hides: int, replaces: int
    ) -> _Garbled:
        """Return the garbled terms after one more character."""
        exact, one, two, skipped_one, skipped_two = garbled
        if not (edge or exact or one or two):
            return _NONE_GARBLED
        terms = self._terms
        inner, swapped = terms.inner, (shows & terms.inner) << 1 & terms.inner
        next_exact, next_one = (exact | edge) << 1, one << 1
        skips_one = (next_exact & inner) << 1 & shows
        skips_two = (next_one & inner) << 1 & shows
        slips_once = next_exact & replaces | exact & terms.long & ~terms.last | skips_one
        slips_twice = next_one & inner | one & inner | skips_two
        return (
            next_exact & (shows | hides) | exact & shows,
            (next_one | one) & shows | slips_once | skipped_one & swapped,
            ((two << 1 | two) & shows | slips_twice | skipped_two & swapped) & terms.longer,
            skips_one | skipped_one & shows,
            skips_two | skipped_two & shows,
        )

    def _accept(self, end: int, embedded: int) -> None:
        """Record the terms that are complete where a token or a part of one ends."""
        exact, one, two, _, _ = self._garbled
        last = self._terms.last
        if found := (self._spread | embedded | exact | one | two) & last:
            self._record(found, (self._spread | exact) & last & self._terms.long, end)

    def _record(self, found: int, disguised: int, end: int) -> None:
        if new := disguised & ~self._disguised:
            self.matches += [Match(term, end, True) for term in self._terms.terms_in(new)]
        if new := found & ~self._found & ~disguised:
            self.matches += [Match(term, end, False) for term in self._terms.terms_in(new)]
        self._found |= found
        self._disguised |= disguised
