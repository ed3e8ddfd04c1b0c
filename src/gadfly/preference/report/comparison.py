"""Compare two audits of the same votes, seed by seed."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from gadfly.core.stats import mean_interval, widened_for_folds
from gadfly.preference.report.audit_page import AuditRun
from gadfly.preference.results import CLEAN, FOLDS
from gadfly.report.charts import Axis
from gadfly.report.differences import (
    WORST_CASE,
    Difference,
    RunPair,
    Side,
    Terms,
    by_flag,
    change_axis,
    fingerprint,
    unlike_terms,
)
from gadfly.report.formatting import axis_points, counted, percent, points, span


@dataclass(frozen=True, kw_only=True)
class VoteRunPair(RunPair):
    axis: Axis


def compare_vote_audits(first: Side[AuditRun], later: Side[AuditRun]) -> VoteRunPair:
    before, after = _accuracies(first.run), _accuracies(later.run)
    differences = [
        _difference(later.name, measure, before[measure], after[measure])
        for measure in before
        if measure in after
    ]
    return VoteRunPair(
        first=first,
        later=later,
        differences=differences,
        account=_account(*differences[:2]),
        mismatches=unlike_terms(first, later, _terms(first.run), _terms(later.run)),
        notes=[],
        axis=change_axis(differences, axis_points),
    )


def _accuracies(run: AuditRun) -> dict[str, list[float]]:
    """Return each seed's accuracy in the worst case, with no attack, and under each attack."""
    attacked = {f"Under {name}": run.accuracies(name) for name in run.settings.attacks}
    worst = min(attacked.values(), key=fmean)
    return {WORST_CASE: worst, "Clean": run.accuracies(CLEAN), **attacked}


def _difference(run: str, measure: str, before: list[float], after: list[float]) -> Difference:
    """Return the change over the seeds that both runs have. A seed holds out the same prompts."""
    seeds = min(len(before), len(after))
    before, after = before[:seeds], after[:seeds]
    return Difference(
        run=run,
        measure=measure,
        before=fmean(before),
        after=fmean(after),
        interval=mean_interval(widened_for_folds(np.subtract(after, before), FOLDS)),
        pairs=seeds,
    )


def _account(worst: Difference, clean: Difference) -> str:
    return (
        f"Under the worst attack, accuracy goes from {percent(worst.before)} to "
        f"{percent(worst.after)}. That is a change of {points(worst.change)} points "
        f"({span(worst.interval, points)}), over {counted(worst.pairs, 'paired seed')}. With clean "
        f"votes, it goes from {percent(clean.before)} to {percent(clean.after)}."
    )


def _terms(run: AuditRun) -> Terms:
    terms = {"data": fingerprint(run), "attacks": run.settings.attacks}
    return terms | by_flag(run, ["rate", "source", "phrase", "seed"])
