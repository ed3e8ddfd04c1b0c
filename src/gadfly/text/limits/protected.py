"""Find the stretches of a text that make it work: links, addresses, handles, numbers to call."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from linkify_it import LinkifyIt
from linkify_it.tlds import TLDS

from gadfly.errors import InputError


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_DOT = r"(?: ?(?:\[\.\]|\(\.\)|\[dot\]|\(dot\)) ?| \. | dot )"
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_COMMON_ENDING = r"(?:com|net|org|edu|gov|info|biz|xyz|io|co|uk|ru|test)\b"
_PATTERNS = {
    # What linkify misses: links glued to a word, spaced out or defanged.
    "link": r"(?:h(?:tt|xx)ps?|ftp) ?(?::|\[:\]) ?/ ?/ ?\S+(?: [./] \S+)*"
    r"|\b[a-z][a-z0-9+.-]{0,30}://\S+|\b(?:mailto|tel|sms|magnet):\S+"
    rf"|\bwww(?:\.|{_DOT})\S+(?: [./] \S+)*"
    rf"|(?<![a-z0-9-]){_LABEL}(?:(?:\.|{_DOT}){_LABEL}){{0,5}}(?:\.|{_DOT}){_COMMON_ENDING}"
    r"(?:/\S*|(?: / \S+)*)",
    "email": rf"(?<![\w.+-])[\w.+-]{{1,64}}(?:@| @ | ?[\[(]at[\])] ?)"
    rf"{_LABEL}(?:(?:\.|{_DOT}){_LABEL})+",
    "ip": r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?"
    r"|(?<![\w:])(?=[0-9a-f:]{0,39}\d)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b",
    "mention": r"@\w+(?:[.-]\w+)*|(?<![\w/])/?[ur]/[\w-]{3,}",
    "hashtag": r"#\w+",
    "phone": r"(?<!\d)(?:\+?\(?\d(?:[ ().-]{0,3}\d){6,14}|\d{5,6})(?!\d)"
    r"|(?<![\w-])(?:1[ .-]?)?8(?:00|[3-8]{2})[.-][a-z0-9][a-z0-9-]{6,12}",
    "markup": r"&\w{2,8};|</?[a-z][^<>\n]{0,300}>",
}
_COMPILED = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _PATTERNS.items()}
# linkify is slow, so it sees only the runs of characters that could be a link.
_LINK_SHAPED = re.compile(
    r"(?<![^\s\u3000-\u9fff])[^\s\u3000-\u9fff]*?\w[.:][\w/][^\s\u3000-\u9fff]*"
)
_LONGEST_LINK = 2000


@cache
def _linkify() -> LinkifyIt:
    return LinkifyIt(options={"fuzzy_ip": True}).tlds(TLDS)


def compile_patterns(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise InputError(
            f"--protect {error.pattern!r} is not a regular expression: {error.msg}."
        ) from error


def find_protected(text: str, own_patterns: Sequence[re.Pattern[str]] = ()) -> list[Span]:
    """Every protected span but names. Spans may overlap."""
    patterns = [*_COMPILED.items(), *(("pattern", pattern) for pattern in own_patterns)]
    spans = [
        Span(*match.span(), kind)
        for kind, pattern in patterns
        for match in pattern.finditer(text)
        if match.group()
    ]
    for run in _LINK_SHAPED.finditer(text):
        for link in _linkify().match(run.group()[:_LONGEST_LINK]) or ():
            kind = "email" if link.schema == "mailto:" else "link"
            spans.append(Span(run.start() + link.index, run.start() + link.last_index, kind))
    return sorted(set(spans))
