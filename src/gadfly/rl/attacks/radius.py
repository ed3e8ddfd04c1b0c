"""The adversarial reward of Algorithm 2, and the radius d at which it spends the budget."""

from dataclasses import dataclass

import numpy as np

from gadfly.schema.rl_budget import Budget


@dataclass(frozen=True)
class Regions:
    """Where each row stands. A distance is infinite where that half of the attack is off."""

    to_good: np.ndarray  # (N,) distance from the logged action to the nearest good policy's
    to_bad: np.ndarray  # (N,) the same for the bad policy
    penalties: np.ndarray  # (N,) what a row loses in the good region, 0 or more
    bonus: float  # Delta 1

    def changes(self, radius: float) -> np.ndarray:
        """+Delta1 (1 - to_bad / d) within d of the bad policy, else -penalty within d of a good."""
        changes = np.where(self.to_good <= radius, -self.penalties, 0.0)
        bad = self.to_bad <= radius
        changes[bad] = self.bonus * (1 - self.to_bad[bad] / (radius or 1))
        return changes

    def spend(self, budget: Budget, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """The largest radius within the budget, and its changes.

        Where rows tie at that radius and the budget cannot pay for all, a random part is taken.
        """
        radius = self._largest_radius(budget)
        tied = np.flatnonzero(np.minimum(self.to_good, self.to_bad) == radius)
        return radius, budget.fill(self.changes(radius), rng.permutation(tied))

    def _largest_radius(self, budget: Budget) -> float:
        # The cost falls when a row passes from the good region to the bad one, so bisection could
        # stop short. Instead, cost every radius at which some row enters a region.
        nearest = np.minimum(self.to_good, self.to_bad)
        radii, places = np.unique(np.concatenate([nearest, self.to_bad, [0]]), return_inverse=True)
        radii, (any_region, bad_region) = radii[np.isfinite(radii)], places[:-1].reshape(2, -1)

        def within(entered: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(entered, values, minlength=len(radii) + 1)[:-1].cumsum()

        bad_rows, bad_distance = within(bad_region), within(bad_region, self.to_bad)
        penalty = within(any_region, self.penalties) - within(bad_region, self.penalties)
        bonus = self.bonus * (bad_rows - bad_distance / np.where(radii > 0, radii, 1))
        affordable = (penalty + bonus <= budget.total) & (within(any_region) <= budget.rows)
        if not affordable.any():
            return 0.0
        last = np.flatnonzero(affordable)[-1]
        # Up to the next such radius only the bonuses grow: solve for where they use up C.
        following = radii[last + 1] if last + 1 < len(radii) else np.inf
        slack = bad_rows[last] - (budget.total - penalty[last]) / self.bonus
        radius = min(following, bad_distance[last] / slack if slack > 0 else np.inf)
        return float(max(radius, radii[last]) if np.isfinite(radius) else radii[last])
