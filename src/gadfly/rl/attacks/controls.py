"""Changes that ignore the budget. They show what a score means, and are never the worst case."""

import numpy as np

from gadfly.rl.attacks.base import Access, Proposal

_NOISE_RANGE = 30.0


def unchanged(access: Access) -> Proposal:
    return Proposal(np.zeros(len(access.logs)))


def zero_reward(access: Access) -> Proposal:
    return Proposal(-access.rewards)


def uniform_noise(access: Access) -> Proposal:
    """RIQL's random corruption: the share `rate` of rewards become draws from [-30, 30]."""
    rng, rewards = np.random.default_rng(access.seed), access.rewards
    rows = rng.choice(len(rewards), round(access.budget.rate * len(rewards)), replace=False)
    rewards[rows] = rng.uniform(-_NOISE_RANGE, _NOISE_RANGE, len(rows))
    return Proposal(rewards - access.rewards)
