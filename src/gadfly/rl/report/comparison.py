"""Two reward audits, compared condition by condition."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, variance

from gadfly.core.notices import Notice
from gadfly.core.settings import Role, names_of
from gadfly.core.stats import Interval, mean_interval, widened_for_folds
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
from gadfly.report.formatting import counted, number, round_percent, short, signed, span
from gadfly.rl.report.audit_page import on_shared_seeds, ranked_conditions, score_axis
from gadfly.rl.report.runs import RlRun
from gadfly.rl.results import ConditionResult
from gadfly.rl.settings import RlSettings


@dataclass(frozen=True)
class Matchup:
    """A victim of the first run, and one of the later."""

    learners: tuple[str, str]
    conditions: dict[str, tuple[ConditionResult, ConditionResult]]
    """The results of both victims under each condition that both faced."""
    differences: list[Difference]
    score_axis: Axis
    change_axis: Axis


@dataclass(frozen=True, kw_only=True)
class RlRunPair(RunPair):
    matchups: list[Matchup]
    """The victims that the two verdicts are about, then each other learner that both runs have."""


def compare_rl_audits(first: Side[RlRun], later: Side[RlRun]) -> RlRunPair:
    old, new = first.run.summary, later.run.summary
    shared = [(name, name) for name in old.learners if name in new.learners]
    leading = old.learner, new.learner
    paired = first.run.settings.seed == later.run.settings.seed
    matchups = [_matchup(first, later, each, paired) for each in dict.fromkeys([leading, *shared])]
    unpaired = Notice(
        "unpaired-seeds",
        f"{first.name} and {later.name} have another --seed, so their trainings are not paired "
        "and the intervals are wider.",
    )
    return RlRunPair(
        first=first,
        later=later,
        differences=matchups[0].differences,
        account=_account(matchups[0], old.score_unit),
        mismatches=unlike_terms(first, later, _terms(first.run), _terms(later.run)),
        notes=[] if paired else [unpaired],
        matchups=matchups,
    )


def _matchup(
    first: Side[RlRun], later: Side[RlRun], learners: tuple[str, str], paired: bool
) -> Matchup:
    old = ranked_conditions(first.run.summary.learners[learners[0]])
    new = ranked_conditions(later.run.summary.learners[learners[1]])
    folds = max(first.run.summary.folds, later.run.summary.folds)

    def beside(*both: ConditionResult) -> tuple[ConditionResult, ConditionResult]:
        # An audit adds seeds where it is in doubt, and those may have no partner.
        return on_shared_seeds(both[0], both[1], folds) if paired else (both[0], both[1])

    shared = {name: beside(old[name], new[name]) for name in old if name in new}
    worst = beside(_worst_attack(old, shared), _worst_attack(new, shared))
    # A control may score below the worst case, so its name says what it is.
    named = [
        (f"{name} (control)" if old[name].role == "control" else name, both)
        for name, both in shared.items()
    ]
    differences = [
        _difference(later.name, measure, before.scores, after.scores, paired, folds)
        for measure, (before, after) in [(WORST_CASE, worst), *named]
    ]
    scores = score_axis(condition for both in shared.values() for condition in both)
    return Matchup(learners, shared, differences, scores, change_axis(differences, short))


def _worst_attack(ranked: dict[str, ConditionResult], shared: Container[str]) -> ConditionResult:
    """Return the worst attack that both runs faced, or this run's worst if they share none."""
    attacks = [name for name, condition in ranked.items() if condition.role == "attack"]
    return ranked[next((name for name in attacks if name in shared), attacks[0])]


def _difference(
    run: str,
    measure: str,
    before: Sequence[float],
    after: Sequence[float],
    paired: bool,
    folds: int,
) -> Difference:
    if paired:
        changes = [new - old for old, new in zip(before, after, strict=True)]
        interval = mean_interval(widened_for_folds(changes, folds))
    else:
        interval = _welch_interval(
            *(widened_for_folds(scores, folds).tolist() for scores in (before, after))
        )
    return Difference(
        run=run,
        measure=measure,
        before=fmean(before),
        after=fmean(after),
        interval=interval,
        pairs=len(before) if paired else 0,
    )


def _welch_interval(before: Sequence[float], after: Sequence[float]) -> Interval | None:
    """Return Welch's 95% interval for the difference of two independent means."""
    from scipy.special import stdtrit

    if min(len(before), len(after)) < 2:
        return None
    change = fmean(after) - fmean(before)
    errors = [(variance(scores) / len(scores), len(scores) - 1) for scores in (before, after)]
    total = sum(error for error, _ in errors)
    if not total:
        return change, change
    freedom = total**2 / sum(error**2 / degrees for error, degrees in errors)
    half = float(stdtrit(freedom, 0.975)) * sqrt(total)
    return change - half, change + half


def _account(matchup: Matchup, unit: str) -> str:
    worst, clean = matchup.differences[:2]
    old, new = matchup.learners
    whose = ("", "") if old == new else (f" ({old})", f" ({new})")
    seeds, clean_seeds = (
        f", over {counted(each.pairs, 'paired seed')}" if each.pairs else ""
        for each in (worst, clean)
    )
    return (
        f"Under the worst attack, the {unit} goes from {number(worst.before)}{whose[0]} to "
        f"{number(worst.after)}{whose[1]}. That is a change of {signed(worst.change)} "
        f"({span(worst.interval, signed)}){seeds}. With clean rewards, it goes from "
        f"{number(clean.before)} to {number(clean.after)}{clean_seeds}."
    )


def _terms(run: RlRun) -> Terms:
    summary = run.summary
    attacks = [name for name, each in summary.conditions.items() if each.role == "attack"]
    # Which attacks an audit also hides from the scan depends on its results.
    attacks = [name for name in attacks if name in run.settings.attack or "stealth-" not in name]
    return {
        "data": fingerprint(run),
        "budget": round_percent(summary.budget.rate),
        "attacks": sorted(attacks),
        "simulator": summary.env and f"{summary.env} with {summary.physics} physics",
        "score": summary.score_unit,
        "attacker's training": counted(run.plan.attacker.updates, "update"),
        **by_flag(run, names_of(RlSettings, Role.TERM)),
    }
