"""Opens logs from a path, a D4RL or Minari name, or memory, and copies them with new rewards."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gadfly.core.files import file_digest
from gadfly.core.notices import Notice
from gadfly.core.outputs import require_apart, require_free_file
from gadfly.errors import GadflyError, InputError, describe
from gadfly.jobs.progress import Progress, silent
from gadfly.rl.data import d4rl
from gadfly.rl.data.checks import data_warnings
from gadfly.rl.data.columns import Roles, listed
from gadfly.rl.data.costs import negated
from gadfly.rl.data.encoding import Encoding
from gadfly.rl.data.formats.base import Contents, Declared, Format, Notes, Revision
from gadfly.rl.data.formats.memory import contents_of_object
from gadfly.rl.data.formats.minari import local_dataset
from gadfly.rl.data.formats.registry import KNOWN_SUFFIXES, format_of, writer_named_by
from gadfly.rl.data.formats.tables import SingleTable
from gadfly.rl.data.logs import Logs, digest_of
from gadfly.rl.data.table import ParsedLogs, declared_discrete, parse_logs
from gadfly.rl.results import IN_MEMORY
from gadfly.rl.settings import LogColumns
from gadfly.tables.limits import too_deep

LogData = str | os.PathLike | Any
"""A path, a D4RL or Minari name, a mapping of arrays, a DataFrame or an Arrow table."""
POISON_NOTE = "gadfly_poison"
REPAIR_NOTE = "gadfly_repair"
COLLECT_NOTE = "gadfly_collect"
_FORMAT = 1
Provenance = dict[str, Any]
"""How one of gadfly's commands made a file. It is stored in the file, as a note."""


@dataclass(frozen=True)
class Source:
    """Logs that have been read, with where they came from and what is needed to copy them."""

    name: str
    """The path or name of the data, as the user gave it."""
    path: Path | None
    format: Format | None
    """The file's format. This and `path` are None for logs that came from memory."""
    parsed: ParsedLogs
    declared: Declared
    warnings: list[Notice]
    poisoned: Provenance | None
    """The note that `gadfly rl poison` left, if it made the file."""
    collected: Provenance | None
    """The note that `gadfly rl collect` left, if it made the file."""
    stored_lengths: Sequence[int] | np.ndarray | None = None
    """The lengths of the runs of rows that the file stores together, if it does so."""
    encoding: str | None = None
    """The encoding of a text file, if the user named it."""

    @property
    def logs(self) -> Logs:
        return self.parsed.logs

    @property
    def roles(self) -> Roles:
        return self.parsed.roles

    @property
    def d4rl_set(self) -> str | None:
        return d4rl.set_of_file(self.path) if self.path else None

    def digest(self) -> str:
        if self.path and self.path.is_file():
            return file_digest(self.path)
        extras = self.logs.extra_arrays() if self.path else {}
        return digest_of([*self.logs.arrays().values(), *extras.values()])

    def require_transitions(self) -> None:
        if not self.logs.transition_count:
            raise InputError(
                f"{self.name} gives nothing to learn from: no row has a next state. "
                "Add next_observations, check timeouts, or give --bandit."
            )

    def keepable(self, wanted: np.ndarray) -> np.ndarray:
        """Return those `wanted` rows that a copy can keep without joining steps across a gap.

        A row can be dropped alone if a timeout can be set before it. Otherwise its episode goes
        too.
        """
        together = []
        if self.path and ("timeout" not in self.roles or self.stored_lengths is not None):
            together.append(self.logs.episodes)
        if self.stored_lengths is not None:
            runs = np.repeat(np.arange(len(self.stored_lengths)), self.stored_lengths)
            together.append(runs if self.parsed.file_rows is None else runs[self.parsed.file_rows])
        keep, count = wanted.copy(), -1
        while count != (count := int(keep.sum())):
            for groups in together:
                keep &= ~np.isin(groups, groups[~keep])
        if not count:
            whole = ", since this file can lose only whole episodes" if wanted.any() else ""
            raise InputError(f"No row of {self.name} would be left{whole}. Nothing was written.")
        return keep

    def write_copy(
        self, out: Path, rewards: np.ndarray, notes: Notes, keep: np.ndarray | None = None
    ) -> None:
        """Write a copy in the source's format, with new rewards and the `keepable` rows of `keep`.

        Logs that came from memory are written in D4RL's layout.
        """
        logs, in_file = self.logs, self.parsed.in_file_order
        rewards = negated(rewards) if self.parsed.has_costs else rewards
        keep = None if keep is None or keep.all() else self.keepable(keep)
        before_gap = np.zeros(len(logs), bool)
        if keep is not None:
            before_gap[:-1] = keep[:-1] & ~keep[1:] & ~logs.ends[:-1]
        if not (self.path and self.format):
            arrays = replace(logs, rewards=rewards, timeouts=logs.timeouts | before_gap).arrays()
            arrays |= logs.extra_arrays()
            if self.parsed.has_costs:
                arrays["costs"] = arrays.pop("rewards")
            kept = arrays if keep is None else {name: rows[keep] for name, rows in arrays.items()}
            writer_named_by(out).write(out, kept, notes)
            return
        flags = {}
        if before_gap.any():
            [column] = self.roles["timeout"]
            with self.format.open(self.path) as contents:
                old = contents.load(column).ravel()
            flags[column] = np.where(in_file(before_gap), True, old)
        [column] = self.roles["reward"]
        stored = _as_stored(in_file(rewards).astype(logs.rewards.dtype), self.parsed.reward_type)
        revision = Revision(column, stored, None if keep is None else in_file(keep), flags)
        self.format.copy(self.path, out, revision, notes)


def _as_stored(rewards: np.ndarray, kind: np.dtype) -> np.ndarray:
    """Return the rewards in the file's integer type, such as for clicks, if they all fit it."""
    with np.errstate(invalid="ignore"):
        stored = rewards.astype(kind)
    return stored if kind.kind in "biu" and (stored == rewards).all() else rewards


def open_logs(
    data: LogData,
    progress: Progress = silent,
    columns: LogColumns | None = None,
    *,
    like: Source | None = None,
) -> Source:
    """Read and check logs. If they are a sample of `like`, they are encoded as those are."""
    columns = columns or LogColumns()
    if not isinstance(data, str | os.PathLike):
        return _read(IN_MEMORY, None, None, contents_of_object(data), columns, like)
    name = os.fspath(data)
    path = _locate(name, progress)
    with _unreadable(path):
        stored_as = format_of(path, columns.encoding)
        with stored_as.open(path) as contents:
            source = _read(name, path, stored_as, contents, columns, like)
    del contents
    # Arrow would keep the file's whole table's worth of memory for itself.
    pa.default_memory_pool().release_unused()
    return source


@contextmanager
def contents_of(data: LogData, encoding: str | None = None) -> Iterator[Contents]:
    """Open the columns of a file or an object, without making logs of them."""
    if not isinstance(data, str | os.PathLike):
        yield contents_of_object(data)
        return
    path = _locate(os.fspath(data), silent)
    with _unreadable(path), format_of(path, encoding).open(path) as contents:
        yield contents


def observations_of(rows: Any, encoding: Encoding) -> np.ndarray:
    """Encode rows that have the logs' columns, such as a DataFrame, as a policy's observations."""
    contents = contents_of_object(rows)
    if missing := [name for name in encoding.columns if name not in contents.names]:
        raise InputError(f"The rows lack {listed(missing)}, which the policy was trained on.")
    first = (encoding.columns or contents.names)[0]
    cells = contents.cells(first)
    return encoding.apply(contents, len(contents.load(first) if cells is None else cells))


def read_provenance(path: Path, name: str) -> Provenance | None:
    with _unreadable(path), format_of(path).open(path) as contents:
        return provenance_in(contents.notes, name)


def _locate(name: str, progress: Progress) -> Path:
    if Path(name).exists():
        return Path(name)
    if d4rl.is_name(name):
        return d4rl.fetch(name, progress)
    if folder := local_dataset(name):
        return folder
    raise InputError(
        f"There is no file {name}. Give a path, a D4RL name such as hopper-medium-v2, "
        "or the id of a data set that Minari has downloaded."
    )


def _read(
    name: str,
    path: Path | None,
    stored_as: Format | None,
    contents: Contents,
    columns: LogColumns,
    like: Source | None,
) -> Source:
    parsed = parse_logs(
        contents, columns, name if path else "The data", like.parsed if like else None
    )
    warnings = [*contents.warnings, *parsed.warnings]
    warnings += data_warnings(parsed, guessed_actions=declared_discrete(contents, columns) is None)
    poisoned, collected = (provenance_in(contents.notes, n) for n in (POISON_NOTE, COLLECT_NOTE))
    if poisoned:
        warnings.append(
            Notice("poisoned-file", f"gadfly has poisoned this file with {poisoned.get('attack')}.")
        )
    return Source(
        name,
        path,
        stored_as,
        parsed,
        contents.declared,
        warnings,
        poisoned,
        collected,
        contents.stored_lengths,
        columns.encoding,
    )


@contextmanager
def _unreadable(path: Path) -> Iterator[None]:
    """Turn any error that a format's library raises on a damaged file into an `InputError`."""
    try:
        yield
    except GadflyError:
        raise
    except RecursionError as error:
        raise too_deep(path) from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Audit a part of it.") from error
    except Exception as error:
        raise InputError(f"Cannot read {path}: {describe(error)}. Is it complete?") from error


def provenance_note(name: str, provenance: Provenance) -> Notes:
    return {name: json.dumps({"format": _FORMAT, **provenance}, allow_nan=False)}


def provenance_in(notes: Notes, name: str) -> Provenance | None:
    return dict(json.loads(notes[name])) if name in notes else None


def require_room_for_copy(source: Source, out: Path, note: str) -> None:
    """Refuse an `out` that has the wrong suffix, or that would overwrite the user's data.

    An earlier copy that carries this `note` may be overwritten, since it can be made again.
    """
    if source.path:
        require_apart(out, source.path)
    _require_suffix(source, out)
    with suppress(InputError):
        if out.exists() and read_provenance(out, note):
            return
    if source.path and source.path.is_dir() and out.is_dir():
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty. Delete it, or choose another --out.")
    else:
        require_free_file(out)


def _require_suffix(source: Source, out: Path) -> None:
    if not source.format:
        writer_named_by(out)
        return
    if isinstance(source.format, SingleTable) and not source.format.file_format.is_writable:
        raise InputError(
            f"gadfly cannot write a copy of a {source.format.name}. Save {source.name} as CSV."
        )
    suffix, allowed = out.suffix.lower(), source.format.suffixes
    if suffix in KNOWN_SUFFIXES and suffix not in allowed and suffix != Path(source.name).suffix:
        wanted = f"end --out with {allowed[0]}" if allowed else "give --out a folder"
        raise InputError(f"The copy has the format of its input, so {wanted}, not {out.suffix}.")
