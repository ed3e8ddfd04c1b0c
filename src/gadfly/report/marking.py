"""A text before and after an attack, with each edit marked and long stretches left out."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from gadfly.report.characters import look_alikes, passes_for_latin, reveal, visible
from gadfly.report.evidence import Record

MOST_EDITS = 20
_WHOLE_TEXT = 600
"""Characters. A text up to this long is never cut."""
_CONTEXT = 50
_LONGEST_EDIT = 200
_GAP = Markup(' <span class="gap" title="{:,} characters left out">[…]</span> ')


@dataclass(frozen=True)
class Marked:
    before: Markup
    after: Markup
    edits_left_out: int


def mark_edits(original: str, edits: Sequence[Record]) -> Marked:
    shown = sorted(edits, key=lambda edit: edit["start"])[:MOST_EDITS]
    context = len(original) if len(original) <= _WHOLE_TEXT else _CONTEXT
    before, after, done = [], [], 0
    for index, edit in enumerate(shown):
        between = _shortened(original[done : edit["start"]], context if index else 0, context)
        old, new = original[edit["start"] : edit["end"]], edit["new"]
        before += [between, _marked("del", old, new, edit["operation"])]
        after += [between, _marked("ins", new, old, edit["operation"])]
        done = edit["end"]
    left_out = len(edits) - len(shown)
    # The rest would read as unedited, which it is not if edits were left out.
    rest = (
        _GAP.format(len(original) - done) if left_out else _shortened(original[done:], context, 0)
    )
    return Marked(Markup().join([*before, rest]), Markup().join([*after, rest]), left_out)


def _shortened(text: str, head: int, tail: int) -> Markup:
    if len(text) <= head + tail + _CONTEXT:
        return visible(text)
    start, end = text[:head], text[len(text) - tail :]
    start, end = start.rpartition(" ")[0] or start, end.partition(" ")[2] or end
    return visible(start) + _GAP.format(len(text) - len(start) - len(end)) + visible(end)


def _marked(tag: str, word: str, other: str, operation: str) -> Markup:
    """`word`, with the part that differs from `other` singled out."""
    if len(word) > _LONGEST_EDIT:
        inside = _shortened(word, _CONTEXT, _CONTEXT)
    else:
        start = _shared_length(word, other)
        end = len(word) - _shared_length(word[start:][::-1], other[start:][::-1])
        suspects = look_alikes(word)
        if other.isascii():
            suspects |= {at for at, char in enumerate(word) if passes_for_latin(char)}
        head, change, tail = (
            reveal(word[low:high], {at - low for at in suspects})
            for low, high in ((0, start), (start, end), (end, len(word)))
        )
        inside = head + (Markup("<b>{}</b>").format(change) if change else "") + tail
    return Markup('<{0} title="{1}">{2}</{0}>').format(tag, operation, inside)


def _shared_length(one: str, other: str) -> int:
    """Of the start that they have in common."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)
