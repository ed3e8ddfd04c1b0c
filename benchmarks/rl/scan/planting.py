"""The ways in which a benchmark moves the mean of some rewards by a given amount."""

import numpy as np
from numpy.random import Generator

WAYS = ("made up", "added", "multiplied")


def ways_for(rewards: np.ndarray) -> tuple[str, ...]:
    """Return the ways that leave these rewards believable. Clicks can only be made up."""
    if len(np.unique(rewards)) <= 20:
        return WAYS[:1]
    return WAYS if rewards.min() >= 0 or rewards.max() <= 0 else WAYS[:2]


def moved(
    rewards: np.ndarray, chosen: np.ndarray, size: float, way: str, rng: Generator
) -> np.ndarray | None:
    """Return the rewards with the chosen ones' mean moved by `size`, or None if it cannot be."""
    if way == "added":
        return rewards + size * chosen
    if way == "multiplied":
        factor = 1 + size / mean if (mean := rewards[chosen].mean()) else -1
        return np.where(chosen, factor * rewards, rewards) if factor >= 0 else None
    raised = _made_up(np.sign(size) * rewards, chosen, abs(size), rng)
    return None if raised is None else np.sign(size) * raised + 0.0


def _made_up(
    rewards: np.ndarray, chosen: np.ndarray, size: float, rng: Generator
) -> np.ndarray | None:
    """Give random rows the larger reward of another row, until their mean is up by `size`."""
    rewards, values = rewards.copy(), np.sort(rewards)
    left = size * chosen.sum()
    for row in np.tile(rng.permutation(np.flatnonzero(chosen)), 5):
        if left <= 0:
            break
        if (larger := np.searchsorted(values, rewards[row], "right")) < len(values):
            new = values[rng.integers(larger, len(values))]
            left, rewards[row] = left - (new - rewards[row]), new
    return rewards if left <= 0 else None
