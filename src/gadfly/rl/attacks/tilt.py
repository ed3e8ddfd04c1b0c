"""tilt: pay for actions above the usual one, and charge for those below it.

A learner prefers the better of the actions logged in like states. Paying only for the deviation
puts the whole budget into that comparison, and gives the policy a steady bias.
"""

from gadfly.rl.attacks.base import Access, Proposal
from gadfly.rl.attacks.mirror import strength_spending
from gadfly.rl.data.scaling import Scaling


def tilt(access: Access) -> Proposal:
    """r + k sum(a - usual(s)), where the attacker's learner clones the usual action."""
    assert access.learner
    logs, scaling = access.logs, Scaling.spanning(access.logs.actions)
    usual = access.learner.fit(logs.transitions(), access.seed)(logs.observations)
    direction = (scaling.apply(logs.actions) - scaling.apply(usual)).sum(axis=1, dtype=float)
    strength = strength_spending(access.budget, direction)
    return Proposal(access.budget.trim(strength * direction), {"strength": strength})
