"""Logs in a file that `gadfly.tables` reads, whose rows are steps, episodes or RLlib's batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from gadfly.core.files import replacing
from gadfly.rl.data.formats import rllib
from gadfly.rl.data.formats.arrow import contents_of_table
from gadfly.rl.data.formats.base import STEPS, Contents, Notes, Revision
from gadfly.rl.data.formats.episode_rows import as_steps, steps_in_rows
from gadfly.rl.data.formats.json_edits import RecordReviser
from gadfly.rl.data.formats.notes import notes_beside, write_notes_beside
from gadfly.rl.data.formats.text_cells import contents_of_grid, edits_of_grid
from gadfly.tables.arrow_files import ColumnarFile
from gadfly.tables.columns import concatenated, table_of_records, with_column
from gadfly.tables.grids import Grid
from gadfly.tables.json_files import JsonFile
from gadfly.tables.reading import BINARY_FORMATS
from gadfly.tables.table import FileFormat, Table, TableFile


@dataclass
class SingleTable:
    """The format of logs in one file that holds a table.

    Parquet and Arrow keep gadfly's notes in their schema, and the others in a file beside them.
    """

    file_format: FileFormat
    name: str
    suffixes: tuple[str, ...]
    encoding: str | None = None

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        # No variable holds the table, so that the file's text is freed before the logs are made.
        yield _contents(self._read(path), path)

    def copy(self, source: Path, out: Path, revision: Revision, notes: Notes) -> None:
        table = self._read(source)
        assert isinstance(table, TableFile), "require_room_for_copy refuses the other formats"
        with replacing(out) as scratch:
            with table.open_copy(scratch, out) as file:
                write_revised(table, file, revision, notes)
            if not isinstance(table, ColumnarFile):
                write_notes_beside(out, {**notes_beside(source), **notes}, scratch)

    def line_numbers(self, path: Path) -> list[int] | None:
        """Return the line on which each of the table's rows starts, if the format has lines."""
        return None if self.file_format in BINARY_FORMATS else self._read(path).line_numbers()

    def _read(self, path: Path) -> Table:
        return self.file_format.read(path, replace(STEPS, encoding=self.encoding))


def _contents(table: Table, path: Path) -> Contents:
    if isinstance(table, Grid):
        contents = contents_of_grid(table)
    else:
        contents = contents_of_rows(rows_of(table))
    notes = contents.notes if isinstance(table, ColumnarFile) else notes_beside(path)
    return replace(contents, notes=notes, warnings=list(table.warnings))


def rows_of(table: Table) -> pa.Table:
    """Return a table's columns, with RLlib's packed batches and episodes unpacked into lists."""
    if not isinstance(table, JsonFile):
        rows = table.to_arrow()
        return rllib.table_of_episodes(rows) if rllib.holds_episodes(rows) else rows
    blocks, are_batches = [], table.is_one_record
    for records in table.blocks():
        if records[0].get("type") in rllib.BATCH_TYPES:
            are_batches = True
            records = list(map(rllib.plain_batch, records))
        blocks.append(table_of_records(records))
    return concatenated(blocks).replace_schema_metadata(rllib.BATCHES if are_batches else None)


def write_revised(table: TableFile, file: IO[bytes], revision: Revision, notes: Notes) -> None:
    """Write a table with new rewards to an open file, and with `notes` if it has a schema."""
    if isinstance(table, ColumnarFile):
        table.write_table(file, _edited(table.to_arrow(), revision, notes))
    elif isinstance(table, JsonFile):
        table.rewrite(file, RecordReviser(revision).apply)
    else:
        assert isinstance(table, Grid)
        table.write(file, edits_of_grid(table, revision))


def contents_of_rows(table: pa.Table) -> Contents:
    """Return a table as steps, unrolling its rows if each holds an episode or a batch."""
    lengths, declared = steps_in_rows(table), rllib.declared_by(table)
    if lengths is not None:
        # An episode of RLlib's may go on in another batch, and a batch may be cut anywhere.
        are_batches = table.schema.metadata == rllib.BATCHES
        table = as_steps(table, lengths, are_episodes=not are_batches)
        lengths = None if are_batches else lengths
    contents = rllib.with_unpacked_columns(contents_of_table(table))
    return replace(contents, stored_lengths=lengths, declared=declared)


def step_count(table: pa.Table) -> int:
    lengths = steps_in_rows(table)
    return len(table) if lengths is None else int(lengths.sum())


def _edited(table: pa.Table, revision: Revision, notes: Notes) -> pa.Table:
    if rllib.holds_episodes(table):
        table = rllib.edited_episodes(table, revision)
    else:
        lengths = steps_in_rows(table)
        for name, values in revision.columns.items():
            table = with_column(table, name, values)
        if revision.keep is not None:
            table = table.filter(revision.keep if lengths is None else revision.kept_runs(lengths))
    metadata = {**(table.schema.metadata or {}), **{k.encode(): v for k, v in notes.items()}}
    return table.replace_schema_metadata(metadata)
