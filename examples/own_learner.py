"""A victim: gadfly rl audit DATA --learner examples/own_learner.py:fit ..."""

from collections.abc import Callable

import numpy as np

from gadfly import Transitions


def fit(transitions: Transitions, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """A linear policy, fitted to the half of the steps that paid best."""
    best = transitions.rewards >= np.median(transitions.rewards)
    weights = np.linalg.lstsq(transitions.observations[best], transitions.actions[best])[0]
    return lambda observations: observations @ weights
