"""The run folder: what it records, who holds it, and whether a command may resume it."""

import json
import logging
import platform
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from gadfly.core.codec import RunResult, damaged, decode, encode, plain
from gadfly.core.files import (
    JsonLines,
    read_json,
    remove_abandoned_scratch,
    replacing,
    require_format,
    write_json,
)
from gadfly.core.notices import Notice
from gadfly.core.outputs import require_own_folder
from gadfly.core.settings import Chosen, declared
from gadfly.errors import InputError
from gadfly.migrations import results as older_results
from gadfly.migrations import runs as older_runs

Record = TypeVar("Record")
Result = TypeVar("Result", bound=RunResult)

FORMAT = 3
"""The format of `run.json` and `summary.json`. It covers the other files that have none."""
EARLIER_FOLDER = "earlier"
"""The part of a run folder that keeps what an earlier release had written there."""
_RUN_FILE, _SUMMARY_FILE, _LOCK = "run.json", "summary.json", ".lock"
_RECORDED_PACKAGES = (
    "gadfly",
    "numpy",
    "jax",
    "scikit-learn",
    "gymnasium",
    "harper-py",
    "symspellpy",
)


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What a run was asked to do, and with which inputs. It is stored as `run.json`."""

    format: int
    seed: int
    kind: str
    """The name of its `RunKind`, such as text or scan."""
    settings: dict[str, Any]
    """These are the settings that decide the results. An older run may hold retired ones too."""
    inputs: dict[str, str]
    """This holds a hash of each input, by the input's name."""
    versions: dict[str, str] = field(default_factory=dict)

    def settings_as(self, kind: type[Chosen], source: object = _RUN_FILE) -> Chosen:
        given = {name: value for name, value in self.settings.items() if name in declared(kind)}
        try:
            return kind(**given)
        except InputError as error:
            raise damaged(source, f"a setting is wrong ({str(error).rstrip('.')})") from error


@contextmanager
def open_run(
    out: Path,
    kind: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    *,
    paid_for: Collection[str] = (),
    check: Callable[[], None] = lambda: None,
) -> Iterator[Path]:
    """Start a run in `out`, or resume the one there, and hold the folder until the block ends.

    `settings` (with a `seed`) and `inputs` (a hash for each name) must be all that decides the
    results, because any difference refuses the resume. `check` is called before a resume, and may
    refuse it too.

    A run of an earlier release starts again under today's rules. All that it wrote is kept in
    `EARLIER_FOLDER`, and the files or folders named in `paid_for` also stay for reuse.
    """
    wanted = RunRecord(
        format=FORMAT,
        seed=settings["seed"],
        kind=kind,
        settings=dict(settings),
        inputs=dict(inputs),
    )
    _make_folder(out)
    with holding(out):
        remove_abandoned_scratch(out)
        if stored := _started_run(out):
            if differences := differences_from(stored, kind, settings, inputs):
                raise InputError(
                    f"{out} holds a different run: {'; '.join(differences)}. "
                    "Repeat its command to resume it, or choose another --out."
                )
            check()
            if stored.format < FORMAT:
                set_aside(out, staying={_RUN_FILE, *paid_for})
        if not stored or stored.format < FORMAT:
            write_json(out / _RUN_FILE, encode(replace(wanted, versions=_versions())))
        yield out


def set_aside(folder: Path, staying: Collection[str]) -> None:
    """Move what an earlier release wrote into `EARLIER_FOLDER`, and copy there what is `staying`.

    It can be repeated after a kill, so the caller marks the folder as today's only afterwards.
    """
    (earlier := folder / EARLIER_FOLDER).mkdir(exist_ok=True)
    for name in _contents(folder):
        if name in staying:
            with replacing(earlier / name) as scratch:
                copy = shutil.copytree if (folder / name).is_dir() else shutil.copyfile
                copy(folder / name, scratch)
        elif name != EARLIER_FOLDER:
            (folder / name).rename(earlier / name)
    for notice in about_earlier_results(folder):
        logging.getLogger("gadfly").warning("%s", notice)


def about_earlier_results(folder: Path) -> list[Notice]:
    """Return a notice if the folder began under an earlier release."""
    said = (
        "An earlier release began this folder, and it went on under today's rules. "
        f"That release's results are kept in its subfolder {EARLIER_FOLDER}."
    )
    return [Notice("earlier-release", said)] if (folder / EARLIER_FOLDER).is_dir() else []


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


def is_run_folder(folder: Path) -> bool:
    return (folder / _RUN_FILE).is_file()


def read_run(folder: Path) -> RunRecord:
    path = folder / _RUN_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a run folder: it has no run.json. Give an audit's --out."
        )
    stored = read_json(path)
    found = stored.get("format") if isinstance(stored, dict) else None
    if found is None or (found in range(FORMAT + 1) and "kind" not in stored):
        raise InputError(f"{path} is not gadfly's. Give an audit's own folder, or a new one.")
    require_format(stored, FORMAT, path)
    return decode(RunRecord, _migrated(stored, older_runs.run_record), path)


def write_summary(result: RunResult) -> None:
    write_json(result.folder / _SUMMARY_FILE, {"format": FORMAT, **encode(result)})


def read_summary(folder: Path, kind: type[Result]) -> Result:
    """Return a finished run's result. Of the fields that are not stored, only `folder` is set."""
    if not (path := folder / _SUMMARY_FILE).exists():
        raise InputError(
            f"The audit in {folder} has not finished: it has no summary.json. "
            "Repeat its command to resume it."
        )
    stored = _migrated(
        _read_rewritable(path), lambda older: older_results.summary(older, vars(read_run(folder)))
    )
    summary = decode(kind, stored, path)
    return replace(summary, folder=folder)  # type: ignore[type-var]


def read_record(path: Path, kind: type[Record]) -> Record:
    """Return the content of a JSON file that a command can write again."""
    return decode(kind, _read_rewritable(path), path)


def read_records(path: Path, kind: type[Record]) -> Iterator[Record]:
    for number, record in enumerate(JsonLines(path), start=1):
        yield decode(kind, record, f"Line {number} of {path}")


def _read_rewritable(path: Path) -> Any:
    try:
        return read_json(path)
    except InputError as error:
        raise InputError(
            f"{error} Restore it, or delete it and repeat the command that wrote it."
        ) from error


def _migrated(stored: Any, migration: Callable[[Any], Any]) -> Any:
    """Bring an older record up to date. A damaged one is passed on, for the decoder to name."""
    with suppress(LookupError, TypeError, AttributeError):
        return migration(stored) if stored.get("format", 1) < FORMAT else stored
    return stored


def _started_run(out: Path) -> RunRecord | None:
    """Return the folder's run. One that failed before its first result may take other settings."""
    if not (out / _RUN_FILE).exists():
        return None
    stored = read_run(out)
    return stored if _contents(out) != [_RUN_FILE] else None


def _versions() -> dict[str, str]:
    versions = {}
    for name in _RECORDED_PACKAGES:
        # An image made for one half of gadfly may lack the other half's packages.
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return {**versions, "python": platform.python_version()}


def _make_folder(out: Path) -> None:
    require_own_folder(out, _RUN_FILE, "run folder")
    _started_run(out)  # Someone else's run.json is refused before a lock is put beside it.
    out.mkdir(parents=True, exist_ok=True)


def _contents(out: Path) -> list[str]:
    return sorted(entry.name for entry in out.iterdir() if not entry.name.startswith("."))


def differences_from(
    stored: RunRecord, kind: str, wanted: Mapping[str, Any], hashes: Mapping[str, str]
) -> list[str]:
    """Say how a command differs from the one that made a run. It is empty if they are the same."""
    if stored.kind != kind:
        return [f"its kind is {stored.kind}"]
    old, new = stored.settings, json.loads(json.dumps(plain(dict(wanted))))
    settings, inputs = _changed(old, new), _changed(stored.inputs, dict(hashes))
    if stored.format < FORMAT:
        shared = old.keys() & new.keys()
        settings = [
            n for n in settings if n in shared and older_runs.shows_the_command(stored.kind, n)
        ]
        inputs = list(filter(older_runs.is_hashed_alike, inputs))
    differences = [f"{name} was {old.get(name)!r}, now {new.get(name)!r}" for name in settings]
    # A hash may cover how its input was read, so a changed setting can change it too.
    return differences or [f"the {name} changed" for name in inputs]


def _changed(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Return the keys that differ. One that the run lacks is the same while it is off or empty."""
    return [
        key for key in {**old, **new} if old.get(key) != new.get(key) and (key in old or new[key])
    ]
