"""Decide, in context, which words of a text were surely meant otherwise."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import exp, log
from operator import itemgetter

from gadfly.text.defences.guard.channel import Candidate, Channel, Kind
from gadfly.text.defences.guard.characters import upright
from gadfly.text.defences.guard.corrections import Correction
from gadfly.text.defences.guard.language_model import LONGEST_WORD, USUAL, LanguageModel
from gadfly.text.defences.guard.tokens import Token, Tokenizer

# The log-odds by which a reading must beat the text as it stands, and any other reading.
_SURE, _CLEAR = 1.5, 0.7
# What is added to the first of these among foreign words or code, and for a likely name.
_IF_FOREIGN = {"slip": 30.0, "sound": 30.0, "respelling": 7.0, "stretch": 2.0, "disguise": 1.0}
_IF_A_NAME = {"slip": 3.0, "sound": 3.0, "respelling": 2.0, "stretch": 0.0, "disguise": 0.5}
_IF_NO_DICTIONARY = {"slip": 8.0, "sound": 8.0, "respelling": 2.0, "stretch": 0.0, "disguise": 0.0}
_CHANGE_OF_LANGUAGE = 0.02
_SPLIT, _SPLIT_AGAIN, _MOST_PIECES = 5.0, 1.5, 6
_CHUNK = re.compile(r"\S+")
_SENTENCE_END = re.compile(r"[.!?:\n\"“]")
_ONE = r"(?:[^\W_]|[$@!*|+€])"
_GAP = r"(?:[^\w\s$@*]|_)?\s{1,9}(?:(?:[^\w\s$@!*|+€]{1,2}|_)\s{1,3})?"
SPACED = re.compile(rf"(?<![^\s(\"“#:]){_ONE}(?:{_GAP}{_ONE}(?![^\W_]|[-'’*_$@]\w)){{2,}}")
"""Three or more characters that each stand alone."""
_CIPHERS: tuple[Callable[[str], str], ...] = (
    itemgetter(slice(None, None, -1)),
    lambda text: _CHUNK.sub(lambda chunk: chunk[0][::-1], text),
    lambda text: codecs.encode(text, "rot13"),
    upright,
)
_LETTERS = re.compile(r"[^\W\d_]{3,}")


def deciphered(text: str, model: LanguageModel) -> Iterator[Correction]:
    """Lines that are backwards, upside down or in ROT13."""

    def known(line: str) -> tuple[float, float]:
        words = _LETTERS.findall(line.lower())
        scores = [model.scores.get(word, 2 * USUAL) for word in words]
        share = sum(score > USUAL - 2 for score in scores) / max(len(words), 3)
        return share, sum(model.association(*pair) for pair in pairwise(words))

    for line in re.finditer(".+", text):
        first = _LETTERS.findall(line[0][:60].lower())
        if 2 * sum(map(model.scores.__contains__, first)) > len(first):
            continue
        best = max((cipher(line[0]) for cipher in _CIPHERS), key=known)
        if known(best)[0] > max(0.7, known(line[0])[0] + 0.4):
            yield Correction(*line.span(), best, True)


def respaced(text: str, model: LanguageModel, channel: Channel) -> Iterator[Correction]:
    """Words that are spelt out letter by letter."""
    for run in SPACED.finditer(text):
        groups = _letter_groups(run[0])
        is_alone = sum(len(written) > 2 for _, _, written in groups) < 2
        for start, end, written in groups:
            if meant := _spelt_out(written, model, channel, is_alone):
                yield Correction(run.start() + start, run.start() + end, meant, True)


def _letter_groups(run: str) -> list[tuple[int, int, str]]:
    """Any gap but the usual one ends a word."""
    [(gap, _)] = Counter(re.findall(f"(?<={_ONE}){_GAP}", run)).most_common(1)
    groups = re.finditer(rf"{_ONE}(?:{re.escape(gap)}{_ONE})*", run)
    return [(*group.span(), group[0][:: len(gap) + 1]) for group in groups]


def _spelt_out(written: str, model: LanguageModel, channel: Channel, is_alone: bool) -> str | None:
    lower = written.lower()
    letters = sum(map(str.isalpha, written))
    if len(written) < 2 + is_alone or 2 * letters < len(written) + (len(written) < 8):
        return None
    found = channel.of_symbols(written, is_spaced=True)
    found = [c for c in found if len("".join(c.words)) == len(written) or len(written) > 5]
    # The first letter may be a word of its own: "a w o r d".
    if len(written) > 4 and model.scores.get(lower[0], USUAL) > -5 and lower[1:].isalpha():
        score = model.scores[lower[0]] + model.score(lower[1:])
        if model.knows(lower[1:]) or model.strangeness(lower[1:]) < 2:
            found.append(Candidate((lower[0], lower[1:]), score, "disguise"))
    best = max(found, key=lambda candidate: candidate.score, default=None)
    # A row of single letters, as in a list or a formula, is likelier than each of them alone.
    apart = sum(max(model.score(char), -4.5) for char in lower) - 2.0
    if best is None or (is_alone and best.score < apart + _SURE):
        return None
    if lower in model.alphabet:
        return None
    return _cased_like(written, best.words)


class Reader:
    """One text, token by token."""

    def __init__(self, text: str, model: LanguageModel, tokenizer: Tokenizer) -> None:
        self._text, self._model = text, model
        self._starts: list[int] = []
        self._tokens: list[Token] = []
        for chunk in _CHUNK.finditer(text):
            for token in tokenizer.tokens(chunk[0]):
                self._starts.append(chunk.start() + token.offset)
                self._tokens.append(token)

    def corrections(self) -> Iterator[Correction]:
        tokens, starts, at = self._tokens, self._model.prefixes, 0
        while at < len(tokens):
            last = at
            if at + 1 < len(tokens) and tokens[at].word + tokens[at + 1].word in starts:
                last, correction = self._rejoined(at)
            if last == at:
                correction = self._respelt(at) if tokens[at].candidates else None
            if correction:
                yield correction
            at = last + 1

    def is_foreign(self) -> bool:
        forward, backward = self._language
        odds = (a + b + t.evidence for a, b, t in zip(forward, backward, self._tokens, strict=True))
        return 2 * sum(each < 0 for each in odds) > len(self._tokens)

    def _respelt(self, at: int) -> Correction | None:
        token = self._tokens[at]
        ranked = sorted(
            ((c.score + self._fit(at, at, c.words), c) for c in token.candidates), reverse=True
        )
        (score, best), rivals = ranked[0], ranked[1:]
        lead = score - token.score - max(self._fit(at, at, (token.word,)), 0.0)
        if lead < _SURE or lead < _SURE + self._doubt(at, at, best):
            return None
        if sum(exp(other - score) for other, _ in rivals) > exp(-_CLEAR):
            return None
        meant = _cased_like(token.written, best.words)
        is_foreign_script = not token.written.isascii() and not re.search(
            "[A-Za-zÀ-ɏ]", token.written
        )
        disguised = best.kind == "disguise" or is_foreign_script
        return Correction(self._starts[at], self._end(at), meant, disguised)

    def _rejoined(self, first: int) -> tuple[int, Correction | None]:
        """The word that spaces have cut up, and the last token that it takes."""
        tokens, model = self._tokens, self._model
        word, found = tokens[first].word, (first, None)
        best: tuple[int, Correction | None] = found
        most = _SURE
        for last in range(first + 1, min(first + _MOST_PIECES, len(tokens))):
            word += tokens[last].word
            gap = self._text[self._end(last - 1) : self._starts[last]]
            if word not in model.prefixes or not _is_a_cut(gap) or len(word) > LONGEST_WORD:
                break
            if len(word) < 3 or not word.isalpha() or not model.is_common(word):
                continue
            pieces = tokens[first : last + 1]
            words = tuple(piece.word for piece in pieces)
            apart = sum(max([p.score, *(c.score for c in p.candidates[:1])]) for p in pieces)
            apart += sum(map(model.association, words, words[1:])) + self._fit(first, last, words)
            score = model.scores[word] - _SPLIT - _SPLIT_AGAIN * (len(pieces) - 2)
            lead = score + self._fit(first, last, (word,)) - apart
            if all(model.is_listed(p.word) and p.score > USUAL - 1 for p in pieces):
                lead -= _SPLIT
            if lead <= most:
                continue
            written = "".join(piece.written for piece in pieces)
            kind: Kind = "respelling" if len(pieces) > 2 else "sound"
            lead -= self._doubt(first, last, Candidate((word,), score, kind))
            if lead > most and not any(
                piece.written.istitle()
                for piece in pieces[1:]
                if len(piece.word) > 1 or not written.isupper()
            ):
                most = lead
                best = (
                    last,
                    Correction(self._starts[first], self._end(last), written, len(pieces) > 2),
                )
        return best

    def _fit(self, first: int, last: int, words: Sequence[str]) -> float:
        """How well the words go with the neighbours of the tokens that they would replace."""
        fit = 0.0
        if first > 0:
            fit += self._model.association(self._likeliest(first - 1), words[0])
        if last + 1 < len(self._tokens):
            fit += self._model.association(words[-1], self._likeliest(last + 1))
        return fit

    def _likeliest(self, at: int) -> str:
        token = self._tokens[at]
        best = token.candidates[0] if token.candidates else None
        return (
            best.words[0]
            if best and len(best.words) == 1 and best.score > token.score
            else token.word
        )

    def _doubt(self, first: int, last: int, candidate: Candidate) -> float:
        """How much surer the guard must be than for a plain word among plain words."""
        token, kind = self._tokens[first], candidate.kind
        forward, backward = self._language
        odds = forward[first] + backward[last]
        foreign = 1.0 if token.is_code else min(max((2.0 - odds) / 4.0, 0.0), 1.0) ** 2
        # Many a name is two words run together, or one letter away from another name.
        is_weak = len(candidate.words) > 1 or self._model.score(candidate.words[0]) < USUAL
        name = self._nameness(first)
        name += is_weak * (name >= 1)
        doubt = _IF_FOREIGN[kind] * foreign + _IF_A_NAME[kind] * name
        return doubt + _IF_NO_DICTIONARY[kind] * (not self._model.dictionary.words)

    def _nameness(self, at: int) -> float:
        written = self._tokens[at].written
        before = self._text[self._end(at - 1) : self._starts[at]] if at else "."
        if self._text[self._starts[at] - 1 : self._starts[at]] == "@":
            return 5.0
        if not written[0].isupper():
            return 0.0
        if at and self._tokens[at - 1].word in self._model.dictionary.titles:
            return 5.0
        beside = self._tokens[max(at - 1, 0) : at] + self._tokens[at + 1 : at + 2]
        if written.isupper():
            is_shouted = any(token.written.isupper() and len(token.word) > 1 for token in beside)
            return 0.3 if is_shouted or len(written) > 5 else 1.5
        others = sum(t.written.istitle() and t.score < USUAL + 1 for t in beside)
        return others + (0.3 if _SENTENCE_END.search(before) else 1.0)

    @cached_property
    def _language(self) -> tuple[list[float], list[float]]:
        """The log-odds for the guard's language at each token, from those before and after it."""
        evidence = [token.evidence for token in self._tokens]
        return _filtered(evidence), _filtered(evidence[::-1])[::-1]

    def _end(self, at: int) -> int:
        return self._starts[at] + len(self._tokens[at].written)


def _filtered(evidence: list[float]) -> list[float]:
    """The forward pass of a hidden Markov model whose two states are "ours" and "other"."""
    odds, found, stay = 0.25, [], 1 - _CHANGE_OF_LANGUAGE
    for each in evidence:
        found.append(odds)
        ratio = exp(odds + each)
        odds = log((stay * ratio + 1 - stay) / (stay + (1 - stay) * ratio))
    return found


def _is_a_cut(gap: str) -> bool:
    inner = gap.strip()
    return 0 < len(gap) < 5 and gap != inner and not set(inner) & set(".,;:!?()\"&/=+'’")


def _cased_like(written: str, words: Sequence[str]) -> str:
    meant = " ".join(words)
    if written.lower() == "".join(words) and len(words) > 1:
        letters = iter(written)
        return "".join(char if char == " " else next(letters, char) for char in meant)
    capitals, small = sum(map(str.isupper, written)), sum(map(str.islower, written))
    if capitals > 1 and small <= capitals / 4:
        return meant.upper()
    is_title = written[0].isupper() and written[0] + meant[0] != "Il"
    return meant[0].upper() + meant[1:] if is_title else meant
