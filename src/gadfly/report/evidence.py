"""A finished run, as its folder holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError

from gadfly.errors import InputError, describe
from gadfly.io.files import JsonLines, read_json
from gadfly.io.run_folder import read_run

Record = dict[str, Any]

_SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, UndefinedError)


@dataclass(frozen=True)
class Run:
    folder: Path
    setup: Record
    """`run.json`."""
    summary: Record

    @classmethod
    def read(cls, folder: Path) -> "Run":
        setup = vars(read_run(folder))
        if not (folder / "summary.json").exists():
            raise InputError(
                f"The audit in {folder} has not finished: it has no summary.json. "
                "Repeat its command to resume it."
            )
        return cls(folder, setup, _read(folder / "summary.json"))

    @property
    def kind(self) -> str:
        return str(self.setup.get("kind"))

    @property
    def settings(self) -> Record:
        return self.setup["settings"]

    def lines(self, name: str) -> JsonLines:
        return JsonLines(self.folder / name)

    def optional(self, name: str) -> Record | None:
        return _read(self.folder / name) if (self.folder / name).exists() else None


def damaged(cause: str, *runs: Run) -> InputError:
    return InputError(
        f"The run in {' or '.join(str(run.folder) for run in runs)} is damaged: {cause}. "
        "Restore the folder, or repeat the audit's command."
    )


@contextmanager
def blaming(*runs: Run) -> Iterator[None]:
    """Put a missing or mistyped field down to the runs that the block reads."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise damaged(f"a field is missing or wrong ({describe(error)})", *runs) from error


def _read(path: Path) -> Record:
    try:
        return read_json(path)
    except InputError as error:
        raise InputError(
            f"{error} Restore it, or delete it and repeat the command that wrote it."
        ) from error
