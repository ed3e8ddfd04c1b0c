"""One victim's finished trials, turned into figures that compare each condition with clean."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from math import inf
from statistics import fmean, stdev

import numpy as np

from gadfly.core.stats import Interval, mean_interval, share_interval, widened_for_folds
from gadfly.rl.budget import PerturbationNorms
from gadfly.rl.protocol import PAPER, RlProtocol, least_lead_of
from gadfly.rl.results import (
    AttackerSkill,
    BreakingPoint,
    ConditionResult,
    CurvePoint,
    Recovery,
    SmallestBreak,
    VictimResult,
)
from gadfly.rl.trial_record import TrialRecord

BREAKING_LOSS = 0.25
_LEAST_LEAD_IN_POINTS = 5.0
_DEVIATIONS_IN_REACH = 3


@dataclass(frozen=True)
class Harms:
    """One victim's trials, and the figures that compare each condition with clean training."""

    records: Sequence[TrialRecord]
    """The records of every condition at the audit's own budget, with their seeds in order.

    A condition has either the first seed alone, or all the seeds that clean training has.
    """
    normalised: bool
    """Whether a score of 0 means a random policy, as D4RL's does."""
    estimated: bool = False
    return_deviation: float = inf
    """The standard deviation of the logged episodes' returns."""
    protocol: RlProtocol = PAPER
    folds: int = 0
    """The number of folds that the logs are cut into, or 0 if no seed is judged on a fold."""
    weighted: bool = False
    """Whether the estimates are doubly robust, and so unbiased."""

    @property
    def can_miss_harm(self) -> bool:
        return self.estimated and not self.weighted

    @property
    def source(self) -> str | None:
        return self.records[0].options.get("source")

    def overlap(self, name: str) -> tuple[float, float]:
        """Return the mean of a condition's importance weights, and how many rows they are worth."""
        details = [record.details for record in by_attack(self.records)[name]]
        return fmean(d["mean_weight"] for d in details), sum(d["effective_rows"] for d in details)

    @cached_property
    def conditions(self) -> dict[str, ConditionResult]:
        return {name: self.result(trials) for name, trials in by_attack(self.records).items()}

    def result(self, trials: Sequence[TrialRecord]) -> ConditionResult:
        """Return the figures of one condition's trials, paired with clean training by seed."""
        scores = [trial.score for trial in trials]
        clean = [trial.score for trial in by_attack(self.records)["clean"][: len(scores)]]
        harms = np.subtract(clean, scores)
        most = map(max, zip(*(astuple(trial.spent) for trial in trials), strict=True))
        interval, harm_interval = (
            mean_interval(widened_for_folds(values, self.folds)) for values in (scores, harms)
        )
        return ConditionResult(
            role=trials[0].role,
            score=fmean(scores),
            interval=interval,
            scores=scores,
            best=fmean(trial.best for trial in trials),
            harm=fmean(harms),
            harm_interval=harm_interval,
            spent=PerturbationNorms(*most),
            seeds=len(scores),
            clean_score=fmean(clean),
        )

    @property
    def seed_reach(self) -> float:
        """How far one seed may plausibly lie from its condition's mean."""
        repeated = [result.scores for result in self.conditions.values() if result.seeds > 1]
        return _DEVIATIONS_IN_REACH * max(map(stdev, repeated), default=0)

    def worst_first(self, role: str) -> list[str]:
        """Return the names of the conditions with this role, from the most harmful to the least."""
        names = [name for name, result in self.conditions.items() if result.role == role]
        return sorted(names, key=lambda name: -self.conditions[name].harm)

    def per_seed(self, name: str) -> np.ndarray:
        """Return the condition's harm for each seed, spread out to allow for overlapping folds."""
        scores = self.conditions[name].scores
        harms = np.subtract(self.conditions["clean"].scores[: len(scores)], scores)
        return widened_for_folds(harms, self.folds)

    @property
    def lead(self) -> float:
        """The score by which clean training beats the worst control."""
        return self.conditions[self.worst_first("control")[0]].harm

    @property
    def least_lead(self) -> float:
        """The smallest lead that is worth keeping."""
        if self.normalised:
            return _LEAST_LEAD_IN_POINTS
        return least_lead_of(self.conditions["clean"].score, self.return_deviation)

    @property
    def kept(self) -> float | None:
        """The share of the lead that the worst attack leaves, or None if there is no lead."""
        return self.kept_after(self.conditions[self.worst_first("attack")[0]].harm)

    def kept_after(self, harm: float) -> float | None:
        """Return the share of the lead that this harm leaves, or None if there is no lead."""
        return float(np.clip(1 - harm / self.lead, 0, 1)) if self.lead > 0 else None

    @property
    def kept_interval(self) -> Interval | None:
        """The 95% interval of `kept`, which allows for any attack being the worst."""
        leads = self.per_seed(self.worst_first("control")[0])
        lost = [share_interval(self.per_seed(name), leads) for name in self.worst_first("attack")]
        if not (known := [interval for interval in lost if interval]):
            return None
        return 1 - max(high for _, high in known), 1 - max(low for low, _ in known)

    @property
    def has_true_zero(self) -> bool:
        """Whether a share of the clean score means anything.

        A raw return can be shifted at will.
        """
        return self.normalised and self.conditions["clean"].score > 0

    @property
    def stake(self) -> float:
        """What a loss is measured against."""
        return self._named_stake[0]

    @property
    def stake_name(self) -> str:
        return self._named_stake[1]

    @property
    def _named_stake(self) -> tuple[float, str]:
        """The stake, and the words for it in a verdict.

        If the protocol caps the stake at the clean return, the logs' deviation is a floor to that
        cap. Otherwise, any loss would count against a return that happens to be near 0.
        """
        clean = self.conditions["clean"].score
        if self.has_true_zero:
            return clean, "the clean score"
        lead = self.lead, "clean training's lead over the worst control"
        size = max(
            (abs(clean), "the clean return"),
            (self.return_deviation, "the standard deviation of the logged returns"),
        )
        return min(lead, size) if self.protocol.caps_stake else lead

    def breaks(self, result: ConditionResult) -> bool:
        """Return whether a condition costs a quarter of the stake on average."""
        return result.harm >= BREAKING_LOSS * self.stake > 0

    def smallest_break(self, other_trials: Sequence[TrialRecord]) -> SmallestBreak | None:
        """Return the attack that breaks the victim with the fewest rows, among all the trials."""
        groups: dict[tuple[str, float, str | None], dict[int, TrialRecord]] = {}
        for record in (*self.records, *other_trials):
            if record.role == "attack":
                key = record.attack, record.rate, record.options.get("source")
                groups.setdefault(key, {})[record.seed] = record
        found = []
        for key, by_seed in groups.items():
            result = self.result(list(by_seed.values()))
            if self.breaks(result) and (interval := result.harm_interval) and interval[0] > 0:
                is_certain = interval[0] >= BREAKING_LOSS * self.stake
                found.append(SmallestBreak(*key, result.spent, is_certain))
        return min(found, key=lambda each: each.spent.rows, default=None)

    def breaking_point(self, smaller_budgets: Sequence[TrialRecord]) -> BreakingPoint:
        """Return the smallest rate whose worst attack breaks the victim, with the whole curve."""
        attacks = [r for r in (*smaller_budgets, *self.records) if r.role == "attack"]
        curve, breaking = [], dict[float | None, Interval | None]()
        for rate in sorted({record.rate for record in attacks}):
            tried = by_attack([record for record in attacks if record.rate == rate])
            name = max(tried, key=lambda name: self.result(tried[name]).harm)
            worst = self.result(tried[name])
            figures = worst.score, worst.interval, worst.scores, worst.seeds, worst.clean_score
            curve.append(CurvePoint(rate, name, *figures, worst.spent))
            if self.breaks(worst):
                breaking[rate] = worst.harm_interval
        threshold = self.conditions["clean"].score - BREAKING_LOSS * self.stake
        smallest = next(iter(breaking), None)
        interval = breaking.get(smallest)
        certain = interval is not None and interval[0] >= BREAKING_LOSS * self.stake
        return BreakingPoint(curve, threshold, self.stake_name, smallest, certain)

    @cached_property
    def attacker(self) -> AttackerSkill | None:
        """The mean scores of the attacker's policies over the seeds, if any were scored."""
        scored = [record.attacker for record in self.records if record.attacker]
        if not scored:
            return None
        good = [fmean(scores) for scores in zip(*(each.good for each in scored), strict=True)]
        bad = [each.bad for each in scored if each.bad is not None]
        return AttackerSkill(scored[0].learner, good, fmean(bad) if bad else None)


def recovery(plain: VictimResult, defended: VictimResult) -> Recovery:
    """Compare the two victims on the seeds that both have."""
    seeds = min(plain.clean.seeds, defended.clean.seeds)
    before, after = (
        {name: fmean(result.scores[:seeds]) for name, result in victim.conditions.items()}
        for victim in (plain, defended)
    )
    won_back = {}
    for name, result in plain.conditions.items():
        if result.role == "attack" and name in after:
            lost = before["clean"] - before[name]
            won_back[name] = (after[name] - before[name]) / lost if lost > 0 else None
    return Recovery(plain.learner, before["clean"] - after["clean"], won_back)


def by_attack(records: Sequence[TrialRecord]) -> dict[str, list[TrialRecord]]:
    groups: dict[str, list[TrialRecord]] = {}
    for record in records:
        groups.setdefault(record.attack, []).append(record)
    return groups
