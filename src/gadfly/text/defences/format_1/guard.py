"""Undo look-alikes and typos in a text, and leave its links, addresses and names alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from unicodedata import normalize

import regex

from gadfly.text.constraints.protected import Span, compile_patterns, find_protected, is_name
from gadfly.text.defences.format_1.speller import INVISIBLE, Speller, in_latin, is_disguised
from gadfly.text.defences.guard import Correction, corrected
from gadfly.text.language.wordlists import is_negation
from gadfly.text.language.words import Word, letter_runs, match_case

_GAP_OF_INVISIBLES = re.compile(f"[{INVISIBLE}]+")
_QUANTITY = re.compile(r"\W?[\d.,:]+(?:[a-z]|[ap]m|[kmc][mglb]|gb|(?:min|sec|hr|yr|lb)s?|ft|oz)?")
_SHORTEST_WORD = 3
# "Grreat" and "Priya" look alike at a sentence's start, so the word has to be a usual one.
_TEXTS_TO_OUTWEIGH_A_NAME = 3


class Format1Guard:
    def __init__(self, words: Mapping[str, int], protect: Sequence[str] = ()) -> None:
        self.speller = Speller(words)
        self.protect = tuple(protect)
        self._patterns = compile_patterns(protect)

    def corrections(self, text: str) -> list[Correction]:
        return list(_Reader(text, self.speller, self._patterns).corrections())

    def restore(self, text: str) -> str:
        return corrected(text, self.corrections(text))


class _Reader:
    """One text, word by word."""

    def __init__(self, text: str, speller: Speller, patterns: Sequence[regex.Pattern]) -> None:
        self._text, self._speller, self._patterns = text, speller, patterns
        self._words = _whole_words(text)

    def corrections(self) -> Iterator[Correction]:
        done = 0
        for at, word in enumerate(self._words):
            is_plain = word.text.isascii() or not is_disguised(word.text)
            if word.start < done or (is_plain and self._speller.knows(word.text.lower())):
                continue
            correction = self._joined(at, done) or self._respelt(at)
            if correction and not self._is_protected(correction):
                done = correction.end
                yield correction

    def _joined(self, at: int, done: int) -> Correction | None:
        """A word that a space has cut in two."""
        if self._speller.count(self._lower(at)):
            return None
        for first in (at - 1, at):
            if first < 0 or first + 1 == len(self._words) or self._words[first].start < done:
                continue
            left, right = self._words[first : first + 2]
            whole = left.text + right.text
            is_cut = self._text[left.end : right.start] == " " and not right.text.istitle()
            if (
                is_cut
                and whole.isalpha()
                and self._is_usual(whole)
                and self._is_no_name(first, whole)
            ):
                return Correction(left.start, right.end, whole, False)
        return None

    def _respelt(self, at: int) -> Correction | None:
        start, end, written = self._words[at]
        plain, disguised = in_latin(written).replace("’", "'"), is_disguised(written)
        # Wide or bold letters are Latin ones, but a Russian word may only look like one.
        is_foreign = not any(map(str.isascii, normalize("NFKD", written))) and not self._is_latin
        if not plain.isascii() or is_foreign:
            return None
        meant = self._meant(at, plain) or (plain if disguised else written)
        if meant.lower().replace("’", "'") == written.lower().replace("’", "'"):
            return None
        if not disguised and self._may_be_name(at, meant):
            return None
        return Correction(start, end, meant, disguised)

    def _meant(self, at: int, plain: str) -> str | None:
        lower = plain.lower()
        if len(plain) < _SHORTEST_WORD or _QUANTITY.fullmatch(lower):
            return None
        if self._speller.knows(lower) or is_negation(lower):
            return plain
        guess = self._speller.meant(plain, self._lower(at - 1), self._lower(at + 1))
        return guess and _cased_like(plain, guess)

    def _may_be_name(self, at: int, meant: str) -> bool:
        written = self._words[at].text
        if not is_name(self._text, self._words, at):
            return False
        is_odd = any(map(str.isdigit, written)) or meant.islower()
        return not (self._is_no_name(at, meant) and (is_odd or self._is_usual(meant)))

    def _is_no_name(self, at: int, spelt: str) -> bool:
        first = max(at - 1, 0)
        nearby = self._words[first : at + 2]
        nearby[at - first] = self._words[at]._replace(text=spelt)
        return not is_name(self._text, nearby, at - first)

    def _is_usual(self, word: str) -> bool:
        return self._speller.count(word.lower()) >= _TEXTS_TO_OUTWEIGH_A_NAME

    def _lower(self, at: int) -> str:
        return self._words[at].text.lower() if 0 <= at < len(self._words) else ""

    def _is_protected(self, correction: Correction) -> bool:
        return any(
            span.start < correction.end and correction.start < span.end for span in self._spans
        )

    @cached_property
    def _spans(self) -> list[Span]:
        return find_protected(self._text, self._patterns)

    @cached_property
    def _is_latin(self) -> bool:
        return 2 * sum(word.text.isascii() for word in self._words) > len(self._words)


def _whole_words(text: str) -> list[Word]:
    """Invisible characters do not end a word."""
    words = letter_runs(text)
    if not _GAP_OF_INVISIBLES.search(text):
        return words
    whole = words[:1]
    for word in words[1:]:
        if _GAP_OF_INVISIBLES.fullmatch(text, whole[-1].end, word.start):
            whole[-1] = Word(whole[-1].start, word.end, text[whole[-1].start : word.end])
        else:
            whole.append(word)
    return whole


def _cased_like(written: str, meant: str) -> str:
    """So that "FOOlISH" is in capitals, and "Iovely" has none."""
    if 2 * sum(map(str.isupper, written)) > len(written):
        return meant.upper()
    return meant if written[0] + meant[0] == "Il" else match_case(meant, written)
