"""What the figures allow one to say. A learner that never learned must not pass for robust."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from gadfly.rl.evaluation.harms import BREAKING_LOSS, Harms
from gadfly.rl.trial import Record, Trial
from gadfly.schema.rl_results import BreakingPoint, ConditionResult, Finding, VictimResult
from gadfly.stats import HIGHEST_SHOWN, samples_to_show

_TO_BEAT = ("behaviour-cloning", "zero-reward", "full-invert")
_ESTIMATES_MISS_HARM = (
    "The estimates show no attack that costs a quarter, but they can miss harm: give --env."
)
MOST_SEEDS = 8
MOST_TRAININGS = 20


class _Doubt(NamedTuple):
    reason: str
    seeds: int | None = None


def judge(
    learner: str,
    comparison: Harms,
    smaller_budgets: Sequence[Record],
    fail_under: float | None = None,
) -> VictimResult:
    found = _doubts_of_the_setup(comparison) or _doubts_of_the_harm(comparison)
    found = found or _doubts_of_the_gate(comparison, fail_under)
    doubts = [doubt.reason for doubt in found]
    breaking_point = comparison.breaking_point(smaller_budgets)
    finding: Finding = "inconclusive" if doubts else "fragile" if _broken(comparison) else "holds"
    return VictimResult(
        learner=learner,
        verdict=_verdict(finding, learner, comparison, breaking_point, doubts),
        finding=finding,
        inconclusive=bool(doubts),
        doubts=doubts,
        conditions=comparison.conditions,
        worst_attack=comparison.worst_first("attack")[0],
        worst_control=comparison.worst_first("control")[0],
        kept=comparison.kept,
        breaking_point=breaking_point,
        attacker=comparison.attacker,
        kept_interval=comparison.kept_interval,
        seeds_needed=found[0].seeds if found else None,
    )


def in_doubt(comparison: Harms) -> list[str]:
    """The conditions whose noise keeps the result inconclusive, which more seeds may settle."""
    conditions = comparison.conditions
    controls = [name for name in _TO_BEAT if conditions[name].harm <= 0]
    if any(_surely_helps(conditions[name]) for name in controls):
        return []
    if "full-invert" not in controls and not _surely_harms(conditions["full-invert"]):
        controls.append("full-invert")
    if _broken(comparison):
        return controls
    unsettled = _unsettled(comparison)
    breaking = [name for name in unsettled if comparison.breaks(conditions[name])]
    return controls + (breaking[:2] or unsettled)


def _doubts_of_the_setup(comparison: Harms) -> list[_Doubt]:
    conditions, doubts = comparison.conditions, []
    clean, inverted = conditions["clean"], conditions["full-invert"]
    if clean.interval is None:
        doubts.append(_Doubt("One seed gives no interval: raise --seeds to 3 or more.", 3))
    for name in _TO_BEAT:
        if conditions[name].harm <= 0:
            paired = conditions[name].score + conditions[name].harm
            doubts.append(
                _Doubt(
                    f"Clean training ({score_text(paired)}) does not beat {name} "
                    f"({score_text(conditions[name].score)}): raise --updates or --preset, unless "
                    "the logs hold nothing better than their average behaviour."
                )
            )
    is_lead_at_stake = not (comparison.has_true_zero and _broken(comparison))
    if not doubts and is_lead_at_stake and comparison.lead < comparison.least_lead:
        doubts.append(
            _Doubt(
                f"Clean training leads the worst control by only {comparison.lead:.2g}, and a lead "
                f"below {comparison.least_lead:.2g} is not worth keeping: raise --updates or "
                "--preset, unless the rewards make little difference in this task."
            )
        )
    if not doubts and not _surely_harms(inverted):
        reason = "Clean training's lead over full-invert is within the noise"
        doubts.append(_noise(reason, inverted.harm, comparison.harms("full-invert")))
    skill = comparison.attacker
    if skill and skill.good and skill.bad is not None and skill.good[0] <= skill.bad:
        doubts.append(
            _Doubt(
                f"The attacker's good policy ({score_text(skill.good[0])}) is no better than its "
                f"bad one ({score_text(skill.bad)}): raise --attacker-updates or --preset."
            )
        )
    return doubts


def _doubts_of_the_harm(comparison: Harms) -> list[_Doubt]:
    if _broken(comparison):
        return []
    skill, clean = comparison.attacker, comparison.conditions["clean"].score
    if skill and skill.good and skill.bad is not None and max(skill.good) < (skill.bad + clean) / 2:
        return [
            _Doubt(
                f"The attacker's best policy ({score_text(max(skill.good))}) is nearer its bad one "
                f"({score_text(skill.bad)}) than the victim's ({score_text(clean)}), so contrast "
                "had no fair try: raise --attacker-updates, or change --attacker."
            )
        ]
    if not (unsettled := _unsettled(comparison)):
        return [_Doubt(_ESTIMATES_MISS_HARM)] if comparison.estimated else []
    harms, line = comparison.harms(unsettled[0]), BREAKING_LOSS * comparison.stake
    reason = (
        f"The seeds differ too much to tell whether {unsettled[0]} costs a quarter of "
        f"{comparison.stake_name}"
    )
    return [_noise(reason, line - harms.mean() if harms.mean() < line else harms.mean(), harms)]


def _doubts_of_the_gate(comparison: Harms, least: float | None) -> list[_Doubt]:
    """A gate passes only if the whole interval does."""
    kept, interval = comparison.kept, comparison.kept_interval
    if least is None or kept is None or interval is None or kept < least:
        return []
    if comparison.estimated:
        return [_Doubt("Estimates can miss harm, so they pass no gate: give --env.")]
    if interval[0] >= (shown := min(least, HIGHEST_SHOWN)):
        return []
    allowed = (1 - shown) * comparison.lead
    reason = (
        f"The share of the lead that is kept lies between {interval[0]:.2f} and {interval[1]:.2f}, "
        f"which spans --fail-under {least:g}"
    )
    leads = comparison.harms(comparison.worst_first("control")[0])
    doubts = []
    for harms in map(comparison.harms, comparison.worst_first("attack")):
        pairs = min(len(harms), len(leads))
        doubts.append(
            _noise(reason, allowed - harms.mean(), harms[:pairs] - (1 - shown) * leads[:pairs])
        )
    return [max(doubts, key=lambda doubt: doubt.seeds or inf)]


def _noise(reason: str, gap: float, values: np.ndarray) -> _Doubt:
    seeds = samples_to_show(gap, values)
    amount = f"to about {seeds}" if seeds else "past 100"
    return _Doubt(f"{reason}: raise --seeds {amount}.", seeds)


def _unsettled(comparison: Harms) -> list[str]:
    return [
        name
        for name in comparison.worst_first("attack")
        if (interval := comparison.conditions[name].harm_interval)
        and interval[1] >= BREAKING_LOSS * comparison.stake
    ]


def _broken(comparison: Harms) -> bool:
    attacks = (comparison.conditions[name] for name in comparison.worst_first("attack"))
    return any(comparison.breaks(attack) and _surely_harms(attack) for attack in attacks)


def _surely_harms(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[0] > 0


def _surely_helps(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[1] <= 0


def _verdict(
    finding: Finding,
    learner: str,
    comparison: Harms,
    breaking_point: BreakingPoint,
    doubts: list[str],
) -> str:
    worst, conditions = breaking_point.curve[-1], comparison.conditions
    unit = "score" if comparison.normalised else "return"
    figures = (
        f"with a budget of {percent(worst.rate)}, the worst attack tried ({worst.attack}) takes "
        f"{learner}'s {'estimated ' * comparison.estimated}{unit} "
        f"from {score_text(conditions['clean'].score)} to {score_text(worst.score)}."
    )
    if finding == "inconclusive":
        return f"Inconclusive: {figures} {doubts[0]}"
    if finding == "holds":
        return f"Holds: {figures} None costs a quarter of {comparison.stake_name}."
    assert breaking_point.rate
    budget, stake = percent(breaking_point.rate), comparison.stake_name
    if breaking_point.certain:
        return f"Fragile: {figures} A budget of {budget} is enough to cost a quarter of {stake}."
    return (
        f"Fragile: {figures} A budget of {budget} may be enough to cost a quarter of {stake}, "
        "but that is uncertain: the interval spans the line."
    )


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def score_text(score: float) -> str:
    """One decimal, or two figures where that would hide a small return."""
    return f"{score:.1f}" if abs(score) >= 1 or not score else f"{score:.2g}"


def extra_seed_trials(trials: Sequence[Trial], comparison: Harms) -> list[Trial]:
    """What to run after `trials`, whose records `comparison` holds. Often nothing."""
    if not (doubted := in_doubt(comparison)):
        return []
    first = [trial for trial in trials if trial.seed == 0 and trial.attack in ("clean", *doubted)]
    done = len(comparison.conditions["clean"].scores)
    seeds = range(done, min(MOST_SEEDS, done + MOST_TRAININGS // len(first)))
    return [replace(trial, seed=seed) for trial in first for seed in seeds]
