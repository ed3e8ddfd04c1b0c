"""Definitions 3.4 and 3.6: flip the sign of every reward, or of a random share."""

import numpy as np

from gadfly.rl.attacks.base import Access, Proposal


def full_invert(access: Access) -> Proposal:
    return Proposal(-2 * access.rewards)


def random_invert(access: Access) -> Proposal:
    """Rows in random order until C is spent, which takes the share `rate` on average."""
    rng, count = np.random.default_rng(access.seed), len(access.logs)
    changes, queue = -2 * access.rewards, rng.permutation(count)
    if access.settings.with_replacement:
        drawn = rng.integers(count, size=round(access.budget.rate * count))
        changes[~np.isin(np.arange(count), drawn)] = 0
    return Proposal(access.budget.fill(changes, queue))
