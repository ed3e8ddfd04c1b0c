"""A path or a D4RL name, opened as logs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.errors import GadflyError, InputError, describe
from gadfly.rl.datasets import d4rl
from gadfly.rl.datasets.containers import Container, container_of
from gadfly.rl.datasets.logs import Logs
from gadfly.rl.datasets.oddities import find_oddities
from gadfly.rl.datasets.table import OPTIONAL, REQUIRED, logs_from_table
from gadfly.runs.progress import Progress, silent

POISON_STAMP = "gadfly_poison"
COLLECT_STAMP = "gadfly_collect"
STAMP_FORMAT = 1


@dataclass(frozen=True)
class Source:
    path: Path
    container: Container
    logs: Logs
    warnings: list[str]
    poisoned: dict[str, Any] | None
    """The stamp of `gadfly rl poison`, if that made the file."""
    collected: dict[str, Any] | None
    """The stamp of `gadfly rl collect`, likewise."""

    def require_transitions(self) -> None:
        if len(self.logs.transitions()) == 0:
            raise InputError(
                f"{self.path} gives nothing to learn from: no row has a next state. "
                "Add next_observations, or check timeouts."
            )


def open_logs(data: str | Path, progress: Progress = silent) -> Source:
    path = Path(data)
    warnings: list[str] = []
    if not path.exists():
        if not d4rl.is_name(str(data)):
            raise InputError(
                f"There is no file {data}. Give a path, or a D4RL name such as hopper-medium-v2."
            )
        path, warnings = d4rl.fetch(str(data), progress)
    container = container_of(path)
    try:
        names = container.names(path)
        if missing := [name for name in REQUIRED if name not in names]:
            raise InputError(
                f"{path} has no {', '.join(missing)}; it has {', '.join(names[:8]) or 'nothing'}. "
                f"D4RL's layout needs {', '.join(REQUIRED)}."
            )
        arrays = container.read(path, [name for name in (*REQUIRED, *OPTIONAL) if name in names])
        poisoned, collected = read_stamp(path, POISON_STAMP), read_stamp(path, COLLECT_STAMP)
    except GadflyError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path}: {describe(error)}. Is it complete?") from error
    logs, guesses = logs_from_table(arrays)
    warnings += guesses + find_oddities(logs)
    if poisoned:
        warnings.append(f"gadfly has poisoned this file with {poisoned.get('attack')}.")
    return Source(path, container, logs, warnings, poisoned, collected)


def read_stamp(path: Path, name: str) -> dict[str, Any] | None:
    note = container_of(path).read_note(path, name)
    return dict(json.loads(note)) if note else None


def stamp_note(name: str, stamp: dict[str, Any]) -> dict[str, str]:
    return {name: json.dumps(stamp, allow_nan=False)}
