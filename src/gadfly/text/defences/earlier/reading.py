"""Replace each unknown word of a text with a guess at it and with its signs of tampering."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from math import inf
from typing import NamedTuple

from gadfly.text.defences.earlier.guessing import Guesser
from gadfly.text.defences.earlier.ngrams import with_signs
from gadfly.text.defences.earlier.skeleton import chunk_tokens, folded
from gadfly.text.language import spelling
from gadfly.text.language.caching import cached_if_short
from gadfly.text.language.scripts import mixes_scripts

# A mark inside a word is seldom honest, so less evidence is needed.
_FOR_A_MARK = 2.5
_LEAST_EVIDENCE, _PLAIN_EVIDENCE = -1.0, 4.0
_LONGEST_SPAN = 200
_TEXTS_TO_BE_KNOWN = 2
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s|\n\s*\n")
_LATIN = re.compile("[a-z\u00df-\u02af]")
_LONGEST_IN_A_DICTIONARY = 40
_NEAR = 3
_FOR_LETTERS = str.maketrans("@4831!|05$7+9€£(", "aabeiiiossttgelc")
_EDGES = re.compile(
    r"""^["'“‘(\[{<.,:;#=*_~-]+|(?<!["'”)\]}>.,:;!?=_~…-])["'”)\]}>.,:;!?=_~…-]+$"""
)
_ADDRESS = re.compile(r"://|www\.|\w@\w+\.\w|\w\.(?:com|org|net|co)\b", re.IGNORECASE)
_USUAL_SHAPE = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\d*|\d+[^\W\d_]*")


class ReadWord(NamedTuple):
    """What stands between two spaces, or several such pieces that make one word."""

    written: tuple[str, ...]
    read: tuple[str, ...]
    """The tokens that the model is given. An unknown word becomes its guess with its signs."""
    is_unknown: bool = False
    is_marked: bool = False
    """Whether it is unknown, and holds marks, digits or borrowed letters, or is spelt out."""
    guess: tuple[str, ...] = ()
    evidence: float = -inf
    """The evidence for the guess, in nats."""
    is_odd: bool = False
    """Whether it is unknown and is unlikely to be a name, a rare word or a common typo."""
    is_foreign: bool = False
    """Whether it is a common word of another language, or is in another script."""
    is_mixed: bool = False
    """Whether it mixes scripts, as no language does."""

    @property
    def is_disguised(self) -> bool:
        return self.is_marked and not self.is_foreign and self.evidence > _PLAIN_EVIDENCE

    @property
    def is_unread(self) -> bool:
        return self.is_unknown and not self.is_disguised


class SpanReader:
    def __init__(self, words: Mapping[str, int], guessed: Mapping[str, int]) -> None:
        """A word is known if the dictionary has it, or if enough texts held it."""
        self.words, self.guessed = words, guessed
        self._guesser = Guesser(guessed)
        self._triples = Counter(gram for word in guessed for gram in _triples(word))
        often = max(max(words.values(), default=0) / 100, _TEXTS_TO_BE_KNOWN)
        self._foreign = {word for word in listed("foreign") if words.get(word, 0) < often}
        self._span = cached_if_short(self._read_chunk)
        self._guess = cached_if_short(self._guesser.guess)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the counts, because the caches cannot be pickled."""
        return SpanReader, (self.words, self.guessed)

    def spans(self, text: str) -> list[ReadWord]:
        """Return the words of a text as they are read.

        Of a sentence in another language, only the plainly disguised words are kept.
        """
        spans = []
        for sentence in _SENTENCE_END.split(text):
            words = list(self._spans(sentence.split()))
            is_foreign = self._is_foreign(words)
            spans += [span for span in words if not is_foreign or span.is_disguised]
        return spans

    def native_words(self, chunks: list[str]) -> list[tuple[str, ReadWord]]:
        """Return the chunks that are not in another language, each with how it is read.

        An unknown word near a foreign one is taken for foreign too, unless it is plainly disguised.
        """
        spans = list(map(self._span, chunks))
        is_foreign = [span.is_foreign for span in spans]
        return [
            (chunks[at], span)
            for at, span in enumerate(spans)
            if not span.is_foreign
            and not (span.is_unread and any(is_foreign[max(at - _NEAR, 0) : at + _NEAR + 1]))
        ]

    def _is_foreign(self, spans: list[ReadWord]) -> bool:
        """Return whether a sentence is in another language.

        Unknown words alone do not show that, since disguised words are unknown too.
        """
        foreign = sum(span.is_foreign for span in spans)
        if not foreign or any(span.is_mixed for span in spans):
            return False
        words = [span for span in spans if span.written and span.written[0][0].isalpha()]
        unknown = sum(span.is_unknown and not span.is_foreign for span in spans)
        return 7 * foreign >= len(words) and 2 * (foreign + unknown) >= len(words)

    def _spans(self, chunks: list[str]) -> Iterator[ReadWord]:
        at = 0
        letters = [*map(_letters, chunks), "", ""]
        while at < len(chunks):
            end = at
            while len(letters[end]) == 1:
                end += 1
            if end - at >= 3:
                yield self._unknown(chunks[at:end], "".join(letters[at:end]), "spelt")
            elif end := self._end_of_cut_word(letters, at):
                yield self._unknown(chunks[at:end], "".join(letters[at:end]), "cut")
            else:
                end = at + 1
                yield self._span(chunks[at])
            at = end

    def _end_of_cut_word(self, letters: list[str], at: int) -> int:
        """Return the end of a word that spaces have cut up, or 0 if none starts here."""
        for end in (at + 3, at + 2):
            pieces = letters[at:end]
            is_word = "".join(pieces) in self.guessed and all(pieces)
            if is_word and not all(piece in self.guessed for piece in pieces):
                return end
        return 0

    def _knows(self, word: str) -> bool:
        is_usual = self.words.get(word, 0) >= _TEXTS_TO_BE_KNOWN or word in listed("terms")
        return is_usual or (
            3 < len(word) < _LONGEST_IN_A_DICTIONARY and not spelling.is_misspelt(word)
        )

    def _read_chunk(self, chunk: str) -> ReadWord:
        span = self._known_or_not(chunk)
        word = _EDGES.sub("", chunk).lower().lstrip("¿¡")
        if mixes_scripts(word):
            return span._replace(is_mixed=True)
        is_other_script = span.is_unknown and _is_in_another_script(word)
        return span._replace(is_foreign=is_other_script or word in self._foreign)

    def _known_or_not(self, chunk: str) -> ReadWord:
        tokens = chunk_tokens(chunk)
        words = [token.lower() for token in tokens if any(map(str.isalpha, token))]
        core, letters = _EDGES.sub("", folded(chunk)), _letters(chunk)
        is_usual = bool(_USUAL_SHAPE.fullmatch(core))
        if not words or _ADDRESS.search(chunk) or sum(map(str.isdigit, core)) > 4:
            return ReadWord(tokens, tokens)
        if all(map(self._knows, words)):
            is_whole = len(words) == 1 and (is_usual or len(words[0]) > 3)
            if is_whole or (min(map(len, words)) > 1 and letters not in self.guessed):
                return ReadWord(tokens, tokens)
        if not chunk.isascii() and any(map(_is_borrowed, chunk)) and re.search("[a-z]", letters):
            return self._unknown([chunk], letters, "borrowed")
        if sum(len(word) == 1 for word in words) > 2:
            return self._unknown([chunk], letters, "spelt")
        return self._unknown([chunk], letters, "plain" if is_usual else "marked")

    def _unknown(self, chunks: Sequence[str], letters: str, shape: str) -> ReadWord:
        tokens = tuple(token for chunk in chunks for token in chunk_tokens(chunk))
        letters, is_marked = letters[:_LONGEST_SPAN], shape not in ("plain", "cut")
        evidence, guess = self._guess(letters)
        evidence += _FOR_A_MARK * is_marked
        first = next((token for token in tokens if token[0].isalpha()), "")
        case = "title" if first.istitle() else "upper" if first.isupper() else "lower"
        strangeness = self._strangeness(letters)
        signs = (
            f"shape={shape} case={case} size={min(len(letters) // 3, 4)} "
            f"evidence={int(min(max(evidence + 4, 0) / 2.5, 4))} strange={strangeness}"
        )
        guess = guess if evidence >= _LEAST_EVIDENCE else ()
        read = tuple(with_signs(word, signs) for word in guess or ("",))
        is_odd = shape in ("spelt", "borrowed") or (
            case != "title" and len(letters) > 2 and (strangeness >= 3 or evidence > 2)
        )
        return ReadWord(tokens, read, True, is_marked, guess, evidence, is_odd)

    def _strangeness(self, letters: str) -> int:
        """Rate from 0 to 4 the share of the runs of three letters that no usual word has."""
        runs = _triples(letters)
        return round(4 * sum(run not in self._triples for run in runs) / max(len(runs), 1))


@cache
def listed(name: str) -> frozenset[str]:
    """Return the words of a bundled list."""
    return frozenset(
        (files("gadfly.text") / "resources" / f"{name}.txt").read_text("utf-8").split()
    )


def _is_in_another_script(word: str) -> bool:
    """Return whether a word is in another script, and does not merely imitate Latin letters."""
    return not _LATIN.search(word) and any(c.isalpha() and not c.isascii() for c in folded(word))


def _triples(word: str) -> list[str]:
    return [f"<{word}>"[at : at + 3] for at in range(len(word))]


def _is_borrowed(char: str) -> bool:
    """Return whether a character is neither a Latin letter, accented or not, nor punctuation."""
    return char > "\u024f" and not "\u1e00" <= char <= "\u1eff" and not "‐" <= char <= "…"


@cached_if_short
def _letters(chunk: str) -> str:
    """Return a chunk's lower-case letters and stars, reading digits and signs as letters."""
    core = _EDGES.sub("", folded(chunk).lower())
    if not any(map(str.isalpha, core)):
        return ""
    return "".join(char for char in core.translate(_FOR_LETTERS) if char.isalpha() or char == "*")
