"""Find the stretches of a text that make it work: links, addresses, numbers and names."""

import re
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import regex
from linkify_it import LinkifyIt
from linkify_it.tlds import TLDS

from gadfly.core.strings import stop_words, without_surrogates
from gadfly.errors import InputError, import_extra
from gadfly.text.language import spelling, wordnet
from gadfly.text.language.words import Word, starts_sentence
from gadfly.text.transformations import formats

TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof"])
_SPACY_MODEL = "en_core_web_sm"
_SPACY_LABELS = frozenset(["PERSON", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "WORK_OF_ART"])


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_DOT = r"(?: ?(?:\[\.\]|\(\.\)|\[dot\]|\(dot\)) ?| \. | dot )"
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_COMMON_ENDING = r"(?:com|net|org|edu|gov|info|biz|xyz|io|co|uk|ru|test)\b"
_PATTERNS = {
    # This finds the links that linkify misses, which are glued to a word, spaced out or defanged.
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
LINK_KINDS = ("link", "email", "ip")
# An @ inside a word, as in "b@d", notifies nobody.
_LIVE_MENTION = re.compile(r"(?<![A-Za-z0-9_])[@＠]\w|(?<![\w/])/?[ur]/[\w-]{3,}")
_SIGN_OF_A_LINK = re.compile(r"[@＠/]|[.:]\w| \. |dot\b", re.IGNORECASE)
_INSIDE_A_NUMBER = re.compile(
    r"(?<=\d)(?:[.,:'’/⁄^+]|\s(?=\d{3}\b))(?=\d)|(?<=[$£€¥])(?=\d)|(?<![\w.])\.(?=\d)"
)
_PATTERN_SECONDS, _PATTERN_SECONDS_A_CHARACTER = 2.0, 1e-6


@cache
def _linkify() -> LinkifyIt:
    return LinkifyIt(options={"fuzzy_ip": True}).tlds(TLDS)


def compile_patterns(patterns: Sequence[str]) -> list[regex.Pattern[str]]:
    """Compile the patterns of --protect with `regex`, which unlike `re` can time out."""
    try:
        return [regex.compile(pattern) for pattern in patterns]
    except regex.error as error:
        raise InputError(
            f"--protect {error.pattern!r} is not a regular expression: {error.msg}."
        ) from error


def require_quick(patterns: Sequence[regex.Pattern[str]], texts: Sequence[str]) -> None:
    """Refuse a slow pattern before the work starts, and not half-way through it."""
    for pattern in patterns:
        allowed = _seconds_allowed(sum(map(len, texts)))
        deadline = time.process_time() + allowed
        for text in texts:
            _own_matches(pattern, text)
            if time.process_time() > deadline:
                raise _too_slow(pattern, f"{allowed:.0f} s on these texts")


def find_protected(text: str, own_patterns: Sequence[regex.Pattern[str]] = ()) -> list[Span]:
    """Return every protected span except names and numbers. The spans may overlap."""
    found: list[tuple[str, Any]] = [(kind, each.finditer(text)) for kind, each in _COMPILED.items()]
    found += [("pattern", _own_matches(pattern, text)) for pattern in own_patterns]
    spans = [
        Span(match.start(), match.end(), kind)
        for kind, matches in found
        for match in matches
        if match.group()
    ]
    for run in _LINK_SHAPED.finditer(text):
        for link in _linkify().match(run.group()[:_LONGEST_LINK]) or ():
            kind = "email" if link.schema == "mailto:" else "link"
            spans.append(Span(run.start() + link.index, run.start() + link.last_index, kind))
    return sorted(set(spans))


def count_links(text: str) -> int:
    """Count the stretches of a text that a site would turn into a link or a mention."""
    if not _SIGN_OF_A_LINK.search(text):
        return 0
    links = {span.start for span in find_protected(text) if span.kind in LINK_KINDS}
    return len(links) + len(_LIVE_MENTION.findall(text))


def split_numbers(text: str, words: Sequence[Word]) -> list[Span]:
    """Return the words that are only a part of a number, such as "2" and "5kg" in "2.5kg"."""
    joints = [match.span() for match in _INSIDE_A_NUMBER.finditer(text)]
    if not joints:
        return []
    ends, starts = map(set, zip(*joints, strict=True))
    return [Span(w.start, w.end, "number") for w in words if w.end in ends or w.start in starts]


def _own_matches(pattern: regex.Pattern[str], text: str) -> list[regex.Match[str]]:
    allowed = _seconds_allowed(len(text))
    try:
        return list(pattern.finditer(text, timeout=allowed))
    except TimeoutError:
        raise _too_slow(pattern, f"{allowed:.0f} s on a text of {len(text):,} characters") from None


def _seconds_allowed(characters: int) -> float:
    return _PATTERN_SECONDS + characters * _PATTERN_SECONDS_A_CHARACTER


def _too_slow(pattern: regex.Pattern[str], limit: str) -> InputError:
    return InputError(
        f"--protect {pattern.pattern!r} passed its limit of {limit}. "
        "Simplify it: a repeat inside a repeat can backtrack for ever."
    )


NameFinder = Callable[[str, list[Word]], list[Span]]


def names_by_rule(text: str, words: list[Word]) -> list[Span]:
    return [
        Span(word.start, word.end, "name")
        for position, word in enumerate(words)
        if is_name(text, words, position)
    ]


def spacy_names() -> NameFinder:
    """Return a finder of names that uses spaCy.

    It only adds to the rule's names, as spaCy misses many in informal text.
    """
    spacy = import_extra("spacy", "spacy")
    try:
        pipeline = spacy.load(_SPACY_MODEL, enable=["ner"])
    except OSError as error:
        raise InputError(
            f"spaCy's English model is not installed. Run: python -m spacy download {_SPACY_MODEL}"
        ) from error

    def find(text: str, words: list[Word]) -> list[Span]:
        entities = pipeline(without_surrogates(text)[: pipeline.max_length]).ents
        return [
            Span(entity.start_char, entity.end_char, "name")
            for entity in entities
            if entity.label_ in _SPACY_LABELS
        ]

    return find


def is_name(text: str, words: list[Word], position: int) -> bool:
    """Return whether a word may be a name. A capital inside a sentence is enough."""
    word = words[position].text
    lower = word.lower().replace("’", "'").partition("'")[0]
    if position and words[position - 1].text.lower() in TITLES:
        return True
    if lower in stop_words() and not _looks_like_name(word):
        return False
    if formats.word_weekday(lower) or formats.word_month(lower):
        return False
    if word.islower() or not word[0].isalpha():
        return wordnet.is_proper_noun(lower)
    if word.lower() == word:  # The word is in a script without capitals.
        return False
    is_ordinary = lower in stop_words() or (
        bool(wordnet.readings(lower)) and not wordnet.is_proper_noun(lower)
    )
    if word.isupper():
        # Shouting is not naming: of the words in capitals, only acronyms and known names count.
        is_acronym = len(word) <= 4 and not spelling.is_word(lower)
        return not is_ordinary and (is_acronym or wordnet.is_proper_noun(lower))
    if not is_ordinary or not starts_sentence(text, words, position):
        return True
    following = words[position + 1 : position + 2]
    return lower not in stop_words() and any(
        text[words[position].end : other.start] == " " and _looks_like_name(other.text)
        for other in following
    )


def _looks_like_name(word: str) -> bool:
    return len(word) > 1 and word.istitle()
