"""The one way in for a user's texts."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gadfly.errors import InputError, describe, import_extra
from gadfly.text.corpus.columns import Layout, find_layout
from gadfly.text.corpus.corpus import UNLABELLED, Corpus, Row, Split
from gadfly.text.corpus.files import read_file, read_folder
from gadfly.text.corpus.objects import table_of_object
from gadfly.text.corpus.table import Table
from gadfly.text.settings import Columns

Data = Any
"""A path, `hf:NAME`, a DataFrame, a Hugging Face data set, or a list of texts, pairs or records."""

LONGEST_TEXT = 1_000_000
_TRAINING = ("train", "training")
_VALIDATION = ("validation", "valid", "val", "dev")
_TESTING = ("test", "testing")


def read_corpus(data: Data, columns: Columns) -> Corpus:
    source = str(data) if isinstance(data, str | os.PathLike) else f"the {type(data).__name__}"
    table = _read_table(data, columns.encoding)
    layout = find_layout(table, columns, source)
    header = layout.header
    lower = [name.lower() for name in header]
    split_at = lower.index("split") if "split" in lower else None

    rows, mended = [], 0
    for number, cells in enumerate(layout.rows):
        where = f"Data row {number + 1} of {source}"
        cells = cells + [""] * (len(header) - len(cells))
        text = _whole_text(cells, layout, table.separator, where)
        mended += text != cells[layout.text]
        label = UNLABELLED if layout.label is None else cells[layout.label].strip()
        if layout.label is not None and not label:
            raise InputError(
                f"{where} has no label in {header[layout.label]!r}. Label or remove it."
            )
        label = unicodedata.normalize("NFC", label)
        split = None if split_at is None else _read_split(cells[split_at], where)
        rows.append(Row(number, text, label, split))
    rows, left_out = _without_totals(rows)
    warnings = [*table.warnings, *layout.warnings, *left_out, *_oddities(rows, layout, mended)]
    label_column = None if layout.label is None else header[layout.label]
    return Corpus(tuple(rows), source, header[layout.text], label_column, tuple(warnings))


def _read_table(data: Data, encoding: str | None) -> Table:
    if not isinstance(data, str | os.PathLike):
        return table_of_object(data)
    path = Path(data)
    if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long.
        return read_folder(path, encoding) if path.is_dir() else read_file(path, encoding)
    if not str(data).startswith("hf:"):
        raise InputError(f"There is no file {str(path)[:200]}. Check the path.")
    datasets = import_extra("datasets", "datasets")
    try:
        return table_of_object(datasets.load_dataset(*str(data).split(":")[1:3]))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot load {data}: {describe(error)}") from error


def _whole_text(cells: list[str], layout: Layout, separator: str | None, where: str) -> str:
    """A last column's text may spill into unnamed columns, where its quotation marks broke."""
    named = max(layout.text, layout.label or 0, *(at for at, n in enumerate(layout.header) if n))
    filled = max((at for at, cell in enumerate(cells) if cell.strip()), default=0)
    text = cells[layout.text]
    if filled > named == layout.text:
        text = (separator or ",").join(cells[named : filled + 1])
    elif filled >= len(layout.header):
        raise InputError(
            f"{where} has {len(cells)} cells, where the others have {len(layout.header)}. "
            "Put quotation marks around texts that hold the separator."
        )
    if len(text) > LONGEST_TEXT:
        raise InputError(f"{where} is longer than {LONGEST_TEXT:,} characters. Shorten it.")
    return text


def _read_split(cell: str, where: str) -> Split:
    name = cell.strip().lower()
    if name not in _TRAINING + _VALIDATION + _TESTING:
        raise InputError(f"{where} has the split {cell!r}. Write train or test.")
    return "test" if name in _TESTING else "train"


def _without_totals(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """A sheet's row of totals or units would otherwise become a class of one empty text."""
    classes = {row.label for row in rows if row.text.strip()}
    counts = Counter(row.label for row in rows)
    strays = [row for row in rows if row.label not in classes and counts[row.label] == 1]
    if not strays or not classes:
        return rows, []
    warning = (
        f"{len(strays):,} row(s) with no text and a label of their own were left out, "
        f"such as data row {strays[0].number + 1}, labelled {strays[0].label!r}."
    )
    return [row for row in rows if row.label in classes or counts[row.label] > 1], [warning]


def _oddities(rows: list[Row], layout: Layout, mended: int) -> Iterator[str]:
    labels = {row.label for row in rows}
    if len({unicodedata.normalize("NFKC", x).lower().rstrip(".") for x in labels}) < len(labels):
        yield "Some labels differ only in their spelling, and count as different classes."
    if layout.header in layout.rows:
        yield "The header stands again among the rows, and is read there as a text."
    if mended:
        yield f"{mended:,} texts had spilt into further columns, and were joined again."
    if empty := sum(not row.text.strip() for row in rows):
        yield f"{empty:,} texts are empty."
