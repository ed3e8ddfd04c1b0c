"""Compare what two models block with no attack: their honest texts, and the user's slices.

Recall is easily bought with false positives, so robustness compares only at one rate of them.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log

from gadfly.core.notices import Notice
from gadfly.models.answers.decision import Decision, has_own_scale
from gadfly.report.differences import Difference, Side, paired_difference
from gadfly.report.formatting import percent
from gadfly.text.decisions import Decided
from gadfly.text.report.runs import TextRun

FALSE_POSITIVES = "False positives"
Pairs = Sequence[tuple[Decided, Decided]]

_MOST_DIGITS = 15


@dataclass(frozen=True)
class EqualThreshold:
    """The threshold at which the later model would block as many honest texts as the first."""

    flag: str | None
    """A hardened model has none, because its defences keep their own thresholds."""
    shift: float
    """How far it lies above the later model's present threshold, in log-odds."""


@dataclass(frozen=True)
class Blocking:
    """How the blocking of unedited texts differs between two runs."""

    false_positives: Difference | None
    """This is None without a harmful class, or if the runs share no honest text."""
    threshold: EqualThreshold | None
    slices: list[Difference]
    notes: list[Notice]
    is_steep: bool
    """Whether false positives rose so far that the two runs' own intervals lie apart."""

    @classmethod
    def between(cls, first: Side[TextRun], later: Side[TextRun]) -> "Blocking":
        before, after = first.run.decisions, later.run.decisions
        honest = _paired(before.honest, after.honest)
        slices = {
            name: _paired(decided, after.slices.get(name, []))
            for name, decided in before.slices.items()
        }
        lonely = [name for name in before.slices | after.slices if not slices.get(name)]
        unpaired = _unpaired(first, later)
        return cls(
            _blocked(later, FALSE_POSITIVES, honest) if honest else unpaired,
            _equal_threshold(honest, later.run),
            [each for name, pairs in slices.items() for each in _of_slice(later, name, pairs)],
            [
                Notice("unpaired-slice", f"The runs share no text of the slice {name}.")
                for name in lonely
            ],
            unpaired is not None and unpaired.tone == "bad",
        )

    @property
    def differences(self) -> list[Difference]:
        return [*filter(None, [self.false_positives]), *self.slices]

    @property
    def blocks_more(self) -> bool:
        return self.false_positives is not None and self.false_positives.change > 0

    def account(self, later: str) -> str:
        """Say how false positives changed, and which threshold would undo that."""
        if (change := self.false_positives) is None:
            return ""
        if not change.change:
            return f"False positives are {percent(change.before)} in both."
        verb = "rise" if change.change > 0 else "fall"
        said = f"False positives {verb} from {percent(change.before)} to {percent(change.after)}."
        if self.threshold is None or self.threshold.flag is None:
            return said
        return f"{said} They would be equal if {later} were audited with {self.threshold.flag}."


def _paired(before: Sequence[Decided], after: Sequence[Decided]) -> Pairs:
    later = {(each.key, each.is_harmful): each for each in after}
    return [(old, new) for old in before if (new := later.get((old.key, old.is_harmful)))]


def _blocked(later: Side[TextRun], measure: str, pairs: Pairs) -> Difference:
    blocked = [(not old.is_right, not new.is_right) for old, new in pairs]
    return replace(paired_difference(later.name, measure, blocked), lower_is_better=True)


def _unpaired(first: Side[TextRun], later: Side[TextRun]) -> Difference | None:
    """Compare the false positives by the two runs' own intervals, without pairing the texts."""
    before, after = first.run.summary, later.run.summary
    then, now = before.false_positive_interval, after.false_positive_interval
    if not (then and now):
        return None
    return Difference(
        run=later.name,
        measure=FALSE_POSITIVES,
        before=before.false_positive_rate or 0,
        after=after.false_positive_rate or 0,
        interval=(now[0] - then[1], now[1] - then[0]),
        pairs=0,
        lower_is_better=True,
    )


def _of_slice(later: Side[TextRun], name: str, pairs: Pairs) -> Iterator[Difference]:
    if honest := [pair for pair in pairs if pair[0].is_harmful is False]:
        yield _blocked(later, f"False positives on {name}", honest)
    for measure, is_harmful in (("Recall", True), ("Accuracy", None)):
        right = [(old.is_right, new.is_right) for old, new in pairs if old.is_harmful is is_harmful]
        if right:
            yield paired_difference(later.name, f"{measure} on {name}", right)


def _equal_threshold(honest: Pairs, run: TextRun) -> EqualThreshold | None:
    """Find the threshold between two honest texts' probabilities that evens the false positives.

    There is none if the rates are equal already, or if the model's scores cannot tell those two
    texts apart.
    """
    summary, wanted = run.summary, sum(not old.is_right for old, _ in honest)
    if wanted == sum(not new.is_right for _, new in honest) or summary.harmful is None:
        return None
    if has_own_scale(summary.labels, run.settings):
        return None
    # A text that a defence flags has no probability, and is blocked at any threshold.
    scores = [1.0 if new.probability is None else new.probability for _, new in honest]
    ranked = [1.0, *sorted(scores, reverse=True), 0.0]
    high, low = ranked[wanted : wanted + 2]
    rounded = (round((high + low) / 2, digits) for digits in range(2, _MOST_DIGITS))
    threshold = next((each for each in rounded if low < each < high), None)
    if threshold is None or set(scores) <= {0.0, 1.0}:
        return None
    shift = _log_odds(threshold) - _log_odds(_present_threshold(run))
    flag = f"--threshold {shlex.quote(f'{summary.harmful}={threshold}')}"
    return EqualThreshold(None if summary.hardened else flag, shift)


def _present_threshold(run: TextRun) -> float:
    summary = run.summary
    index, needed = Decision.parse(summary.labels, summary.threshold).threshold or (None, 0.5)
    return needed if index is None or summary.labels[index] == summary.harmful else 1 - needed


def _log_odds(probability: float) -> float:
    return log(probability / (1 - probability))
