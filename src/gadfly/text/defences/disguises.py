"""Characters that pass for others, or that cannot be seen at all."""

import re
import unicodedata
from functools import cache
from itertools import islice, product

INVISIBLE = "\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
"""For a character class."""

_HIDDEN_OR_ACCENT = re.compile(f"[{INVISIBLE}\u0300-\u036f]")
# Each may also be just what it is.
_STAND_INS = {
    "0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "8": "b", "9": "g",
    "I": "l", "l": "i", "rn": "m", "vv": "w",
}  # fmt: skip
_PIECE = re.compile("rn|vv|.")
_MOST_READINGS = 64


def in_latin(word: str) -> str:
    """With no hidden character or accent, and Latin letters for those that look like them."""
    if word.isascii():
        return word
    return "".join(map(_latin_twin, _HIDDEN_OR_ACCENT.sub("", unicodedata.normalize("NFKD", word))))


def is_disguised(word: str) -> bool:
    """Whether it holds what no slip of the finger gives. An accent is innocent."""
    bare = re.sub("[\u0300-\u036f’]", "", unicodedata.normalize("NFD", word))
    return not bare.isascii()


def readings(word: str) -> set[str]:
    """What it may stand for, in lower case: "1diot" for "idiot"."""
    choices = [(piece, *_STAND_INS.get(piece, "")) for piece in _PIECE.findall(word)]
    # Reversed, so that those with every digit replaced come first.
    made = islice(product(*(each[::-1] for each in choices)), _MOST_READINGS)
    return {"".join(pieces).lower() for pieces in made}


@cache
def _latin_twin(char: str) -> str:
    """By Unicode's table of confusable characters."""
    if char.isascii() or not char.isalpha():
        return char
    from confusable_homoglyphs.confusables import confusables_data

    twins = (entry["c"] for entry in confusables_data.get(char, ()))
    return next((twin for twin in twins if twin.isascii() and twin.isalpha()), char)
