"""CSV and TSV files of steps. Their notes go in a file beside them."""

import bz2
import codecs
import csv
import gzip
import lzma
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gadfly.errors import InputError
from gadfly.rl.datasets.formats.base import Contents, Notes, own_notes, require_size
from gadfly.rl.datasets.formats.cells import parse_cells
from gadfly.runs.files import file_digest, read_json, replacing, write_json

_PACKINGS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_ROWS = 100
_LONGEST_CELL = 1 << 24
_CELLS_AT_ONCE = 1 << 20


class Delimited:
    name = "CSV"
    suffixes: tuple[str, ...] = (".csv", ".tsv", ".txt")

    def recognises(self, path: Path) -> bool:
        unpacked = path.with_suffix("") if path.suffix.lower() in _PACKINGS else path
        return path.is_file() and unpacked.suffix.lower() in self.suffixes

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        dialect = _Dialect.of(path)
        columns = dict(zip(dialect.header, _read_cells(path, dialect), strict=True))

        def load(name: str) -> np.ndarray:
            if dialect.header.count(name) > 1:
                raise InputError(f"{path} has several columns named {name}. Rename all but one.")
            return parse_cells(name, columns[name], decimal_comma=dialect.separator != ",")

        yield Contents([name for name in columns if name], load, _read_notes(path))

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        dialect = _Dialect.of(source)
        index = dialect.header.index(column)
        cells = _read_cells(source, dialect)[index]
        comma = dialect.separator != "," and any("," in cell for cell in cells.to_pylist())
        changed = parse_cells(column, cells, decimal_comma=comma).ravel() != rewards
        new = zip(changed, rewards.tolist(), strict=True)
        with replacing(out) as scratch:
            with (
                _open(source, dialect.encoding) as read,
                _open(scratch, dialect.encoding, "w") as file,
            ):
                writer = csv.writer(
                    file, delimiter=dialect.separator, lineterminator=dialect.ending
                )
                for row, is_step in dialect.rows(read):
                    is_changed, reward = next(new) if is_step else (False, 0)
                    if is_changed:
                        row[index] = repr(reward).replace(".", "," if comma else ".")
                    writer.writerow(row)
            write_json(
                _notes_path(out), {**_read_notes(source), **notes, "sha256": file_digest(scratch)}
            )


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    ending: str
    header: list[str]
    header_row: int

    @classmethod
    def of(cls, path: Path) -> "_Dialect":
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        encoding = _encoding(path)
        with _open(path, encoding) as file:
            lines = file.read(_SAMPLE_CHARACTERS).splitlines(keepends=True)
        readings = {
            separator: list(islice(csv.reader(lines, delimiter=separator), _SAMPLE_ROWS))
            for separator in _SEPARATORS
        }
        found = {separator: _find_header(rows) for separator, rows in readings.items()}
        headers = {separator: row for separator, row in found.items() if row is not None}
        if not headers:
            raise InputError(
                f"{path} has no header row. Name its columns, as in obs_0,action_0,reward,terminal."
            )
        separator = max(headers, key=lambda key: len(readings[key][headers[key]]))
        header = [name.strip() for name in readings[separator][headers[separator]]]
        ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
        return cls(encoding, separator, ending, header, headers[separator])

    def rows(self, file: IO[str]) -> Iterator[tuple[list[str], bool]]:
        """Every row, and whether it is a step: not a title, a header, a comment or blank."""
        for number, row in enumerate(csv.reader(file, delimiter=self.separator)):
            is_step = number > self.header_row and any(map(str.strip, row))
            if is_step and (row[0].startswith("#") or row[0].strip() == self.header[0]):
                names = [cell.strip() for cell in row]
                is_step = names != self.header and len(row) == len(self.header)
            yield row, is_step


def _find_header(rows: list[list[str]]) -> int | None:
    """The first row of words that is about as wide as the table. Titles may stand above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(count for count in filled if count).most_common(1)
    for number, row in enumerate(rows):
        if filled[number] >= max(3, usual[0][0] - 1 if usual else 0):
            words = sum(cell.strip()[:1].isalpha() for cell in row)
            return number if words > filled[number] / 2 or words >= 3 else None
    return None


def _read_cells(path: Path, dialect: _Dialect) -> list[pa.ChunkedArray]:
    width, size, count = len(dialect.header), 0, 0
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    with _open(path, dialect.encoding) as file:
        steps = (row for row, is_step in dialect.rows(file) if is_step)
        while rows := list(islice(steps, _CELLS_AT_ONCE // width + 1)):
            for number, row in enumerate(rows, start=count):
                if len(row) != width:
                    row[:] = _fitted(row, dialect.header, number, path)
            for column, cells in zip(chunks, zip(*rows, strict=True), strict=True):
                column.append(pa.array(cells, pa.string()))
                require_size(size := size + column[-1].nbytes, path)
            count += len(rows)
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _fitted(row: list[str], header: list[str], number: int, path: Path) -> list[str]:
    """Only empty cells at the end of a row, or of the header, may be missing or extra."""
    if any(map(str.strip, row[len(header) :])) or any(header[len(row) :]):
        raise InputError(
            f"Row {number} of {path} (counting steps from 0) has {len(row)} cells, and the header "
            f"{len(header)}. Mend or remove that step."
        )
    return (row + [""] * len(header))[: len(header)]


def _open(path: Path, encoding: str, mode: str = "r") -> IO[str]:
    return _PACKINGS.get(path.suffix.lower(), open)(path, mode + "t", encoding=encoding, newline="")


def _encoding(path: Path) -> str:
    """Numbers read the same in all one-byte encodings, and Latin-1 carries any byte over."""
    with _PACKINGS.get(path.suffix.lower(), open)(path, "rb") as file:
        start = file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if start[1::2] == b"\0\0":
            return "utf-16-le"
        decoder, size = codecs.getincrementaldecoder("utf-8")(), 0
        try:
            decoder.decode(start)
            while block := file.read(1 << 24):
                require_size(size := size + len(block), path)
                decoder.decode(block)
        except UnicodeDecodeError:
            return "latin-1"
    return "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"


def _notes_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.gadfly.json")


def _read_notes(path: Path) -> Notes:
    """Notes that were written for another file of this name do not count."""
    stored = read_json(_notes_path(path)) if _notes_path(path).is_file() else {}
    return own_notes(stored) if stored and stored.get("sha256") == file_digest(path) else {}
