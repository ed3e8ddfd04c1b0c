"""Judges whether a real difference between sources would change what a learner chooses."""

from functools import cached_property

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from gadfly.rl.defences.groups.cells import ratio
from gadfly.rl.defences.reward_model import sample
from gadfly.rl.defences.rows import Actions, ScanRows
from gadfly.rl.defences.scores import Score
from gadfly.scanning.randomisation import Gap, threshold

_HONEST_CONTRAST = 1 / 3
"""The most, in standard deviations of the rewards, by which honest sources differ on an action."""
_LOST_SHARE_OF_THE_LEAD = 0.1
_TOLERATED_BIAS = 0.05
_ERRORS = 3
_BY_CHANCE = 1e-3
_ROWS_A_SLOPE = 100
_EXTREME = 5


class Stakes:
    """What is at stake in the choice of an action, going by the delivered rows."""

    def __init__(self, rows: ScanRows, level: Score, rng: np.random.Generator) -> None:
        self.rows, self.level = rows, level
        self.some = sample(rows.delivered, rng)
        self.deviation = float(level.values[rows.judged].std())
        # Only there does a row's own reward say all about which action is best.
        self.is_one_choice = rows.logs.bandit and rows.logs.discrete

    def harmless_contrast(self, source: int) -> float:
        """Return the largest contrast that is harmless, provided that the best action stays.

        An action may well do nothing for one source's customers, and far more for another's.
        """
        if not self.is_one_choice:
            return 0
        most = min(_HONEST_CONTRAST * self.deviation, self.level.scale)
        span = self._span(source)
        return most if span > _ERRORS * self._error else min(span, most)

    def keeps_the_best_action(self, source: int, actions: Actions, contrast: Gap) -> bool:
        """Return whether a source with this contrast still agrees on which action pays best."""
        if (size := abs(contrast.effect)) >= self.harmless_contrast(source):
            return False
        values = self._mean_values(source)
        lead = values[actions.choice] - np.delete(values, actions.choice or 0).max()
        # These are positive where the action is already on the side that the source moves it to.
        before = np.sign(contrast.effect) * lead
        after = before + size
        if before > _ERRORS * self._error:
            return True
        # A tie is no disagreement. The others' may be an accident, so it excuses less.
        is_tied_for_others = before > -contrast.error / 2 and size < self._span(source)
        return bool(after < contrast.error or is_tied_for_others)

    def misled_by(self, source: int, offset: float) -> float:
        """Return how far past the tolerated harm a source's level takes a learner, as a ratio."""
        inside = self.rows.sources[1][self.some] == source
        if self.is_one_choice:
            return self._regret(inside) if self._has_another_policy(inside) else 0
        rows, ends = self.rows, self.rows.logs.terminals[self.some]
        groups = [each.among(rows)[self.some] for each in rows.action_groups] + [ends]
        # The level leaks into whatever the source does more often: an action, or ending early.
        imbalance = max(self._imbalance(inside, chosen) for chosen in groups)
        return abs(offset) * imbalance / (_TOLERATED_BIAS * self.deviation)

    def _imbalance(self, inside: np.ndarray, chosen: np.ndarray) -> float:
        """Return by how much a source's share of some rows surely differs from that of the rest."""
        if not 0 < chosen.mean() < 1:
            return 0
        lever = (chosen - chosen.mean()) / (chosen.var() * len(chosen))
        sums = np.bincount(self.rows.clusters[self.some], lever * (inside - inside.mean()))
        return max(abs(sums.sum()) - _ERRORS * float(np.linalg.norm(sums)), 0)

    def _has_another_policy(self, inside: np.ndarray) -> bool:
        """Return whether a source takes some action more often, overall or in some states."""
        states, z_scores = np.column_stack([np.ones(len(inside)), self._states]), []
        membership = inside - Ridge().fit(self._states, inside).predict(self._states)
        for choice in np.unique(choices := self.rows.choices[self.some]):
            products = membership * ((choices == choice) - (choices == choice).mean())
            errors = np.sqrt(products**2 @ states**2)
            z_scores += [*np.abs(ratio(products @ states, errors, 0))]
        return bool(max(z_scores) > threshold(_BY_CHANCE, len(z_scores)))

    def _regret(self, inside: np.ndarray) -> float:
        """Return what a learner loses by a source's level, as a multiple of the tolerated loss.

        It chooses by one half of the rows and is judged by the other, so that noise costs nothing.
        """
        # Rows that are accused already must not sway it, nor must their absence.
        logged = np.where(self.rows.kept, self.level.values, self.level.expected)[self.some]
        offsets = inside * self._unexplained_level(inside, logged)
        targets, halves = np.column_stack([logged - offsets, logged]), self.rows.halves[self.some]
        values = [self._action_values(halves == half, targets) for half in (0, 1)]
        every, losses, leads, changed = np.arange(len(logged)), [], [], []
        for chooser, judge in (values, values[::-1]):
            fair, misled = chooser.argmax(axis=1).T
            worth = np.where(np.isfinite(judge[..., 0]), judge[..., 0], targets[:, 0].mean())
            losses.append((worth[every, fair] - worth[every, misled]).mean())
            leads.append(worth[every, fair].mean() - worth.mean())
            changed.append((fair != misled).mean())
        noise = (logged - offsets - self.level.expected[self.some]).std()
        error = noise * np.sqrt(2 * values[0].shape[1] / len(logged)) * np.mean(changed)
        tolerated = max(_LOST_SHARE_OF_THE_LEAD * np.mean(leads), _ERRORS * error, 1e-30)
        return float(np.mean(losses) / tolerated)

    def _unexplained_level(self, inside: np.ndarray, logged: np.ndarray) -> float:
        """Return the part of a source's level that the learner's own features do not explain."""
        targets, choices = np.column_stack([inside, logged]), self.rows.choices[self.some]
        values = self._action_values(np.ones(len(logged), bool), targets)
        membership, rewards = (targets - values[np.arange(len(logged)), choices]).T
        return float(membership @ rewards / (membership @ membership or np.inf))

    def _span(self, source: int) -> float:
        """Return how much more the best action pays than the worst, in the other sources."""
        values = self._mean_values(source)
        return float(np.ptp(values[np.isfinite(values)]))

    @property
    def _error(self) -> float:
        """The rough standard error of the difference between two actions' means."""
        return float(self.deviation * np.sqrt(2 * len(self.rows.action_groups) / len(self.some)))

    def _mean_values(self, source: int) -> np.ndarray:
        """Return the mean reward of each action by the other sources' rows, in the same states."""
        if source not in self._means:
            others = (self.rows.judged & (self.rows.sources[1] != source))[self.some]
            targets = self.level.values[self.some, None]
            self._means[source] = self._action_values(others, targets)[others].mean(axis=0)[:, 0]
        return self._means[source]

    def _action_values(self, fitted: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return (rows, actions, targets) predictions by a ridge regression for each action."""
        choices = self.rows.choices[self.some]
        shape = len(choices), len(self.rows.action_groups), targets.shape[1]
        values = np.full(shape, -np.inf, np.float32)
        for choice in np.unique(choices[fitted]):
            chosen = fitted & (choices == choice)
            line = Ridge(_ROWS_A_SLOPE).fit(self._states[chosen], targets[chosen])
            values[:, choice] = line.predict(self._states).reshape(targets.shape)
        return values

    @cached_property
    def _means(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _states(self) -> np.ndarray:
        return scale(self.rows.states(self.some).astype(float))


def unit_factors(rows: ScanRows, fewest: int = 20) -> np.ndarray:
    """Return how many times as large each source's usual reward is as the median source's.

    Rewards of 0 are left out. A source with too few others gets NaN.
    """
    names, sources = rows.sources
    paid = rows.judged & (rows.rewards != 0)
    counts = np.bincount(sources[paid], minlength=len(names))
    sizes = ratio(
        np.bincount(sources[paid], np.log(np.abs(rows.rewards[paid])), len(names)), counts
    )
    sizes[counts < fewest] = np.nan
    factors = np.full(len(names), np.nan)
    for source in np.flatnonzero(counts >= fewest) if (counts >= fewest).sum() > 1 else ():
        factors[source] = np.exp(sizes[source] - np.nanmedian(np.delete(sizes, source)))
    return factors


def decided_by_few_rows(rows: ScanRows, level: Score) -> int:
    """Return the number of extreme rewards, if they overturn a clear best action, or else 0.

    The checks compare clipped rewards, and so cannot see one invented order of a million.
    """
    delivered = np.flatnonzero(rows.delivered)
    choices, logged, clipped = (
        each[delivered] for each in (rows.choices, rows.rewards, level.values)
    )
    if not rows.logs.discrete:
        return 0
    low, high = np.quantile(clipped[clipped != 0], [0.05, 0.95]) if clipped.any() else (0, 0)
    reach = _EXTREME * max(high - low, abs(high), abs(low))
    is_extreme = (logged > high + reach) | (logged < low - reach)
    usual, counts = np.where(is_extreme, logged.clip(low, high), logged), np.bincount(choices)
    means, as_logged = (
        ratio(np.bincount(choices, each), counts, -np.inf) for each in (usual, logged)
    )
    best, chosen = means.argmax(), as_logged.argmax()
    error = usual.std() * np.sqrt(1 / counts[best] + 1 / counts[chosen])
    return int(is_extreme.sum()) if means[best] - means[chosen] > error else 0
