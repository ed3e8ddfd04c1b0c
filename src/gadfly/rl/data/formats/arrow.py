"""Arrow tables as NumPy columns, and Parquet files of steps."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gadfly.errors import InputError
from gadfly.io import limits
from gadfly.io.arrow import open_parquet
from gadfly.io.files import replacing
from gadfly.rl.data.formats.base import Contents, Edit, Notes, own_notes


class Parquet:
    name = "Parquet"
    suffixes: tuple[str, ...] = (".parquet", ".pq")

    def recognises(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        yield contents_of_table(read_parquet(path))

    def copy(self, source: Path, out: Path, edit: Edit, notes: Notes) -> None:
        table = read_parquet(source)
        for name, values in edit.columns.items():
            table = with_column(table, name, values)
        table = table if edit.keep is None else table.filter(edit.keep)
        metadata = {**(table.schema.metadata or {}), **{k.encode(): v for k, v in notes.items()}}
        with replacing(out) as scratch:
            write_parquet(table.replace_schema_metadata(metadata), scratch)


def read_parquet(path: Path) -> pa.Table:
    with open_parquet(path, limits.LOGS, path) as file:
        return file.read()


def write_parquet(table: pa.Table, path: Path) -> None:
    # Through Python's own file, whose errors are plain.
    with path.open("wb") as file:
        pq.write_table(table, file)


def contents_of_table(table: pa.Table) -> Contents:
    columns = dict(leaf for pair in zip(table.column_names, table.columns, strict=True)
                   for leaf in _leaves(*pair))  # fmt: skip
    metadata = {k.decode(errors="replace"): v.decode(errors="replace")
                for k, v in (table.schema.metadata or {}).items()}  # fmt: skip
    return Contents(list(columns), lambda name: to_numpy(name, columns[name]), own_notes(metadata))


def _leaves(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    if not pa.types.is_struct(column.type):
        yield name, column
        return
    for field, part in zip(column.type, column.flatten(), strict=True):
        yield from _leaves(f"{name}/{field.name}", part)


def to_numpy(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """One row for each row of the column. Lists, however nested, become a second axis."""
    rows = len(column)
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(
            f"{name} is empty at row {row}, counting from 0. Mend or remove that step."
        )
    while _is_list(column.type):
        lengths = pc.list_value_length(column).to_numpy()
        if rows and (odd := lengths != lengths[0]).any():
            raise InputError(
                f"{name} changes its length at row {odd.argmax() * rows // len(odd)}. "
                "Every row needs the same size."
            )
        column = pc.list_flatten(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    values = column.to_numpy()
    return values if len(values) == rows else values.reshape(rows, -1)


def with_column(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    """`name` may be a part of a struct, and may hold each value in a list of one."""
    top = name if name in table.column_names else name.split("/")[0]
    path = name.removeprefix(top).split("/")[1:]
    column = _with_values(table[top].combine_chunks(), path, pa.array(values))
    index = table.column_names.index(top)
    changed = table.set_column(index, table.field(index).with_type(column.type), column)
    return changed if column.type == table[top].type else _without_pandas_type(changed, top)


def _with_values(old: pa.Array, path: list[str], values: pa.Array) -> pa.Array:
    if path:
        names = [field.name for field in old.type]
        parts = dict(zip(names, old.flatten(), strict=True))
        parts[path[0]] = _with_values(parts[path[0]], path[1:], values)
        return pa.StructArray.from_arrays(list(parts.values()), names)
    if pa.types.is_fixed_size_list(old.type):
        return pa.FixedSizeListArray.from_arrays(values, 1)
    if _is_list(old.type):
        return pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32), values)
    return values


def _without_pandas_type(table: pa.Table, name: str) -> pa.Table:
    """pandas would turn the column back into the whole numbers that it once held."""
    if not (described := table.schema.pandas_metadata):
        return table
    described["columns"] = [each for each in described["columns"] if each["name"] != name]
    return table.replace_schema_metadata(
        {**table.schema.metadata, b"pandas": json.dumps(described)}
    )


def _is_list(kind: pa.DataType) -> bool:
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(check(kind) for check in checks)
