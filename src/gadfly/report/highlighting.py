"""Show users' text as HTML, with its edits marked and its deceptive characters spelled out."""

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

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

_WHOLE_TEXT = 600
"""A text of up to this many characters is shown whole at first."""
_CONTEXT = 50
_LONGEST_EDIT = 200
CUT = Markup('<span class="cut">')
_GAP = Markup('<span class="gap" title="{:,} more characters"></span>')
# HTML drops or replaces these, so only the button can copy them.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def visible(text: str) -> Markup:
    return _reveal(text, _look_alikes(text))


def mark_phrase(text: str, phrase: str | None) -> Markup:
    """Return a text with a phrase marked in it, whatever its case and its spacing there."""
    if not phrase:
        return visible(text)
    pattern = "({})".format(r"\s+".join(map(re.escape, phrase.split())))
    parts = map(visible, re.split(pattern, text, flags=re.IGNORECASE))
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def spelled_out(text: str) -> str:
    """Return a text as one plain line, with an escape such as `\\x1b` for each unseen character."""
    return "".join(
        ascii(char)[1:-1] if char != " " and _is_unseen(text, at) else char
        for at, char in enumerate(text)
    )


def _look_alikes(text: str) -> set[int]:
    """Return the positions of characters that pass for Latin letters in a word with real ones."""
    if text.isascii():
        return set()
    return {
        word.start() + index
        for word in _WORD.finditer(text)
        if any(char.isascii() for char in word[0])
        for index, char in enumerate(word[0])
        if _passes_for_latin(char)
    }


def _passes_for_latin(char: str) -> bool:
    if char.isascii() or not char.isalnum():
        return False
    return _is_styled(char) or unicodedata.name(char, "").startswith(_SCRIPTS_LIKE_LATIN)


def _is_styled(char: str) -> bool:
    return not char.isascii() and unicodedata.normalize("NFKC", char).isascii()


def _reveal(text: str, suspects: Container[int]) -> Markup:
    """Escape `text`, and add a code point to each unseen character and each of `suspects`."""
    pieces, done = [], 0
    for match in _NOT_PLAIN.finditer(text):
        at, char = match.start(), match[0]
        if _is_unseen(text, at):
            pieces += [escape(text[done:at]), _badge(char, _UNWRITABLE.sub("", char))]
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


def _badge(char: str, hidden: str = "") -> Markup:
    # The code is drawn by CSS, so that it does not split a word for the search.
    inside = Markup("<span>{}</span>").format(hidden) if hidden else ""
    return Markup('<span class="char" data-code="U+{:04X}" title="{}">{}</span>').format(
        ord(char), unicodedata.name(char, "unnamed character").capitalize(), inside
    )


@dataclass(frozen=True)
class Marked:
    before: Markup
    after: Markup


def mark_edits(original: str, edits: Sequence[Any]) -> Marked:
    """Mark the edits in a text. Each has a `start`, an `end`, a `new` text and an `operation`."""
    shown = sorted(edits, key=lambda edit: (edit.start, edit.end))
    context = len(original) if len(original) <= _WHOLE_TEXT else _CONTEXT
    before, after, done = [], [], 0
    for index, edit in enumerate(shown):
        between = _shortened(original[done : edit.start], context if index else 0, context)
        old, new = original[edit.start : edit.end], edit.new
        before += [between, _marked("del", old, new, edit.operation)]
        after += [between, _marked("ins", new, old, edit.operation)]
        done = edit.end
    rest = _shortened(original[done:], context, 0)
    return Marked(Markup().join([*before, rest]), Markup().join([*after, rest]))


def _shortened(text: str, head: int, tail: int) -> Markup:
    if len(text) <= head + tail + _CONTEXT:
        return visible(text)
    start, end = text[:head], text[len(text) - tail :]
    start, end = start.rpartition(" ")[0] or start, end.partition(" ")[2] or end
    middle = text[len(start) : len(text) - len(end)]
    folded = _GAP.format(len(middle)) + CUT + visible(middle) + Markup("</span>")
    return visible(start) + folded + visible(end)


def _marked(tag: str, word: str, other: str, operation: str) -> Markup:
    """Return `word` as HTML, with the part that differs from `other` singled out."""
    if len(word) > _LONGEST_EDIT:
        inside = _shortened(word, _CONTEXT, _CONTEXT)
    else:
        start = _shared_length(word, other)
        end = len(word) - _shared_length(word[start:][::-1], other[start:][::-1])
        suspects = _look_alikes(word)
        if other.isascii():
            suspects |= {at for at, char in enumerate(word) if _passes_for_latin(char)}
        # A word that is styled throughout shows that by itself.
        if len(word) > 2 and all(map(_is_styled, word)):
            suspects = set()
        head, change, tail = (
            _reveal(word[low:high], {at - low for at in suspects})
            for low, high in ((0, start), (start, end), (end, len(word)))
        )
        inside = head + (Markup("<b>{}</b>").format(change) if change else "") + tail
    return Markup('<{0} title="{1}">{2}</{0}>').format(tag, operation, inside)


def _shared_length(one: str, other: str) -> int:
    """Return the length of the start that two strings have in common."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)
