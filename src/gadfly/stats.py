"""Two-sided 95% intervals for the figures that an audit reports."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]

_UPPER_QUANTILE = 0.975


def rate_interval(hits: int, trials: int) -> Interval:
    """Wilson's interval for a share. It stays honest at 0, at 1 and for few trials."""
    if trials == 0:
        return (0.0, 1.0)
    z = NormalDist().inv_cdf(_UPPER_QUANTILE)
    centre = (hits + z**2 / 2) / (trials + z**2)
    half = z * sqrt(hits * (trials - hits) / trials + z**2 / 4) / (trials + z**2)
    return (0.0 if hits == 0 else centre - half, 1.0 if hits == trials else centre + half)


def paired_rate_interval(gained: int, lost: int, pairs: int) -> Interval:
    """For the difference of two shares on the same items, of which some changed either way.

    Bonett and Price's adjusted Wald interval: it has a width even where none changed.
    """
    up, down = (gained + 1) / (pairs + 2), (lost + 1) / (pairs + 2)
    z = NormalDist().inv_cdf(_UPPER_QUANTILE)
    half = z * sqrt((up + down - (up - down) ** 2) / (pairs + 2))
    return (max(up - down - half, -1.0), min(up - down + half, 1.0))


def mean_interval(values: Sequence[float] | np.ndarray) -> Interval | None:
    """Student's interval for a mean; None for fewer than two values.

    A bootstrap of three seeds can never reach past their range, so it would flatter.
    """
    from scipy.special import stdtrit

    sample = np.asarray(values, dtype=float)
    if len(sample) < 2:
        return None
    half = stdtrit(len(sample) - 1, _UPPER_QUANTILE) * sample.std(ddof=1) / sqrt(len(sample))
    return (float(sample.mean() - half), float(sample.mean() + half))
