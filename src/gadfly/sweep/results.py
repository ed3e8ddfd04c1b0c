"""What a sweep returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.jobs.graph import Failure
from gadfly.stats import Interval


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval | None
    """Student's 95% interval over the seeds. None with one seed.

    That of a success rate is never narrower than Wilson's for all its texts.
    """
    values: list[float]
    """For each seed."""


@dataclass(frozen=True)
class Row:
    half: str
    """text or rl."""
    cell: dict[str, Any]
    """The grid's keys. One that has no bearing on this row is None."""
    seeds: int
    """Those that are done."""
    missing: int
    """Seeds that failed, or have yet to run."""
    measures: dict[str, Estimate]
    inconclusive: bool | None
    """Whether any of `audits` is. None if none is finished."""
    audits: list[str]
    """The finished run folders behind it, within the sweep's."""


@dataclass(frozen=True)
class Count:
    total: int
    done: int
    """Before this call."""


@dataclass(frozen=True)
class Sweep:
    trials: Count
    """One victim trained and scored, or one attack on one text model."""
    policies: Count
    """The attackers', which trials share."""
    models: Count
    """Text classifiers, likewise."""
    cpu_hours: float
    """A rough cost of what was not done before this call."""
    queries: int
    """The most texts that this work sends to models."""
    rows: list[Row]
    failures: list[Failure]
    warnings: list[str]
    folder: Path
