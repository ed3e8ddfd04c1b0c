"""Cut a text into tokens, and say how boldly each may be read."""

import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from gadfly.text.defences.detector.characters import INVISIBLE, SYMBOL, UNSPACED
from gadfly.text.defences.detector.word_list import look_up

LONGEST_WORD = 40
_USUAL_FREQUENCY = 3e-6
# Nearly every string this short is listed, so that says nothing for it.
_LONGEST_FRAGMENT = 3
_REMEMBERED = 20_000

# Made-up alphabets also use currency signs, Braille, enclosed letters and private characters.
_LETTER = (
    r"[[\p{L}\p{Co}\p{Cn}\p{Braille}\u20a0-\u20cf฿\u249c-\u24e9\U0001f110-\U0001f189]"
    rf"--{UNSPACED}--{INVISIBLE}--[€ℹ]]"
)
# These spell words too, but beside other letters they are flags.
_FLAG_LETTER = r"\p{Regional_Indicator}"
_CORE = rf"[{_LETTER}\d$@¥¢§€][{_LETTER}\d$@¥¢§€\p{{M}}]*+"
_TOKEN = regex.compile(
    rf"(?P<unspaced>{UNSPACED})"
    rf"|(?P<ending>(?<=\p{{Latin}}['’])(?i:[stdm]|ll|re|ve)(?!{_LETTER}))"
    rf"|{_FLAG_LETTER}(?:{INVISIBLE}*+{_FLAG_LETTER})*+"
    rf"|{_CORE}(?:[{SYMBOL}{INVISIBLE}]++{_CORE})*+\**",
    regex.V1,
)
_HAS_LETTER = regex.compile(f"{_LETTER}|{_FLAG_LETTER}", regex.V1).search
_SHOWS_NOTHING = regex.compile(r"[\p{Default_Ignorable_Code_Point}\x00-\x1f\x7f]+")


class Standing(Enum):
    """How much is known of a token. The less is known, the more boldly it is read."""

    WORD = auto()
    """A word of some language, a listed name or a number. It is read only as itself."""
    RARE = auto()
    """It is listed, but rare. It may be a disguised term, but no term hides inside it."""
    UNKNOWN = auto()


class Token(NamedTuple):
    start: int
    end: int
    plain: str
    """The token in lower case, without styles and invisible characters."""
    standing: Standing
    frequency: float

    @property
    def is_unusual(self) -> bool:
        """Whether it may be part of a disguise, or have a space in the wrong place."""
        is_rare = self.frequency < _USUAL_FREQUENCY and self.plain.isalpha()
        return is_rare or self.standing is not Standing.WORD


def find_tokens(text: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        written, kind, (start, end) = match[0], match.lastgroup, match.span()
        if kind == "ending":
            tokens.append(Token(start, end, written.lower(), Standing.WORD, 1.0))
        elif kind == "unspaced" or len(written) > LONGEST_WORD:
            tokens.append(Token(start, end, "", Standing.UNKNOWN, 0.0))
        else:
            tokens.append(Token(start, end, *_judged(written)))
    return tokens


def is_odd_gap(gap: str) -> bool:
    """Return whether what stands between two tokens is neither a space nor an apostrophe."""
    return gap not in ("", "'", "’") and " " not in gap


@lru_cache(maxsize=_REMEMBERED)
def _judged(written: str) -> tuple[str, Standing, float]:
    shown = written.rstrip("*")
    if not shown.isascii():
        shown = unicodedata.normalize("NFKC", _SHOWS_NOTHING.sub("", shown))[:LONGEST_WORD]
    plain = shown.casefold()
    frequency, is_word = look_up(plain)
    is_listed = frequency > 0 and len(plain) > _LONGEST_FRAGMENT
    if is_word or (is_listed and shown.istitle()) or not _HAS_LETTER(written):
        return plain, Standing.WORD, frequency
    return plain, Standing.RARE if is_listed else Standing.UNKNOWN, frequency
