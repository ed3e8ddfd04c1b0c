"""What each reward should be, going by the majority of the other rows, and how far off it is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from gadfly.rl.data.logs import Logs, blocks

FOLDS = 3
_ROWS_A_STRETCH = 1000
Features = Callable[[np.ndarray], np.ndarray]
"""Row numbers to a model's inputs."""
_MOST_ROWS_FITTED = 40_000
_TRUSTED_MAJORITY = 0.6
_USUAL_SHARE = 0.75
_TRIMMING_ROUNDS = 8
_TREE_ROUNDS = 2
_DEVIATIONS_FAR = 6
_SPREADS_FAR = 0.5


@dataclass(frozen=True)
class ScanRows:
    """The logs as a reward model sees them."""

    logs: Logs
    distrusted: np.ndarray | None = None
    """ScanRows that no model may learn from."""

    @cached_property
    def rewards(self) -> np.ndarray:
        return self.logs.rewards.astype(float)

    @cached_property
    def complete(self) -> np.ndarray:
        """Whether the state after the row is known. If not, it is taken to be the row's own."""
        logs = self.logs
        if logs.next_observations is None:
            return ~logs.ends
        # Some files give the next episode's start as the state after a terminal one.
        complete, ends = np.ones(len(logs), bool), np.flatnonzero(logs.terminals)
        usual_start = np.median(logs.observations[np.roll(logs.ends, 1)], axis=0)
        after = logs.next_observations[ends]
        to_start, to_own = (
            np.abs(after - x).sum(1) for x in (usual_start, logs.observations[ends])
        )
        complete[ends] = (to_own <= 3 * to_start) | (logs.episode_lengths[logs.episodes[ends]] == 1)
        return complete

    @property
    def usable(self) -> np.ndarray:
        return self.complete if self.distrusted is None else self.complete & ~self.distrusted

    @cached_property
    def payoffs(self) -> np.ndarray:
        """The last steps of episodes, on which many tasks pay or charge a lump sum."""
        return self.logs.ends & (self.logs.episode_lengths[self.logs.episodes] > 1)

    @cached_property
    def stretches(self) -> np.ndarray:
        """A number for each episode, or for each part of a long one."""
        starts = np.cumsum(self.logs.episode_lengths) - self.logs.episode_lengths
        steps = np.arange(len(self.logs)) - starts[self.logs.episodes]
        return np.cumsum(steps % min(_ROWS_A_STRETCH, len(self.logs) // 30 + 1) == 0) - 1

    @cached_property
    def folds(self) -> np.ndarray:
        """Neighbouring steps look alike, so a model must be judged on other stretches."""
        return self.stretches % FOLDS

    @cached_property
    def steps_left(self) -> np.ndarray:
        return np.flatnonzero(self.logs.ends)[self.logs.episodes] - np.arange(len(self.logs))

    def states(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self.logs.observations[rows], self.logs.terminals[rows]])

    def next_states(self, rows: np.ndarray) -> np.ndarray:
        logs, complete = self.logs, self.complete[rows]
        if logs.next_observations is None:
            following = logs.observations[rows + complete]
        else:
            following = np.where(
                complete[:, None], logs.next_observations[rows], logs.observations[rows]
            )
        return np.column_stack([following, logs.terminals[rows]])

    def features(self, rows: np.ndarray) -> np.ndarray:
        """All that a reward may depend on. Squared actions are there for costs of effort."""
        actions = self.logs.actions[rows]
        return np.hstack(
            [actions, actions**2, self.logs.observations[rows], self.next_states(rows)]
        )


@dataclass(frozen=True)
class Expectation:
    rewards: np.ndarray
    noise: float
    """The deviation of the residuals on rows that fit."""
    spread: float
    """The deviation of the expected rewards."""

    @property
    def tolerance(self) -> float:
        """An error beyond this is both unlike the noise and large enough to matter."""
        least = 1e-4 * float(np.abs(self.rewards).max()) or np.finfo(np.float32).tiny
        return float(max(_DEVIATIONS_FAR * self.noise, _SPREADS_FAR * self.spread, least))

    @classmethod
    def of(cls, expected: np.ndarray, logged: np.ndarray) -> "Expectation":
        return cls(expected, deviation(logged - expected), float(expected.std()))

    def far(self, logged: np.ndarray) -> np.ndarray:
        return np.abs(logged - self.rewards) > self.tolerance


def expected_rewards(rows: ScanRows, rng: np.random.Generator) -> Expectation:
    """A line through the majority, then trees on what it leaves, fitted to the rows that fit.

    Trees alone would learn the tampering too, wherever that is a function of state and action.
    """
    rewards, fitted = rows.rewards, sample(rows.usable, rng)
    line = _trimmed_line(rows.features(fitted), rewards[fitted])
    linear = predicted(line, rows.features, np.arange(len(rewards)))
    expectation = Expectation.of(linear, rewards)
    for _ in range(_TREE_ROUNDS):
        fitting = fitted[~expectation.far(rewards)[fitted]]
        rest = cross_fitted(rows, rows.features, rewards - linear, fitting)
        expectation = Expectation.of(linear + rest, rewards)
    return expectation


def cross_fitted(
    rows: ScanRows, features: Features, targets: np.ndarray, fitted: np.ndarray, **options: Any
) -> np.ndarray:
    """Each row's target, as trees predict it from the `fitted` rows of the other folds."""
    predictions = np.zeros(len(targets))
    for fold in range(FOLDS):
        others, own = fitted[rows.folds[fitted] != fold], np.flatnonzero(rows.folds == fold)
        if len(others) and len(own):
            trees = HistGradientBoostingRegressor(
                learning_rate=0.3, max_iter=30, early_stopping=False, **options
            )
            predictions[own] = predicted(
                trees.fit(features(others), targets[others]), features, own
            )
    return predictions


def predicted(model: Pipeline, features: Features, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([model.predict(features(rows[block])) for block in blocks(len(rows))])


def sample(allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(allowed if allowed.any() else ~allowed)
    return np.sort(rng.permutation(rows)[:_MOST_ROWS_FITTED])


def deviation(residuals: np.ndarray) -> float:
    """A Gaussian's, from the median size, which a minority of any size cannot inflate."""
    return 1.4826 * float(np.median(np.abs(residuals)))


def _trimmed_line(features: np.ndarray, rewards: np.ndarray) -> Pipeline:
    """Least trimmed squares: fit, keep the rows that fit best, and fit again.

    It starts among the usual states. In remote ones, a line can bend to fit any change at no cost.
    """
    features, residuals = features.astype(float), np.abs(rewards - np.median(rewards))
    remoteness = np.abs(RobustScaler().fit_transform(features)).max(axis=1)
    residuals[remoteness > np.quantile(remoteness, _USUAL_SHARE)] = np.finfo(float).max
    for round_ in range(_TRIMMING_ROUNDS + 1):
        kept = residuals <= np.quantile(residuals, _TRUSTED_MAJORITY)
        if round_ == _TRIMMING_ROUNDS:
            kept = residuals <= _DEVIATIONS_FAR * deviation(residuals)
        line = make_pipeline(StandardScaler(), Ridge(1e-3)).fit(features[kept], rewards[kept])
        residuals = np.abs(rewards - line.predict(features))
    return line


@dataclass(frozen=True)
class Residuals:
    rows: ScanRows
    expectation: Expectation

    @cached_property
    def values(self) -> np.ndarray:
        return self.rows.rewards - self.expectation.rewards

    @cached_property
    def far(self) -> np.ndarray:
        return self.expectation.far(self.rows.rewards)

    @cached_property
    def odd(self) -> np.ndarray:
        """Far, and with no innocent explanation at hand."""
        return self.far & self.rows.complete & ~self.rows.payoffs

    @cached_property
    def flipped(self) -> np.ndarray:
        """Whether each reward's negative is the one that was expected."""
        miss = np.abs(self.rows.rewards + self.expectation.rewards)
        return miss < np.minimum(np.abs(self.values) / 4, self.expectation.tolerance)
