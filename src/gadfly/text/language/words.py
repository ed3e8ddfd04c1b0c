"""Cut a text into words, each with its place."""

import re
from typing import NamedTuple


def _word_pattern(letter: str) -> re.Pattern[str]:
    return re.compile(
        rf"[$£€¥]?\d+(?:[.,:]\d+)*(?!{letter})|{letter}+(?:['’]{letter}+)*|[$£€¥]",
    )


_WORD = _word_pattern(r"(?:[^\W_]|[\u0300-\u036f])")
# The same on ASCII, and several times as fast.
_ASCII_WORD = _word_pattern("[A-Za-z0-9]")


class Word(NamedTuple):
    start: int
    end: int
    text: str


def find_words(text: str) -> list[Word]:
    pattern = _ASCII_WORD if text.isascii() else _WORD
    return [Word(*match.span(), match.group()) for match in pattern.finditer(text)]


def lower_words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [word.lower() for word in _WORD.findall(text)]


def starts_sentence(text: str, words: list[Word], position: int) -> bool:
    if position == 0:
        return True
    gap = text[words[position - 1].end : words[position].start]
    return any(mark in gap for mark in '.!?\n:"“')


def match_case(replacement: str, model: str) -> str:
    """Write a lower-case replacement as the word it replaces was written."""
    if len(model) > 1 and model.isupper():
        return replacement.upper()
    return replacement[:1].upper() + replacement[1:] if model[:1].isupper() else replacement
