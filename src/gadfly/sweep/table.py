"""From each seed's measures to one row a cell, as JSON and as CSV."""

import csv
from collections.abc import Iterable
from dataclasses import asdict
from math import inf
from pathlib import Path
from statistics import fmean
from typing import Any

from gadfly.io.delimited import looks_like_formula
from gadfly.io.files import read_json, replacing, write_json
from gadfly.stats import mean_interval, rate_interval
from gadfly.sweep.plans import Sample
from gadfly.sweep.results import Estimate, Row

_SHARES = ("success_rate", "clean_accuracy", "accuracy_under_attack")


def rows_of(half: str, samples: Iterable[Sample], out: Path) -> list[Row]:
    cells: dict[tuple, list[Sample]] = {}
    for sample in samples:
        cells.setdefault(tuple(sample.cell.items()), []).append(sample)
    return [_row(half, group, out) for group in cells.values()]


def write_table(rows: list[Row], out: Path, version: int) -> None:
    write_json(out / "table.json", {"format": version, "rows": [asdict(row) for row in rows]})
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


def _row(half: str, samples: list[Sample], out: Path) -> Row:
    # Audits that share a trial each bring it along, and it is still one seed.
    seeds = {sample.trial.folder: sample.measures for sample in samples}
    done = [measures for measures in seeds.values() if measures]
    values = {
        name: [value for measures in done if (value := measures.get(name)) is not None]
        for name in _union(done)
    }
    audits = [at for at in _union([s.audit] for s in samples) if (at / "report.html").exists()]
    doubts = [read_json(audit / "summary.json")["inconclusive"] for audit in audits]
    return Row(
        half=half,
        cell=dict(samples[0].cell),
        seeds=len(done),
        missing=len(seeds) - len(done),
        measures={name: _estimate(half, name, values) for name, own in values.items() if own},
        inconclusive=any(doubts) if doubts else None,
        audits=[audit.relative_to(out).as_posix() for audit in audits],
    )


def _estimate(half: str, name: str, measures: dict[str, list[float]]) -> Estimate:
    least, most = 0.0 if half == "text" else -inf, 1.0 if name in _SHARES else inf
    values = measures[name]
    interval = mean_interval(values)
    if name == "success_rate":
        # Seeds that agree, as when none finds anything, do not make a few texts certain.
        counts = measures["attacked"]
        low, high = rate_interval(round(fmean(values) * sum(counts)), round(sum(counts)))
        interval = (min(low, interval[0]), max(high, interval[1])) if interval else (low, high)
    bounded = interval and (max(interval[0], least), min(interval[1], most))
    return Estimate(fmean(values), bounded, values)


def _cell(value: Any) -> Any:
    """Numbers stay numbers. Text that a spreadsheet would run gets an apostrophe first."""
    if isinstance(value, tuple | list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    return f"'{value}" if looks_like_formula(value) or value[:1].isspace() else value


def _union(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return list(dict.fromkeys(item for group in groups for item in group))
