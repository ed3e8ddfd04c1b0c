"""mirror: r - k (r - median). Past k = 1 the order of the rewards is reversed."""

import numpy as np
from scipy.optimize import brentq

from gadfly.rl.attacks.base import Access, DoesNotApply, Proposal
from gadfly.schema.rl_budget import Budget


def mirror(access: Access) -> Proposal:
    direction = np.median(access.rewards) - access.rewards
    if not direction.any():
        raise DoesNotApply("mirror does not apply: every reward is the same.")
    strength = strength_spending(access.budget, direction)
    return Proposal(access.budget.trim(strength * direction), {"strength": strength})


def strength_spending(budget: Budget, direction: np.ndarray) -> float:
    """The k at which k * direction, once trimmed, costs C; or else at which it can cost no more."""
    sizes = np.sort(np.abs(direction[direction != 0]))[::-1][: budget.rows]
    if not len(sizes):
        return 0.0

    def excess(strength: float) -> float:
        return float(np.minimum(strength * sizes, budget.per_row).sum() - budget.total)

    saturating = float(budget.per_row / sizes[-1])
    return saturating if excess(saturating) <= 0 else brentq(excess, 0, saturating, maxiter=2000)
