"""What a sweep returns, and its table: from each seed's measures to one row a cell."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from gadfly.core.codec import decode, plain
from gadfly.core.files import read_json, replacing, require_format, write_json
from gadfly.core.notices import Notice
from gadfly.core.stats import Interval, mean_curve, mean_interval, widened_for_folds
from gadfly.errors import InputError
from gadfly.jobs.graph import Failure
from gadfly.sweep.layout import Layout
from gadfly.sweep.plans import Sample, SweepKind
from gadfly.tables.delimited import looks_like_formula

MARKER_FILE = "sweep.json"
TABLE_FILE = "table.json"
_TABLE_FORMAT = 2


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval | None
    """This is Student's 95% interval over the seeds, or None with one seed. A success rate's is
    never narrower than Wilson's interval over one seed's texts.
    """
    values: list[float]
    """There is one value for each seed."""


@dataclass(frozen=True)
class SweepRow:
    half: str
    """The name of the grid's table, such as text."""
    cell: dict[str, Any]
    """The grid's keys. One that has no bearing on this row is None."""
    seeds: int
    """This many seeds are done."""
    missing: int
    """This many seeds have failed, or have yet to run."""
    measures: dict[str, Estimate]
    inconclusive: bool | None
    """Whether any of `audits` is. None if none is finished."""
    audits: list[str]
    """The finished run folders behind it, within the sweep's."""
    curve: list[tuple[int, float]] = field(default_factory=list)
    """For trainings, this is the seeds' mean score after each number of updates."""


@dataclass(frozen=True)
class SweepTable:
    """What `table.json` holds, which is all that a sweep's report is made from."""

    rows: list[SweepRow]
    layout: Layout = field(default_factory=Layout)


@dataclass(frozen=True)
class Count:
    total: int
    done: int
    """This many were done before this call."""


@dataclass(frozen=True)
class Sweep:
    trials: Count
    """A trial trains and scores one victim, or runs one attack on one text model."""
    policies: Count
    """The attackers', which trials share."""
    models: Count
    """This counts the text classifiers that are to be trained."""
    cpu_hours: float
    """This is a rough cost of the work that was not done before this call."""
    queries: int
    """The most texts that this work sends to models."""
    rows: list[SweepRow]
    layout: Layout
    """The tables and the published figures that the grid asks for."""
    failures: list[Failure]
    warnings: list[Notice]
    folder: Path


def rows_of(half: str, kind: SweepKind, samples: Iterable[Sample], out: Path) -> list[SweepRow]:
    cells: dict[tuple, list[Sample]] = {}
    for sample in samples:
        cells.setdefault(tuple(sample.cell.items()), []).append(sample)
    return [_row(half, kind, group, out) for group in cells.values()]


def is_sweep(folder: Path) -> bool:
    return (folder / MARKER_FILE).exists() or (folder / TABLE_FILE).exists()


def read_table(folder: Path) -> SweepTable:
    if not (path := folder / TABLE_FILE).exists():
        raise InputError(
            f"The sweep in {folder} has no {TABLE_FILE} yet. Repeat its command to finish it."
        )
    require_format(stored := read_json(path), _TABLE_FORMAT, path)
    return decode(SweepTable, stored, path)


def write_table(table: SweepTable, out: Path) -> None:
    write_json(out / TABLE_FILE, {"format": _TABLE_FORMAT, **plain(table)})
    rows = table.rows
    keys = _union(row.cell for row in rows)
    measures = _union(row.measures for row in rows)
    figures = [name + suffix for name in measures for suffix in ("", "_low", "_high")]
    with (
        replacing(out / "table.csv") as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["half", *keys, "seeds", "missing", *figures, "inconclusive", "audits"])
        for row in rows:
            cells = [row.half, *map(row.cell.get, keys), row.seeds, row.missing]
            for estimate in map(row.measures.get, measures):
                cells += [
                    estimate and estimate.mean,
                    *((estimate and estimate.interval) or 2 * [None]),
                ]
            writer.writerow(map(_cell, [*cells, row.inconclusive, row.audits]))


def _row(half: str, kind: SweepKind, samples: list[Sample], out: Path) -> SweepRow:
    # Audits that share a trial each bring it along, and it is still one seed.
    seeds = {sample.trial.folder: sample.measures for sample in samples}
    done = [measures for measures in seeds.values() if measures]
    values = {
        name: [value for measures in done if (value := measures.get(name)) is not None]
        for name in _union(done)
    }
    audits = [at for at in _union([s.audit] for s in samples) if (at / "summary.json").exists()]
    doubts = [read_json(audit / "summary.json")["inconclusive"] for audit in audits]
    folds = samples[0].folds
    return SweepRow(
        half=half,
        cell=dict(samples[0].cell),
        seeds=len(done),
        missing=len(seeds) - len(done),
        measures={
            name: _estimate(kind, name, values, folds)
            for name, of_seeds in values.items()
            if of_seeds
        },
        inconclusive=any(doubts) if doubts else None,
        audits=[audit.relative_to(out).as_posix() for audit in audits],
        curve=mean_curve({sample.trial.folder: sample.curve for sample in samples}.values()),
    )


def _estimate(kind: SweepKind, name: str, measures: dict[str, list[float]], folds: int) -> Estimate:
    values = measures[name]
    over_seeds = mean_interval(widened_for_folds(values, folds))
    return Estimate(fmean(values), kind.interval(name, measures, over_seeds), values)


def _cell(value: Any) -> Any:
    """Return a value for a CSV cell. Text that a spreadsheet would run gets an apostrophe first."""
    if isinstance(value, tuple | list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    return f"'{value}" if looks_like_formula(value) or value[:1].isspace() else value


def _union(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return list(dict.fromkeys(item for group in groups for item in group))
