"""Tests whether a group of rows has other residuals than similar rows outside the group.

A cluster is a set of rows whose values may vary together, such as an episode. The test is a
randomisation test: the residuals stay as they are, and each cluster joins the group anew, with the
chance that its stratum gives it. So values may be rare, heavy-tailed, or correlated within a
cluster.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

POWER = 1.3
"""A change whose mean z-score is this far past the threshold is seen 9 times in 10."""
_WEAK = 2
_TILTS = 2.0 ** np.arange(-4, 4.1, 0.25)


def threshold(false_alarms: float, tests: float) -> float:
    """Return the z-score that keeps so many two-sided tests within `false_alarms` (Bonferroni)."""
    return float(-ndtri(false_alarms / tests / 2))


@dataclass(frozen=True)
class Gap:
    """How far a group lies from the rest, and how far chance alone would put it."""

    effect: float
    chances: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The chance that each cluster joins the group."""
    terms: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The amount that each cluster adds to the effect if it joins."""
    scatter: float = np.inf
    """The standard error that the clusters' own scatter implies (the sandwich estimate)."""
    spread: float = 0
    """The standard deviation of a further, Gaussian error, such as honest groups' differences."""
    margin: float = 0
    """The size of effect that is excused, however significant it is."""
    slack: float = 1.5
    """How far the z-score may exceed the one that `scatter` gives."""

    @cached_property
    def error(self) -> float:
        """The standard error of the effect. It is infinite if there is nothing to compare."""
        if not np.isfinite(self.scatter):
            return np.inf
        return float(np.sqrt(self.chances * (1 - self.chances) @ self.terms**2 + self.spread**2))

    @cached_property
    def strength(self) -> float:
        """The z-score of the amount by which the effect exceeds the margin."""
        excess = abs(self.effect) - self.margin
        if excess <= 0 or not self.error:
            return 0
        if excess / self.error < _WEAK:
            return excess / self.error
        # The group's clusters may be noisier than the strata show. Their own scatter checks that.
        scatter = np.hypot(self.scatter, self.spread)
        by_scatter = excess / scatter + self.slack if scatter else np.inf
        return float(min(self._saddlepoint(excess), by_scatter))

    def minus(self, other: "Gap", factor: float = 1) -> "Gap":
        """Return this gap less a multiple of another, which was measured on other rows."""
        return Gap(
            self.effect - factor * other.effect,
            np.append(self.chances, other.chances),
            np.append(self.terms, -factor * other.terms),
            float(np.hypot(self.scatter, factor * other.scatter)),
            float(np.hypot(self.spread, factor * other.spread)),
        )

    def noisier(self, factor: float) -> "Gap":
        """Return the gap of a group that is known to be so many times as noisy as the rest."""
        return replace(self, terms=factor * self.terms, spread=factor * self.spread)

    def allowing(self, spread: float) -> "Gap":
        """Return the gap of a group that may honestly differ by this standard deviation."""
        return replace(self, spread=float(np.hypot(self.spread, spread)))

    def detectable(self, needed: float, added_variance: float = 0) -> float:
        """Return the least effect that would reach the z-score `needed` 9 times in 10.

        Tampering brings noise of its own: `added_variance` for each unit of the effect.
        """
        z_squared = (needed + POWER) ** 2
        half = z_squared * added_variance / 2
        variance = self.error**2 + added_variance * self.margin
        return float(self.margin + half + np.sqrt(half**2 + z_squared * variance))

    def _saddlepoint(self, excess: float) -> float:
        """Return a z-score for `excess` that allows for skewed and heavy-tailed residuals.

        It is sqrt(2 max(t x - K(t))), where K is the cumulant function of the group's random sum.
        """
        mixed = (self.chances > 0) & (self.chances < 1)
        chances, terms = self.chances[mixed], np.sign(self.effect) * self.terms[mixed] / self.error
        gaussian, best = excess / self.error, 0.0
        outside, inside, mean = np.log1p(-chances), np.log(chances), chances @ terms
        # The best tilt is near the Gaussian one, so the search walks outward from there.
        for tilts in (_TILTS[_TILTS >= 1], _TILTS[_TILTS < 1][::-1]):
            previous = -np.inf
            for tilt in gaussian * tilts:
                cumulant = np.logaddexp(outside, inside + tilt * terms).sum() - tilt * mean
                rate = tilt * gaussian - cumulant - (tilt * self.spread / self.error) ** 2 / 2
                if rate < previous or 0 < rate < best:
                    break
                previous, best = rate, max(best, rate)
        return min(gaussian, np.sqrt(2 * best))


def gap_of(sums: np.ndarray, sizes: np.ndarray, members: np.ndarray, strata: np.ndarray) -> Gap:
    """Return how much higher a row's residual is inside a group than outside it, within strata.

    Each array has an entry for each cluster: the sum of its residuals, its number of rows, whether
    it is in the group, and the number of its stratum.
    """

    def in_stratum(values: np.ndarray) -> np.ndarray:
        return np.bincount(strata, values)[strata]

    if not len(sums):
        return Gap(0)
    rows, clusters = in_stratum(sizes), np.bincount(strata)[strata]
    leverage = members - in_stratum(sizes * members) / rows
    if (weight := (sizes * leverage)[members].sum()) <= 1e-9 * sizes.sum():
        return Gap(0)
    centred = sums - sizes * in_stratum(sums) / rows
    effect = float(centred[members].sum() / weight)
    scatter = np.linalg.norm(leverage * (centred - effect * sizes * leverage)) / weight
    # Centring shrinks the sums of a small stratum, which this undoes.
    terms = centred * np.sqrt(clusters / np.maximum(clusters - 1, 1)) / weight
    return Gap(effect, in_stratum(members) / clusters, terms, float(scatter))


@dataclass(frozen=True)
class Group:
    """A set of clusters, such as one source's episodes, that is compared with all the others."""

    clusters: np.ndarray
    """The number of each row's cluster."""
    members: np.ndarray
    """Whether each cluster is in the group."""
    strata: np.ndarray
    """The number of each cluster's stratum."""

    def gap(self, rows: np.ndarray, residuals: np.ndarray, along: np.ndarray | None = None) -> Gap:
        """Compare the group's mean residual with the rest's, on the numbered `rows`.

        With `along`, compare the slopes of the residuals on those values instead.
        """
        clusters, count = self.clusters[rows], len(self.members)
        sizes = np.bincount(clusters, None if along is None else along**2, count)
        sums = np.bincount(clusters, residuals if along is None else residuals * along, count)
        seen = np.flatnonzero(sizes)
        return gap_of(sums[seen], sizes[seen], self.members[seen], self.strata[seen])

    def gaussian_gap(self, rows: np.ndarray, residuals: np.ndarray, deviation: float) -> Gap:
        """Compare the means of independent Gaussian residuals whose `deviation` is known.

        On a handful of rows this can be far surer than any reassignment of those few.
        """
        if not np.isfinite((gap := self.gap(rows, residuals)).error):
            return gap
        weight = gap.chances @ (1 - gap.chances)
        return Gap(gap.effect, scatter=0, spread=deviation / float(np.sqrt(weight)))


def usual_step(values: np.ndarray) -> float:
    """Return the variance that made-up values add for each unit by which they raise the sum.

    A made-up value is taken to be another row's. So this is 1 for clicks, and large for amounts
    with a heavy tail.
    """
    ordered, count = np.sort(values), len(values)
    mean_distance = 2 * (2 * np.arange(count) - count + 1) @ ordered / count**2
    return float(2 * values.var() / mean_distance) if np.ptp(values) else 0
