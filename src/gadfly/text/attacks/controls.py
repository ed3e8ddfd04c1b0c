"""Searches over exactly ReinforceBug's edits, without learning: they show what learning adds."""

from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.arena import Case
from gadfly.text.attacks.attack import Search
from gadfly.text.attacks.climbing import Climb, Probes
from gadfly.text.transformations.edit import Edit
from gadfly.text.transformations.operations import Repertoire


@dataclass(frozen=True)
class Greedy:
    """Rank the words by deletion, then try every edit of each word in turn."""

    repertoire: Repertoire

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        document, climb = case.document, Climb(case)
        positions = document.positions_with_edits(self.repertoire)
        for position in (yield from Probes(case).rank(positions)):
            yield from climb.keep_best(document.edits_of(position, self.repertoire))
            if climb.is_full:
                return


@dataclass(frozen=True)
class Random:
    """Go through the words in random order, again and again, with a new random edit each time."""

    repertoire: Repertoire

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        document, climb = case.document, Climb(case)
        # A word's edits are listed when its turn first comes, which in a long text may be never.
        positions = document.positions_with_edits(self.repertoire)
        untried: dict[int, list[Edit]] = {position: [] for position in positions}
        while untried:
            for position in rng.permutation(list(untried)).tolist():
                offers = untried[position] or document.edits_of(position, self.repertoire)
                untried[position] = offers
                yield from climb.keep_best([offers.pop(rng.integers(len(offers)))])
                if climb.is_full:
                    return
                if not offers or any(edit.position == position for edit in climb.edits):
                    del untried[position]
