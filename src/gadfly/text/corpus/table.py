"""Rows of cells to a corpus: find the header and the columns, and check every row."""

from collections.abc import Sequence

from gadfly.errors import InputError
from gadfly.text.corpus.corpus import Corpus, Row, Split
from gadfly.text.settings import Columns

_USUAL_NAMES = {
    "text": (
        "text",
        *("message", "sentence", "review", "comment", "comment_text", "tweet", "content", "body"),
    ),
    "label": ("label", *("labels", "class", "category", "sentiment", "target")),
}
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "validation", "valid", "val", "dev"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_MOST_TITLE_ROWS = 10


def corpus_from_table(table: list[list[str]], columns: Columns, source: str) -> Corpus:
    filled = [cells for cells in table if any(cell.strip() for cell in cells)]
    header_at = _find_header(filled, columns)
    if len(filled) <= header_at + 1:
        raise InputError(
            f"{source} has no texts. It needs a header, then a text and a label a row."
        )
    header = [name.strip() for name in filled[header_at]]
    text_at = _find_column(header, columns.text_column, "text", source)
    label_at = _find_column(header, columns.label_column, "label", source)
    if text_at == label_at:
        raise InputError(f"The column {header[text_at]!r} cannot hold both texts and labels.")
    lower = [name.lower() for name in header]
    split_at = lower.index("split") if "split" in lower else None

    rows = []
    for number, cells in enumerate(filled[header_at + 1 :]):
        where = f"Data row {number + 1} of {source}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where} has {len(cells)} cells under a header of {len(header)}. "
                "Put quotation marks around texts that hold the separator."
            )
        cells = cells + [""] * (len(header) - len(cells))
        if not cells[label_at].strip():
            raise InputError(f"{where} has no label in {header[label_at]!r}. Label or remove it.")
        split = None if split_at is None else _read_split(cells[split_at], where)
        rows.append(Row(number, cells[text_at], cells[label_at].strip(), split))
    return Corpus(tuple(rows), header[text_at], header[label_at], _oddities(rows, header, filled))


def _find_header(table: list[list[str]], columns: Columns) -> int:
    """The first row that names a text column; spreadsheets often have a title above it."""
    wanted = [columns.text_column.lower()] if columns.text_column else _USUAL_NAMES["text"]
    for index, cells in enumerate(table[:_MOST_TITLE_ROWS]):
        names = [cell.strip().lower() for cell in cells if cell.strip()]
        if len(names) > 1 and set(names) & set(wanted):
            return index
    return 0


def _find_column(header: Sequence[str], chosen: str | None, role: str, source: str) -> int:
    lower = [name.lower() for name in header]
    wanted = [chosen.lower()] if chosen else [role] if role in lower else _USUAL_NAMES[role]
    found = [index for index, name in enumerate(lower) if name in wanted]
    exact = [index for index in found if header[index] == chosen]
    if len(exact or found) == 1:
        return (exact or found)[0]
    what = f"column {chosen!r}" if chosen else f"obvious {role} column"
    names = ", ".join(repr(name[:40]) for name in header[:12])
    raise InputError(
        f"{source} has {'more than one' if found else 'no'} {what}; its columns are {names}. "
        f"Name one with --{role}-column."
    )


def _read_split(cell: str, where: str) -> Split:
    if cell.strip().lower() not in _SPLITS:
        raise InputError(f"{where} has the split {cell!r}. Write train or test.")
    return _SPLITS[cell.strip().lower()]


def _oddities(rows: list[Row], header: list[str], table: list[list[str]]) -> tuple[str, ...]:
    warnings = []
    labels = {row.label for row in rows}
    if len({label.lower() for label in labels}) < len(labels):
        warnings.append(
            "Some labels differ only in their capitals, and count as different classes."
        )
    if table.count(header) > 1:
        warnings.append("The header stands again among the rows, and is read there as a text.")
    return tuple(warnings)
