"""Candidates filled by the surrogate alone, for when the posterior sees no way to a flip.

A model that is very sure of a text barely moves until most of the evidence is gone. Practice then
teaches the prior that no edit matters, though the surrogate still knows which words do.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gadfly.text.attacks.reinforcebug.options import Options
from gadfly.text.attacks.reinforcebug.packing import Knapsack
from gadfly.text.constraints.document import Document


def surrogate_only(document: Document, options: Options) -> Iterator[np.ndarray]:
    """By the survey, then by both fits: each word's best option, as many as the limits admit."""
    by_survey, by_edits = options.features[:, :2].T
    for drops in (by_survey, by_survey + by_edits):
        worth = drops / options.costs
        helpful = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0)]
        best = helpful[np.unique(options.positions[helpful], return_index=True)[1]]
        if len(best):
            changes = partial(options.vector_changes, best)
            knapsack = Knapsack(document, options.positions[best], changes)
            [packed] = knapsack.pack(worth[best][None], drops[best], np.inf)
            yield best[packed.picks]
