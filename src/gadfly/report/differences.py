"""What comparisons of every kind of audit share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gadfly.core.notices import Notice
from gadfly.core.settings import flag_of
from gadfly.core.stats import Interval, paired_rate_interval
from gadfly.report.charts import Axis, linear_axis
from gadfly.report.formatting import Style, listed
from gadfly.report.runs import Run
from gadfly.report.synopsis import Tone

Audit_co = TypeVar("Audit_co", bound=Run, covariant=True)
Terms = dict[str, object]
"""What two audits must share to be comparable, each under the name that a warning gives it."""

WORST_CASE = "Worst case"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One figure in the first run and in a later one."""

    run: str
    """This is the name of the later run."""
    measure: str
    before: float
    after: float
    interval: Interval | None
    """This is the 95% interval of `change`, or None if there was a single seed."""
    pairs: int
    """The texts or seeds that were paired. 0 where two reward audits have other seeds."""
    lower_is_better: bool = False

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def tone(self) -> Tone:
        """Whether the change is good or bad. It is neither unless its whole interval agrees."""
        low, high = self.interval or (0, 0)
        if low <= 0 <= high:
            return ""
        return "good" if (high < 0) == self.lower_is_better else "bad"


def paired_difference(run: str, measure: str, pairs: Sequence[tuple[bool, bool]]) -> Difference:
    """Return the change in a share, given whether each item counts in the first and later run."""
    tally = Counter(pairs)
    kept, gained, lost = tally[True, True], tally[False, True], tally[True, False]
    return Difference(
        run=run,
        measure=measure,
        before=(kept + lost) / len(pairs),
        after=(kept + gained) / len(pairs),
        interval=paired_rate_interval(gained, lost, len(pairs)),
        pairs=len(pairs),
    )


@dataclass(frozen=True)
class Side(Generic[Audit_co]):
    """One run of a comparison, with the name that the page calls it by."""

    name: str
    run: Audit_co


@dataclass(frozen=True, kw_only=True)
class RunPair:
    """The comparison of one later run with the first."""

    first: Side[Run]
    later: Side[Run]
    differences: list[Difference]
    """The figure that decides comes first, and then that with no attack. It may be empty."""
    account: str
    """These sentences say how the figures changed."""
    mismatches: dict[str, Notice]
    """This holds a warning for each term of the audit in which the runs differ."""
    notes: list[Notice]
    guarded: Sequence[Difference] = ()
    """Those of the `differences` in which a clear loss is also enough to be worse."""
    flattered: bool = False
    """Whether the later run looks better than it is, so that it can only be found worse."""

    @property
    def comparable(self) -> bool:
        return bool(self.differences) and not self.mismatches

    @property
    def tone(self) -> Tone:
        if self._doubt or not self.comparable:
            return "unsure"
        return "bad" if self._is_worse_untouched else self.differences[0].tone

    @property
    def _is_worse_untouched(self) -> bool:
        """A model that always falls to an attack can lose nothing more there."""
        return any(each.tone == "bad" for each in (self.differences[1], *self.guarded))

    @property
    def claim(self) -> Notice:
        first, later = self.first.name, self.later.name
        if not self.comparable:
            return Notice("not-comparable", "Not comparable")
        if self.tone == "bad" and self.differences[0].tone != "bad":
            return Notice("worse", f"With no attack, {later} does worse than {first}")
        claims = {
            "good": ("better", f"Under attack, {later} does better than {first}"),
            "bad": ("worse", f"Under attack, {later} does worse than {first}"),
            "": ("no-difference", f"Under attack, {first} and {later} do not clearly differ"),
            "unsure": ("inconclusive", "Inconclusive"),
        }
        return Notice(*claims[self.tone])

    @property
    def grounds(self) -> str:
        return " ".join(filter(None, [self._doubt, self.account]))

    @property
    def _doubt(self) -> str | None:
        sides = self.first, self.later
        if self.mismatches:
            both = listed([side.name for side in sides])
            return f"The audits of {both} differ in {listed(list(self.mismatches))}."
        if unsettled := [side.name for side in sides if side.run.summary.inconclusive]:
            return f"No claim can rest on the audit of {listed(unsettled)}, which is inconclusive."
        if self.flattered and self.differences and self.differences[0].tone != "bad":
            return f"The model of {self.later.name} was trained on the texts that were attacked."
        return None


def change_axis(differences: Sequence[Difference], style: Style) -> Axis:
    ends = (end for each in differences for end in each.interval or [each.change])
    return linear_axis([0, *ends], style=style)


def unlike_terms(first: Side, later: Side, before: Terms, after: Terms) -> dict[str, Notice]:
    """Return a warning for each given term, and each attack's input, in which two runs differ."""
    old, new = _attackers_inputs(first.run, later.run)
    return mismatches(first, later, before | old, after | new)


def mismatches(first: Side, later: Side, before: Terms, after: Terms) -> dict[str, Notice]:
    return {
        name: Notice(
            "unlike-runs",
            f"The runs differ in {name}: {_shown(before[name])} in {first.name}; "
            f"{_shown(after[name])} in {later.name}.",
        )
        for name in before
        if before[name] != after[name]
    }


def fingerprint(run: Run) -> str:
    """Return a short hash of a run's data, since a file may move or change under the same name."""
    inputs = run.record.inputs
    return "hash " + "+".join(
        inputs[name][:8] for name in ("data", "second file") if name in inputs
    )


def by_flag(run: Any, settings: Iterable[str]) -> Terms:
    return {flag_of(name): getattr(run.settings, name) for name in settings}


def _attackers_inputs(*runs: Run) -> list[Terms]:
    """Return, for each run, the hashes of the code, vectors and policies that its attacks got."""
    hashes = [run.record.inputs for run in runs]
    under_test = ("data", "second file", "model", "learner")
    names = sorted(
        {name for of_run in hashes for name in of_run if not name.startswith(under_test)}
    )
    return [
        {name: f"hash {of_run[name][:8]}" if name in of_run else None for name in names}
        for of_run in hashes
    ]


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return listed(list(map(str, value))) if value else "none"
    return "none" if value is None else str(value)
