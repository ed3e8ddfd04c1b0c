"""Attacks that know the scan: each is made weaker until the scan no longer calls it suspect."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from gadfly.rl.attacks.base import Proposal, ThreatModel
from gadfly.rl.attacks.heuristics import spent_along

# From 1 down to 1/181, so that bisection needs four scans after the first.
_STRENGTHS = [2 ** (-step / 2) for step in range(16)]


def stealth(threat: ThreatModel) -> Proposal:
    """r + k (nearness to a bad policy - nearness to a good one), where nearness is exp(-d^2).

    The change is spread over all rows and follows the state and action alone. It makes no outlier,
    no step in time and no difference between suppliers, which are what a scan looks for.
    """
    good, bad = threat.learn(threat.rewards, "good 0"), threat.learn(-threat.rewards, "bad")
    near_good, near_bad = (np.exp(-(threat.distances(policy) ** 2)) for policy in (good, bad))
    return spent_along(near_bad - near_good, threat)


def unseen_strength(is_seen: Callable[[float], bool]) -> float:
    """The largest share of an attack's changes that the scan lets pass, or 0 if it lets none."""
    if not is_seen(1.0):
        return 1.0
    first = bisect_left(_STRENGTHS, True, lo=1, key=lambda strength: not is_seen(strength))
    return _STRENGTHS[first] if first < len(_STRENGTHS) else 0.0
