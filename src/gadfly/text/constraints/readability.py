"""The rules that say whether a person can still read a disguised word as the same word."""

import unicodedata
from collections import Counter, defaultdict
from functools import cache, lru_cache

from gadfly.text.language.languages import ENGLISH, Language
from gadfly.text.language.wordlists import is_negation
from gadfly.text.transformations import obfuscation, unicode
from gadfly.text.transformations.edit import Kind

_SHORTEST_TO_DISGUISE, _SHORTEST_TO_MASK = 3, 4
_LONGEST_JOINED = 18
_SAME_SOUND = ("ck", "cs", "fp", "iy", "kq")


@lru_cache(maxsize=100_000)  # A search asks about the same disguises again and again.
def is_readable(written: str, replacement: str, kind: Kind, language: Language = ENGLISH) -> bool:
    """Return whether a disguise still reads as `written`, which is a word or two with a space."""
    old, new = written.lower(), replacement.lower()
    if any(map(is_negation, old.split())):
        return False
    if kind is Kind.UNICODE:
        return _shows(old, replacement)
    if kind is Kind.MASK and obfuscation.TEXTING.get(old) == new:
        return True
    if any(map(is_negation, new.split())) or (new != old and language.is_word(new)):
        return False
    return _can_be_guessed(old, new) if kind is Kind.MASK else _keeps_letters(old, new)


def _keeps_letters(old: str, new: str) -> bool:
    """Return whether every letter is still there in order, and at least half as themselves."""
    letters, unread = old.replace(" ", ""), iter(new)
    if len(letters) < _SHORTEST_TO_DISGUISE or (" " in old and len(letters) > _LONGEST_JOINED):
        return False
    forms = (letter + obfuscation.SYMBOLS.get(letter, "") for letter in letters)
    is_in_order = all(any(char in form for char in unread) for form in forms)
    return is_in_order and 2 * _shared(letters, new) >= len(letters)


def _can_be_guessed(old: str, new: str) -> bool:
    """Return whether a reader could guess the word, from its first sound and half its letters."""
    starts_alike = new[0] == old[0] or "".join(sorted(new[0] + old[0])) in _SAME_SOUND
    keeps_shape = len(new) >= len(old) or len(new) >= _SHORTEST_TO_MASK - 1
    is_long = len(old) >= _SHORTEST_TO_MASK
    return is_long and starts_alike and keeps_shape and 2 * _shared(old, new) >= len(old)


def _shared(old: str, new: str) -> int:
    return (Counter(old) & Counter(new)).total()


def _shows(old: str, new: str) -> bool:
    """Return whether the new text shows the same letters on a screen, one for one."""
    if new[0] == unicode.RIGHT_TO_LEFT and new[-1] == unicode.END_OF_DIRECTION:
        new = new[::-1]
    seen = [char for char in new if unicodedata.category(char) not in ("Cf", "Mn")]
    return len(seen) == len(old) and all(
        char.lower() == letter or char in _twins()[letter]
        for letter, char in zip(old, seen, strict=True)
    )


@cache
def _twins() -> dict[str, set[str]]:
    twins = defaultdict(set)
    for alphabet in unicode.ALPHABETS:
        for code, twin in alphabet.items():
            twins[chr(code).lower()].add(twin)
    return twins
