"""The geometry of charts; `templates/charts.html` draws them.

Positions are percentages of the plot, so it stretches to any width while its text keeps its size.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from gadfly.report.formatting import Style, short

Point = tuple[float, float]

_MOST_STEPS = 5
_LONGEST_LINEAR_BUDGET = 30
# A tick this near the end of a logarithmic axis would print over the end's own.
_CROWDED_PERCENT = 88


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]
    """The ticks rise, and the first and the last are the ends of the axis."""
    title: str = ""
    style: Style = short
    logarithmic: bool = False

    def at(self, value: float) -> float:
        ends = self.ticks[0], self.ticks[-1]
        low, high, value = (*ends, min(max(value, ends[0]), ends[1]))
        if self.logarithmic:
            low, high, value = log10(low), log10(high), log10(value)
        return round(100 * (value - low) / (high - low), 2) if high > low else 50

    def down(self, value: float) -> float:
        """Return a value's position measured from the top, as SVG counts it."""
        return round(100 - self.at(value), 2)


def linear_axis(
    values: Iterable[float], title: str = "", style: Style = short, *, whole: bool = False
) -> Axis:
    """Return an axis with round ticks that enclose the values."""
    known = list(values)
    low, high = min(known), max(known)
    if high - low <= 1e-9 * abs(high):
        high = low + (abs(low) or 1)
    least = max((high - low) / _MOST_STEPS, 1 if whole else 0)
    power = 10.0 ** floor(log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least * (1 - 1e-9))
    steps = range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)
    return Axis([float(f"{index * step:.12g}") for index in steps], title, style)


def decades_axis(end: float, title: str) -> Axis:
    """Return a logarithmic axis from 1 to `end`."""
    powers = [10**power for power in range(ceil(log10(end)))]
    roomy = [tick for tick in powers if 100 * log10(tick) / log10(end) < _CROWDED_PERCENT]
    return Axis([*roomy, end], f"{title} (log scale)", logarithmic=True)


def queries_axis(budget: int) -> Axis:
    title = "Queries allowed for a text"
    if budget > _LONGEST_LINEAR_BUDGET:
        return decades_axis(budget, title)
    return linear_axis([0, budget], title, whole=True)


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    look: str
    """These are the line's CSS classes."""
    name: str = ""
    """This names the line in the legend. A line without a name is left out of it."""
    dotted: bool = False
    """If this is true, each point is marked with a dot."""


@dataclass(frozen=True)
class Chart:
    description: str
    """This describes the chart for readers who cannot see it."""
    x: Axis
    y: Axis
    lines: Sequence[Line]
    dots: Sequence[Line] = ()
    """These series are drawn as points that are not joined."""
    bars: Sequence[Line] = ()
    """Each point of these series is drawn as a bar that stands on 0, from x to x + 1."""

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x.at(x):g},{self.y.down(y):g}" for x, y in line.points)


def staircase(
    steps: Iterable[Sequence[float]], start: float, end: float, level: float = 0
) -> list[Point]:
    """Return a line that is at `level` at `start`, and holds each value until the next step."""
    points: list[Point] = [(start, level)]
    for x, y in steps:
        points += [(x, points[-1][1]), (x, y)]
    return [*points, (end, points[-1][1])]
