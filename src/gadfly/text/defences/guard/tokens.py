"""Cut what stands between two spaces into tokens, each with all that it may mean."""

import re
from collections.abc import Iterable
from math import inf
from operator import attrgetter
from typing import NamedTuple
from unicodedata import normalize

import regex

from gadfly.text.defences.guard.channel import Channel, Interpretation, Kind
from gadfly.text.defences.guard.characters import has_latin, without_accents
from gadfly.text.defences.guard.language_model import RARE, USUAL, LanguageModel
from gadfly.text.language.caching import cached_if_short

_LONGEST_CHUNK = 200
_MOST_CANDIDATES = 6
_PIECE = regex.compile(
    r"(?:[^\W_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|(?<=\p{L})['’‘´`\x92](?=\p{L}))+"
    r"|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+"
)
_PART = regex.compile(r"[\p{L}\p{M}]+|\d+|(.)\1*", regex.DOTALL)
# These match what may be a letter, or hide one, at the start and at the end of a word.
_LEADING = re.compile(r"(?:[$@€£¢§©|+!¡]|\*+|[|/\\(][-_|/\\)<3=]{1,3})$")
_TRAILING = re.compile(r"[$@€£¢]+|![$@€]+|(?<=[$@!]\w)!|(?<=\w{3})\+|\*+|#{2,}|\|[-_|/\\)<]{1,3}")
_CODE = re.compile(r"^--?\w|^[~.]?/\w|\w=\S|[`\\{}]|\w\(|\w[._:][a-z_]|\w/\w+/|::|->")
# This matches an amount, a colour, a hash or the number of a model.
_NUMBER = re.compile(
    r"[A-Z]*[$£€]\d\d.*|\W?\d+\.\d.*|"
    r"\W?\d[\d.,:/x-]*[^\W\d_]{0,2}|(?=.*\d)[\da-fA-F]{6,}|[A-Z](?:[A-Z]*(?:-|\d\d))?\d+"
)
_JOINT = regex.compile(r"(?<=\p{L})['’](?=\w)")
_BETWEEN_JOINTS = regex.compile(rf"(?:(?!{_JOINT.pattern}).)+")
_APOSTROPHES = str.maketrans("’‘´`\x92", "'''''")
_ONE_JOINT = re.compile(r"[^\W\d_]+[-–/.,;:'\[\]][^\W\d_]+")
# A clause ends at punctuation that may set a word apart from a disguised one.
_CLAUSE = re.compile(r"(?:[^-,;:/?\"…—.]|(?<!\.)\.(?!\.))+")
_DIGITS_INSIDE = re.compile(r"[a-z]\d{1,2}[a-z]")
_ALTERNATING = re.compile("[a-z][A-Z][a-z][A-Z]")
_CAMEL = re.compile("[a-z][A-Z]")
# These are the costs of what stands beside a word in honest text.
_PUNCTUATION, _SYMBOL, _A_NUMBER, _A_DIGIT = 2.0, 6.0, 3.5, 2.0
# Another language does not look like a disguise by chance, so its cost is not held against a word.
_TELLING = {"slip": 0.0, "sound": 0.0, "respelling": 2.0, "stretch": 2.0, "disguise": 5.0}
# A disguise that the owner's texts use is one that people are known to write.
_FAR_COMMONER, _HABIT = 3.0, 2.0
# The chance of a word in a language that the guard does not know falls with its length.
_FOREIGN_COST, _FOREIGN_COST_A_LETTER, _MOST_EVIDENCE = 3.5, 2.1, 2.5


class Token(NamedTuple):
    offset: int
    """The token's offset from the start of its chunk."""
    written: str
    word: str
    """The token in lower case."""
    score: float
    """The log-probability that the token was meant as it stands."""
    evidence: float
    """The log-odds that the token gives for the guard's language, against any other or code."""
    candidates: tuple[Interpretation, ...] = ()
    is_code: bool = False

    @property
    def advantage(self) -> float:
        """How far the score of the token's best candidate is above that of what is written."""
        return self.candidates[0].score - self.score if self.candidates else -inf

    @property
    def likeliest(self) -> str:
        is_one_word = self.advantage > 0 and len(self.candidates[0].words) == 1
        return self.candidates[0].words[0] if is_one_word else self.word


class GuardTokenizer:
    def __init__(self, model: LanguageModel, channel: Channel) -> None:
        self.model, self.channel = model, channel
        self.tokens = cached_if_short(self._tokens)

    def _tokens(self, chunk: str) -> tuple[Token, ...]:
        bare = chunk.rstrip('.,!?:;")')
        if bare.isalpha() and bare.isascii():
            return (self._token(0, bare),)
        # Outside English, an apostrophe joins two correct words.
        if self.model.dictionary.language and _JOINT.search(chunk):
            return self._in_parts(_BETWEEN_JOINTS.finditer(chunk))
        pieces = tuple(self._token(piece.start(), piece[0]) for piece in _PIECE.finditer(chunk))
        if not pieces:
            return ()
        spans = self._spans(chunk, pieces) if len(chunk) <= _LONGEST_CHUNK else []
        wholes = [self._whole(chunk, span, pieces) for span in spans]
        best = max(wholes, key=attrgetter("advantage"), default=None)
        if best and best.advantage > max(0.0, *(piece.advantage for piece in pieces)):
            return (best,)
        if _CODE.search(chunk):
            return tuple(p._replace(is_code=True, evidence=min(p.evidence, -1.0)) for p in pieces)
        clauses = list(_CLAUSE.finditer(chunk))
        return pieces if len(clauses) == 1 else self._in_parts(clauses)

    def _in_parts(self, parts: Iterable[re.Match[str] | regex.Match[str]]) -> tuple[Token, ...]:
        return tuple(
            token._replace(offset=part.start() + token.offset)
            for part in parts
            for token in self.tokens(part[0])
        )

    def _spans(self, chunk: str, pieces: tuple[Token, ...]) -> list[tuple[int, int]]:
        """Return the stretches of a chunk that may be a word with symbols in it."""
        start, end = pieces[0].offset, pieces[-1].offset + len(pieces[-1].written)
        before, after = _LEADING.search(chunk[:start]), _TRAILING.match(chunk, end)
        # Stars around a word are emphasis, a bullet or a footnote.
        if before and before[0][0] == "*" and (after or _is_word(pieces[0])):
            before = None
        if after and after[0][0] == "*" and (_is_word(pieces[-1]) or "*" in chunk[:start]):
            after = None
        first, last = before.start() if before else start, after.end() if after else end
        spans = {(first, last), (first, end), (start, last), (start, end)}
        if len(pieces) == 1 or self._is_plain(chunk[start:end], pieces):
            spans.remove((start, end))
        written = {span: chunk[slice(*span)] for span in sorted(spans)}
        return [
            span
            for span, w in written.items()
            if self.model.has_letters(w) and not _NUMBER.fullmatch(w)
        ]

    def _is_plain(self, written: str, pieces: tuple[Token, ...]) -> bool:
        """Return whether a chunk is only words and numbers with ordinary punctuation."""
        model, (*_, before, last) = self.model, pieces
        # This allows "word(s)", "Inc.'s" and "we,ll".
        if len(pieces) == 2 and model.is_listed(f"{before.word}'{last.word}"):
            return True
        if last.word in model.dictionary.clitics and re.search(r"[(',;?\\]\w+$", written):
            return "'" in written or (len(before.word) > 2 and model.knows(before.word))
        if _ONE_JOINT.fullmatch(written) and before.word in model.dictionary.prefixes:
            return model.is_listed(last.word) and _is_word(last)
        if "." in written and sum(len(piece.word) for piece in pieces) < 3 + written.isupper():
            return True  # This is an abbreviation such as "e.g.".
        if model.dictionary.language and re.fullmatch(
            r"(?i)[^\W\daeiou](?:\.[^\W\daeiou]){2}", written
        ):
            return model.is_latin  # This is an abbreviation such as "t.w.v.".
        long = [piece for piece in pieces if len(piece.word) > 3 and model.knows(piece.word)]
        return len(long) > 1 and not re.search("[@$]", written)

    def _whole(self, chunk: str, span: tuple[int, int], pieces: tuple[Token, ...]) -> Token:
        written = chunk[slice(*span)]
        is_prose = len(pieces) > 1 and all(p.score > USUAL and len(p.word) > 1 for p in pieces)
        score = self.score_of_parts(written) + _SYMBOL / 2 * (is_prose or written[0] == "@")
        # Words that its punctuation already sets apart gain nothing by spaces.
        apart = {piece.word for piece in pieces}
        found = [
            candidate
            for candidate in self.channel.of_symbols(written.translate(_APOSTROPHES))
            if len(candidate.words[-1]) > 2 and apart.isdisjoint(candidate.words)
        ]
        if _ONE_JOINT.fullmatch(written):
            found = _as_kind("respelling", found)
        return _with_evidence(span[0], written, score, found)

    def _token(self, offset: int, written: str) -> Token:
        model, word = self.model, self.model.dictionary.lower(written)
        listed = model.dictionary.words
        if word in listed or (not listed and model.is_used(word)):
            score = model.scores[word]
            is_mocking = word != written and _ALTERNATING.search(written)
            found = (Interpretation((word,), score + _SYMBOL, "disguise"),) if is_mocking else ()
            return Token(offset, written, word, score, _evidence(word, score), found)
        word = normalize("NFC", word).translate(_APOSTROPHES)
        stem, _, clitic = word.rpartition("'")
        if stem and clitic in model.dictionary.clitics and not model.is_listed(word):
            written, word = written[: -len(clitic) - 1], stem
        is_spelt = not word.strip(model.alphabet)
        if word.isdigit() or (len(word) > _LONGEST_CHUNK and not is_spelt):
            return Token(offset, written, word, -_A_NUMBER - _A_DIGIT * len(word), 0.0)
        score = model.score(word) if is_spelt or model.knows(word) else self.score_of_parts(word)
        if model.is_listed(word) or _NUMBER.fullmatch(written[:_LONGEST_CHUNK]):
            return _with_evidence(offset, written, score, ())
        read = self._of_letters if is_spelt else self._of_other_characters
        return _with_evidence(offset, written, score, read(written, word))

    def _of_letters(self, written: str, word: str) -> list[Interpretation]:
        model = self.model
        found = self.channel.of_letters(written) if len(word) > 2 else []
        if model.is_used(word):
            least = model.score(word) + _FAR_COMMONER
            return [
                c._replace(score=c.score + _HABIT)
                for c in found
                if c.kind != "slip" and model.is_listed(c.words[0])
                if len(c.words) > 1 or model.score(c.words[0]) > least
            ]
        if _CAMEL.search(written) and model.dictionary.makes_compounds:
            return found + self.channel.at_capital(written)
        if _CAMEL.search(written):  # This is the name of a product, or a name in a program.
            return [c for c in found if len(c.words) == 1 or c.kind != "slip"]
        return found

    def _of_other_characters(self, written: str, word: str) -> list[Interpretation]:
        """Interpret a token that has digits, accents, apostrophes or letters of another script."""
        model = self.model
        # The Arabic tatweel only draws a word out.
        if "\u0640" in word and model.knows(plain := word.replace("\u0640", "")):
            return [Interpretation((plain,), model.score(plain), "stretch")]
        if model.is_used(word) and not _DIGITS_INSIDE.search(word):
            return []
        is_foreign = not any(char in model.alphabet or model.has_letters(char) for char in word)
        # Greek letters stand alone in formulas.
        if is_foreign and not (all(map(model.look_alikes, word)) and (word[2:] or word[0] > "ϡ")):
            return []
        written = normalize("NFC", written).translate(_APOSTROPHES)
        found = self.channel.of_symbols(written)
        known = [c for c in found if len(c.words) == 1 and model.knows(c.words[0])]
        if is_foreign or "'" in word:
            return _as_kind("slip" if is_foreign else "respelling", known)
        if model.is_latin and all(map(has_latin, without_accents(word))):
            return self._unaccented(word, known)
        # "m3", "k8s", "PS4live" and "player99" are likelier names.
        if len(word) < 4:
            return [c for c in known if len(c.words[0]) > 2 and model.score(c.words[0]) > USUAL]
        is_name = word[-2:].isdigit() or not (written[1:].islower() or written.isupper())
        return known if is_name else found

    def _unaccented(self, word: str, found: list[Interpretation]) -> list[Interpretation]:
        """Keep those readings of an accented word that are plausible.

        Other languages have accents, but seldom on most letters, and "café" is no typo.
        """
        found = [c for c in found if len(c.words[0]) == len(word) > 2]
        accents = sum(char not in self.model.alphabet for char in word)
        if accents >= min(len(word) / 2 + 0.5, 3 + len(word) / 8):
            return found
        usual = [
            c for c in found if self.model.score(c.words[0]) > (RARE if accents > 1 else USUAL)
        ]
        return [] if re.fullmatch("[a-zé]+é", word) else _as_kind("slip", usual)

    def score_of_parts(self, written: str) -> float:
        """Return the score of a string as words, numbers and punctuation that happen to touch."""
        score, last = -_A_NUMBER * bool(_DIGITS_INSIDE.search(written.lower())), ""
        for match in _PART.finditer(written.lower()):
            part = match[0]
            if part.isdigit():
                score -= _A_NUMBER + _A_DIGIT * len(part)
            elif not match[1]:
                score += self.model.score(part) + self.model.association(last, part)
                is_mixed = not part.isascii() and has_latin(part) and not all(map(has_latin, part))
                score, last = score - _SYMBOL * is_mixed, part
            elif part in "-/.,:;'’–—&()" or (len(part) > 1 and part[0] in ".-"):
                score -= _PUNCTUATION
            else:
                score -= _SYMBOL + min(3 * (len(part) - 1), 4)
        return score


def _as_kind(kind: Kind, found: list[Interpretation]) -> list[Interpretation]:
    return [candidate._replace(kind=kind) for candidate in found]


def _with_evidence(
    offset: int, written: str, score: float, found: Iterable[Interpretation]
) -> Token:
    best = {c.words: c for c in sorted(found, key=lambda c: c.score)}
    ranked = sorted(best.values(), key=lambda c: -c.score)[:_MOST_CANDIDATES]
    word = written.lower().translate(_APOSTROPHES)
    likeliest = max([score, *(c.score + _TELLING[c.kind] for c in ranked[:1] if len(c.words) == 1)])
    # An unknown word with a capital is mostly a name, in any language.
    least = -_MOST_EVIDENCE / 2 if written[0].isupper() else -_MOST_EVIDENCE
    evidence = max(_evidence(word, likeliest), least)
    # A long unknown word is as unlikely in another language as in the guard's.
    most = _MOST_EVIDENCE / 2 if likeliest > score or score > USUAL else -_MOST_EVIDENCE / 2
    return Token(offset, written, word, score, min(evidence, most), tuple(ranked))


def _evidence(word: str, score: float) -> float:
    odds = score + _FOREIGN_COST + _FOREIGN_COST_A_LETTER * len(word)
    # Languages share many words of two letters, and all those of one.
    most = _MOST_EVIDENCE + (len(word) > 2)
    return max(min(odds, most), -_MOST_EVIDENCE) if len(word) > 1 else 0.0


def _is_word(token: Token) -> bool:
    return token.score > RARE and (len(token.word) > 2 or token.score > -7)
