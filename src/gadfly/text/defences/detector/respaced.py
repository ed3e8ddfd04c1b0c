"""Find the terms beside which a space was moved or dropped, as in "dirt yrat" and "yourrat"."""

from collections.abc import Iterable, Iterator, Sequence

from gadfly.text.defences.detector.automaton import Match
from gadfly.text.defences.detector.tokens import Token
from gadfly.text.defences.detector.word_list import look_up

_SHORTEST_TERM = 3
# Two words with a space moved must be this much likelier than the two as they are written.
_LIKELIER = 10


class Respaced:
    def __init__(self, terms: Sequence[str]) -> None:
        self._index = {term: at for at, term in enumerate(terms) if len(term) >= _SHORTEST_TERM}

    def matches(self, text: str, tokens: Sequence[Token]) -> Iterator[Match]:
        before, is_after_unusual = None, False
        for token in tokens:
            plain, is_unusual = token.plain, token.is_unusual
            if is_unusual and len(plain) > _SHORTEST_TERM:
                for term in self._split(plain, range(1, len(plain)), token.frequency):
                    if not look_up(plain).is_word:
                        yield Match(term, token.end, False)
            if (
                before
                and (is_unusual or is_after_unusual)
                and text[before.end : token.start] == " "
            ):
                space, frequency = len(before.plain), before.frequency * token.frequency
                cuts = (space - 1, space + 1) if space and plain else ()
                for term in self._split(before.plain + plain, cuts, _LIKELIER * frequency):
                    yield Match(term, token.end, False)
            before, is_after_unusual = token, is_unusual

    def _split(self, joined: str, cuts: Iterable[int], frequency: float) -> Iterator[int]:
        """Yield the terms that a cut sets beside a word, if the two are likelier than the whole."""
        for cut in cuts:
            left, right = joined[:cut], joined[cut:]
            if left in self._index and self._are_likelier(left, right, frequency):
                yield self._index[left]
            if right in self._index and self._are_likelier(right, left, frequency):
                yield self._index[right]

    def _are_likelier(self, term: str, other: str, frequency: float) -> bool:
        entry = look_up(other)
        is_word = entry.is_word or other in self._index
        return is_word and look_up(term).frequency * entry.frequency >= frequency
