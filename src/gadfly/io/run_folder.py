"""The run folder: who holds it, and whether a command may resume it."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from gadfly.errors import InputError
from gadfly.io.files import (
    JsonLines,
    read_json,
    remove_abandoned_scratch,
    require_format,
    write_json,
)
from gadfly.io.outputs import require_own_folder
from gadfly.schema.codec import RunResult, decode, decode_current, encode
from gadfly.schema.run_record import RunRecord
from gadfly.schema.stored import as_formerly
from gadfly.schema.text_results import EXAMPLES_FILE, Example

Settings = TypeVar("Settings")
Record = TypeVar("Record")
Result = TypeVar("Result", bound=RunResult)

FORMAT = 1
_LOCK = ".lock"
_RECORDED_PACKAGES = (
    "gadfly",
    "numpy",
    "jax",
    "scikit-learn",
    "gymnasium",
    "harper-py",
    "symspellpy",
)


@contextmanager
def open_run(
    out: Path,
    kind: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    former_inputs: Mapping[str, str | None] | None = None,
) -> Iterator[Path]:
    """Start a run in `out`, or resume the one there, and hold the folder until the block ends.

    `settings` (with a `seed`) and `inputs` (a hash for each name) must be all that decides the
    results, and nothing else: any difference refuses the resume. `former_inputs` are the hashes
    that earlier releases took of the same inputs, or None where they took none.
    """
    wanted = RunRecord(
        format=FORMAT,
        seed=settings["seed"],
        kind=kind,
        settings=json.loads(json.dumps(settings)),
        inputs=dict(inputs),
    )
    _make_folder(out)
    with holding(out):
        remove_abandoned_scratch(out)
        if stored := started_run(out):
            old, former = stored.inputs, (former_inputs or {}).items()
            known = {name: inputs[name] for name, digest in former if old.get(name) == digest}
            _require_same(out, replace(stored, inputs=old | known), wanted)
        else:
            write_json(out / "run.json", encode(replace(wanted, versions=_versions())))
        yield out


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. The lock dies with its process."""
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another gadfly is using {folder}. Wait for it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def started_run(out: Path) -> RunRecord | None:
    """None too for a run that failed before its first result, so it may take other settings."""
    if not (out / "run.json").exists():
        return None
    stored = read_run(out)
    return stored if _contents(out) != ["run.json"] else None


def resumed_settings(out: Path, settings: Settings) -> Settings:
    """A run that is older than a setting goes on with the behaviour that it had."""
    stored = started_run(out)
    return as_formerly(settings, stored.settings) if stored else settings


def read_run(folder: Path) -> RunRecord:
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(
            f"{folder} is not a run folder: it has no run.json. Give an audit's --out."
        )
    stored = read_json(path)
    found = stored.get("format") if isinstance(stored, dict) else None
    if found is None or (found == FORMAT and "kind" not in stored):
        raise InputError(f"{path} is not gadfly's. Give an audit's own folder, or a new one.")
    require_format(stored, FORMAT, path)
    return decode(RunRecord, stored, path)


def _versions() -> dict[str, str]:
    versions = {}
    for name in _RECORDED_PACKAGES:
        # An image made for one half of gadfly may lack the other half's packages.
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return {**versions, "python": platform.python_version()}


def _make_folder(out: Path) -> None:
    require_own_folder(out, "run.json", "run folder")
    started_run(out)  # Someone else's run.json is refused before a lock is put beside it.
    out.mkdir(parents=True, exist_ok=True)


def _contents(out: Path) -> list[str]:
    return sorted(entry.name for entry in out.iterdir() if not entry.name.startswith("."))


def _require_same(out: Path, stored: RunRecord, wanted: RunRecord) -> None:
    if stored.kind != wanted.kind:
        differences = [f"it is a {stored.kind} run"]
    else:
        old, new = stored.settings, wanted.settings
        differences = [f"{k} was {old.get(k)!r}, now {new.get(k)!r}" for k in _changed(old, new)]
        differences += [f"the {k} changed" for k in _changed(stored.inputs, wanted.inputs)]
    if differences:
        raise InputError(
            f"{out} holds a different run: {'; '.join(differences)}. "
            "Repeat its command to resume it, or choose another --out."
        )


def _changed(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """A setting that is newer than the run counts as the same while it is off or empty."""
    return [
        key for key in {**old, **new} if old.get(key) != new.get(key) and (key in old or new[key])
    ]


def write_summary(result: RunResult) -> None:
    write_json(result.folder / "summary.json", {"format": FORMAT, **encode(result)})


def read_summary(folder: Path, kind: type[Result]) -> Result:
    """Of the fields that are not stored, only `folder` is set: `examples` is empty."""
    if not (path := folder / "summary.json").exists():
        raise InputError(
            f"The audit in {folder} has not finished: it has no summary.json. "
            "Repeat its command to resume it."
        )
    return replace(read_record(path, kind), folder=folder)  # type: ignore[type-var]


def read_record(path: Path, kind: type[Record]) -> Record:
    """From a file that a command can write again."""
    try:
        stored = read_json(path)
    except InputError as error:
        raise InputError(
            f"{error} Restore it, or delete it and repeat the command that wrote it."
        ) from error
    return decode(kind, stored, path)


def read_records(path: Path, kind: type[Record]) -> Iterator[Record]:
    for number, record in enumerate(JsonLines(path), start=1):
        yield decode(kind, record, f"Line {number} of {path}")


def read_examples(folder: Path) -> Iterator[Example]:
    if not (path := folder / EXAMPLES_FILE).exists():
        return
    done = 0
    with path.open("rb") as lines:
        for line in lines:
            if not (line.endswith(b"\n") and (example := decode_current(Example, line))):
                break
            done += 1
            yield example
        else:
            return
    for number, record in islice(enumerate(JsonLines(path), start=1), done, None):
        yield Example.from_record(record, f"Line {number} of {path}")
