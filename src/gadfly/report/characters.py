"""Users' text as HTML, with the characters that would deceive the eye spelled out."""

import re
import unicodedata
from collections.abc import Container

from markupsafe import Markup, escape

_UNSEEN_CATEGORIES = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs")
# Letters, marks and symbols that have no ink.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_EMOJI_GLUE = "\u200d\ufe0e\ufe0f"
_NOT_PLAIN = re.compile(r"[^ -~\t\n\r]")
_WORD = re.compile(r"[^\W\d_]+")
_SCRIPTS_LIKE_LATIN = ("CYRILLIC", "GREEK", "ARMENIAN", "CHEROKEE")


def visible(text: str) -> Markup:
    return reveal(text, look_alikes(text))


def spelled_out(text: str) -> str:
    """As one line of plain text, with an escape such as `\\x1b` for each unseen character."""
    return "".join(
        ascii(char)[1:-1] if char != " " and _is_unseen(text, at) else char
        for at, char in enumerate(text)
    )


def look_alikes(text: str) -> set[int]:
    """The positions of characters that pass for Latin letters in a word that has real ones."""
    if text.isascii():
        return set()
    return {
        word.start() + index
        for word in _WORD.finditer(text)
        if any(char.isascii() for char in word[0])
        for index, char in enumerate(word[0])
        if passes_for_latin(char)
    }


def passes_for_latin(char: str) -> bool:
    if char.isascii() or not char.isalnum():
        return False
    is_variant = unicodedata.normalize("NFKC", char).isascii()
    return is_variant or unicodedata.name(char, "").startswith(_SCRIPTS_LIKE_LATIN)


def reveal(text: str, suspects: Container[int]) -> Markup:
    """Escape `text`, and add a code point to each unseen character and each of `suspects`."""
    pieces, done = [], 0
    for match in _NOT_PLAIN.finditer(text):
        at, char = match.start(), match[0]
        if _is_unseen(text, at):
            pieces += [escape(text[done:at]), _badge(char)]
        elif at in suspects:
            pieces += [escape(text[done : at + 1]), _badge(char)]
        else:
            continue
        done = at + 1
    return Markup().join([*pieces, escape(text[done:])])


def _is_unseen(text: str, at: int) -> bool:
    char = text[at]
    if char in _EMOJI_GLUE:
        before = text[max(at - 2, 0) : at].rstrip("\ufe0f")[-1:]
        return before.isascii() or unicodedata.category(before) not in ("So", "Sk")
    return unicodedata.category(char) in _UNSEEN_CATEGORIES or bool(_BLANK.match(char))


def _badge(char: str) -> Markup:
    # The code is drawn by CSS, so that it does not split a word for the search.
    return Markup('<span class="char" data-code="U+{:04X}" title="{}"></span>').format(
        ord(char), unicodedata.name(char, "unnamed character").capitalize()
    )
