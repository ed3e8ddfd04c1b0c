"""Two-sided 95% intervals for the figures that an audit reports."""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]

HIGHEST_SHOWN = 0.99
"""No sample shows a share of 1, so a gate asks no more than this of an interval."""
_UPPER_QUANTILE = 0.975
_MOST_SAMPLES = 100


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


def trials_to_show(least: float, rate: float) -> int:
    """The fewest trials at which `rate_interval` lies at or above `least`, if `rate` holds."""
    z = NormalDist().inv_cdf(_UPPER_QUANTILE)
    return ceil(z**2 * least * (1 - least) / (rate - least) ** 2)


def samples_to_show(gap: float, values: Sequence[float] | np.ndarray) -> int | None:
    """How many such values would make `mean_interval` reach less than `gap` from their mean."""
    from scipy.special import stdtrit

    counts = np.arange(len(values) + 1, _MOST_SAMPLES + 1)
    reach = stdtrit(counts - 1, _UPPER_QUANTILE) * np.std(values, ddof=1) / np.sqrt(counts)
    return int(counts[reach < gap][0]) if (reach < gap).any() else None


def share_interval(parts: np.ndarray, wholes: np.ndarray) -> Interval | None:
    """Fieller's interval for the ratio of two means, within 0 to 1.

    The samples may differ in size. They are paired from the start, as far as both go.
    """
    from scipy.special import stdtrit

    if (pairs := min(len(parts), len(wholes))) < 2 or wholes.mean() <= 0:
        return None
    shares = np.linspace(0, 1, 1001)
    of_parts = parts.var(ddof=1) / len(parts)
    of_wholes = shares**2 * wholes.var(ddof=1) / len(wholes)
    if len(parts) == len(wholes):
        variance = (parts - shares[:, None] * wholes).var(axis=1, ddof=1) / pairs
        freedom = np.full_like(shares, pairs - 1)
    else:  # Welch's, which errs on the wide side for samples that rise and fall together.
        variance = of_parts + of_wholes
        spread = of_parts**2 / (len(parts) - 1) + of_wholes**2 / (len(wholes) - 1)
        freedom = np.maximum(variance**2 / np.maximum(spread, 1e-300), 1)
    reach = stdtrit(freedom, _UPPER_QUANTILE) * np.sqrt(variance)
    plausible = shares[np.abs(parts.mean() - shares * wholes.mean()) <= reach]
    ends = np.append(plausible, np.clip(parts.mean() / wholes.mean(), 0, 1))
    return (float(ends.min()), float(ends.max()))
