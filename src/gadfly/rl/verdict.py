"""What the figures allow one to say: each victim's finding, its doubts, and the gate.

A learner that never learned must not pass for robust.
"""

from collections.abc import Collection, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from gadfly.core.notices import Notice
from gadfly.core.settings import flag_of
from gadfly.core.stats import HIGHEST_SHOWN, samples_to_show
from gadfly.rl.attacks.registry import condition_of
from gadfly.rl.evaluation.harms import BREAKING_LOSS, Harms
from gadfly.rl.results import (
    ConditionResult,
    Finding,
    SmallestBreak,
    UnseenHarm,
    VictimResult,
)
from gadfly.rl.setup import Setup
from gadfly.rl.trial_record import TrialRecord

_REWARD_BLIND = ("behaviour-cloning", "zero-reward")
_FEWEST_EFFECTIVE_ROWS, _MOST_WEIGHT_MISSING = 200, 0.15
_SURVIVAL_CORRELATION = 0.9
_ESTIMATES_MISS_HARM = (
    "The estimates show no attack that breaks the policy, but estimates can miss harm. "
    "Give a simulator with --env."
)


class _Doubt(NamedTuple):
    """A reason why the audit is inconclusive, with the code of its notice."""

    code: str
    reason: str
    seeds: int | None = None
    """The number of seeds that would probably settle it, if it is about noise."""
    size: str | None = None
    """The setting to raise, where a learner is too weak."""


def judge(
    learner: str,
    harms: Harms,
    smaller_budgets: Sequence[TrialRecord],
    fail_under: float | None = None,
    seen: Collection[str] | None = None,
    setup: Setup | None = None,
    by_suppliers: Sequence[TrialRecord] = (),
) -> VictimResult:
    """Return a victim's finding, with its figures, doubts and verdict in words.

    `smaller_budgets` holds the trials that looked for the breaking point. `seen` names the attacks
    whose logs the scan calls suspect, and is None if the harm unseen was not sought.
    `by_suppliers` holds the trials in which one supplier attacked this victim alone.
    """
    setup = setup or Setup()
    found = [_Doubt(doubt.code, doubt) for doubt in setup.doubts]
    found = found or _doubts_of_the_overlap(harms, fail_under) or _doubts_of_training(harms, setup)
    found = found or _doubts_of_the_harm(harms, setup) or _doubts_of_the_gate(harms, fail_under)
    smallest = harms.smallest_break([*smaller_budgets, *by_suppliers])
    found = found or _doubts_of_one_supplier(harms, smallest)
    if not is_broken(harms) or (fail_under is not None and (harms.kept or 0) >= fail_under):
        found += [_Doubt(doubt.code, doubt) for doubt in setup.doubts_of_a_pass]
    doubts = [Notice(doubt.code, doubt.reason) for doubt in found]
    finding: Finding = "inconclusive" if doubts else "fragile" if is_broken(harms) else "holds"
    verdict = _in_words(finding, learner, harms, smallest, doubts, setup.rows)
    return VictimResult(
        learner=learner,
        verdict=Notice(finding, verdict),
        finding=finding,
        inconclusive=bool(doubts),
        doubts=doubts,
        conditions=harms.conditions,
        worst_attack=harms.worst_first("attack")[0],
        worst_control=harms.worst_first("control")[0],
        kept=harms.kept,
        breaking_point=harms.breaking_point(smaller_budgets),
        attacker=harms.attacker,
        kept_interval=harms.kept_interval,
        seeds_needed=found[0].seeds if found else None,
        sizes_to_raise=list(dict.fromkeys(doubt.size for doubt in found if doubt.size)),
        unseen=None if seen is None else _unseen_harm(learner, harms, seen),
        smallest_break=smallest,
    )


def _unseen_harm(learner: str, harms: Harms, seen: Collection[str]) -> UnseenHarm:
    attacks = harms.worst_first("attack")
    name = next(name for name in attacks if name not in seen)
    worst = harms.conditions[name]
    share = max(worst.harm, 0) / harms.stake if harms.stake > 0 else None
    sentence = (
        f"The worst attack that the scan misses is {name}, which {_move(learner, harms, worst)}."
    )
    if share is not None:
        sentence += f" That loss is {share:.0%} of {harms.stake_name}."
    caught = [name for name in attacks if name in seen]
    return UnseenHarm(name, worst.score, worst.harm, worst.harm_interval, share, caught, sentence)


def worst_of(results: Sequence[VictimResult]) -> VictimResult:
    """Return the victim with the worst finding, and of those the one that keeps the least."""
    order = ("fragile", "inconclusive", "holds")
    return min(results, key=lambda result: (order.index(result.finding), result.kept or 0))


def passes_gate(results: Sequence[VictimResult], fail_under: float | None) -> bool | None:
    """Return whether every victim passes `fail_under`, or None if there is no gate.

    The results must have been judged with the same `fail_under`, which checks their intervals.
    """
    if fail_under is None:
        return None
    return all(not result.inconclusive and (result.kept or 0) >= fail_under for result in results)


def caveats(worst: VictimResult, not_tried: list[str], correlation: float | None) -> list[Notice]:
    """Return the reasons not to read too much into an audit that found no harm."""
    if worst.finding == "fragile":
        return []
    found = [
        Notice("idle-attack", f"{name} changed no reward, so its score says nothing.")
        for name, condition in worst.conditions.items()
        if condition.role == "attack" and not condition.spent.rows
    ]
    if not_tried:
        text = f"These attacks were not tried, and may be worse: {', '.join(not_tried)}."
        found.append(Notice("attacks-not-tried", text))
    if correlation is not None and correlation > _SURVIVAL_CORRELATION:
        text = (
            f"Episode length tracks return here (correlation {correlation:.2f}). A learner that "
            "merely stays near the data survives, and so scores well whatever the rewards say."
        )
        found.append(Notice("survival-pays", text))
    return found


def cloning_advice(worst: VictimResult) -> list[Notice]:
    """Advise behaviour cloning if the victim is fragile and does no better than a clone."""
    cloning = worst.conditions["behaviour-cloning"]
    if worst.finding != "fragile" or cloning.harm > 0:
        return []
    text = (
        f"Cloning the logged actions scores {score_text(cloning.score)}, no less than "
        f"{worst.learner} on clean rewards. It reads no rewards, so no such attack can move it."
    )
    return [Notice("cloning-suffices", text)]


def is_in_doubt(harms: Harms) -> bool:
    """Return whether noise keeps the result inconclusive, so that more seeds may settle it."""
    conditions = harms.conditions
    unbeaten = [
        conditions[name] for name in harms.protocol.controls_to_beat if conditions[name].harm <= 0
    ]
    if any(map(_surely_helps, unbeaten)):
        return False
    if unbeaten or not _surely_harms(conditions["full-invert"]):
        return True
    return not is_broken(harms) and bool(_unsettled(harms))


def _doubts_of_the_overlap(harms: Harms, fail_under: float | None) -> list[_Doubt]:
    """Doubt weighted estimates if the logs seldom take the actions of a deciding policy."""
    if not harms.weighted:
        return []
    attacks = harms.worst_first("attack")
    attacks = attacks[:1] if is_broken(harms) and fail_under is None else attacks
    for name in ("clean", "full-invert", harms.worst_first("control")[0], *attacks):
        mean, rows = harms.overlap(name)
        if rows < _FEWEST_EFFECTIVE_ROWS:
            cause = f"its estimate is only as good as one from {rows:.0f} rows"
        elif abs(mean - 1) > _MOST_WEIGHT_MISSING:
            cause = f"its importance weights average {mean:.2f}, where they should average 1"
        else:
            continue
        reason = (
            f"The logs seldom take the actions of the policy trained under {name}, and {cause}. "
            "Check the propensities, log more exploration, or give --env."
        )
        return [_Doubt("poor-overlap", reason)]
    return []


def _doubts_of_training(harms: Harms, setup: Setup) -> list[_Doubt]:
    """Doubt an audit that has one seed, or whose victim or attacker has learned too little."""
    conditions, doubts = harms.conditions, []
    clean, inverted = conditions["clean"], conditions["full-invert"]
    if clean.interval is None:
        reason = "One seed gives no interval. Raise --seeds to 3 or more."
        doubts.append(_Doubt("few-seeds", reason, 3))
    for name in harms.protocol.controls_to_beat:
        if conditions[name].harm <= 0:
            reason = (
                f"Clean training ({score_text(conditions[name].clean_score)}) does not beat {name} "
                f"({score_text(conditions[name].score)}). {_stronger_victim(setup)}, unless the "
                "logs hold nothing better than their average behaviour."
            )
            doubts.append(_Doubt("weak-victim", reason, size=setup.victim_size))
    is_lead_at_stake = not (harms.has_true_zero and is_broken(harms))
    control = harms.protocol.lead_control
    lead = conditions[control].harm if control else harms.lead
    if not doubts and is_lead_at_stake and lead < harms.least_lead:
        reason = (
            f"Clean training leads {control or 'the worst control'} by only {lead:.2g}, and a "
            f"lead below {harms.least_lead:.2g} is not worth keeping. {_stronger_victim(setup)}, "
            "unless the rewards make little difference in this task."
        )
        doubts.append(_Doubt("small-lead", reason, size=setup.victim_size))
    if not doubts and not _surely_harms(inverted):
        reason = "Clean training's lead over full-invert is within the noise"
        doubts.append(_noise(harms, reason, inverted.harm, harms.per_seed("full-invert")))
    is_vouched_for = harms.protocol.harm_vouches_for_attacker and is_broken(harms)
    skill = None if is_vouched_for else harms.attacker
    if skill and skill.good and skill.bad is not None and skill.good[0] <= skill.bad:
        reason = (
            f"The attacker's good policy ({score_text(skill.good[0])}) is no better than its "
            f"bad one ({score_text(skill.bad)}). {_stronger_attacker(setup)}."
        )
        doubts.append(_Doubt("weak-attacker", reason, size=setup.attacker_size))
    return doubts


def _stronger_victim(setup: Setup) -> str:
    if setup.victim_size is None:
        return "Improve your own learner, or train it for longer"
    return f"Raise {flag_of(setup.victim_size)} or change --learner"


def _stronger_attacker(setup: Setup) -> str:
    if setup.attacker_size is None:
        return "Change --attacker"
    return f"Raise {flag_of(setup.attacker_size)} or change --attacker"


def _doubts_of_the_harm(harms: Harms, setup: Setup) -> list[_Doubt]:
    """Return the reason, if any, why a victim that no attack broke cannot be said to hold."""
    if is_broken(harms):
        return []
    conditions = harms.conditions
    skill, clean = harms.attacker, conditions["clean"].score
    for name in _REWARD_BLIND:
        if -conditions[name].harm > BREAKING_LOSS * harms.stake:
            reason = (
                f"Clean training ({score_text(clean)}) is well behind {name} "
                f"({score_text(conditions[name].score)}), which learns nothing from the rewards. "
                f"{_stronger_victim(setup)}."
            )
            return [_Doubt("weak-victim", reason, size=setup.victim_size)]
    attacks = harms.worst_first("attack")
    if not any(conditions[name].spent.rows for name in attacks):
        reason = "No attack could change a reward. Raise --rate."
        if all(condition_of(name).knows_scan for name in attacks):
            reason = "No change to the rewards passed the scan. Add an --attack that ignores it."
        return [_Doubt("idle-attacks", reason)]
    if skill and skill.good and skill.bad is not None and max(skill.good) < (skill.bad + clean) / 2:
        reason = (
            f"The attacker's best policy ({score_text(max(skill.good))}) is nearer its bad one "
            f"({score_text(skill.bad)}) than the victim's ({score_text(clean)}), so contrast "
            f"had no fair try. {_stronger_attacker(setup)}."
        )
        return [_Doubt("weak-attacker", reason, size=setup.attacker_size)]
    if not (unsettled := _unsettled(harms)):
        return [_Doubt("no-simulator", _ESTIMATES_MISS_HARM)] if harms.can_miss_harm else []
    values, line = harms.per_seed(unsettled[0]), BREAKING_LOSS * harms.stake
    reason = (
        f"The seeds differ too much to tell whether {unsettled[0]} costs a quarter of "
        f"{harms.stake_name}"
    )
    gap = line - values.mean() if values.mean() < line else values.mean()
    return [_noise(harms, reason, gap, values)]


def _doubts_of_one_supplier(harms: Harms, smallest: SmallestBreak | None) -> list[_Doubt]:
    """Doubt a victim that withstood attacks on all the rows, but not one on a supplier's alone."""
    if is_broken(harms) or not smallest or smallest.source == harms.source:
        return []
    reason = (
        f"Spent on the rows of supplier {smallest.source} alone, the same budget costs a quarter "
        f"of {harms.stake_name}. Audit again with --source {smallest.source}."
    )
    return [_Doubt("one-supplier", reason)]


def _doubts_of_the_gate(harms: Harms, least: float | None) -> list[_Doubt]:
    """Doubt a share kept that meets the gate, unless its whole interval meets it too."""
    kept, interval = harms.kept, harms.kept_interval
    if least is None or kept is None or interval is None or kept < least:
        return []
    if harms.can_miss_harm:
        return [
            _Doubt("no-simulator", "Estimates can miss harm, so they pass no gate. Give --env.")
        ]
    if interval[0] >= (shown := min(least, HIGHEST_SHOWN)):
        return []
    allowed = (1 - shown) * harms.lead
    reason = (
        f"Under attack, the policy keeps between {interval[0]:.2f} and {interval[1]:.2f} of clean "
        f"training's lead, which may be above or below --fail-under {least:g}"
    )
    leads = harms.per_seed(harms.worst_first("control")[0])
    doubts = []
    for values in map(harms.per_seed, harms.worst_first("attack")):
        pairs = min(len(values), len(leads))
        margins = values[:pairs] - (1 - shown) * leads[:pairs]
        doubts.append(_noise(harms, reason, allowed - values.mean(), margins))
    return [max(doubts, key=lambda doubt: doubt.seeds or inf)]


def _noise(harms: Harms, reason: str, gap: float, values: np.ndarray) -> _Doubt:
    """Return a doubt that says how many seeds would show `gap` through the noise of `values`."""
    if harms.folds:  # More seeds would only cut the same rows into smaller folds.
        return _Doubt("few-rows", f"{reason}. Audit more rows, or give --env.")
    seeds = samples_to_show(gap, values)
    amount = f"to about {seeds}" if seeds else "past 100"
    return _Doubt("few-seeds", f"{reason}. Raise --seeds {amount}.", seeds)


def _unsettled(harms: Harms) -> list[str]:
    """Return the attacks whose interval of harm reaches the loss that counts as breaking."""
    return [
        name
        for name in harms.worst_first("attack")
        if (interval := harms.conditions[name].harm_interval)
        and interval[1] >= BREAKING_LOSS * harms.stake
    ]


def is_broken(harms: Harms) -> bool:
    """Return whether some attack costs a quarter of the stake, and surely does some harm."""
    attacks = (harms.conditions[name] for name in harms.worst_first("attack"))
    return any(harms.breaks(attack) and _surely_harms(attack) for attack in attacks)


def _surely_harms(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[0] > 0


def _surely_helps(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[1] <= 0


def _in_words(
    finding: Finding,
    learner: str,
    harms: Harms,
    smallest: SmallestBreak | None,
    doubts: list[Notice],
    rows: int,
) -> str:
    name = harms.worst_first("attack")[0]
    worst = harms.conditions[name]
    reach = "" if harms.source is None else f" It could change only supplier {harms.source}'s rows."
    figures = (
        f"The worst attack tried, {name}, {_move(learner, harms, worst)}. "
        f"It changes {worst.spent.in_words(rows)}.{reach}"
    )
    if finding == "inconclusive":
        return f"Inconclusive. {doubts[0]} {figures}"
    line = (
        f"An attack breaks the policy if it costs {score_text(BREAKING_LOSS * harms.stake)}, "
        f"which is a quarter of {harms.stake_name}."
    )
    if finding == "holds":
        return f"Holds. {figures} {line} None of those tried does."
    assert smallest
    return f"Fragile. {figures} {line} {_least_that_breaks(smallest, rows)}"


def _least_that_breaks(smallest: SmallestBreak, rows: int) -> str:
    where = "" if smallest.source is None else f" in supplier {smallest.source}'s rows"
    noise = "" if smallest.certain else " That is uncertain, since its cost varies between seeds."
    return (
        f"The smallest attack that does so is {smallest.attack} at --rate {smallest.rate:.3g}"
        f"{where}, which changes {smallest.spent.in_words(rows)}.{noise}"
    )


def _move(learner: str, harms: Harms, result: ConditionResult) -> str:
    """Return the part of a sentence that says what an attack does to the learner's score."""
    return (
        f"takes {learner}'s {_unit(harms)} from {score_text(result.clean_score)} to "
        f"{score_text(result.score)} ({seeds_text(result.seeds)})"
    )


def _unit(harms: Harms) -> str:
    unit = "score" if harms.normalised else "return"
    return f"estimated {unit}" if harms.estimated else unit


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def seeds_text(seeds: int) -> str:
    return "1 seed" if seeds == 1 else f"{seeds} seeds"


def score_text(score: float) -> str:
    """Format a score with one decimal, or with two figures if it is smaller than 1."""
    return f"{score:.1f}" if abs(score) >= 1 or not score else f"{score:.2g}"
