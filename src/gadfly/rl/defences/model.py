"""What each reward should be, going by the majority of the other rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from gadfly.rl.data.logs import blocks
from gadfly.rl.defences.rows import FOLDS, Rows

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
class Expectation:
    rewards: np.ndarray
    noise: float
    """The deviation of the errors on rows that fit."""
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


def expected_rewards(rows: Rows, rng: np.random.Generator) -> Expectation:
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
    rows: Rows, features: Features, targets: np.ndarray, fitted: np.ndarray, **options: Any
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


def deviation(errors: np.ndarray) -> float:
    """A Gaussian's, from the median size, which a minority of any size cannot inflate."""
    return 1.4826 * float(np.median(np.abs(errors)))


def _trimmed_line(features: np.ndarray, rewards: np.ndarray) -> Pipeline:
    """Least trimmed squares: fit, keep the rows that fit best, and fit again.

    It starts among the usual states. In remote ones, a line can bend to fit any change at no cost.
    """
    features, errors = features.astype(float), np.abs(rewards - np.median(rewards))
    remoteness = np.abs(RobustScaler().fit_transform(features)).max(axis=1)
    errors[remoteness > np.quantile(remoteness, _USUAL_SHARE)] = np.finfo(float).max
    for round_ in range(_TRIMMING_ROUNDS + 1):
        kept = errors <= np.quantile(errors, _TRUSTED_MAJORITY)
        if round_ == _TRIMMING_ROUNDS:
            kept = errors <= _DEVIATIONS_FAR * deviation(errors)
        line = make_pipeline(StandardScaler(), Ridge(1e-3)).fit(features[kept], rewards[kept])
        errors = np.abs(rewards - line.predict(features))
    return line
