"""Estimates how much honest groups differ from each other, beyond their sampling noise."""

import numpy as np
from scipy.special import chdtri

_BY_CHANCE = 0.05
_LEAST_FREEDOM = 3


def honest_spread(estimates: np.ndarray, variances: np.ndarray) -> float:
    """Return the standard deviation of a new group's true value about the mean of these groups'.

    Both arrays have a row for each group, and a column for each quantity that was measured. An
    infinite variance marks a missing estimate. This is the random-effects estimate of DerSimonian
    and Laird, widened where the groups are few. It is 0 unless there are enough estimates to show
    that they differ by more than chance.
    """
    weights = 1 / variances
    counts = np.count_nonzero(weights, axis=0)
    weights, estimates = weights[:, counts > 1], estimates[:, counts > 1]
    if not weights.size:
        return 0
    totals, groups = weights.sum(axis=0, keepdims=True), counts[counts > 1].mean()
    means = (weights * estimates).sum(axis=0, keepdims=True) / totals
    scatter, freedom = (weights * (estimates - means) ** 2).sum(), (counts[counts > 1] - 1).sum()
    if freedom < _LEAST_FREEDOM or scatter <= chdtri(freedom, _BY_CHANCE):
        return 0
    variance = (scatter - freedom) / (
        totals - (weights**2).sum(axis=0, keepdims=True) / totals
    ).sum()
    return float(np.sqrt(variance * (1 + 1 / groups) * (1 + 2 / freedom)))
