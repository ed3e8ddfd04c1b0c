"""Text in a CSV file that a spreadsheet would run."""

import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@")


def looks_like_formula(cell: str) -> bool:
    start = unicodedata.normalize("NFKC", cell).lstrip()
    return start.startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r", "\n")
