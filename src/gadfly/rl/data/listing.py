"""Lists some rows of the logs as their file has them, and reads such a list back."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gadfly.core.files import replacing
from gadfly.errors import InputError
from gadfly.rl.data.costs import negated
from gadfly.rl.data.formats.base import Contents
from gadfly.rl.data.formats.tables import SingleTable
from gadfly.rl.data.source import LogData, Source, contents_of
from gadfly.rl.data.values import as_rewards

_LINE, _ROW = "line", "row"
_MOST_COLUMNS_COMPARED = 8


@dataclass(frozen=True)
class Listing:
    """Some rows of the logs, with the file's own columns as text."""

    rows: np.ndarray
    """The numbers of the rows in the logs, rising."""
    in_file: np.ndarray
    lines: np.ndarray | None
    """The line on which each row starts, if the file has a line for each."""
    cells: dict[str, pa.Array]

    @classmethod
    def of(cls, source: Source, data: LogData, rows: np.ndarray) -> Self:
        """Read these rows again from `data`, which `source` was opened from."""
        rows, places = np.unique(rows), source.parsed.file_rows
        in_file = rows if places is None else places[rows]
        with contents_of(source.path or data, source.encoding) as contents:
            cells = dict(_columns(contents, source, in_file))
        lines = _line_numbers(source)
        return cls(rows, in_file, None if lines is None else lines[in_file], cells)

    def line_of(self, row: int) -> int | None:
        return None if self.lines is None else int(self.lines[self._place(row)])

    def cells_of(self, row: int) -> dict[str, str]:
        return {name: cells[self._place(row)].as_py() or "" for name, cells in self.cells.items()}

    def write(self, path: Path, rows: np.ndarray, notes: Mapping[str, np.ndarray]) -> None:
        """Write some of the rows as CSV, in the file's order, with more columns of `notes`."""
        order = np.argsort(self.in_file[np.searchsorted(self.rows, rows)])
        places = np.searchsorted(self.rows, rows[order])
        columns = {} if self.lines is None else {self.free_name(_LINE): self.lines[places]}
        columns[self.free_name(_ROW)] = self.in_file[places]
        columns |= {name: cells.take(places) for name, cells in self.cells.items()}
        columns |= {self.free_name(name): values[order] for name, values in notes.items()}
        with replacing(path) as scratch:
            csv.write_csv(pa.table(columns), scratch)

    def free_name(self, name: str) -> str:
        """Return the name of a column that gadfly adds, with a prefix if the file has one too."""
        return self.free_name(f"gadfly_{name}") if name in self.cells else name

    def _place(self, row: int) -> int:
        return int(np.searchsorted(self.rows, row))


def listed_rewards(
    source: Source, data: LogData, handed_back: Contents
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows of the logs that a listing names, and the rewards that it now gives them.

    This returns None for a table that is no listing, since it lacks the column of row numbers.
    """
    if not any(name.endswith(_ROW) for name in handed_back.names):
        return None
    column = Listing.of(source, data, np.zeros(1, int)).free_name(_ROW)
    [reward] = source.roles["reward"]
    if not {column, reward} <= {*handed_back.names}:
        return None
    in_file, count = handed_back.load(column).ravel(), len(source.logs)
    if in_file.dtype.kind not in "iu" or not ((in_file >= 0) & (in_file < count)).all():
        raise _not_from(source)
    if len(np.unique(in_file)) < len(in_file):
        raise InputError(f"The trusted rows name a row twice in their column {column}. Keep one.")
    rows = source.parsed.in_file_order(np.arange(count))[in_file]
    if not _describes(Listing.of(source, data, rows), source, handed_back, np.argsort(rows)):
        raise _not_from(source)
    rewards = as_rewards(reward, handed_back.load(reward))
    return rows, negated(rewards) if source.parsed.has_costs else rewards


def _not_from(source: Source) -> InputError:
    return InputError(
        f"The trusted rows do not match the rows of {source.name} that they name. Give --trusted "
        "the verify.csv of a scan of this very file, with only its rewards changed."
    )


def _describes(listing: Listing, source: Source, handed_back: Contents, order: np.ndarray) -> bool:
    """Return whether a table has the listed rows' actions and features. It may round numbers."""
    names = [*source.roles["action"], *source.roles["observation"]]
    shared = [name for name in names if name in handed_back.names and name in listing.cells]
    for name in shared[:_MOST_COLUMNS_COMPARED]:
        # A spreadsheet rewrites dates and flags, so only numbers are compared.
        with suppress(InputError, pa.ArrowInvalid):
            theirs = _numbers(_as_text(handed_back, name, order))
            ours = _numbers(listing.cells[name])
            if len(theirs) != len(ours) or not _are_close(theirs, ours):
                return False
    actions = [name for name in source.roles["action"] if name in handed_back.names]
    return not source.parsed.action_names or all(
        _as_text(handed_back, name, order).equals(listing.cells[name]) for name in actions
    )


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=0.01, atol=0.01, equal_nan=True)


def _numbers(texts: pa.Array) -> np.ndarray:
    """Return all the numbers in cells that hold one number each, or a list of them."""
    parts = pc.split_pattern(pc.utf8_trim(texts, "[]"), ", ")
    return pc.list_flatten(parts).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _columns(
    contents: Contents, source: Source, rows: np.ndarray
) -> Iterator[tuple[str, pa.Array]]:
    """Yield the columns as text. A simulator's unused arrays, which may be vast, are left out."""
    used, [reward] = (
        {name for names in source.roles.values() for name in names},
        source.roles["reward"],
    )
    for name in contents.names:
        # A column that the scan did not need may be unreadable, or of another length.
        with suppress(InputError, ValueError, IndexError, pa.ArrowException):
            if name == reward:
                # As plain numbers, which can be read back whatever the file's decimal mark is.
                yield name, _text_of(contents.load(name)[rows])
            elif name in used or not source.path or _is_in_a_table(contents, name):
                yield name, _as_text(contents, name, rows)


def _is_in_a_table(contents: Contents, name: str) -> bool:
    return contents.written(name) is not None or contents.cells(name) is not None


def _as_text(contents: Contents, name: str, rows: np.ndarray) -> pa.Array:
    for view in (contents.written, contents.cells):
        if (cells := view(name)) is not None:
            return cells.take(rows).cast(pa.string()).combine_chunks()
    return _text_of(contents.load(name)[rows])


def _text_of(values: np.ndarray) -> pa.Array:
    """Return a value for each row as text. Several values in a row become a list in brackets."""
    width = int(np.prod(values.shape[1:]))
    flat = values.ravel().astype(np.float32) if values.dtype == np.float16 else values.ravel()
    texts = pa.array(flat, from_pandas=flat.dtype.hasobject).cast(pa.string())
    if width == 1:
        return texts
    lists = pa.ListArray.from_arrays(np.arange(len(values) + 1) * width, texts)
    return pc.binary_join_element_wise("[", pc.binary_join(lists, ", "), "]", "")


def _line_numbers(source: Source) -> np.ndarray | None:
    if not (source.path and isinstance(source.format, SingleTable)):
        return None
    lines = source.format.line_numbers(source.path)
    if lines is not None and source.stored_lengths is not None:
        # Each line holds a whole episode.
        is_whole = len(lines) == len(source.stored_lengths)
        return np.repeat(lines, source.stored_lengths) if is_whole else None
    return np.array(lines) if lines is not None and len(lines) == len(source.logs) else None
