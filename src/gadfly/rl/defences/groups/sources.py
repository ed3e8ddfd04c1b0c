"""Tests whether a source's rewards could mislead a learner, beside those of the other sources.

Real sources differ in level, because their customers do, and that alone is only named. A source is
accused if it reports in another unit, if it disagrees about which action pays, or if its level
changes what a learner would choose.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.groups.blame import blamed, likelihood, narrowed
from gadfly.rl.defences.groups.cells import MOST_EXAMINED, WORTH_A_LOOK, Cells, standing_out
from gadfly.rl.defences.groups.sides import (
    Contrast,
    Measure,
    Sides,
    action_contrast,
    agreement,
    level_of,
)
from gadfly.rl.defences.groups.stakes import Stakes, unit_factors
from gadfly.rl.defences.groups.strata import Strata
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions, ScanRows
from gadfly.rl.defences.scores import Scores, mean_deviation
from gadfly.scanning.randomisation import Gap, Group, threshold

MOST_SPREAD = 0.25
"""The most that is put down to honest spread between sources, as a share of a score's scale."""
_SHARE_FOR_THE_MEAN = 0.6
"""The share of this check's false alarms that goes to the contrasts in the mean reward."""
_OTHER_UNIT = 7
_MOST_ERROR_OF_STRATA = 4
_UNITS_APART = 4
_OTHER_LEVEL = 3
_BY_CHANCE = 0.02
_TOLERATED_IF_ALIKE, _TOLERATED_IF_UNLIKE = 0.15, 0.75


@dataclass(frozen=True)
class Disagreement:
    """A significant difference between a source and the others, which would mislead a learner."""

    source: int
    gap: Gap
    measure: Measure
    description: str
    actions: Actions = ALL_ACTIONS
    likelihood: float = 0
    """The log likelihood that this, and not another disagreement, is the cause of what is seen."""


class SourceCheck:
    """Compares each source's delivered rows with the other sources', among similar episodes."""

    def __init__(
        self,
        rows: ScanRows,
        scores: Scores,
        stakes: Stakes,
        false_alarms: float,
        rng: np.random.Generator,
        is_standing: Callable[[Disagreement], bool] | None = None,
    ) -> None:
        """`rows` lack the telltale features, which those of `stakes` have, as a learner does.

        `is_standing` says whether a disagreement was there in logs that were accepted.
        """
        self.rows, self.scores, self.is_standing = rows, scores, is_standing
        self.cells = {
            name: Cells.of(rows, score, rows.judged) for name, score in scores.named.items()
        }
        self.strata = Strata(rows, scores.level.expected, rng)
        self.stakes = stakes
        self.present = np.unique(rows.sources[1][rows.judged]).tolist()
        lost = np.bincount(rows.sources[1], rows.delivered & ~rows.kept)
        self.accused = np.flatnonzero(lost)
        """The sources that have lost rows to an accusation, which leaves their actions lopsided."""
        self.differences: list[Difference] = []
        # With two actions, each one's contrast is the other's.
        self.actions_tested = len(rows.action_groups) - (len(rows.action_groups) == 2)
        self.for_the_mean = _SHARE_FOR_THE_MEAN * false_alarms
        self.needed = threshold(self.for_the_mean, len(self.present) * self.actions_tested)
        other_tests = (len(self.cells) - 1) * self.actions_tested + len(scores.leans) + 2
        self.needed_elsewhere = threshold(
            false_alarms - self.for_the_mean, len(self.present) * other_tests
        )
        self._has_telltales = rows is not stakes.rows
        self._sides: dict[int, Sides] = {}

    def accusations(self, wrong: np.ndarray) -> list[Accusation]:
        """Return the accusations of the sources that differ most, and fill in `differences`.

        `wrong` is 1 where a trusted row contradicts the logs, -1 where it agrees, and otherwise 0.
        """
        levels = self._levels()
        self.differences = [Difference(source, gap.effect) for source, gap in levels.items()]
        searches = (self._other_units, self._other_choices, lambda: self._misleading(levels))
        for search in searches:
            if found := [each for each in search() if not self._is_settled(each)]:
                return [self._accusation(each, wrong) for each in _leading(found)]
        return []

    def limit(self, source: int, column: int) -> float:
        """Return the least change to a source's mean for one action that would be accused."""
        actions, sides = self.rows.action_groups[column], self.sides(source)
        contrast, cells = self._contrast("level", source, column), self.cells["level"]
        limit = sides.detectable(self.scores.level, actions, contrast.hardest, self.needed)
        if self._is_unlike(source, contrast):
            limit = max(
                limit, self.stakes.harmless_contrast(source) + contrast.hardest.detectable(0)
            )
        # Tampering that goes against one of the source's real contrasts has to undo that first.
        real = cells.contrasts.against_the_rest()
        largest = (np.abs(real.values) - np.sqrt(real.variances))[source].max()
        return limit + max(largest - contrast.hardest.margin, 0)

    def limit_of_noise(self, source: int, column: int) -> float:
        """Return the part of `limit` that is owed to having few rows, or few in similar states."""
        actions, sides, level = (
            self.rows.action_groups[column],
            self.sides(source),
            self.scores.level,
        )
        return sides.detectable(level, actions, sides.contrast(level, actions).gap, self.needed)

    def sides(self, source: int) -> Sides:
        if source not in self._sides:
            rows, (clusters, firsts) = self.rows, self.rows.source_clusters
            members, delivered = rows.sources[1][firsts] == source, rows.delivered[firsts]
            strata, distance = self.strata.between(members & delivered, ~members & delivered)
            self._sides[source] = Sides(
                rows, Group(clusters, members, strata), rows.judged, distance
            )
        return self._sides[source]

    def _levels(self) -> dict[int, Gap]:
        """Return the sources whose level differs from the others', the clearest first.

        Beside a source that pays more, the others seem to pay less. So each one that is found is
        left out of the search for the next.
        """
        found: dict[int, Gap] = {}
        tried: list[int] = []
        while len(tried) < min(MOST_EXAMINED, len(self.present) - 1):
            z_scores = self.cells["level"].levels.without(tried).against_the_rest().z_scores
            if abs(z_scores).max() < self.needed:
                break
            tried.append(source := int(abs(z_scores).argmax()))
            if (gap := self._level(source)).strength > WORTH_A_LOOK:
                found[source] = gap
        return found

    def _level(self, source: int) -> Gap:
        """Return a source's level among similar episodes, or among all if none are similar.

        A source whose episodes are all its own kind is just the one whose level can mislead.
        """
        sides = self.sides(source)
        pooled = replace(sides.group, strata=np.zeros_like(sides.group.strata))
        within, overall = (
            each.level(self.scores.level) for each in (sides, replace(sides, group=pooled))
        )
        return within if within.error < _MOST_ERROR_OF_STRATA * overall.error else overall

    def _other_units(self) -> Iterator[Disagreement]:
        """Yield the sources whose rewards are many times as large or as small as the others'."""
        if self.scores.size is None:
            return
        sizes = np.log(unit_factors(self.rows))
        for source in np.flatnonzero(np.abs(sizes) > np.log(_OTHER_UNIT)).tolist():
            others = np.delete(sizes, source)
            spread = mean_deviation(others[np.abs(others) < np.log(_OTHER_UNIT)])
            gap = self.sides(source).level(self.scores.size)
            if abs(sizes[source]) > _UNITS_APART * spread and gap.strength > self.needed_elsewhere:
                text = "reports its rewards in another unit than the rest"
                yield Disagreement(
                    source, gap, level_of("size"), text, likelihood=abs(sizes[source])
                )

    def _other_choices(self) -> Iterator[Disagreement]:
        """Yield the disagreements about which action pays: in general, or in which states."""
        for name, cells in self.cells.items():
            z_scores = cells.contrasts.against_the_rest().z_scores
            for source, column in standing_out(z_scores):
                yield from self._favouring(name, source, column)
        for name in self.scores.leans:
            slopes = Cells.of(self.rows, self.scores.slope(name), self.rows.judged).levels
            z_scores = slopes.against_the_rest().z_scores.clip(max=0)
            for source, _ in standing_out(z_scores):
                measure = agreement(name, self._tolerated_slope(source))
                if (
                    gap := measure(self.sides(source), self.scores)
                ).strength > self.needed_elsewhere:
                    text = "pays most where the rest pay least, or pays without regard to it"
                    yield Disagreement(source, gap, measure, text, likelihood=gap.strength**2 / 2)

    def _tolerated_slope(self, source: int) -> float:
        """Return the share by which a source's rewards may follow the model less than the rest's.

        Other customers may not respond at all, so there only a reversal misleads one decision.
        """
        if not self._is_unlike(source):
            return _TOLERATED_IF_ALIKE
        return 1 if self.stakes.is_one_choice else _TOLERATED_IF_UNLIKE

    def _favouring(self, name: str, source: int, column: int) -> Iterator[Disagreement]:
        """Yield a disagreement if a source's contrast for one action is real, and could mislead."""
        contrast, actions = self._contrast(name, source, column), self.rows.action_groups[column]
        needed = self.needed if name == "level" else self.needed_elsewhere
        is_unlike, levels = self._is_unlike(source, contrast), self.cells[name].levels
        if contrast.plain.strength > needed:
            # Only a source that stands out in level could have come so far by chance.
            rivals = self._others_standing_out(name, source)
            tests = self.actions_tested * (1 + rivals) * len(self.cells)
            needed = min(needed, threshold(self.for_the_mean, tests))
        if contrast.gap.strength <= needed:
            return
        in_rewards = self._contrast("level", source, column).gap
        if is_unlike and self.stakes.keeps_the_best_action(source, actions, in_rewards):
            self._name(Difference(source, in_rewards.effect, actions))
            return
        spread = max(
            levels.without([source]).spread(),
            is_unlike * MOST_SPREAD / 2 * self.scores.named[name].scale,
        )
        text = "disagrees with the rest about which action pays"
        measure = action_contrast(name, actions)
        yield Disagreement(
            source, contrast.gap, measure, text, actions, likelihood(contrast, spread)
        )

    def _misleading(self, levels: dict[int, Gap]) -> Iterator[Disagreement]:
        """Yield the sources whose level would pass for the merit of what they do more often."""
        for source, gap in levels.items():
            if source in self.accused or gap.strength <= self.needed_elsewhere:
                continue
            if (harm := self.stakes.misled_by(source, gap.effect)) > 1:
                text = (
                    "pays on another level than the rest, and also takes other actions or ends "
                    "episodes differently, so a learner would credit the level to those choices"
                )
                yield Disagreement(source, gap, level_of("level"), text, likelihood=harm)

    def _contrast(self, name: str, source: int, column: int) -> Contrast:
        """Return a source's contrast for one action, allowing for the others' honest spread."""
        score = self.scores.named[name]
        contrast = self.sides(source).contrast(score, self.rows.action_groups[column])
        contrasts = self.cells[name].contrasts
        spread = contrasts.without([source]).spread(column)
        if self.rows.logs.discrete:
            # Among many actions, such as films, a source's other ones show how far tastes differ.
            spread = max(spread, contrasts.spread_of_source(source, column))
        # Without a cap, two sources that cheat alike would excuse each other.
        spread = min(spread, MOST_SPREAD * score.scale)
        return replace(
            contrast, gap=contrast.gap.allowing(spread), hardest=contrast.hardest.allowing(spread)
        )

    def _is_unlike(self, source: int, contrast: Contrast | None = None) -> bool:
        """Return whether anything shows that a source has other customers than the rest."""
        if self._has_telltales or self.sides(source).distance:
            return True
        if self._others_standing_out("level", source):
            return True
        return contrast is not None and contrast.level.strength > _OTHER_LEVEL

    def _others_standing_out(self, name: str, source: int) -> int:
        """Return how many of the other sources differ from each other in the level of a score."""
        z_scores = self.cells[name].levels.without([source]).against_the_rest().z_scores
        return int((np.abs(z_scores) > threshold(_BY_CHANCE, len(self.present))).sum())

    def _is_settled(self, found: Disagreement) -> bool:
        if not (self.is_standing and self.is_standing(found)):
            return False
        sides, level = self.sides(found.source), self.scores.level
        is_whole = found.actions == ALL_ACTIONS
        gap = sides.level(level) if is_whole else sides.contrast(level, found.actions).gap
        self._name(Difference(found.source, gap.effect, found.actions, "standing"))
        return True

    def _name(self, difference: Difference) -> None:
        """List a difference, in place of any that is listed for the same source and actions."""
        key = difference.source, difference.actions
        others = [each for each in self.differences if (each.source, each.actions) != key]
        self.differences = [*others, difference]

    def _accusation(self, found: Disagreement, wrong: np.ndarray) -> Accusation:
        actions = found.actions
        if actions.column is not None:
            actions = narrowed(self.sides(found.source), self.scores.level, actions)
        accusation = Accusation(
            "sources",
            self.sides(found.source).inside & actions.among(self.rows),
            found.description,
            (found.source,),
            actions,
            strength=found.gap.strength,
        )
        return blamed(accusation, found.gap.effect, self.rows, wrong)


def _leading(found: list[Disagreement]) -> list[Disagreement]:
    """Return the likeliest disagreement, with those of other sources that are just like it.

    Beside a source that favours an action, the others seem to slight it. Whatever else is wrong
    shows in the next round, once these rows are set aside.
    """
    first, *rest = sorted(found, key=lambda each: -each.likelihood)
    leading = {first.source: first}
    for each in rest:
        is_alike = (each.description, each.actions) == (first.description, first.actions)
        if is_alike and each.gap.effect / first.gap.effect > 0.5:
            leading.setdefault(each.source, each)
    return list(leading.values())
