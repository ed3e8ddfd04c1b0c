"""The best account of the rewards that the logs alone allow."""

from dataclasses import replace

import numpy as np

from gadfly.rl.defences import signals
from gadfly.rl.defences.model import Expectation, cross_fitted, expected_rewards, sample
from gadfly.rl.defences.rows import Rows
from gadfly.rl.defences.rules import with_the_tasks_rules
from gadfly.rl.defences.signals import Errors

_GOOD_FIT = 0.01
_ROWS_A_VOTE = 100
_LEAST_SIGN = 1e-12


def best_account(rows: Rows, rng: np.random.Generator) -> Errors:
    """Flipped signs can hide the task's rules, so where much is unexplained, sizes get a try."""
    errors = _account(rows, rng)
    if _miss(errors) < _GOOD_FIT * rows.rewards.std() or np.ptp(np.sign(rows.rewards)) < 2:
        return errors
    sizes = _account(replace(rows, logs=rows.logs.with_rewards(np.abs(rows.logs.rewards))), rng)
    if _miss(sizes) > _miss(errors) / 3:
        return errors
    fitted, signs = sample(rows.usable, rng), np.sign(rows.rewards)
    votes = cross_fitted(
        rows, rows.features, signs, fitted, min_samples_leaf=_ROWS_A_VOTE, max_depth=2
    )
    expected = np.copysign(np.maximum(sizes.expectation.rewards, _LEAST_SIGN), votes)
    return Errors(rows, Expectation(expected, sizes.expectation.noise, sizes.expectation.spread))


def _miss(errors: Errors) -> float:
    """The mean error in the rewards' sizes, whatever their signs."""
    return float(np.abs(np.abs(errors.rows.rewards) - np.abs(errors.expectation.rewards)).mean())


def _account(rows: Rows, rng: np.random.Generator) -> Errors:
    errors = Errors(rows, expected_rewards(rows, rng))
    # Falling shows in the state, so that signal could pass for a rule of the task.
    return errors if signals.time_left(errors) else Errors(rows, with_the_tasks_rules(errors, rng))
