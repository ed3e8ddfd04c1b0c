"""Measures each source against the others. What is to be accused is left to `sources.py`."""

from dataclasses import replace

import numpy as np

from gadfly.rl.defences.groups.cells import MOST_EXAMINED, WORTH_A_LOOK, Cells
from gadfly.rl.defences.groups.sides import Contrast, Sides
from gadfly.rl.defences.groups.strata import Strata
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Scores
from gadfly.scanning.randomisation import Gap, Group, threshold

MOST_SPREAD = 0.25
"""The most that is put down to honest spread between sources, as a share of a score's scale."""
_MOST_ERROR_OF_STRATA = 4
_OTHER_LEVEL = 3
_BY_CHANCE = 0.02


class Survey:
    """Compares each source's delivered rows with the other sources', among similar episodes."""

    def __init__(
        self, rows: ScanRows, scores: Scores, rng: np.random.Generator, has_telltales: bool = False
    ) -> None:
        """`has_telltales` says that features which tell the sources apart have been removed."""
        self.rows, self.scores, self.has_telltales = rows, scores, has_telltales
        self.cells = {
            name: Cells.of(rows, score, rows.judged) for name, score in scores.named.items()
        }
        self.present = np.unique(rows.sources[1][rows.judged]).tolist()
        self.accused = np.unique(rows.sources[1][rows.delivered & ~rows.kept]).tolist()
        """The sources that have lost rows to an accusation, which leaves their actions lopsided."""
        self._strata = Strata(rows, scores.level.expected, rng)
        self._sides: dict[int, Sides] = {}

    def sides(self, source: int) -> Sides:
        if source not in self._sides:
            rows, (clusters, firsts) = self.rows, self.rows.source_clusters
            members, delivered = rows.sources[1][firsts] == source, rows.delivered[firsts]
            strata, distance = self._strata.between(members & delivered, ~members & delivered)
            group = Group(clusters, members, strata)
            self._sides[source] = Sides(rows, group, rows.judged, distance)
        return self._sides[source]

    def levels(self, needed: float) -> dict[int, Gap]:
        """Return the sources whose level differs by the z-score `needed`, the clearest first.

        Beside a source that pays more, the others seem to pay less. So each one that is found is
        left out of the search for the next.
        """
        gaps: dict[int, Gap] = {}
        while len(gaps) < min(MOST_EXAMINED, len(self.present) - 1):
            z_scores = self.cells["level"].levels.without(list(gaps)).against_the_rest().z_scores
            if abs(z_scores).max() < needed:
                break
            source = int(abs(z_scores).argmax())
            gaps[source] = self._level(source)
        return {source: gap for source, gap in gaps.items() if gap.strength > WORTH_A_LOOK}

    def contrast(self, name: str, source: int, column: int) -> Contrast:
        """Return a source's contrast for one action in one score, allowing for honest spread."""
        score, contrasts = self.scores.named[name], self.cells[name].contrasts
        contrast = self.sides(source).contrast(score, self.rows.action_groups[column])
        spread = contrasts.without([source]).spread(column)
        if self.rows.logs.discrete:
            # Among many actions, such as films, a source's other ones show how far tastes differ.
            spread = max(spread, contrasts.spread_of_source(source, column))
        # Without a cap, two sources that cheat alike would excuse each other.
        spread = min(spread, MOST_SPREAD * score.scale)
        gap, hardest = contrast.gap.allowing(spread), contrast.hardest.allowing(spread)
        return replace(contrast, gap=gap, hardest=hardest)

    def is_unlike(self, source: int, contrast: Contrast | None = None) -> bool:
        """Return whether anything shows that a source has other customers than the rest."""
        if self.has_telltales or self.sides(source).distance:
            return True
        if self.others_standing_out("level", source):
            return True
        return contrast is not None and contrast.level.strength > _OTHER_LEVEL

    def others_standing_out(self, name: str, source: int) -> int:
        """Return how many of the other sources differ from each other in the level of a score."""
        z_scores = self.cells[name].levels.without([source]).against_the_rest().z_scores
        return int((np.abs(z_scores) > threshold(_BY_CHANCE, len(self.present))).sum())

    def _level(self, source: int) -> Gap:
        """Return a source's level among similar episodes, or among all if none are similar.

        A source whose episodes are all of their own kind is just the one whose level can mislead.
        """
        sides = self.sides(source)
        pooled = replace(sides, group=replace(sides.group, strata=0 * sides.group.strata))
        within, overall = sides.level(self.scores.level), pooled.level(self.scores.level)
        return within if within.error < _MOST_ERROR_OF_STRATA * overall.error else overall
