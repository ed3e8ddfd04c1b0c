"""Sorts episodes into strata, within which a group's episodes are like the others."""

from functools import cached_property
from itertools import chain

import numpy as np
from scipy.stats import chi2
from sklearn.tree import DecisionTreeClassifier

from gadfly.rl.defences.rows import ScanRows

_MOST_CLUSTERS_FITTED = 20_000
_MOST_ACTION_SHARES = 16
_SPLIT_BY_CHANCE = 1e-4


class Strata:
    """Describes each of `rows.source_clusters` by everything but its own rewards."""

    def __init__(self, rows: ScanRows, expected: np.ndarray, rng: np.random.Generator) -> None:
        self.rows, self.expected, self.rng = rows, expected, rng
        self.clusters, self.firsts = rows.source_clusters

    def between(self, inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each cluster's leaf in a tree that tells two sets of clusters apart.

        The second value says how well it can, from 0 for not at all to 1 for perfectly.
        """
        fitted = np.concatenate(
            [
                self.rng.permutation(np.flatnonzero(side))[: _MOST_CLUSTERS_FITTED // 2]
                for side in (inside, outside)
            ]
        )
        gain = chi2.isf(_SPLIT_BY_CHANCE / self._descriptions.shape[1], 1) / (2 * np.log(2))
        tree = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=10,
            max_leaf_nodes=32,
            min_impurity_decrease=gain / len(fitted),
            random_state=0,
        )
        leaves = tree.fit(self._descriptions[fitted], inside[fitted]).apply(self._descriptions)
        first, second = (
            np.bincount(leaves, side) / max(side.sum(), 1) for side in (inside, outside)
        )
        return leaves, float(np.abs(first - second).sum() / 2)

    @cached_property
    def _descriptions(self) -> np.ndarray:
        rows, counts = self.rows, np.bincount(self.clusters)
        states = [rows.logs.observations[:, column] for column in rows.state_columns]
        columns = [self.expected, *states]
        if rows.logs.discrete:
            common = np.argsort(-np.bincount(rows.choices))[:_MOST_ACTION_SHARES]
            columns += [rows.choices == choice for choice in common]
        else:
            columns += [*rows.logs.actions.T, *np.abs(rows.logs.actions.T)]
        starts = [counts, *(each[self.firsts] for each in states)] if counts.max() > 1 else []
        means = (np.bincount(self.clusters, column) / counts for column in columns)
        # Filled a column at a time, since it can be as large as the logs.
        descriptions = np.empty((len(counts), len(columns) + len(starts)), np.float32)
        for index, column in enumerate(chain(means, starts)):
            descriptions[:, index] = column
        return descriptions
