"""A CSV or TSV file, gzipped or not, as rows of cells."""

import csv
import gzip
import io
import zlib
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from gadfly.errors import InputError

_DELIMITERS = ",\t;|"
_SAMPLE_ROWS = 200
_LONGEST_CELL = 2**31 - 1
# On mostly ASCII text a free guess often picks a rare code page, and garbles "£".
_USUAL_ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252")


def read_delimited(path: Path) -> list[list[str]]:
    text = _decode(path)
    csv.field_size_limit(_LONGEST_CELL)
    if text[:4].lower() == "sep=":  # Excel's hint
        delimiter, text = text[4], text.partition("\n")[2]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        return list(reader)
    except csv.Error as error:
        if delimiter == "\t":  # tab-separated files are often written without any quoting
            plain = io.StringIO(text, newline="")
            return list(csv.reader(plain, delimiter="\t", quoting=csv.QUOTE_NONE))
        raise InputError(
            f"{path} has a stray or unclosed quotation mark at or before line {reader.line_num} "
            f'({error}). Write a quotation mark inside a quoted text as "".'
        ) from error


def _decode(path: Path) -> str:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from error
    if b"\0" not in content[:1000]:
        with suppress(UnicodeDecodeError):  # Valid UTF-8 is never a coincidence.
            return content.decode("utf-8-sig")
    guess = from_bytes(content, cp_isolation=list(_USUAL_ENCODINGS), threshold=1.0).best()
    if guess is None or str(guess).count("\0") > len(content) / 100:
        raise InputError(f"{path} is not a text file. Save it as CSV, in UTF-8.")
    return str(guess).lstrip("\ufeff")


def _regularity(text: str, delimiter: str) -> int:
    """How many of the first rows have the usual number of cells, if that is two or more."""
    rows = csv.reader(io.StringIO(text[:1_000_000], newline=""), delimiter=delimiter)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)
