"""Where in the logs each attack spent its budget."""

from collections.abc import Sequence
from statistics import fmean

from gadfly.report.charts import Axis, Chart, Line, linear_axis
from gadfly.report.evidence import Record
from gadfly.report.figures import round_percent

# For each field of a footprint: its axis's title, and the names of the two ends.
_ORDERS = {
    "by_return": ("Episodes, by clean return", "worst", "best"),
    "by_time": ("Steps of an episode", "first", "last"),
}


def footprint_charts(attack: str, trials: Sequence[Record]) -> list[Chart]:
    """The mean over the seeds. Empty if no trial changed a reward, or recorded where."""
    footprints = [trial["footprint"] for trial in trials if trial.get("footprint")]
    if not footprints:
        return []
    means = {field: _mean_shares([each[field] for each in footprints]) for field in _ORDERS}
    most = max(share for parts in means.values() for part in parts for share in part)
    top = linear_axis([0, most]).ticks[-1]
    y = Axis([-top, 0, top], "Share of its spending", lambda share: round_percent(abs(share)))
    return [_chart(attack, field, parts, y) for field, parts in means.items()]


def _mean_shares(seeds: Sequence[Sequence[Sequence[float]]]) -> list[list[float]]:
    """From seeds x parts x (lowered, raised)."""
    return [
        [fmean(shares) for shares in zip(*part, strict=True)] for part in zip(*seeds, strict=True)
    ]


def _chart(attack: str, field: str, parts: list[list[float]], y: Axis) -> Chart:
    title, start, end = _ORDERS[field]
    x = Axis([0, len(parts)], title, lambda tick: end if tick else start)
    raised = Line([(at, up) for at, (_, up) in enumerate(parts)], "raised", "raised")
    lowered = Line([(at, -down) for at, (down, _) in enumerate(parts)], "lowered", "lowered")
    return Chart(f"What {attack} spent, along: {title}", x, y, [], bars=[raised, lowered])
