"""Judge from its neighbours which language a token is in, and whether it is a name."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import exp, log

from gadfly.text.defences.guard.channel import Interpretation
from gadfly.text.defences.guard.language_model import USUAL
from gadfly.text.defences.guard.tokens import GuardTokenizer, Token

# These are the further log-odds that each kind of reading needs among foreign words or code, for a
# likely name, and in a language without a dictionary.
_IF_FOREIGN = {"slip": 30.0, "sound": 30.0, "respelling": 7.0, "stretch": 2.0, "disguise": 1.0}
_IF_A_NAME = {"slip": 4.0, "sound": 4.0, "respelling": 2.0, "stretch": 0.5, "disguise": 0.7}
_IF_UNLISTED = {"slip": 100.0, "sound": 6.0, "respelling": 4.0, "stretch": 0.0, "disguise": 0.0}
# These say how much a token looks like a name.
_CAPITAL_AS_ANY_WORD_HAS, _CAPITAL, _ACRONYM, _SURELY_A_NAME = 0.3, 1.0, 1.5, 5.0
_IF_NOT_WORTH_DISGUISING = 2.2
FLUENT = 2.0
"""The log-odds above which a text is surely in the guard's language."""
_CHANGE_OF_LANGUAGE, _ODDS_AT_AN_END = 0.02, 0.25
_CHUNK = re.compile(r"\S+")
_SENTENCE_END = re.compile(r"[.!?:\n\"“]")


class Context:
    """The tokens of one text.

    In each method, `first` and `last` are token indices, and both are included.
    """

    def __init__(self, text: str, tokenizer: GuardTokenizer) -> None:
        self.text, self._model = text, tokenizer.model
        self.starts: list[int] = []
        self.tokens: list[Token] = []
        for chunk in _CHUNK.finditer(text):
            for token in tokenizer.tokens(chunk[0]):
                self.starts.append(chunk.start() + token.offset)
                self.tokens.append(token)

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.starts[first], self.starts[last] + len(self.tokens[last].written)

    def gap_before(self, at: int) -> str:
        return self.text[self.span(at - 1, at - 1)[1] if at else 0 : self.starts[at]]

    def fit(self, first: int, last: int, words: Sequence[str]) -> float:
        """Return how well the words go with the neighbours of the tokens that they replace."""
        fit = 0.0
        if first > 0:
            fit += self._model.association(self.tokens[first - 1].likeliest, words[0])
        if last + 1 < len(self.tokens):
            fit += self._model.association(words[-1], self.tokens[last + 1].likeliest)
        return fit

    def score_apart(self, first: int, last: int) -> float:
        """Return the score of the tokens in their place, with each read alone in its best way."""
        tokens = self.tokens[first : last + 1]
        words = [token.word for token in tokens]
        alone = sum(token.score + max(token.advantage, 0.0) for token in tokens)
        pairs = sum(self._model.association(*pair) for pair in pairwise(words))
        return alone + pairs + self.fit(first, last, words)

    def doubt(self, first: int, last: int, reading: Interpretation) -> float:
        """Return how much surer the guard must be here than for a plain word among plain words."""
        model, (words, _, kind) = self._model, reading
        foreign = min(max((FLUENT - self.language(first, last)) / (2 * FLUENT), 0.0), 1.0) ** 2
        foreign = max(foreign, self.tokens[first].is_code)
        # Many a name is two words run together, or one letter away from some word.
        name, is_typical = self._nameness(first), any(map(model.is_typical, words))
        is_weak = words[1:] or not (is_typical or model.strangeness(self.tokens[first].word))
        if (words[1:] and model.may_be_compound(words)) or (name >= _CAPITAL and is_weak):
            name *= _IF_NOT_WORTH_DISGUISING
        unlisted = _IF_UNLISTED[kind] * (not model.dictionary.words)
        return _IF_FOREIGN[kind] * foreign + _IF_A_NAME[kind] * name + unlisted

    def language(self, first: int, last: int) -> float:
        """Return the log-odds that these tokens are in the guard's language, from all others."""
        forward, backward = self._passes
        return forward[first] + backward[last]

    @cached_property
    def _passes(self) -> tuple[list[float], list[float]]:
        evidence = [token.evidence for token in self.tokens]
        return _filtered(evidence), _filtered(evidence[::-1])[::-1]

    def _nameness(self, at: int) -> float:
        written, gap = self.tokens[at].written, self.gap_before(at)
        if gap.endswith("@") or (at and self.tokens[at - 1].word in self._model.dictionary.titles):
            return _SURELY_A_NAME
        if written.islower() or not written[0].isalpha():
            return 0.0
        beside = self.tokens[max(at - 1, 0) : at] + self.tokens[at + 1 : at + 2]
        if written.isupper():
            is_shouted = any(token.written.isupper() and len(token.word) > 1 for token in beside)
            return _CAPITAL_AS_ANY_WORD_HAS if is_shouted or len(written) > 5 else _ACRONYM
        if written[0].islower():
            return _CAPITAL * written[1].isupper()  # This is a name such as "eServer".
        if self._model.usage.dictionary == "de":  # Every noun has a capital.
            return _CAPITAL_AS_ANY_WORD_HAS
        names = sum(token.written.istitle() and token.score < USUAL + 1 for token in beside)
        starts_sentence = not at or _SENTENCE_END.search(gap)
        return _CAPITAL * names + (_CAPITAL_AS_ANY_WORD_HAS if starts_sentence else _CAPITAL)


def _filtered(evidence: list[float]) -> list[float]:
    """Run the forward pass of a hidden Markov model of this language and any other."""
    odds, found, change = _ODDS_AT_AN_END, [], _CHANGE_OF_LANGUAGE
    for each in evidence:
        found.append(odds)
        ratio = exp(odds + each)
        odds = log(((1 - change) * ratio + change) / (1 - change + change * ratio))
    return found
