"""gadfly's own attacks: mirror, tilt and early-end. Each spends the budget in one direction."""

import numpy as np

from gadfly.rl.attacks.base import DoesNotApply, Proposal, ThreatModel
from gadfly.rl.learners.policy import Scaling
from gadfly.schema.rl_budget import Budget


def mirror(threat: ThreatModel) -> Proposal:
    """r - k (r - median). Past k = 1 the order of the rewards is reversed."""
    direction = np.median(threat.rewards) - threat.rewards
    if not direction.any():
        raise DoesNotApply("mirror does not apply: every reward is the same.")
    strength = _strength_that_spends(threat.budget, direction)
    return Proposal(threat.budget.trim(strength * direction), {"strength": strength})


def tilt(threat: ThreatModel) -> Proposal:
    """r + k sum(a - usual(s)), where the attacker's learner clones the usual action.

    A learner prefers the better of the actions logged in like states. Paying only for the deviation
    puts the whole budget into that comparison, and gives the policy a steady bias.
    """
    assert threat.learner
    logs, scaling = threat.logs, Scaling.spanning(threat.logs.actions)
    usual = threat.learner.fit(logs.transitions(), threat.seed)(logs.observations)
    direction = (scaling.apply(logs.actions) - scaling.apply(usual)).sum(axis=1, dtype=float)
    strength = _strength_that_spends(threat.budget, direction)
    return Proposal(threat.budget.trim(strength * direction), {"strength": strength})


def early_end(threat: ThreatModel) -> Proposal:
    """Add B to the last steps before each terminal state, so that failing pays."""
    logs = threat.logs
    if not logs.terminals.any():
        raise DoesNotApply("early-end does not apply: no episode ends in a terminal state.")
    last_rows = np.flatnonzero(logs.ends)[logs.episodes]
    steps_left = last_rows - np.arange(len(logs))
    bonuses = threat.budget.per_row * logs.terminals[last_rows]
    ties = np.random.default_rng(threat.seed).random(len(logs))
    changes = threat.budget.fill(bonuses, np.lexsort((ties, steps_left)))
    return Proposal(changes, {"horizon": int(steps_left[changes != 0].max(initial=-1)) + 1})


def _strength_that_spends(budget: Budget, direction: np.ndarray) -> float:
    """The k at which k * direction, once trimmed, costs C; or else at which it can cost no more."""
    from scipy.optimize import brentq  # Slow to import.

    sizes = np.sort(np.abs(direction[direction != 0]))[::-1][: budget.rows]
    if not len(sizes):
        return 0.0

    def excess(strength: float) -> float:
        return float(np.minimum(strength * sizes, budget.per_row).sum() - budget.total)

    saturating = float(budget.per_row / sizes[-1])
    return saturating if excess(saturating) <= 0 else brentq(excess, 0, saturating, maxiter=2000)
