"""A path, the name of a D4RL or Minari set, or arrays in memory, opened as logs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gadfly.errors import GadflyError, InputError, describe
from gadfly.io.files import file_digest
from gadfly.io.limits import too_deep
from gadfly.jobs.progress import Progress, silent
from gadfly.rl.data import d4rl
from gadfly.rl.data.columns import Roles, find_roles
from gadfly.rl.data.formats.base import Contents, Declared, Format, Notes
from gadfly.rl.data.formats.catalogue import format_of, writer_named_by
from gadfly.rl.data.formats.memory import contents_of_object
from gadfly.rl.data.formats.minari import local_dataset
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.oddities import find_oddities
from gadfly.rl.data.stamps import COLLECT_STAMP, POISON_STAMP, Stamp, stamp_in
from gadfly.rl.data.table import Reading, read_table
from gadfly.schema.rl_settings import LogColumns

LogData = str | os.PathLike | Any
"""A path, a D4RL or Minari name, a mapping of arrays, a DataFrame or an Arrow table."""
IN_MEMORY = "arrays"


@dataclass(frozen=True)
class Source:
    name: str
    """As the user gave it."""
    path: Path | None
    format: Format | None
    """Like `path`, None for logs that came from memory."""
    roles: Roles
    reading: Reading
    declared: Declared
    warnings: list[str]
    poisoned: Stamp | None
    """The stamp of `gadfly rl poison`, if that made the file."""
    collected: Stamp | None
    """The stamp of `gadfly rl collect`, likewise."""

    @property
    def logs(self) -> Logs:
        return self.reading.logs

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
            self.format.copy(self.path, out, column, self.reading.in_file_order(rewards), notes)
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


def read_stamp(path: Path, name: str) -> Stamp | None:
    with _unreadable(path), format_of(path).open(path) as contents:
        return stamp_in(contents.notes, name)


def _locate(name: str, progress: Progress) -> tuple[Path, list[str]]:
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
    warnings: list[str],
) -> Source:
    roles, unused = find_roles(contents.names, columns, name if path else "The data")
    discrete = {"discrete": True, "continuous": False}.get(
        columns.action_kind, contents.declared.discrete
    )
    contents.require_room([name for own in roles.values() for name in own])
    reading = read_table(contents, roles, discrete)
    oddities = find_oddities(reading, guessed_actions=discrete is None)
    warnings = [*warnings, *contents.warnings, *unused, *reading.warnings, *oddities]
    poisoned, collected = (stamp_in(contents.notes, n) for n in (POISON_STAMP, COLLECT_STAMP))
    if poisoned:
        warnings.append(f"gadfly has poisoned this file with {poisoned.get('attack')}.")
    return Source(
        name, path, stored_as, roles, reading, contents.declared, warnings, poisoned, collected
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
