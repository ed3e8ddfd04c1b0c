"""Say which letters a character may be read as, and undo markup that a screen would not show."""

import html
import unicodedata
from collections import Counter, defaultdict
from functools import cache, lru_cache
from urllib.parse import unquote

import regex

from gadfly.text.defences.guard.characters import DRAWN, look_alikes, without_accents
from gadfly.text.transformations.unicode import ALPHABETS

UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{Radical}〇]]"
)
"""The letters of scripts in which a word may start anywhere."""
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Script=Inherited}\x00-\x08\x0e-\x1b\x7f]"
"""The characters that show nothing, and the accents that may be piled on any letter."""
SYMBOL = r"[*#%[[\p{S}\p{No}]--\p{ASCII}--\p{Regional_Indicator}--\p{Radical}]]"
"""The characters that may hide a letter, such as a star or an emoji."""

_STANDS_FOR = {"k": "c", "q": "kg", "z": "s", "y": "i", "v": "u", "l": "i"}
SOUNDS_LIKE = {"c": "ks", "s": "zc", "i": "y", "g": "k", "x": "ks"}
"""The letters that each may be put for. Honest words differ in these too, so that is a slip."""
_WRITTEN_TODAY = (
    "Cyrillic Greek Arabic Devanagari Hebrew Armenian Georgian Bengali Gurmukhi Gujarati Oriya "
    "Tamil Telugu Kannada Malayalam Sinhala Thaana Tibetan Mongolian Ethiopic Syriac Tifinagh Nko "
    "Adlam Ol_Chiki Meetei_Mayek Cherokee Canadian_Aboriginal"
).split()
_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _WRITTEN_TODAY))
_IS_INVISIBLE = regex.compile(INVISIBLE).match
_IS_SYMBOL = regex.compile(SYMBOL, regex.V1).match
_HAS_UNSPACED = regex.compile(UNSPACED, regex.V1).search
_SHORTEST_WORD = 3
_REMEMBERED = 20_000

_MARKUP = regex.compile(
    r"\u202e(?P<backwards>[^\s\u202c\u202e]+)\u202c?"
    r"|(?P<escape>&#\d{2,6};|&#x[0-9a-f]{2,5};|&(?:shy|zwn?j);|%[4-7][0-9a-f])"
    r"|(?P<tag></?[a-z]{1,8}/?>|\[/?[bisu]\]|<!--[^\s>]{0,20}-->)"
    r"|(?P<drawn>\L<drawn>)",
    regex.IGNORECASE,
    drawn=[shape for shape in DRAWN if not shape.isalpha()],
)
_UPSIDE_DOWN = str.maketrans("ɐqɔpǝəɟƃɓɥᴉıɾʞןɯudbɹʇnʌʍʎ", "abcdeefgghiijklmnpqrtuvwy")


def has_markup(text: str) -> bool:
    return _MARKUP.search(text) is not None


def as_displayed(text: str) -> tuple[str, list[int]]:
    """Return a text without its escapes, empty tags, reversed spans and drawn letters.

    The list has, for each offset in the result, the offset in the text that it came from.
    """
    pieces, sources, done = [], [0], 0
    for match in _MARKUP.finditer(text):
        shown = _displayed(match)
        pieces += [text[done : match.start()], shown]
        sources += [*range(done + 1, match.start() + 1), *[match.end()] * len(shown)]
        done = match.end()
    return "".join(pieces) + text[done:], [*sources, *range(done + 1, len(text) + 1)]


def _displayed(match: regex.Match[str]) -> str:
    if match["backwards"]:
        return match["backwards"][::-1]
    if match["escape"]:
        return unquote(html.unescape(match["escape"]))
    return DRAWN[match["drawn"].lower()] if match["drawn"] else ""


def turned_over(word: str) -> str:
    """Return what a word says when it is read upside down."""
    return word[::-1].translate(_UPSIDE_DOWN)


def bare(char: str) -> str:
    """Return a letter in lower case, without any accent or style."""
    plain = unicodedata.normalize("NFKD", char).lower()
    return plain[0] if len(without_accents(plain)) == 1 else char.lower()[0]


def letters_shown_by(char: str) -> str:
    """Return the bare letters that a character is, looks like or sounds like."""
    letter = bare(char)
    return letter + _STANDS_FOR.get(letter, "") + look_alikes(char) + _twins().get(char, "")


def has_unspaced(text: str) -> bool:
    return not text.isascii() and _HAS_UNSPACED(text) is not None


def is_invisible(char: str) -> bool:
    return _IS_INVISIBLE(char) is not None


def is_symbol(char: str) -> bool:
    return _IS_SYMBOL(char) is not None


def unreadable_letters(token: str) -> frozenset[str]:
    """Return the characters of a token that belong to no writing of its own.

    These may be any letter. A word in Amharic has none, but one that mixes scripts has many.
    """
    if token.isascii():
        return frozenset()
    counts = Counter(char for char in token if not is_invisible(char))
    if counts.total() < _SHORTEST_WORD or len(counts) == 1:
        return frozenset()
    scripts = Counter[str]()
    for char, count in counts.items():
        scripts[_script_of(char)] += count
    main, count = scripts.most_common(1)[0]
    readable = ("plain", main) if main and 2 * count > counts.total() else ("plain",)
    return frozenset(char for char in counts if _script_of(char) not in readable)


@lru_cache(maxsize=_REMEMBERED)
def _script_of(char: str) -> str:
    """Return "plain" for a Latin letter or its look-alike, a living script's name, or else ""."""
    if bare(char).isascii() or (is_symbol(char) and unicodedata.category(char) != "Sc"):
        return "plain"
    if found := _SCRIPT.match(char):
        return found.lastgroup or ""
    return "plain" if look_alikes(char) or char in _twins() else ""


@cache
def _twins() -> dict[str, str]:
    """Return the letters that each character stands for in the alphabets of gadfly's attacks."""
    twins = defaultdict[str, str](str)
    for alphabet in ALPHABETS:
        for code, twin in alphabet.items():
            twins[twin] += chr(code).lower()
    return dict(twins)
