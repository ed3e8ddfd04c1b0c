"""Text in a CSV file, kept from being run as a formula."""

import re
import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")


def inert(cell: str) -> str:
    """What a spreadsheet would run gets an apostrophe first. A label such as -1 is no formula."""
    start = unicodedata.normalize("NFKC", cell).lstrip()
    is_live = start.startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r", "\n")
    return f"'{cell}" if is_live and not _NUMBER.fullmatch(cell) else cell
