"""Draws rows for a person to check, and bounds how much can still be wrong once they agree.

The rows are drawn one after another, each with a chance in proportion to its weight. If the wrong
rows held a share p of the weight, n draws would miss them all with a chance of at most (1 - p)^n.
"""

from dataclasses import dataclass
from math import ceil, log, log1p
from typing import Self

import numpy as np
from scipy.special import betaincinv

CONFIDENCE = 0.95
_FEWEST_DRAWS, _MOST_DRAWS = 30, 2000
_SPARE_DRAWS = 1.1
"""A few more rows are asked for than the bound needs, so that a borderline bound still holds."""


@dataclass(frozen=True)
class SpotCheck:
    """A random order in which to check some rows, and the share of wrong ones to rule out."""

    order: np.ndarray
    """The numbers of the rows, in the order in which they are drawn."""
    weights: np.ndarray
    """The weight of each row of `order`. They add up to 1."""
    tolerated: float
    """The share of the weight that may still be wrong in rows that count as cleared."""

    @classmethod
    def of(cls, weights: np.ndarray, tolerated: float, luck: np.ndarray) -> Self:
        """Order the rows that have a weight. `luck` holds an exponential draw for each row."""
        rows = np.flatnonzero(weights > 0)
        order = rows[np.argsort(luck[rows] / weights[rows], kind="stable")]
        return cls(order, weights[order] / weights[order].sum(), tolerated)

    @property
    def drawn(self) -> np.ndarray:
        """The rows to check: as many as it takes to rule out the tolerated share."""
        needed = ceil(_SPARE_DRAWS * log(1 - CONFIDENCE) / log1p(-self.tolerated))
        return self.order[: np.clip(needed, _FEWEST_DRAWS, _MOST_DRAWS)]

    def bound(self, confirmed: np.ndarray) -> float:
        """Return an upper confidence bound on the share of the weight that lies in wrong rows.

        `confirmed` says of every row whether it was checked and found right. A drawn row that was
        not confirmed counts as wrong, so rows that a person picked by hand prove next to nothing.
        """
        is_right, draws = confirmed[self.order], len(self.drawn)
        unchecked = float(self.weights[~is_right].sum())
        if not (hits := int(is_right[:draws].sum())):
            return unchecked
        return min(unchecked, float(betaincinv(draws - hits + 1, hits, CONFIDENCE)))

    def is_cleared(self, confirmed: np.ndarray) -> bool:
        return bool(len(self.order)) and self.bound(confirmed) <= self.tolerated
