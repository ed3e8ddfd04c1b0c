"""What an unknown word was meant to be, going by the owner's texts and an English dictionary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import filterfalse, islice, product
from math import log

from symspellpy import SymSpell, Verbosity

from gadfly.text.language import spelling
from gadfly.text.language.words import letter_runs
from gadfly.text.transformations import typos

_TEXTS_TO_BE_KNOWN = 3
_LONGEST_WORD = 30
_ADDRESS = re.compile(r"@\w|://|www\.")
# Such as "mp3", "gr8" and "2day".
_WORD_WITH_A_DIGIT = re.compile(r"(?=.{2,5}$)[a-z]*\d[a-z]*")
_STRETCH = re.compile(r"([a-z])\1{2,}")
# A word that the dictionary's corpus holds this often counts as seen in one of the owner's texts.
_DICTIONARY_UNIT = 2e7
# The log-odds of each way to write a word.
_AS_IT_IS, _LOOK_ALIKE, _REPEATED, _LEFT_OUT_OR_SWAPPED = 4.0, 8.0, 3.0, 0.0
_ADDED, _REPLACED, _AT_AN_END = -2.5, -3.0, -2.5
_PAIR_BONUS = 3.0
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


def count_words(texts: Iterable[str]) -> dict[str, int]:
    """In how many of the texts each word stands. Numbers, codes and addresses are private."""
    prose = (" ".join(filterfalse(_ADDRESS.search, text.split())) for text in texts)
    runs = (letter_runs(text.replace("’", "'")) for text in prose)
    counts = Counter(word for own in runs for word in {run.text.lower() for run in own})
    return {
        word: count
        for word, count in sorted(counts.items())
        if word.isascii()
        and len(word) <= _LONGEST_WORD
        and (
            word.replace("'", "").isalpha()
            or (count >= _TEXTS_TO_BE_KNOWN and _WORD_WITH_A_DIGIT.fullmatch(word))
        )
    }


class Speller:
    def __init__(self, words: Mapping[str, int]) -> None:
        self.words = words
        self._own = SymSpell(max_dictionary_edit_distance=1)
        for word, count in words.items():
            if word.replace("'", "").isalpha():
                self._own.create_dictionary_entry(word, count)
        self._guesses = lru_cache(maxsize=50_000)(self._list_guesses)

    def __reduce__(self) -> tuple[type, tuple]:
        """The cache cannot be pickled."""
        return Speller, (self.words,)

    def knows(self, word: str) -> bool:
        return self.count(word) >= _TEXTS_TO_BE_KNOWN or not spelling.is_misspelt(word)

    def count(self, word: str) -> int:
        return self.words.get(word, 0)

    def meant(self, word: str, before: str, after: str) -> str | None:
        """In lower case, for a word in Latin letters between two lower-case neighbours."""
        guesses, pair = self._guesses(word), spelling.is_common_pair
        return max(
            guesses,
            key=lambda g: guesses[g] + _PAIR_BONUS * (pair(before, g) + pair(g, after)),
            default=None,
        )

    def _list_guesses(self, word: str) -> dict[str, float]:
        """With their log-odds."""
        lower = word.lower()
        if len(word) > _LONGEST_WORD:
            return {}
        own = self._own.lookup(lower, Verbosity.ALL, max_edit_distance=1)
        near = {*(entry.term for entry in own), *spelling.corrections(lower)}
        slips = {_STRETCH.sub(r"\1" * times, lower): 0.0 for times in (1, 2)}
        slips |= {guess: _slip(guess, lower) for guess in near}
        slips |= dict.fromkeys(readings(word), _LOOK_ALIKE) | {lower: _AS_IT_IS}
        return {
            guess: log(seen) + slip
            for guess, slip in sorted(slips.items())
            if (seen := self.count(guess) + spelling.frequency(guess) / _DICTIONARY_UNIT)
        }


def _slip(meant: str, written: str) -> float:
    """A word has few letters to leave out, and many ways to take one in."""
    if written in typos.repetition(meant):
        return _REPEATED
    odds = _LEFT_OUT_OR_SWAPPED
    if len(meant) < len(written):
        odds = _ADDED
    elif len(meant) == len(written) and written not in typos.transposition(meant):
        odds = _REPLACED
    loses_an_end = meant[0] != written[0] or (
        len(meant) >= len(written) and meant[-1] != written[-1]
    )
    return odds + _AT_AN_END * loses_an_end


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
