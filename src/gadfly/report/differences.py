"""What comparisons of either kind of audit share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gadfly.report.charts import Axis, linear_axis
from gadfly.report.evidence import Record, Run
from gadfly.report.figures import Style, listed
from gadfly.report.synopsis import Tone
from gadfly.stats import Interval

WORST_CASE = "Worst case"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One figure in the first run and in a later one. Higher is better."""

    run: str
    """The later run."""
    measure: str
    before: float
    after: float
    interval: Interval | None
    """95%, of `change`. None with a single seed."""
    pairs: int
    """The texts or seeds that were paired. 0 where two reward audits have other seeds."""

    @property
    def change(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Side:
    """A run, and what a comparison calls it."""

    name: str
    run: Run


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """A later run against the first."""

    first: Side
    later: Side
    differences: list[Difference]
    """The worst case leads. Empty if the runs have nothing in common."""
    account: str
    """The worst case, as a sentence."""
    mismatches: dict[str, str]
    """For each condition of the audit in which the runs differ, a warning."""
    notes: list[str]

    @property
    def comparable(self) -> bool:
        return bool(self.differences) and not self.mismatches

    @property
    def tone(self) -> Tone:
        return tone_of(self.differences[0]) if self.comparable and not self._doubt else "unsure"

    @property
    def claim(self) -> str:
        first, later = self.first.name, self.later.name
        claims = {
            "good": f"Under attack, {later} does better than {first}",
            "bad": f"Under attack, {later} does worse than {first}",
            "": f"Under attack, no clear difference between {first} and {later}",
            "unsure": "Inconclusive" if self.comparable else "Not comparable",
        }
        return claims[self.tone]

    @property
    def grounds(self) -> str:
        return " ".join(filter(None, [self._doubt, self.account]))

    @property
    def _doubt(self) -> str | None:
        sides = self.first, self.later
        if self.mismatches:
            both = listed([side.name for side in sides])
            return f"The audits of {both} differ in {listed(list(self.mismatches))}."
        if unsettled := [side.name for side in sides if side.run.summary["inconclusive"]]:
            return f"No claim can rest on the audit of {listed(unsettled)}, which is inconclusive."
        return None


def tone_of(difference: Difference) -> Tone:
    """Good or bad only if the whole interval is."""
    low, high = difference.interval or (0, 0)
    return "good" if low > 0 else "bad" if high < 0 else ""


def change_axis(differences: Sequence[Difference], style: Style) -> Axis:
    ends = (end for each in differences for end in each.interval or [each.change])
    return linear_axis([0, *ends], style=style)


def unlike_conditions(
    first: Side, later: Side, conditions: Callable[[Run], Record]
) -> dict[str, str]:
    """Those that `conditions` gives, and the files that the attacks were given."""
    before, after = _attackers_inputs(first.run, later.run)
    return mismatches(first, later, conditions(first.run) | before, conditions(later.run) | after)


def mismatches(first: Side, later: Side, before: Record, after: Record) -> dict[str, str]:
    """`before` and `after` hold, under its name, each condition that the two runs must share."""
    return {
        name: f"The runs differ in {name}: {_shown(before[name])} in {first.name}; "
        f"{_shown(after[name])} in {later.name}."
        for name in before
        if before[name] != after[name]
    }


def fingerprint(run: Run) -> str:
    """Of the data. A file may move, or change under the same name."""
    inputs = run.setup["inputs"]
    return "hash " + "+".join(
        inputs[name][:8] for name in ("data", "second file") if name in inputs
    )


def _attackers_inputs(*runs: Run) -> list[Record]:
    """For each run, the hashes of the code, vectors and policies that its attacks were given."""
    hashes = [run.setup["inputs"] for run in runs]
    under_test = ("data", "second file", "model", "learner ")
    names = sorted({name for own in hashes for name in own if not name.startswith(under_test)})
    return [
        {name: f"hash {own[name][:8]}" if name in own else None for name in names} for own in hashes
    ]


def flagged_settings(run: Run, usual: Record) -> Record:
    """By flag. A run that is older than a setting had its default."""
    return {f"--{name.replace('_', '-')}": run.settings.get(name, usual[name]) for name in usual}


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return listed(list(map(str, value))) if value else "none"
    return "none" if value is None else str(value)
