"""Cut a text into the companion's tokens, with Latin letters for characters that imitate them."""

import html
import re
import unicodedata
from functools import lru_cache
from itertools import chain

from gadfly.text.language.caching import cached_if_short

# A script without spaces is read a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:'[a-z]+)?|([^\w\s])\1*")
_NAMED_LETTER = re.compile(r"(?:LATIN|REGIONAL INDICATOR)\b.* ([A-Z])(?: WITH .*)?$")
_NOT_SHOWN = ("Mn", "Me", "Cf", "Cs")


@cached_if_short
def chunk_tokens(chunk: str) -> tuple[str, ...]:
    """Return the tokens of what stands between two spaces."""
    return tuple(match[1] or match[0] for match in _TOKEN.finditer(folded(chunk)))


def folded(chunk: str) -> str:
    if "&" in chunk and len(chunk) < 1000:  # A longer number is more than `int` takes.
        chunk = html.unescape(chunk)
    if chunk.isascii():
        return chunk
    # Normalising a whole pile of marks would take quadratic time.
    parts = (unicodedata.normalize("NFKD", char) for char in chunk.replace("’", "'"))
    return "".join(map(_plain_character, chain.from_iterable(parts)))


@lru_cache(maxsize=10_000)
def _plain_character(char: str) -> str:
    """Return the Latin letter that a character shows, by its name or Unicode's confusables."""
    if char.isascii():
        return char
    if unicodedata.category(char) in _NOT_SHOWN:
        return ""
    if named := _NAMED_LETTER.search(unicodedata.name(char, "")):
        return named[1] if char.isupper() else named[1].lower()
    if not char.isalpha():
        return char
    from confusable_homoglyphs.confusables import confusables_data

    twins = (entry["c"] for entry in confusables_data.get(char, ()))
    return next((twin for twin in twins if twin.isascii() and twin.isalpha()), char)
