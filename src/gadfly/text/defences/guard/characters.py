"""Find the Latin letters that characters show, and make the corrections that need no words."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from urllib.parse import unquote

import regex

from gadfly.text.defences.guard.corrections import Correction
from gadfly.text.transformations.unicode import DECORATIVE

# Each character's likeliest letter comes first.
_SHAPES = {
    "0": "o", "1": "il", "2": "z", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b",
    "9": "g", "@": "ao", "$": "s", "!": "il", "|": "il", "+": "t", "(": "c", "<": "c", "[": "c",
    "#": "h", "€": "e", "£": "le", "¢": "c", "¥": "y", "§": "s", "¡": "i", "©": "c", "®": "r",
    "ß": "bs", "†": "t", "°": "o", "µ": "u", "∂": "d", "є": "e", "ω": "wo",
}  # fmt: skip
_OTHER_SHAPES = {
    "0": "о", "1": "иا", "2": "ء", "3": "зеع", "4": "ча", "5": "خ", "6": "бط", "7": "ح", "8": "вق",
    "9": "صق", "@": "ао", "$": "с", "€": "е", "u": "и", "n": "п", "r": "г", "m": "мт", "b": "вь",
    "ک": "ك", "ی": "يى",
}  # fmt: skip
DRAWN = {
    "rn": "m", "vv": "w", "|<": "k", "|{": "k", "()": "o", "[]": "o", "><": "x", "|)": "d",
    "|3": "b", "|_": "l", "|=": "f", "/\\": "a", "\\/": "v", "|-|": "h", "|_|": "u", "(_)": "u",
    "/-\\": "a", "|\\|": "n", "/\\/": "n", "|\\/|": "m", "/\\/\\": "m", "\\/\\/": "w",
}  # fmt: skip
"""The letters that are drawn with several characters."""
_DECORATIVE_LETTERS = {
    shown: chr(code).lower() for alphabet in DECORATIVE for code, shown in alphabet.items()
}
_NAMED_LETTER = re.compile(
    r"(?:LATIN|REGIONAL INDICATOR|MODIFIER LETTER)\b.*? ([A-Z])(?: WITH .*| BAR)?$"
)
_STYLE = re.compile("CIRCLED|SQUARED|PARENTHESIZED|REGIONAL|SMALL CAPITAL")
_SPELT_OUT = re.compile(r"(?:GREEK|CYRILLIC) \w+ LETTER (?:E(?=[FLMNRS]$))?([A-Z])\w*$")

_INVISIBLE = r"\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f"
_HIDDEN = regex.compile(rf"[{_INVISIBLE}]")
_HIDDEN_OR_MARK = regex.compile(rf"[{_INVISIBLE}\p{{M}}]")
# Emoji, Arabic and the scripts of India are written with joiners, selectors and marks.
_HONEST_USE = regex.compile(
    r"\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f|[\d#*]\ufe0f?\u20e3"
    r"|\p{Extended_Pictographic}\p{Emoji_Modifier}?[\ufe0e\ufe0f]?\u200d?"
    r"|[^\P{L}\p{Latin}\p{Common}][\p{M}\u200b-\u200f]*"
    r"|(?<!\p{L})[\u200e\u200f\ufeff\u202a-\u202c\u2066-\u2069]"
    r"|[\u200e\u200f\ufeff\u202a-\u202c\u2066-\u2069](?!\p{L})"
)
# Text that was copied from a web page often has a zero-width space beside a word.
_STRAY = re.compile(r"(?<![\w\u200b])\u200b|\u200b(?![\w\u200b])")
_LETTER_AS_EMOJI = regex.compile(r"\p{Extended_Pictographic}\ufe0f")
_CLUSTER = regex.compile(rf"(?P<honest>{_HONEST_USE.pattern})|.\p{{M}}*", regex.DOTALL)
# This matches a mark that no language uses, or one mark on every letter of a word.
_DECORATED = regex.compile(
    r"\w[[\u0332-\u0338\u0346-\u036f\p{Me}]--\u20e3]"
    r"|(?<![\p{L}\p{M}])[a-zA-Z](\p{M})(?:[a-zA-Z]\1)+(?!\p{L})",
    regex.V1,
)
_NOT_PLAIN = re.compile(r"[^\t-\r -~]")
_CHUNK = re.compile(r"[^\s\u2800]+")
_WITHOUT_PUNCTUATION = re.compile(r"\w(?:.*\w)?")
_BLANK = re.compile("[\u2800\u3164\uffa0]+")
_TAGS = re.compile("[\U000e0020-\U000e007e]+")
_FLAGS = re.compile("(?:[\U0001f1e6-\U0001f1ff]{2})+")
_OVERRIDE = re.compile("\u202e([^\u202c\u202e\n]*)\u202c?")
_ESCAPE = re.compile(
    r"&#(?:\d{2,6}|x[0-9a-f]{2,5});|&(?:shy|zwn?j);|(?:%[4-7][0-9a-f]){2,}"
    r"|(?<=[a-z])(?:</?(?:[biu]|em|span|strong|wbr)/?>|<!--[^>]{0,20}-->){1,4}(?=[a-z])",
    re.IGNORECASE,
)
_LATIN = regex.compile(r"\p{Latin}")
_LOOK_ALIKE_SCRIPT = r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Coptic}\p{Lisu}]"
# Science adds Greek letters to names and units, so one at a word's end is not enough.
MIXED_SCRIPTS = regex.compile(
    rf"\p{{Latin}}{_LOOK_ALIKE_SCRIPT}+\p{{Latin}}|{_LOOK_ALIKE_SCRIPT}\p{{Latin}}{{1,2}}{_LOOK_ALIKE_SCRIPT}"
)


def has_latin(text: str) -> bool:
    return _LATIN.search(text) is not None


def without_accents(text: str) -> str:
    return _HIDDEN_OR_MARK.sub("", unicodedata.normalize("NFD", text))


@lru_cache(maxsize=10_000)
def look_alikes(char: str) -> str:
    """Return the lower-case Latin letters that a character may stand for, the likeliest first."""
    if char in _SHAPES or char.isascii():
        return _SHAPES.get(char, "")
    bare, name = without_accents(char)[:1] or char, unicodedata.name(char, "")
    if bare.isascii():
        return bare.lower() if bare.isalpha() else ""
    named = _NAMED_LETTER.search(name)
    found = _unstyled(char) + (named[1] if named else "") + _twins(bare)
    found += _twins(bare.swapcase()) + "".join(_SPELT_OUT.findall(name))
    # The table of confusables does not tell "I" from "l".
    found = found.lower().replace("l", "li")
    found += _DECORATIVE_LETTERS.get(char, "")
    return "".join(dict.fromkeys(c for c in found if c.isascii() and c.isalpha()))


@lru_cache(maxsize=10_000)
def foreign_look_alikes(char: str) -> str:
    """Return the Cyrillic, Arabic and Devanagari letters that a character may stand for."""
    from confusable_homoglyphs.confusables import confusables_data

    forms = dict.fromkeys((char, char.upper(), *look_alikes(char)[:1] * char.isalpha()))
    twins = (entry["c"] for form in forms for entry in confusables_data.get(form, ()))
    found = _OTHER_SHAPES.get(char.lower(), "") + "".join(t for t in twins if len(t) == 1).lower()
    return "".join(dict.fromkeys(found))


def _twins(char: str) -> str:
    from confusable_homoglyphs.confusables import confusables_data

    twins = (without_accents(entry["c"]) for entry in confusables_data.get(char, ()))
    return "".join(_unstyled(twin) or twin for twin in twins if len(twin) == 1)


@lru_cache(maxsize=10_000)
def _unstyled(char: str) -> str:
    """Return the plain form of a bold, wide, circled or raised letter or digit, or else ""."""
    if char.isascii() or char in "ªº":
        return ""
    plain, name = unicodedata.normalize("NFKC", char), unicodedata.name(char, "")
    if len(plain) == 1 and plain.isascii() and plain.isalnum():
        return plain if plain.isalpha() or "SCRIPT" not in name else ""
    named = _NAMED_LETTER.search(name)
    return named[1].lower() if named and _STYLE.search(name) else ""


def count_invisible(text: str) -> int:
    """Count the invisible characters that no script, emoji or word processor has a use for."""
    if not _NOT_PLAIN.search(text) or not _HIDDEN.search(text):
        return 0
    return len(_HIDDEN.findall(_STRAY.sub("", _HONEST_USE.sub("", text)).replace("\u00ad", "")))


def as_displayed(text: str) -> list[Correction]:
    """Undo escapes, empty markup and right-to-left overrides, as a browser would."""
    found = [
        Correction(*match.span(), match[1][::-1], True)
        for match in _OVERRIDE.finditer(text)
        if has_latin(match[1])
    ]
    if found or not ("&" in text or "<" in text or "%" in text):
        return found
    for match in _ESCAPE.finditer(text):
        shown = "" if match[0][0] == "<" else unquote(html.unescape(match[0]))
        if not shown or _HIDDEN.match(shown) or (shown.isascii() and shown.isalpha()):
            found.append(Correction(*match.span(), shown, True))
    return found


def in_plain_letters(text: str, knows: Callable[[str], bool]) -> Iterator[Correction]:
    """Undo styled letters, invisible characters and piles of marks."""
    if not _NOT_PLAIN.search(text):
        return
    done = 0
    for chunk in _CHUNK.finditer(text):
        if 0 < done < chunk.start() and _BLANK.fullmatch(text, done, chunk.start()):
            yield Correction(done, chunk.start(), " ", True)
        done, written = chunk.end(), chunk[0]
        if _NOT_PLAIN.search(written) and (plain := _plain(written, knows)) != written:
            is_disguised = plain != _STRAY.sub("", written).replace("\u00ad", "", 1)
            yield Correction(*chunk.span(), plain, is_disguised)


def _plain(written: str, knows: Callable[[str], bool]) -> str:
    def is_word(text: str) -> bool:
        core = _WITHOUT_PUNCTUATION.search(text)
        return bool(core and knows(core[0].lower()))

    plain = _without_hidden(written)
    if plain != written and not is_word(plain):
        # Invisible characters may stand for the spaces.
        pieces = list(filter(None, _HIDDEN.split(written)))
        if len(pieces) > 1 and sum(len(p) > 1 and is_word(p) for p in pieces) > 0.6 * len(pieces):
            plain = " ".join(pieces)
    if "\U0001f3f4" not in written and (tags := _TAGS.findall(written)):
        # Tags are an invisible copy of ASCII: they may be noise, or spell something.
        spelt = _without_hidden(_TAGS.sub(_spell_tags, written))
        plain = plain if is_word(plain) and max(map(len, tags)) < 4 else spelt
    styled = sum(bool(_unstyled(char)) for char in plain)
    if not styled or (styled == 1 and _LETTER_AS_EMOJI.match(plain)):
        return plain
    unstyled = "".join(_unstyled(char) or _narrow(char) for char in plain)
    if _FLAGS.fullmatch(re.sub("[^\U0001f1e6-\U0001f1ff]", "", written)) and plain == written:
        return unstyled if styled > 2 and is_word(unstyled) else plain
    if not has_latin(unstyled) or regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}]", plain):
        return plain
    is_sure = styled > 1 or len(plain) == 1 or is_word(unstyled)
    return _without_hidden(unstyled) if is_sure else plain


def _spell_tags(run: re.Match[str]) -> str:
    spelt = "".join(chr(ord(char) - 0xE0000) for char in run[0])
    return f" {spelt}" if " " in spelt and run.start() else spelt


def _narrow(char: str) -> str:
    return unicodedata.normalize("NFKC", char) if "！" <= char <= "～" else char


def _without_hidden(written: str) -> str:
    """Remove invisible characters and piles of marks.

    An accent stays, as it may belong to another language.
    """
    if not _HIDDEN_OR_MARK.search(written):
        return written
    is_latin = any(char.isascii() and char.isalpha() for char in written)
    pieces, is_piled = [], False
    for cluster in _CLUSTER.finditer(_BLANK.sub(" ", written)):
        shown = cluster[0]
        # In a Latin word, a look-alike from another script is no excuse.
        if not cluster["honest"] or (is_latin and shown[0].isalpha() and look_alikes(shown[0])):
            shown = _HIDDEN.sub("", shown)
            is_piled |= len(unicodedata.normalize("NFC", shown)) > 1 and shown[0].isalnum()
        pieces.append(shown)
    plain = "".join(pieces)
    # Yoruba and phonetic spelling have the odd mark that Unicode does not join to its letter.
    loose = len(_HIDDEN_OR_MARK.findall(unicodedata.normalize("NFC", plain)))
    is_decorated = (is_piled and loose > 2) or _DECORATED.search(plain)
    return without_accents(plain) if is_decorated else plain
