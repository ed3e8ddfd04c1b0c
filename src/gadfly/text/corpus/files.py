"""A file or folder as a table. The content decides the format, not the name."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

from gadfly.errors import InputError, describe, import_extra
from gadfly.text.corpus.content import decode, read_bytes, require_size
from gadfly.text.corpus.delimited import read_delimited
from gadfly.text.corpus.objects import table_of_arrow, table_of_object
from gadfly.text.corpus.table import Table, table_of_cells

_FASTTEXT_LABEL = re.compile(r"__label__(\S+)\s*(?:, )?")
_SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: Path, encoding: str | None) -> Table:
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        return _read_parquet(content, path)
    if content.startswith(_SPREADSHEET_STARTS):
        return _read_spreadsheet(content, path)
    text, warnings = decode(content, encoding, path)
    start = text[:1000].lstrip()
    if start.startswith("__label__"):
        table = _read_fasttext(text, path)
    elif re.match(r'\{\s*"|\[\s*[\[{"]', start) or {".json", ".jsonl"} & set(path.suffixes):
        table = _read_json(text, path)
    else:
        table = read_delimited(text, path, may_be_prose=".txt" in path.suffixes)
    return replace(table, warnings=warnings + table.warnings)


def read_folder(folder: Path, encoding: str | None) -> Table:
    """A saved Hugging Face data set, or a file a text in CLASS/ or in SPLIT/CLASS/."""
    if (folder / "dataset_dict.json").exists() or (folder / "state.json").exists():
        return table_of_object(import_extra("datasets", "datasets").load_from_disk(str(folder)))
    places = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    places = [place for place in places if not any(part[0] == "." for part in place.parts)]
    has_splits = any(len(place.parts) > 2 and place.parts[0] == "train" for place in places)
    depth = 1 + has_splits
    inside = [place for place in places if len(place.parts) > depth]
    if not inside:
        raise InputError(f"{folder} has no folder for each class. Give one of its files instead.")
    require_size(sum((folder / place).stat().st_size for place in inside), folder)
    decoded = [decode(read_bytes(folder / place), encoding, folder / place) for place in inside]
    warnings = [warning for _, own in decoded for warning in own][:1]
    if outside := [place for place in places if len(place.parts) <= depth]:
        warnings.append(f"{len(outside)} files in no class, such as {outside[0]}, were left out.")
    rows = [[text, *place.parts[:depth]] for (text, _), place in zip(decoded, inside, strict=True)]
    return Table(rows, ["text", *["split"] * has_splits, "label"], warnings=warnings)


def _read_parquet(content: bytes, path: Path) -> Table:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(io.BytesIO(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_size(sum(group.total_byte_size for group in groups), path)
        return table_of_arrow(file.read())
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({describe(error)}).") from error


def _read_spreadsheet(content: bytes, path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{path} is neither a spreadsheet nor a zip of one file ({describe(error)})."
        ) from error
    name = max(sheets, key=lambda name: len(sheets[name]))
    several = sum(map(bool, sheets.values())) > 1
    warnings = [f"Of the sheets of {path}, only the longest, {name!r}, was read."] * several
    return replace(table_of_cells(sheets[name]), warnings=warnings)


def _read_fasttext(text: str, path: Path) -> Table:
    rows = []
    for number, line in _lines(text):
        label = _FASTTEXT_LABEL.match(line)
        if label is None or line[label.end() :].startswith("__label__"):
            raise InputError(f"Line {number} of {path} does not start with exactly one __label__.")
        rows.append([line[label.end() :], label[1]])
    return Table(rows, ["text", "label"])


def _read_json(text: str, path: Path) -> Table:
    whole, broken_at = None, 0
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        broken_at = getattr(error, "lineno", 0)
    if isinstance(whole, dict):
        lists = [value for value in whole.values() if isinstance(value, list)]
        if len(lists) < len(whole):  # One record, or the records beside facts about them.
            wraps = len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict)
            whole = lists[0] if wraps else [whole]
    if not isinstance(whole, list | dict):
        whole = []
        for number, line in _lines(text):
            try:
                whole.append(json.loads(line))
            except (ValueError, RecursionError) as error:
                # With no record on the first line, the file is one document, broken further on.
                at = number if whole else max(number, broken_at)
                raise InputError(f"Line {at} of {path} is not JSON. Mend it.") from error
    return table_of_object(whole)


def _lines(text: str) -> list[tuple[int, str]]:
    """Not `splitlines`, which also cuts at characters that belong to a text."""
    lines = enumerate(io.StringIO(text, newline=None), start=1)
    return [(number, line.strip(" \n")) for number, line in lines if line.strip()]
