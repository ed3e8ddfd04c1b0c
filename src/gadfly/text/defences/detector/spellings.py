"""Find the terms that a text spells out, as themselves or in a spelling that is listed for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

import regex

from gadfly.text.defences.detector.automaton import SHORTEST_FOR_A_GUESS, Match
from gadfly.text.defences.detector.characters import UNSPACED, has_unspaced
from gadfly.text.defences.detector.tokens import Token

_PIECE = regex.compile(rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+|.", regex.V1 | regex.DOTALL)
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)


def pieces_of(text: str) -> list[str]:
    """Cut a text into its runs of letters and digits, and its other single characters."""
    return _PIECE.findall(text)


def as_term(word: str) -> str:
    """Return a word in lower case with its digits as zeros, so that numbers go by their length."""
    return word.lower().translate(_DIGITS_AS_ZEROS)


class Spellings:
    def __init__(self, terms: Sequence[str], others: Mapping[str, Sequence[str]]) -> None:
        """`others` has further spellings of some terms, in lower case."""
        # A spelling in a script without spaces may start and end at any character.
        self._spaced, self._unspaced = _Trie(pieces_of), _Trie(list)
        self._before_a_space: set[str] = set()
        for index, term in enumerate(terms):
            plural = [f"{term}s"] if len(term) >= SHORTEST_FOR_A_GUESS and term.isalpha() else []
            for spelling in (term, *plural, *others.get(term, ())):
                (self._unspaced if has_unspaced(spelling) else self._spaced).add(spelling, index)
                self._before_a_space.update(pieces_of(part)[-1] for part in spelling.split()[:-1])

    def may_go_on(self, chunk: str) -> bool:
        """Return whether a spelling may run past the space after this part of a text."""
        return pieces_of(chunk)[-1].lower() in self._before_a_space

    def matches(self, text: str, tokens: Sequence[Token]) -> Iterator[Match]:
        yield from self._spaced.matches(text)
        yield from self._unspaced.matches(text)
        # A spelling may also be written in styled letters, or with invisible characters.
        for token in () if text.isascii() else tokens:
            is_disguised = token.plain != text[token.start : token.end].casefold().rstrip("*")
            for term in self._spaced.terms_of.get(token.plain, ()):
                yield Match(term, token.end, is_disguised)


class _Trie:
    def __init__(self, cut: Callable[[str], list[str]]) -> None:
        """`cut` divides a text at the places where a spelling may start or end."""
        self._cut = cut
        self.terms_of: dict[str, list[int]] = {}
        self._beginnings: set[str] = set()

    def add(self, spelling: str, term: int) -> None:
        self.terms_of.setdefault(spelling, []).append(term)
        self._beginnings.update(accumulate(self._cut(spelling)[:-1]))

    def matches(self, text: str) -> Iterator[Match]:
        begun: list[str] = []
        end = 0
        terms_of, beginnings = self.terms_of, self._beginnings
        for piece in self._cut(text) if terms_of else ():
            end += len(piece)
            lower = piece.lower()
            if begun or lower in beginnings or lower in terms_of:
                spelt = [beginning + lower for beginning in begun] + [lower]
                begun = [each for each in spelt if each in beginnings]
                yield from (Match(t, end, False) for each in spelt for t in terms_of.get(each, ()))
            if len(lower) > 1 and not lower.isalpha():
                yield from (Match(t, end, False) for t in terms_of.get(as_term(lower), ()))
