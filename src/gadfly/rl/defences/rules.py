"""Parts of the task where the majority's model fails, such as a bonus for an open door."""

import numpy as np

from gadfly.rl.defences.model import Expectation, Features, cross_fitted, sample
from gadfly.rl.defences.rows import Rows
from gadfly.rl.defences.signals import Errors

FEW_LEVELS = 20
_FEWEST_ROWS = 20
_FINE = {"min_samples_leaf": 5}
_LEAST_PURITY = 0.93
_LEAST_COVERAGE = 0.6
_NEARBY_STEPS = (-2, -1, 1, 2)


def with_the_tasks_rules(errors: Errors, rng: np.random.Generator) -> Expectation:
    """A part of the states has a rule of its own if nearly no row there fits the majority.

    An attack's changes depend on chance, on the action or on the time left, and so leave rows
    untouched in like states. Where the rewards have only a few values, a rule may use the action.
    """
    rows, far = errors.rows, errors.far
    features = _telling_features(rows, far, rows.usable, rng)
    if not features and (flipped := far & errors.flipped).sum() >= _FEWEST_ROWS:
        features = _telling_features(rows, far & ~flipped, rows.usable & ~flipped, rng)
    if not features:
        return errors.expectation
    return _extended(rows, errors.expectation, features, sample(rows.usable, rng))


def _telling_features(
    rows: Rows, far: np.ndarray, counted: np.ndarray, rng: np.random.Generator
) -> Features | None:
    if far.sum() < max(_FEWEST_ROWS, len(far) / 400):
        return None
    has_levels = len(np.unique(rows.rewards)) <= FEW_LEVELS
    fitted, best, most = sample(counted, rng), None, 0
    for features in (rows.next_states, rows.states, *[rows.features] * has_levels):
        region = counted & (cross_fitted(rows, features, far.astype(float), fitted, **_FINE) > 0.5)
        inside = (region & far).sum()
        if inside > max(_LEAST_PURITY * region.sum(), _LEAST_COVERAGE * far.sum(), most):
            best, most = features, inside
    return best


def _extended(
    rows: Rows, smooth: Expectation, features: Features, fitted: np.ndarray
) -> Expectation:
    """Medians first, since that part may be tampered with too; then means of the rows that fit."""
    jumps = rows.rewards - smooth.rewards
    far = smooth.far(rows.rewards)
    medians = cross_fitted(rows, features, jumps, fitted[far[fitted]], loss="absolute_error")
    fitting = ~far | (np.abs(jumps - medians) < np.abs(medians) / 2)
    foretold = cross_fitted(rows, features, jumps, fitted[fitting[fitted]], **_FINE)
    # Trees place a threshold only roughly, so a jump may come a step or two early or late.
    nearby = np.stack([foretold, *(np.roll(foretold, steps) for steps in _NEARBY_STEPS)])
    nearest = nearby[np.abs(nearby - jumps).argmin(axis=0), np.arange(len(jumps))]
    rough = Expectation.of(smooth.rewards + foretold, rows.rewards)
    is_mistimed = rough.far(rows.rewards) & (np.abs(nearest - jumps) < rough.tolerance)
    return Expectation.of(smooth.rewards + np.where(is_mistimed, nearest, foretold), rows.rewards)
