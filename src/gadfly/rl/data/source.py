"""Logs opened from a path, a D4RL or Minari name, or memory, and copied with other rewards."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gadfly.errors import GadflyError, InputError, describe
from gadfly.io.files import file_digest
from gadfly.io.limits import too_deep
from gadfly.io.outputs import require_apart, require_free_file
from gadfly.jobs.progress import Progress, silent
from gadfly.rl.data import d4rl
from gadfly.rl.data.checks import data_warnings
from gadfly.rl.data.columns import Roles, find_roles
from gadfly.rl.data.formats.base import Contents, Declared, Format, Notes
from gadfly.rl.data.formats.memory import contents_of_object
from gadfly.rl.data.formats.minari import local_dataset
from gadfly.rl.data.formats.registry import KNOWN_SUFFIXES, format_of, writer_named_by
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.table import ParsedLogs, read_table
from gadfly.schema.notices import Notice
from gadfly.schema.rl_settings import LogColumns

LogData = str | os.PathLike | Any
"""A path, a D4RL or Minari name, a mapping of arrays, a DataFrame or an Arrow table."""
IN_MEMORY = "arrays"
POISON_NOTE = "gadfly_poison"
REPAIR_NOTE = "gadfly_repair"
COLLECT_NOTE = "gadfly_collect"
_FORMAT = 1
Provenance = dict[str, Any]
"""How one of gadfly's commands made a file. It is stored in the file, as a note."""


@dataclass(frozen=True)
class Source:
    name: str
    """As the user gave it."""
    path: Path | None
    format: Format | None
    """Like `path`, None for logs that came from memory."""
    roles: Roles
    parsed: ParsedLogs
    declared: Declared
    warnings: list[Notice]
    poisoned: Provenance | None
    """The note of `gadfly rl poison`, if that made the file."""
    collected: Provenance | None
    """The note of `gadfly rl collect`, likewise."""

    @property
    def logs(self) -> Logs:
        return self.parsed.logs

    @property
    def d4rl_set(self) -> str | None:
        return d4rl.set_of_file(self.path) if self.path else None

    def digest(self) -> str:
        return file_digest(self.path) if self.path and self.path.is_file() else self.logs.digest()

    def require_transitions(self) -> None:
        if not self.logs.transition_count:
            raise InputError(
                f"{self.name} gives nothing to learn from: no row has a next state. "
                "Add next_observations, or check timeouts."
            )

    def write_copy(self, out: Path, rewards: np.ndarray, notes: Notes) -> None:
        """In the format of the source. Logs from memory take D4RL's layout."""
        if self.path and self.format:
            [column] = self.roles["reward"]
            self.format.copy(self.path, out, column, self.parsed.in_file_order(rewards), notes)
        else:
            writer_named_by(out).write(out, self.logs.with_rewards(rewards).arrays(), notes)


def open_logs(
    data: LogData, progress: Progress = silent, columns: LogColumns | None = None
) -> Source:
    columns = columns or LogColumns()
    if not isinstance(data, str | os.PathLike):
        return _read(IN_MEMORY, None, None, contents_of_object(data), columns, [])
    name = os.fspath(data)
    path, warnings = _locate(name, progress)
    with _unreadable(path):
        stored_as = format_of(path, columns.encoding)
        with stored_as.open(path) as contents:
            return _read(name, path, stored_as, contents, columns, warnings)


def read_provenance(path: Path, name: str) -> Provenance | None:
    with _unreadable(path), format_of(path).open(path) as contents:
        return provenance_in(contents.notes, name)


def _locate(name: str, progress: Progress) -> tuple[Path, list[Notice]]:
    if Path(name).exists():
        return Path(name), []
    if d4rl.is_name(name):
        return d4rl.fetch(name, progress)
    if folder := local_dataset(name):
        return folder, []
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
    warnings: list[Notice],
) -> Source:
    roles, unused = find_roles(contents.names, columns, name if path else "The data")
    discrete = {"discrete": True, "continuous": False}.get(
        columns.action_kind, contents.declared.discrete
    )
    contents.require_room([name for own in roles.values() for name in own])
    parsed = read_table(contents, roles, discrete, bandit=columns.bandit)
    warnings = [*warnings, *contents.warnings, *unused, *parsed.warnings]
    warnings += data_warnings(parsed, guessed_actions=discrete is None)
    poisoned, collected = (provenance_in(contents.notes, n) for n in (POISON_NOTE, COLLECT_NOTE))
    if poisoned:
        warnings.append(
            Notice("poisoned-file", f"gadfly has poisoned this file with {poisoned.get('attack')}.")
        )
    return Source(
        name, path, stored_as, roles, parsed, contents.declared, warnings, poisoned, collected
    )


@contextmanager
def _unreadable(path: Path) -> Iterator[None]:
    """The libraries behind the formats raise errors of every kind on a damaged file."""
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
    """An earlier copy with this note can be made again. Anything else may be all there is."""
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
    suffix, own = out.suffix.lower(), source.format.suffixes
    if suffix in KNOWN_SUFFIXES and suffix not in own:
        wanted = f"end --out with {own[0]}" if own else "give --out a folder"
        raise InputError(f"The copy has the format of its input, so {wanted}, not {out.suffix}.")
