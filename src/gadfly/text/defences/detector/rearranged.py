"""Find the terms that are plural, in another order, or beside a moved or missing space."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from gadfly.text.defences.detector.automaton import Match
from gadfly.text.defences.detector.characters import turned_over
from gadfly.text.defences.detector.tokens import Standing, Token
from gadfly.text.defences.detector.word_list import look_up

_SHORTEST_TO_JOIN, _SHORTEST_TO_REORDER = 3, 4
# Two words with a space moved must be this much likelier than the two as they are written.
_LIKELIER = 10


class Rearranged:
    def __init__(self, terms: Sequence[str]) -> None:
        self._index = {term: index for index, term in enumerate(terms)}
        long = [term for term in terms if len(term) >= _SHORTEST_TO_REORDER]
        self._plurals = {f"{term}s": self._index[term] for term in long}
        self._reordered = {term[::-1]: self._index[term] for term in long}
        self._by_letters = {_outline(term): self._index[term] for term in long}

    def matches(self, text: str, tokens: Sequence[Token]) -> Iterator[Match]:
        for token in tokens:
            if token.plain:
                yield from self._in_one(token)
        for left, right in pairwise(tokens):
            is_odd = left.is_unusual or right.is_unusual
            if is_odd and left.plain and right.plain and text[left.end : right.start] == " ":
                joined, space = left.plain + right.plain, len(left.plain)
                frequency = _LIKELIER * left.frequency * right.frequency
                for term in self._split(joined, (space - 1, space + 1), frequency):
                    yield Match(term, right.end, False)

    def _in_one(self, token: Token) -> Iterator[Match]:
        plain = token.plain
        if plain in self._plurals:
            yield Match(self._plurals[plain], token.end, False)
        if token.is_unusual and not look_up(plain).is_word:
            for term in self._split(plain, range(1, len(plain)), token.frequency):
                yield Match(term, token.end, False)
        if token.standing is not Standing.WORD:
            for backwards in (plain, turned_over(plain)[::-1]):
                if backwards in self._reordered:
                    yield Match(self._reordered[backwards], token.end, True)
            if (outline := _outline(plain)) in self._by_letters:
                yield Match(self._by_letters[outline], token.end, False)

    def _split(self, joined: str, cuts: Sequence[int], frequency: float) -> Iterator[int]:
        """Yield the terms that a cut sets beside a word, if the two are likelier than the whole."""
        for cut in cuts:
            left, right = joined[:cut], joined[cut:]
            if left not in self._index and right not in self._index:
                continue
            for term, other in ((left, right), (right, left)):
                if term in self._index and len(term) >= _SHORTEST_TO_JOIN:
                    entry = look_up(other)
                    is_likelier = look_up(term).frequency * entry.frequency >= frequency
                    if is_likelier and (entry.is_word or other in self._index):
                        yield self._index[term]


def _outline(word: str) -> str:
    """Return a word with its inner letters sorted, which is the same however they are shuffled."""
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]
