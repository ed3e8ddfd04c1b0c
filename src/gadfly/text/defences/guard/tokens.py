"""Cut what stands between two spaces into tokens, each with all that it may mean."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from typing import NamedTuple
from unicodedata import normalize

import regex

from gadfly.text.defences.guard.channel import Candidate, Channel
from gadfly.text.defences.guard.characters import has_latin, look_alikes, without_accents
from gadfly.text.defences.guard.language_model import USUAL, LanguageModel

_LONGEST_CHUNK = 200
_MOST_CANDIDATES = 6
_PIECE = regex.compile(
    r"(?:[^\W_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|(?<=\p{L})['’‘´`](?=\p{L}))+"
    r"|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+"
)
_PART = regex.compile(r"[\p{L}\p{M}]+|\d+|(.)\1*", regex.DOTALL)
# What may be a letter, or hide one, at the start and at the end of a word.
_LEADING = re.compile(r"(?:[$@€£¢§©|+!¡]|\*+|[|/\\(][-_|/\\)<3=]{1,3})$")
_TRAILING = re.compile(r"[$@€£¢]+|(?<=\w{3})\+|\*+|#{2,}|\|[-_|/\\)<]{1,3}")
_CODE = re.compile(r"^--?\w|^[~.]?/\w|[=`\\{}]|\w\(|\w[._:]+[a-z_]|\w/\w+/|::|->")
# An amount, a colour or a hash, and the number of a model.
_NUMBER = re.compile(
    r"\W?\d[\d.,:/x-]*[^\W\d_]{0,2}|(?=.*\d)[\da-fA-F]{6,}|[A-Z](?:[A-Z]*(?:-|\d\d))?\d+"
)
_APOSTROPHES = str.maketrans("’‘´`", "''''")
_ONE_JOINT = re.compile(r"[^\W\d_]+[-–/.,;:'][^\W\d_]+")
_DIGITS_INSIDE = re.compile(r"[a-z]\d{1,2}[a-z]")
_ALTERNATING = re.compile("[a-z][A-Z][a-z][A-Z]|^[A-Z][a-z][A-Z][a-z]$")
_CAMEL = re.compile("[a-z][A-Z]")
_COST_OF_PUNCTUATION, _COST_OF_A_SYMBOL, _COST_OF_A_NUMBER, _COST_OF_A_DIGIT = 2.0, 6.0, 3.5, 2.0
# Another language does not look like a disguise by chance, so its cost is not held against a word.
_TELLING = {"slip": 0.0, "sound": 0.0, "respelling": 2.0, "stretch": 2.0, "disguise": 5.0}
_FAR_COMMONER, _HABIT = 3.0, 2.0
# The chance of a word in a language that the guard does not know falls with its length.
_FOREIGN_COST, _FOREIGN_COST_A_LETTER, _MOST_EVIDENCE = 3.5, 1.6, 2.5


class Token(NamedTuple):
    offset: int
    """From the start of its chunk."""
    written: str
    word: str
    """In lower case."""
    score: float
    """That it was meant as it stands."""
    evidence: float
    """The log-odds that it gives for the guard's language, against any other or code."""
    candidates: tuple[Candidate, ...] = ()
    is_code: bool = False


class Tokenizer:
    def __init__(self, model: LanguageModel, channel: Channel) -> None:
        self._model, self._channel = model, channel
        self.tokens = lru_cache(maxsize=50_000)(self._tokens)

    def _tokens(self, chunk: str) -> tuple[Token, ...]:
        bare = chunk.rstrip('.,!?:;")')
        if bare.isalpha() and bare.isascii():
            return (self._token(0, bare),)
        pieces = list(_PIECE.finditer(chunk))
        if not pieces:
            return ()
        tokens = tuple(self._token(piece.start(), piece[0]) for piece in pieces)
        if _CODE.search(chunk):
            tokens = tuple(t._replace(is_code=True, evidence=min(t.evidence, -1.0)) for t in tokens)
        if len(chunk) > _LONGEST_CHUNK:
            return tokens
        start, end = pieces[0].start(), pieces[-1].end()
        before, after = _LEADING.search(chunk[:start]), _TRAILING.match(chunk, end)
        # Stars around a word are emphasis, a bullet or a footnote.
        if before and before[0][0] == "*" and (after or _is_word(tokens[0])):
            before = None
        if after and after[0][0] == "*" and (_is_word(tokens[-1]) or "*" in chunk[:start]):
            after = None
        first, last = before.start() if before else start, after.end() if after else end
        spans = sorted({(first, last), (first, end), (start, last), (start, end)})
        if len(pieces) == 1 or (self._is_plain(chunk[start:end], tokens)):
            spans.remove((start, end))
        wholes = [self._whole(chunk, span, tokens) for span in spans]
        best = max(wholes, key=_advantage, default=None)
        return (best,) if best and _advantage(best) > max(0.0, *map(_advantage, tokens)) else tokens

    def _is_plain(self, written: str, pieces: tuple[Token, ...]) -> bool:
        """Words and numbers with the punctuation that everyone puts between them."""
        if _is_sentence(written, pieces):
            return False
        if written.endswith("(s") or not has_latin(written) or _NUMBER.fullmatch(written):
            return True
        if _ONE_JOINT.fullmatch(written) and pieces[0].word in self._model.dictionary.prefixes:
            return _is_word(pieces[1])
        long = [p for p in pieces if len(p.word) > 3 and self._model.knows(p.word)]
        return len(long) > 1 and not re.search("[@$]", written)

    def _whole(self, chunk: str, span: tuple[int, int], pieces: tuple[Token, ...]) -> Token:
        """Its symbols may be part of a word."""
        written = chunk[slice(*span)]
        score = self._score_of_parts(written)
        if not has_latin(written) or _NUMBER.fullmatch(written):
            return _with_evidence(span[0], written, score, ())
        words = tuple(piece.word for piece in pieces)
        if written[0] == "@":  # a mention
            score += _COST_OF_A_SYMBOL / 2
        if len(pieces) > 1 and all(p.score > USUAL and len(p.word) > 1 for p in pieces):
            score += _COST_OF_A_SYMBOL / 2
        # "e.g." and "U.S.A." are spelt so by everyone.
        is_short = sum(map(len, words)) < 3 + written.isupper() and "." in written
        found = [] if is_short else self._channel.of_symbols(written.translate(_APOSTROPHES))
        # Words that its punctuation already sets apart gain nothing by spaces.
        found = [c for c in found if len(c.words[-1]) > 2 and not set(c.words) & set(words)]

        if _ONE_JOINT.fullmatch(written):
            found = [c._replace(kind="respelling") for c in found]
        if _is_sentence(written, pieces):
            found = [Candidate(words, score + _COST_OF_A_SYMBOL * 2, "stretch")]
        return _with_evidence(span[0], written, score, found)

    def _token(self, offset: int, written: str) -> Token:
        model = self._model
        word = written.lower()
        if word in model.dictionary.words and not _is_alternating(written):
            return Token(
                offset, written, word, model.scores[word], _evidence(word, model.scores[word])
            )
        word = normalize("NFC", word).translate(_APOSTROPHES)
        stem, _, clitic = word.rpartition("'")
        if stem and clitic in model.dictionary.clitics and not model.is_listed(word):
            written, word = written[: -len(clitic) - 1], stem
        if word.isdigit() or len(written) > _LONGEST_CHUNK:
            return Token(offset, written, word, self._score_of_parts(word[:9]), 0.0)
        is_spelt = not word.strip(model.alphabet)
        if is_spelt or model.knows(word):
            score = model.score(word)
        else:
            score = max(self._score_of_parts(word), model.scores.get(word, -inf))
        found = self._candidates(written, word, score, is_spelt)
        return _with_evidence(offset, written, score, found)

    def _candidates(self, written: str, word: str, score: float, is_spelt: bool) -> list[Candidate]:
        model = self._model
        if _is_alternating(written) and model.knows(word):
            return [Candidate((word,), score + 2 * _COST_OF_A_SYMBOL, "disguise")]
        if model.is_listed(word) or _NUMBER.fullmatch(written):
            return []
        if is_spelt:
            found = self._channel.of_letters(written) if len(word) > 2 else []
            if model.is_used(word):
                return self._far_commoner(found, score)
            if _CAMEL.search(written):  # the name of a product, or in a program
                return [
                    c for c in found if len(c.words) != 2 and (len(c.words) < 3 or c.kind != "slip")
                ]
            return found
        if model.is_used(word) and not _DIGITS_INSIDE.search(word):
            return []
        if not has_latin(written):
            # Greek letters stand alone in formulas.
            is_alike = all(map(look_alikes, written)) and (len(word) > 2 or not "α" <= word <= "ϡ")
            found = self._channel.of_symbols(written) if is_alike else []
            return [
                c._replace(kind="slip")
                for c in found
                if len(c.words) == 1 and model.knows(c.words[0])
            ]
        if all(map(has_latin, without_accents(word).replace("'", ""))) and "'" not in word:
            return self._unaccented(normalize("NFC", written))
        found = self._channel.of_symbols(written.translate(_APOSTROPHES))
        if "'" in word:
            return [c._replace(kind="slip") for c in found if len(c.words) == 1]
        # "m3" and "k8s" are likelier names, and so are words with a number after them.
        if any(map(str.isdigit, word)):
            found = [c for c in found if len(c.words) == 1 or not word[-2:].isdigit()]
        if len(word) < 4:
            found = [
                c for c in found if len(c.words[0]) > 2 and self._model.score(c.words[0]) > USUAL
            ]
        return found

    def _far_commoner(self, found: list[Candidate], score: float) -> list[Candidate]:
        """A spelling that the owner's texts use may be a common disguise of a commoner word."""
        return [
            c._replace(score=c.score + _HABIT)
            for c in found
            if c.kind != "slip"
            and self._model.is_listed(c.words[0])
            and self._model.scores[c.words[0]] > score + _FAR_COMMONER
        ]

    def _unaccented(self, written: str) -> list[Candidate]:
        """Other languages have accents, but seldom on most letters."""
        model = self._model
        accents = sum(char.lower() not in model.alphabet for char in written)
        is_heavy = accents > 2 and 2 * accents >= len(written)
        return [
            candidate._replace(kind="disguise" if is_heavy else "slip")
            for candidate in self._channel.of_symbols(written)
            if len(candidate.words) == 1
            and len(candidate.words[0]) == len(written)
            and (is_heavy or model.score(candidate.words[0]) > USUAL)
            and (is_heavy or not written.endswith("é"))
        ]

    def _score_of_parts(self, written: str) -> float:
        """As words, numbers and punctuation that only happen to touch."""
        score, last = -_COST_OF_A_NUMBER * bool(_DIGITS_INSIDE.search(written.lower())), ""
        for match in _PART.finditer(written.lower()):
            part = match[0]
            if part.isdigit():
                score -= _COST_OF_A_NUMBER + _COST_OF_A_DIGIT * len(part)
            elif not match[1]:
                score += self._model.score(part) + self._model.association(last, part)
                is_mixed = not part.isascii() and has_latin(part) and not all(map(has_latin, part))
                score, last = score - _COST_OF_A_SYMBOL * is_mixed, part
            elif part in "-/.,:;'’–—&()" or (len(part) > 1 and part[0] in ".-"):
                score -= _COST_OF_PUNCTUATION
            else:
                score -= _COST_OF_A_SYMBOL + min(3 * (len(part) - 1), 4)
        return score


def _with_evidence(offset: int, written: str, score: float, found: Iterable[Candidate]) -> Token:
    best = {c.words: c for c in sorted(found, key=lambda c: c.score)}
    ranked = sorted(best.values(), key=lambda c: -c.score)[:_MOST_CANDIDATES]
    word = written.lower().translate(_APOSTROPHES)
    likeliest = max([score, *(c.score + _TELLING[c.kind] for c in ranked[:1] if len(c.words) == 1)])
    return Token(offset, written, word, score, _evidence(word, likeliest), tuple(ranked))


def _evidence(word: str, score: float) -> float:
    odds = score + _FOREIGN_COST + _FOREIGN_COST_A_LETTER * len(word)
    return max(min(odds, _MOST_EVIDENCE), -_MOST_EVIDENCE) if len(word) > 1 else 0.0


def _is_word(token: Token) -> bool:
    return token.score > USUAL - 2 and (len(token.word) > 2 or token.score > -7)


def _advantage(token: Token) -> float:
    return token.candidates[0].score - token.score if token.candidates else -inf


def _is_alternating(written: str) -> bool:
    return not written.islower() and bool(_ALTERNATING.search(written))


def _is_sentence(written: str, pieces: tuple[Token, ...]) -> bool:
    """Whether one symbol stands for the spaces between usual words."""
    joints = set(_PIECE.split(written)[1:-1])
    if len(joints) != 1 or len(pieces) < (5 if joints & set("-_.") else 3):
        return False
    if joints & {*"/,=|&+:;>\\", "...", "..", "--", "->"}:
        return False
    usual = sum(piece.score > USUAL and len(piece.word) > 1 for piece in pieces)
    return usual >= 0.7 * len(pieces) and all(
        piece.word.replace("'", "").isalpha() for piece in pieces
    )
