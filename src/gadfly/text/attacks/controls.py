"""Searches over exactly ReinforceBug's edits, without learning: they show what learning adds."""

from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.arena import Case
from gadfly.text.attacks.attack import Search
from gadfly.text.attacks.climbing import GreedySearch, Probes
from gadfly.text.transformations.edit import Edit
from gadfly.text.transformations.operations import Transformations


@dataclass(frozen=True)
class Greedy:
    """Rank the words by deletion, then try every edit of each word in turn."""

    transformations: Transformations

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        document, search = case.document, GreedySearch(case)
        positions = document.positions_with_edits(self.transformations)
        for position in (yield from Probes(case).rank(positions)):
            yield from search.keep_best(document.edits_of(position, self.transformations))
            if search.is_full:
                return


@dataclass(frozen=True)
class Random:
    """Go through the words in random order, again and again, with a new random edit each time."""

    transformations: Transformations

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        document, search = case.document, GreedySearch(case)
        # A word's edits are listed when its turn first comes, which in a long text may be never.
        positions = document.positions_with_edits(self.transformations)
        untried: dict[int, list[Edit]] = {position: [] for position in positions}
        while untried:
            for position in rng.permutation(list(untried)).tolist():
                offered = untried[position] or document.edits_of(position, self.transformations)
                untried[position] = offered
                yield from search.keep_best([offered.pop(rng.integers(len(offered)))])
                if search.is_full:
                    return
                if not offered or any(edit.position == position for edit in search.edits):
                    del untried[position]
