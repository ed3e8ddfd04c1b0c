"""Compares a delivery with earlier logs that were accepted.

Each source is compared with its own past, which settles how it has always differed from the rest.
All the sources together are compared with theirs, which shows a change that they share.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.groups.blame import likelihood, narrowed
from gadfly.rl.defences.groups.cells import MOST_EXAMINED, Cells, Estimates, standing_out
from gadfly.rl.defences.groups.periods import LEAST_DRIFT
from gadfly.rl.defences.groups.sides import Measure, Sides, action_contrast, agreement, level_of
from gadfly.rl.defences.groups.sources import Disagreement
from gadfly.rl.defences.groups.strata import Strata
from gadfly.rl.defences.groups.survey import MOST_SPREAD
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions, ScanRows
from gadfly.rl.defences.scores import Score, Scores
from gadfly.scanning.randomisation import Gap, Group, threshold

_TOLERATED_SLOPE = 0.3
_MARGIN_OF_A_LEVEL = 0.05
_SURE = 2


@dataclass(frozen=True)
class _Change:
    """A difference between the delivery and the baseline, in one source or, with None, in all."""

    source: int | None
    gap: Gap
    measure: Measure
    actions: Actions = ALL_ACTIONS
    likelihood: float = 0
    """The log likelihood of this change, beside that of a mere change in level."""

    @property
    def z_score(self) -> float:
        """The strength of the evidence, without the margins that differ from test to test."""
        return replace(self.gap, margin=0, spread=0).strength


class BaselineCheck:
    """Compares the delivered rows with the baseline's rows of the same sources."""

    def __init__(
        self, rows: ScanRows, scores: Scores, false_alarms: float, rng: np.random.Generator
    ) -> None:
        self.rows, self.scores = rows, scores
        (clusters, firsts), sources = rows.source_clusters, rows.sources[1]
        delivered = rows.delivered[firsts]
        self.known = np.intersect1d(sources[rows.judged], sources[~rows.delivered])
        leaves, self.distance = Strata(rows, scores.level.expected, rng).between(
            delivered, ~delivered
        )
        # A source that is new, or gone, has no past of its own. Such sources share their strata.
        owners = np.where(np.isin(sources[firsts], self.known), 1 + sources[firsts], 0)
        self.group = Group(clusters, delivered, owners * (leaves.max() + 1) + leaves)
        self.differences: list[Difference] = []
        questions = len(scores.named) * (len(rows.action_groups) + 1) + len(scores.leans)
        self.needed_of_all = threshold(false_alarms / 2, questions)
        self.needed_of_one = threshold(false_alarms / 2, questions * max(len(self.known), 1))

    def accusations(self) -> list[Accusation]:
        """Return the accusation of the clearest change, in a list that may be empty."""
        changes = [*self._contrasts(), *self._levels(), *self._agreements()]
        if not (found := [c for c in changes if c.gap.strength > self._needed(c.source)]):
            return []
        best = max(found, key=lambda change: (change.likelihood, change.z_score))
        # One source's change shows in the whole too, so a source is blamed if it explains more.
        rivals = [c for c in changes if (c.measure, c.actions) == (best.measure, best.actions)]
        best = max(rivals, key=lambda change: change.z_score)
        sides, actions = self.sides(best.source), best.actions
        if actions.column is not None:
            actions = narrowed(sides, self.scores.level, actions)
        sources = self.rows.sources[1]
        accused = sides.inside & actions.among(self.rows) & ~np.isin(sources, self._spared(best))
        named = np.unique(sources[accused]).tolist() if self.rows.logs.sources is not None else []
        return [Accusation("baseline", accused, "", tuple(named), actions, strength=best.z_score)]

    def is_standing(self, found: Disagreement) -> bool:
        """Return whether a source disagreed with the others in the baseline too."""
        if found.source not in self.known:
            return False
        change = found.measure(self.sides(found.source), self.scores)
        is_new = (
            change.effect / found.gap.effect > 0.5 and abs(change.effect) > _SURE * change.error
        )
        return change.error < abs(found.gap.effect) / _SURE and not is_new

    def limit(self, source: int | None, column: int) -> float:
        """Return the least change to the mean for one action that would be accused."""
        if source is not None and (source not in self.known or len(self.known) < 2):
            return np.inf
        sides, score, actions = (
            self.sides(source),
            self.scores.level,
            self.rows.action_groups[column],
        )
        gap = sides.contrast(score, actions).hardest
        return sides.detectable(score, actions, gap, self._needed(source))

    def sides(self, source: int | None) -> Sides:
        """Return the delivered rows of one source, or of all, and the baseline's beside them."""
        compared = self.rows.kept & (source is None or self.rows.sources[1] == source)
        return Sides(self.rows, self.group, compared, self.distance)

    def _needed(self, source: int | None) -> float:
        return self.needed_of_all if source is None else self.needed_of_one

    def _spared(self, shared: _Change) -> list[int]:
        """Return the sources that clearly have no part in a change that the others share."""
        if shared.source is not None or len(self.known) < 2:
            return []
        sizes = np.bincount(self.rows.sources[1])[self.known]
        largest = self.known[np.argsort(-sizes)[:MOST_EXAMINED]].tolist()
        gaps = {source: shared.measure(self.sides(source), self.scores) for source in largest}
        size, sign = abs(shared.gap.effect), np.sign(shared.gap.effect)
        return [
            source
            for source, gap in gaps.items()
            if sign * gap.effect < min(size / 4, size - (_SURE + 1) * gap.error)
        ]

    def _contrasts(self) -> Iterator[_Change]:
        """Yield the changes in which action pays."""
        for name, score in self.scores.named.items():
            now, before = self._cells(score)
            measures = [action_contrast(name, each) for each in self.rows.action_groups]
            for source, column in self._candidates(now.contrasts, before.contrasts):
                actions = self.rows.action_groups[column]
                contrast = self.sides(source).contrast(score, actions)
                seasons = _MARGIN_OF_A_LEVEL * score.scale
                odds = likelihood(contrast, contrast.gap.strength, seasons)
                yield _Change(source, contrast.gap, measures[column], actions, odds)

    def _levels(self) -> Iterator[_Change]:
        """Yield the changes in the level of the rewards, and in their sizes."""
        for name, score in {"level": self.scores.level, "size": self.scores.size}.items():
            if score is None or not len(self.known):
                continue
            (now, before), measure = self._cells(score), level_of(name)
            changes = now.levels.minus(before.levels)
            for source, _ in self._candidates(now.levels, before.levels):
                yield _Change(source, self._level(score, source, changes), measure)

    def _level(self, score: Score, source: int | None, changes: Estimates) -> Gap:
        """Return a change in level, with a margin for what the seasons do to every source."""
        sides = self.sides(source)
        is_known = np.isin(self.rows.sources[1], self.known)
        gap = replace(sides, compared=sides.compared & is_known).level(score)
        if source is None:
            if score is self.scores.level and gap.strength > self.needed_of_all:
                self.differences = [Difference(None, gap.effect, kind="shared")]
            deviation = score.values[score.counted & ~self.rows.delivered].std()
            return replace(gap, margin=gap.margin + LEAST_DRIFT * deviation)
        others = changes.without([source])
        seasonal = float(others.pooled().values[0, 0])
        margin = gap.margin + _MARGIN_OF_A_LEVEL * score.scale
        # A season may move one source by twice as much as the others.
        margin += 2 * abs(seasonal) * (seasonal * gap.effect > 0)
        return replace(gap, margin=margin, spread=min(others.spread(), MOST_SPREAD * score.scale))

    def _agreements(self) -> Iterator[_Change]:
        """Yield the changes in how closely the rewards follow the states and actions."""
        for name in self.scores.leans:
            now, before = self._cells(self.scores.slope(name))
            measure = agreement(name, _TOLERATED_SLOPE)
            for source, _ in self._candidates(now.levels, before.levels):
                gap = measure(self.sides(source), self.scores)
                yield _Change(source, gap, measure, likelihood=gap.strength**2 / 2)

    def _cells(self, score: Score) -> tuple[Cells, Cells]:
        rows = self.rows
        return Cells.of(rows, score, rows.judged), Cells.of(rows, score, ~rows.delivered)

    def _candidates(self, now: Estimates, before: Estimates) -> list[tuple[int | None, int]]:
        """Return the sources, or None for all, and the columns that a quick test finds changed."""
        changes = now.minus(before)
        shared = changes.pooled() if len(self.known) else now.pooled().minus(before.pooled())
        of_all = standing_out(shared.z_scores)
        of_one = standing_out(changes.z_scores)
        return [*((None, column) for _, column in of_all), *(of_one if len(self.known) > 1 else [])]
