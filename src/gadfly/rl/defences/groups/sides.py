"""Measures how one side's rewards differ from another's: in level, and in which action pays."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gadfly.rl.defences.rows import ALL_ACTIONS, Actions, ScanRows
from gadfly.rl.defences.scores import Score, Scores, centred, episode_effects, mean_deviation
from gadfly.scanning.randomisation import Gap, Group, usual_step

_LEAST_MARGIN = 0.02
_MARGIN_APART = 0.25
_MOST_FACTOR = 5
_FEWEST_ROWS = 5
_LEFT_OF_A_RANGE = 0.7
"""The share of a change to a range of continuous actions that the model does not learn."""
_SLACK_OF_SINGLE_ROWS = 3.5
_ROWS_TO_SEE_A_STEP = 20_000


@dataclass(frozen=True)
class Contrast:
    """How a side's rewards for some actions differ, beyond what its level explains."""

    gap: Gap
    plain: Gap
    """The difference for those actions, with no allowance for the level."""
    level: Gap
    """The difference for all the other actions."""
    hardest: Gap
    """A gap with the largest error, and the widest margin, that any explanation would give."""


@dataclass(frozen=True)
class Sides:
    """Some rows, of which a group's are compared with the rest in similar states."""

    rows: ScanRows
    group: Group
    compared: np.ndarray
    """Whether each row of the logs is on either side."""
    distance: float
    """How well the states and actions tell the sides apart, from 0 to 1."""

    @property
    def inside(self) -> np.ndarray:
        return self.group.members[self.group.clusters] & self.compared

    def level(self, score: Score, actions: Actions = ALL_ACTIONS) -> Gap:
        """Return how much higher the group's score is than the rest's."""
        some = np.flatnonzero(self.compared & score.counted & actions.among(self.rows))
        return replace(self.group.gap(some, score.residuals[some]), margin=self._margin(score))

    def contrast(self, score: Score, actions: Actions) -> Contrast:
        """Return how much more the group favours some actions than the rest do.

        Better customers may add the same to every action, or multiply every action's reward. The
        contrast is what is left by the explanation that suits the group best.
        """
        counted, chosen = self.compared & score.counted, actions.among(self.rows)
        these, others = np.flatnonzero(counted & chosen), np.flatnonzero(counted & ~chosen)
        plain, level = (self._gap(score, some) for some in (these, others))
        if not np.isfinite(plain.error + level.error):
            return Contrast(Gap(0), plain, level, Gap(0))
        noise = self._noise_ratio(score, others)
        plain, level = plain.noisier(max(noise, 1)), level.noisier(max(noise, 1))
        means = [self._mean_outside(score, some) for some in (these, others)]
        gaps = [plain.minus(level, factor) for factor in _carried_over(score, *means)]
        if score.ends[0] < 0 < score.ends[1]:
            # The mean of signed rewards may be near 0, so only their noise shows a factor.
            stretch = (np.clip(noise, 1 / _MOST_FACTOR, _MOST_FACTOR) - 1) * (means[0] - means[1])
            gaps.append(replace(gaps[0], effect=gaps[0].effect - stretch))
        effects, gap = [each.effect for each in gaps], min(gaps, key=_rough_z_score)
        effect = 0 if min(effects) < 0 < max(effects) else gap.effect
        # Much of the model's bias cancels between the actions of one decision.
        margin = self._margin(score) / (2 if self.rows.logs.bandit else 1)
        # Single rows have shown their noise in the other actions, but whole episodes have not.
        slack = _SLACK_OF_SINGLE_ROWS if self.rows.logs.bandit else gap.slack
        return Contrast(
            replace(gap, effect=effect, margin=margin, slack=slack),
            replace(plain, margin=margin, slack=slack),
            level,
            replace(max(gaps, key=lambda each: each.error), margin=margin + float(np.ptp(effects))),
        )

    def agreement(self, score: Score, lean: np.ndarray, tolerated: float) -> Gap:
        """Return how much less the group's rewards follow `lean` than the rest's do, as a slope.

        The group may fall short by the `tolerated` share of the slope that its scale leads one to
        expect. Following the model more closely than the rest misleads nobody.
        """
        some = np.flatnonzero(self.compared & score.counted)
        inside = self.inside[some]
        # An episode's last step often pays on another scale, which must not pass for a slope.
        labels = 4 * self.rows.sources[1][some] + 2 * self.rows.payoffs[some] + inside
        residuals, along = (centred(each[some], labels) for each in (score.residuals, lean))
        if not (weight := along[~inside] @ along[~inside]):
            return Gap(0)
        usual = max(1 + residuals[~inside] @ along[~inside] / weight, 0.5)
        noise = self._noise_ratio(score, some)
        gap = self.group.gap(some, residuals, along).noisier(max(noise, 1))
        # A rate that is a quarter of the others' has half their noise, and a quarter of the slope.
        expected = np.clip(noise**2, 1 / _MOST_FACTOR, 1)
        margin = usual * (1 - (1 - tolerated) * expected) + self.distance * _MARGIN_APART
        return replace(gap, effect=min(gap.effect, 0), margin=margin)

    def detectable(self, score: Score, actions: Actions, gap: Gap, needed: float) -> float:
        """Return the least change to the group's mean for some actions that `gap` would show."""
        some = np.flatnonzero(self.compared & score.counted & actions.among(self.rows))
        if not (count := self.inside[some].sum()):
            return np.inf
        step = usual_step(score.values[score.counted][:_ROWS_TO_SEE_A_STEP])
        # Made-up rewards skew a small group's sum, and widen the null of a group that is large.
        added = step / count * max(0.5, count / max(len(some) - count, 1))
        left = 1 if self.rows.logs.discrete else _LEFT_OF_A_RANGE
        return gap.detectable(needed, added) / left

    def _gap(self, score: Score, some: np.ndarray) -> Gap:
        if not score.is_gaussian:
            return self.group.gap(some, score.residuals[some])
        deviation = score.residuals[score.counted].std() / score.values[score.counted].std()
        return self.group.gaussian_gap(some, score.residuals[some], deviation)

    def _margin(self, score: Score) -> float:
        """Return the allowance for the model's bias, which grows as the sides' episodes differ."""
        modelled = mean_deviation(score.expected[self.compared & score.counted])
        margin = _LEAST_MARGIN * score.scale + _MARGIN_APART * self.distance * modelled
        return margin + 3 * episode_effects(self.rows, score)

    def _noise_ratio(self, score: Score, some: np.ndarray) -> float:
        """Return how many times as noisy the group's rows are as the rest's."""
        residuals, inside = score.residuals[some], self.inside[some]
        if min(inside.sum(), (~inside).sum()) < _FEWEST_ROWS or not residuals[~inside].std():
            return 1
        return float(min(residuals[inside].std() / residuals[~inside].std(), _MOST_FACTOR**2))

    def _mean_outside(self, score: Score, some: np.ndarray) -> float:
        return float(score.values[some[~self.inside[some]]].mean())


Measure = Callable[[Sides, Scores], Gap]
"""Measures one kind of difference between any two sides."""


def level_of(name: str) -> Measure:
    """Return the measure of the level of the rewards, or with `size` that of their sizes."""
    return lambda sides, scores: sides.level((name == "size" and scores.size) or scores.level)


def action_contrast(name: str, actions: Actions) -> Measure:
    return lambda sides, scores: sides.contrast(scores.named[name], actions).gap


def agreement(name: str, tolerated: float) -> Measure:
    return lambda sides, scores: sides.agreement(scores.level, scores.leans[name], tolerated)


def _carried_over(score: Score, chosen: float, others: float) -> list[float]:
    """Return the factors by which a difference in the other actions may show in the chosen ones.

    It is 1 for a shift. Where rewards cannot pass some bound, such as 0, a difference may also be
    in proportion to the distance from that bound.
    """
    return [
        1,
        *(
            float(np.clip((chosen - bound) / (others - bound), 1 / _MOST_FACTOR, _MOST_FACTOR))
            for bound in score.bounds
            if others != bound
        ),
    ]


def _rough_z_score(gap: Gap) -> float:
    return abs(gap.effect) / gap.error if gap.error else 0
