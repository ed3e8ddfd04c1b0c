"""What a kind of audit supplies, so that a sweep can run it without knowing it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gadfly.core.notices import Notice
from gadfly.core.settings import Setting
from gadfly.core.stats import Interval
from gadfly.jobs.graph import Job
from gadfly.jobs.progress import Progress
from gadfly.report.formatting import Style, number, percent, points, signed
from gadfly.sweep.grid import GridTable, Point
from gadfly.sweep.inputs import Inputs

Cell = Mapping[str, Any]
"""What a row of the table stands for. A setting that has no bearing on it is None."""
# Rough seconds on one core. They follow the benchmarks' figures on an AMD EPYC.
TEXT_MODEL_SECONDS = 120.0
QUERY_SECONDS = 0.002


@dataclass(frozen=True)
class Sample:
    """One seed's trial for one row of the results."""

    cell: Cell
    trial: Job
    measures: Mapping[str, float | None] | None
    """This is None until the trial is done."""
    audit: Path
    """The run folder that it is part of."""
    folds: int = 0
    """If the seed was judged on a fold of the logs, this is the number of folds."""
    curve: Sequence[tuple[int, float]] = ()
    """The score after each number of updates, if the trial is a training."""


@dataclass(frozen=True)
class Figure:
    """How a table shows one of the measures of a trial."""

    heading: str
    style: Style = number
    change: Style = signed
    """This formats a difference between two such measures."""
    meaning: str = ""
    """The words that finish a sentence which starts with the heading, if it needs explaining."""


def share(heading: str, meaning: str = "") -> Figure:
    """Return a figure that is shown as a percentage, and whose differences are in points."""
    return Figure(heading, percent, points, meaning)


class PointPlan(Protocol):
    """The work behind one point of a grid."""

    @property
    def trials(self) -> Iterable[Job]: ...

    @property
    def warnings(self) -> Iterable[Notice]: ...

    def require_same_model(self) -> None:
        """Refuse if the finished trials came from a model that now answers otherwise."""

    def reuse(self, earlier: Path) -> None:
        """Take over what was paid for in `earlier`, which holds an earlier release's sweep."""

    def write_audit(self) -> None:
        """Make the run folder, if its trials are done and have not made it themselves."""

    def samples(self) -> Iterable[Sample]: ...


@dataclass(frozen=True, kw_only=True)
class SweepKind:
    """One kind of table in a grid, such as [text]."""

    table: GridTable
    plan: Callable[[list[Point], Inputs, Path, Progress], Iterable[PointPlan]]
    """This plans the work for the points, in the sweep's folder."""
    figures: Mapping[str, Figure]
    """The measures that a table may show. The first is shown if the grid lays out no table."""
    interval: Callable[[str, Mapping[str, list[float]], Interval | None], Interval | None] = (
        lambda name, measures, over_seeds: over_seeds
    )
    """This gives a measure's interval from its name, its row's values and Student's interval."""


INPUT_KEYS = {
    "data": Setting("data", str),
    "include": Setting("include", tuple[str, ...], ()),
    "name": Setting("name", str),
}
"""The keys that every table takes beside its settings."""
REFUSED_KEYS = {
    "workers": "Give the command --workers.",
    "fail_under": "A sweep measures. To gate on a result, run that audit alone.",
}


def about(data: str, warnings: Iterable[Notice]) -> list[Notice]:
    return [Notice(warning.code, f"{data}: {warning}") for warning in warnings]


def title(cell: Cell, **more: Any) -> str:
    return " ".join(f"{key}={v}" for key, v in {**cell, **more}.items() if v not in (None, ()))
