"""CSV and TSV, whatever the separator and the quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from gadfly.errors import InputError
from gadfly.text.corpus.columns import USUAL_NAMES
from gadfly.text.corpus.table import Table

_SEPARATORS = "\t,;|"
_QUOTINGS: tuple[dict[str, Any], ...] = (
    {},
    {"escapechar": "\\"},
    {"skipinitialspace": True},
    {"quotechar": "'"},
    {"quoting": csv.QUOTE_NONE},
)
# StringIO would hold a copy of the file at four bytes a character.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SAMPLE_ROWS = 200
_LONGEST_CELL = 2**31 - 1

Rows = list[list[str]]


def read_delimited(text: str, source: object, *, may_be_prose: bool = False) -> Table:
    """With `may_be_prose`, commas without a header are taken for part of the texts."""
    csv.field_size_limit(_LONGEST_CELL)
    if text[:4].lower() == "sep=" and text[4:5] in tuple(_SEPARATORS):  # Excel's hint
        separator, text = text[4], text.partition("\n")[2]
    else:
        samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
        separator = max(
            samples, key=lambda key: (_has_header(samples[key]), _columns(samples[key]))
        )
        sample = samples[separator]
        is_table = _columns(sample) > 0.5 and (separator == "\t" or not may_be_prose)
        if not is_table and not _has_header(sample):
            return _one_column(text)
    rows, has_strays = _best_quoting(text, separator, source)
    # Tab-separated files are often written without any quoting.
    warning = f"{source} has unusual or stray quotation marks. Check that its texts look right."
    return Table(rows, separator=separator, warnings=[warning] * (has_strays and separator != "\t"))


def _parse(text: str, separator: str, **dialect: Any) -> Iterator[list[str]]:
    reader = csv.reader(map(re.Match.group, _LINE.finditer(text)), delimiter=separator, **dialect)
    return (cells for cells in reader if any(map(str.strip, cells)))


def _sample(text: str, separator: str) -> Rows:
    return list(islice(_parse(text[:1_000_000], separator), _SAMPLE_ROWS))


def _has_header(rows: Rows) -> bool:
    names = USUAL_NAMES["text"] + USUAL_NAMES["label"]
    return any(len(row) > 1 and cell.strip().lower() in names for row in rows[:1] for cell in row)


def _columns(rows: Rows) -> float:
    """The share of rows with several cells, and a little more the more alike their widths are."""
    return sum(len(row) > 1 for row in rows) / max(len(rows), 1) * (0.5 + _regularity(rows) / 2)


def _regularity(rows: Rows) -> float:
    return max(Counter(map(len, rows)).values(), default=1) / max(len(rows), 1)


def _one_column(text: str) -> Table:
    """A text a line, which a CSV writer may have quoted."""
    try:
        rows = list(_parse(text, ",", strict=True))
    except csv.Error:
        rows = []
    if not rows or any(len(row) > 1 for row in rows):
        rows = [[line.rstrip("\n")] for line in io.StringIO(text, newline=None) if line.strip()]
    return Table(rows)


def _best_quoting(text: str, separator: str, source: object) -> tuple[Rows, bool]:
    """The most regular reading, and whether the standard one failed."""
    readings: list[Rows] = []
    failure = None
    for quoting in _QUOTINGS:
        try:
            rows = list(_parse(text, separator, strict=True, **quoting))
        except csv.Error as error:
            failure = failure or (None if quoting else error)
            continue
        if not quoting and _regularity(rows) == 1:
            if separator != "\t":
                return rows, False
            # Two stray quotation marks in an unquoted file swallow the rows between them.
            plain = list(_parse(text, separator, quoting=csv.QUOTE_NONE))
            swallowed = len(plain) > len(rows) and _regularity(plain) == 1
            return plain if swallowed else rows, False
        readings.append(rows)
    best = max(readings, key=_regularity)
    if failure and _regularity(best[10:] or best) < 1:
        raise InputError(
            f"{source} has a stray or unclosed quotation mark ({failure}). "
            'Write a quotation mark inside a quoted text as "".'
        )
    return best, failure is not None
