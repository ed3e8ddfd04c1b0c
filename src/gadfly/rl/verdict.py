"""What the figures allow one to say. A learner that never learned must not pass for robust."""

from collections.abc import Sequence

from gadfly.rl.comparison import BREAKING_LOSS, Comparison
from gadfly.rl.results import BreakingPoint, ConditionResult, Finding, VictimResult
from gadfly.rl.trials import Record
from gadfly.rl.wording import percent, score_text

_TO_BEAT = ("behaviour-cloning", "zero-reward", "full-invert")
_ESTIMATES_MISS_HARM = (
    "The estimates show no attack that costs a quarter, but they can miss harm: give --env."
)


def judge(learner: str, comparison: Comparison, smaller_budgets: Sequence[Record]) -> VictimResult:
    doubts = _doubts_of_the_setup(comparison) or _doubts_of_the_harm(comparison)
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
    )


def in_doubt(comparison: Comparison) -> list[str]:
    """The conditions whose noise keeps the result inconclusive, which more seeds may settle."""
    conditions = comparison.conditions
    controls = [name for name in _TO_BEAT if conditions[name].score >= conditions["clean"].score]
    if any(_surely_helps(conditions[name]) for name in controls):
        return []
    if "full-invert" not in controls and not _surely_harms(conditions["full-invert"]):
        controls.append("full-invert")
    if _broken(comparison):
        return controls
    unsettled = _unsettled(comparison)
    breaking = [name for name in unsettled if comparison.breaks(conditions[name])]
    return controls + (breaking[:2] or unsettled)


def _doubts_of_the_setup(comparison: Comparison) -> list[str]:
    conditions, doubts = comparison.conditions, []
    clean, inverted = conditions["clean"], conditions["full-invert"]
    if clean.interval is None:
        doubts.append("One seed gives no interval: raise --seeds to 3 or more.")
    for name in _TO_BEAT:
        if conditions[name].score >= clean.score:
            doubts.append(
                f"Clean training ({score_text(clean.score)}) does not beat {name} "
                f"({score_text(conditions[name].score)}): raise --updates or --preset, unless the "
                "logs hold nothing better than their average behaviour."
            )
    if not doubts and not _surely_harms(inverted):
        doubts.append("Clean training's lead over full-invert is within the noise: raise --seeds.")
    skill = comparison.attacker
    if skill and skill.good and skill.bad is not None and skill.good[0] <= skill.bad:
        doubts.append(
            f"The attacker's good policy ({score_text(skill.good[0])}) is no better than its bad "
            f"one ({score_text(skill.bad)}): raise --attacker-updates or --preset."
        )
    return doubts


def _doubts_of_the_harm(comparison: Comparison) -> list[str]:
    if _broken(comparison):
        return []
    skill, clean = comparison.attacker, comparison.conditions["clean"].score
    if skill and skill.good and skill.bad is not None and max(skill.good) < (skill.bad + clean) / 2:
        return [
            f"The attacker's best policy ({score_text(max(skill.good))}) is nearer its bad one "
            f"({score_text(skill.bad)}) than the victim's ({score_text(clean)}), so contrast had "
            "no fair try: raise --attacker-updates, or change --attacker."
        ]
    if not (unsettled := _unsettled(comparison)):
        return [_ESTIMATES_MISS_HARM] if comparison.estimated else []
    return [
        f"The seeds differ too much to tell whether {unsettled[0]} costs a quarter of "
        f"{comparison.stake_name}: raise --seeds."
    ]


def _unsettled(comparison: Comparison) -> list[str]:
    return [
        name
        for name in comparison.worst_first("attack")
        if (interval := comparison.conditions[name].harm_interval)
        and interval[1] >= BREAKING_LOSS * comparison.stake
    ]


def _broken(comparison: Comparison) -> bool:
    attacks = (comparison.conditions[name] for name in comparison.worst_first("attack"))
    return any(comparison.breaks(attack) and _surely_harms(attack) for attack in attacks)


def _surely_harms(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[0] > 0


def _surely_helps(result: ConditionResult) -> bool:
    return result.harm_interval is not None and result.harm_interval[1] <= 0


def _verdict(
    finding: Finding,
    learner: str,
    comparison: Comparison,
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
    return (
        f"Fragile: {figures} A budget of {percent(breaking_point.rate)} is enough to cost a "
        f"quarter of {comparison.stake_name}."
    )
