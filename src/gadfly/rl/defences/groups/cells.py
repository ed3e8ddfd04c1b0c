"""A quick table of each source's residuals for each action, which shows where to look closely."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Score
from gadfly.scanning.spread import honest_spread

MOST_EXAMINED = 16
WORTH_A_LOOK = 2.3
_ROWS_OF_THE_USUAL_NOISE = 30
_SOURCES_FOR_AN_ACTIONS_SPREAD = 4


@dataclass(frozen=True)
class Estimates:
    """Values with their variances. Each array has a row for each source."""

    values: np.ndarray
    variances: np.ndarray
    """An infinite variance marks a value that the logs do not give."""

    def minus(self, other: "Estimates") -> "Estimates":
        return Estimates(self.values - other.values, self.variances + other.variances)

    def without(self, sources: list[int]) -> "Estimates":
        variances = self.variances.copy()
        variances[sources] = np.inf
        return Estimates(self.values, variances)

    def pooled(self) -> "Estimates":
        """Return the weighted mean of all the sources, as a single row."""
        weights = 1 / self.variances
        totals = weights.sum(axis=0, keepdims=True)
        sums = (weights * self.values).sum(axis=0, keepdims=True)
        return Estimates(ratio(sums, totals, 0), ratio(1, totals))

    def against_the_rest(self) -> "Estimates":
        """Return how far each source lies from the weighted mean of the others."""
        totals, sums = (
            each.sum(axis=0, keepdims=True) - each
            for each in (1 / self.variances, self.values / self.variances)
        )
        return self.minus(Estimates(ratio(sums, totals, 0), ratio(1, totals)))

    @property
    def z_scores(self) -> np.ndarray:
        return self.values / np.sqrt(self.variances)

    def spread(self, column: int = 0) -> float:
        """Return how much the sources honestly differ: in all columns, or in this one if more."""
        # The contrasts of a source add up to nothing, so the last one says nothing new.
        free = slice(max(self.values.shape[1] - 1, 1))
        pooled = honest_spread(self.values[:, free], self.variances[:, free])
        if np.isfinite(self.variances[:, column]).sum() < _SOURCES_FOR_AN_ACTIONS_SPREAD:
            return pooled
        return max(pooled, honest_spread(self.values[:, [column]], self.variances[:, [column]]))

    def spread_of_source(self, source: int, column: int) -> float:
        """Return how much a source differs from the rest in all the columns but this one."""
        apart = self.against_the_rest()
        values, variances = (
            np.delete(each[source], column) for each in (apart.values, apart.variances)
        )
        return honest_spread(values[:, None], variances[:, None])


@dataclass(frozen=True)
class Cells:
    """Each source's mean residuals, without strata. Columns follow `ScanRows.action_groups`."""

    counts: np.ndarray
    levels: Estimates
    """The mean over all the actions, in a single column."""
    contrasts: Estimates
    """The mean for each action, less the mean for the source's other actions."""

    @classmethod
    def of(cls, rows: ScanRows, score: Score, among: np.ndarray) -> Self:
        """Tabulate the rows that `among` marks and that have this score."""
        counted = among & score.counted
        whole = _totals(rows, score, np.flatnonzero(counted))
        parts = [_totals(rows, score, some[counted[some]]) for some in rows.action_rows]
        all_counts, all_sums, all_squares = (each[:, None] for each in whole)
        counts, sums, squares = (np.column_stack(each) for each in zip(*parts, strict=True))
        usual = max(all_squares.sum() / max(all_counts.sum(), 1), 1e-30)
        # A source with few rows is taken to be as noisy as the others.
        prior = _ROWS_OF_THE_USUAL_NOISE
        noise = np.maximum((all_squares + prior * usual) / (all_counts + prior), usual / 4)
        by_action = (squares.sum(axis=0) / usual + prior) / (counts.sum(axis=0) + prior)
        inside = Estimates(ratio(sums, counts, 0), ratio(noise * by_action[None], counts))
        rest = all_counts - counts
        outside = Estimates(ratio(all_sums - sums, rest, 0), ratio(noise, rest))
        levels = Estimates(ratio(all_sums, all_counts, 0), ratio(noise, all_counts))
        return cls(counts, levels, inside.minus(outside))


def _totals(rows: ScanRows, score: Score, some: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each source's number of rows, sum of residuals, and sum of squares by cluster."""
    (names, sources), (clusters, firsts) = rows.sources, rows.source_clusters
    residuals = score.residuals[some]
    counts, sums = (np.bincount(sources[some], each, len(names)) for each in (None, residuals))
    by_cluster = np.bincount(clusters[some], residuals - ratio(sums, counts, 0)[sources[some]])
    return counts, sums, np.bincount(sources[firsts[: len(by_cluster)]], by_cluster**2, len(names))


def ratio(above: np.ndarray | float, below: np.ndarray, otherwise: float = np.inf) -> np.ndarray:
    """Divide, and give `otherwise` where the divisor is 0."""
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)


def standing_out(z_scores: np.ndarray) -> list[tuple[int, int]]:
    """Return the row and column of the largest z-scores, which are worth a closer look."""
    sizes = np.abs(z_scores).ravel()
    places = np.argsort(-sizes, kind="stable")[:MOST_EXAMINED]
    return [divmod(int(at), z_scores.shape[1]) for at in places if sizes[at] > WORTH_A_LOOK]
