"""Tests whether a source's rewards could mislead a learner, beside those of the other sources.

Real sources differ in level, because their customers do, and that alone is only named. A source is
accused if it reports in another unit, if it disagrees about which action pays, or if its level
changes what a learner would choose.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.groups.blame import blamed, likelihood, narrowed
from gadfly.rl.defences.groups.cells import Cells, standing_out
from gadfly.rl.defences.groups.sides import (
    Contrast,
    Measure,
    action_contrast,
    agreement,
    level_of,
)
from gadfly.rl.defences.groups.stakes import Stakes, unit_factors
from gadfly.rl.defences.groups.survey import Survey
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions
from gadfly.rl.defences.scores import mean_deviation
from gadfly.scanning.randomisation import Gap, threshold

_SHARE_FOR_THE_MEAN = 0.6
"""The share of this check's false alarms that goes to the contrasts in the mean reward."""
_SPREAD_OF_LEVELS = 0.5
"""How far the level of a source with other customers may well be off, as a share of the scale."""
_OTHER_UNIT = 7
_UNITS_APART = 4
_TOLERATED_IF_ALIKE, _TOLERATED_IF_UNLIKE = 0.15, 0.75

_Excuse = Literal["harmless", "standing"]
_EXCUSES: tuple[_Excuse, ...] = get_args(_Excuse)


@dataclass(frozen=True)
class Disagreement:
    """A significant difference between a source and the others."""

    source: int
    gap: Gap
    measure: Measure
    description: str
    actions: Actions = ALL_ACTIONS
    likelihood: float = 0
    """The log likelihood that this, and not another disagreement, is the cause of what is seen."""
    is_harmless: bool = False
    score: str = "level"
    """The name of the score in which `gap` was measured."""


class SourceCheck:
    """Decides which of a survey's differences between sources are accused, and which are named."""

    def __init__(
        self,
        survey: Survey,
        stakes: Stakes,
        false_alarms: float,
        is_standing: Callable[[Disagreement], bool] | None = None,
    ) -> None:
        """`is_standing` says whether a disagreement was there in logs that were accepted."""
        self.survey, self.stakes, self.is_standing = survey, stakes, is_standing
        rows, scores = survey.rows, survey.scores
        self.rows, self.scores = rows, scores
        self.differences: list[Difference] = []
        # With two actions, each one's contrast is the other's.
        self.actions_tested = len(rows.action_groups) - (len(rows.action_groups) == 2)
        self.for_the_mean = _SHARE_FOR_THE_MEAN * false_alarms
        self.needed = threshold(self.for_the_mean, len(self.survey.present) * self.actions_tested)
        other_tests = (len(self.survey.cells) - 1) * self.actions_tested + len(scores.leans) + 2
        self.needed_elsewhere = threshold(
            false_alarms - self.for_the_mean, len(self.survey.present) * other_tests
        )

    def accusations(self, wrong: np.ndarray) -> list[Accusation]:
        """Return the accusations of the sources that differ most, and fill in `differences`.

        `wrong` is 1 where a trusted row contradicts the logs, -1 where it agrees, and otherwise 0.
        """
        levels = self.survey.levels(self.needed)
        self.differences = [
            Difference(source, gap.effect)
            for source, gap in levels.items()
            if source not in self.survey.accused
        ]
        searches = (self._other_units, self._other_choices, lambda: self._misleading(levels))
        for search in searches:
            found = [(each, self._excuse(each)) for each in search()]
            if accused := [each for each, excuse in found if excuse is None]:
                return [self._accusation(each, wrong) for each in _leading(accused)]
            for kind in _EXCUSES:
                if excused := [each for each, excuse in found if excuse == kind]:
                    self._name(_leading(excused), kind)
        return []

    def limit(self, source: int, column: int) -> float:
        """Return the least change to a source's mean for one action that would be accused."""
        actions, sides = self.rows.action_groups[column], self.survey.sides(source)
        contrast, cells = self.survey.contrast("level", source, column), self.survey.cells["level"]
        limit = sides.detectable(self.scores.level, actions, contrast.hardest, self.needed)
        if self.survey.is_unlike(source, contrast):
            limit = max(
                limit, self.stakes.harmless_contrast(source) + contrast.hardest.detectable(0)
            )
        # Tampering that goes against one of the source's real contrasts has to undo that first.
        real = cells.contrasts.against_the_rest()
        largest = (np.abs(real.values) - np.sqrt(real.variances))[source].max()
        return limit + max(largest - contrast.hardest.margin, 0)

    def limit_of_noise(self, source: int, column: int) -> float:
        """Return the part of `limit` that is owed to having few rows, or few in similar states."""
        actions, level = self.rows.action_groups[column], self.scores.level
        sides = self.survey.sides(source)
        return sides.detectable(level, actions, sides.contrast(level, actions).gap, self.needed)

    def _other_units(self) -> Iterator[Disagreement]:
        """Yield the sources whose rewards are many times as large or as small as the others'."""
        if self.scores.size is None:
            return
        sizes = np.log(unit_factors(self.rows))
        for source in np.flatnonzero(np.abs(sizes) > np.log(_OTHER_UNIT)).tolist():
            others = np.delete(sizes, source)
            spread = mean_deviation(others[np.abs(others) < np.log(_OTHER_UNIT)])
            gap = self.survey.sides(source).level(self.scores.size)
            if abs(sizes[source]) > _UNITS_APART * spread and gap.strength > self.needed_elsewhere:
                text = "reports its rewards in another unit than the rest"
                yield Disagreement(
                    source, gap, level_of("size"), text, likelihood=abs(sizes[source])
                )

    def _other_choices(self) -> Iterator[Disagreement]:
        """Yield the disagreements about which action pays: in general, or in which states."""
        for name, cells in self.survey.cells.items():
            z_scores = cells.contrasts.against_the_rest().z_scores
            for source, column in standing_out(z_scores):
                yield from self._favouring(name, source, column)
        for name in self.scores.leans:
            slopes = Cells.of(self.rows, self.scores.slope(name), self.rows.judged).levels
            z_scores = slopes.against_the_rest().z_scores.clip(max=0)
            for source, _ in standing_out(z_scores):
                measure = agreement(name, self._tolerated_slope(source))
                if (
                    gap := measure(self.survey.sides(source), self.scores)
                ).strength > self.needed_elsewhere:
                    text = "pays most where the rest pay least, or pays without regard to it"
                    yield Disagreement(source, gap, measure, text, likelihood=gap.strength**2 / 2)

    def _tolerated_slope(self, source: int) -> float:
        """Return the share by which a source's rewards may follow the model less than the rest's.

        Other customers may not respond at all, so there only a reversal misleads one decision.
        """
        if not self.survey.is_unlike(source):
            return _TOLERATED_IF_ALIKE
        return 1 if self.stakes.is_one_choice else _TOLERATED_IF_UNLIKE

    def _favouring(self, name: str, source: int, column: int) -> Iterator[Disagreement]:
        """Yield a disagreement if a source's contrast for one action is significant."""
        contrast = self.survey.contrast(name, source, column)
        actions = self.rows.action_groups[column]
        strength = contrast.gap.strength
        if self.actions_tested < len(self.rows.action_groups):
            # Both actions' contrasts are the same evidence. The likelihood tells them apart.
            strength = max(strength, self.survey.contrast(name, source, 1 - column).gap.strength)
        if not contrast.gap.effect or strength <= self._needed_for(name, source, contrast):
            return
        is_unlike = self.survey.is_unlike(source, contrast)
        in_rewards = self.survey.contrast("level", source, column).gap
        least = is_unlike * _SPREAD_OF_LEVELS * self.scores.named[name].scale
        spread = max(self.survey.cells[name].levels.without([source]).spread(), least)
        yield Disagreement(
            source,
            contrast.gap,
            action_contrast(name, actions),
            "disagrees with the others about which action pays best",
            actions,
            likelihood(contrast, strength, spread),
            is_unlike and self.stakes.keeps_the_best_action(source, actions, in_rewards),
            name,
        )

    def _needed_for(self, name: str, source: int, contrast: Contrast) -> float:
        """Return the z-score that a contrast needs.

        If the action's rewards stand out even before the level is allowed for, the source has been
        singled out. Only sources with a level of their own get so far, so there are fewer tests.
        """
        needed = self.needed if name == "level" else self.needed_elsewhere
        if contrast.plain.strength <= needed:
            return needed
        sources = 1 + self.survey.others_standing_out(name, source)
        return min(
            needed,
            threshold(self.for_the_mean, sources * self.actions_tested * len(self.survey.cells)),
        )

    def _misleading(self, levels: dict[int, Gap]) -> Iterator[Disagreement]:
        """Yield the sources whose level would pass for the merit of what they do more often."""
        for source, gap in levels.items():
            if gap.strength <= self.needed_elsewhere:
                continue
            if source in self.survey.accused:
                if not self.survey.is_unlike(source) and self._is_extreme(source, gap.effect):
                    text = "also pays far from the rest's level in its other rows"
                    yield Disagreement(source, gap, level_of("level"), text)
            elif (harm := self.stakes.misled_by(source, gap.effect)) > 1:
                text = (
                    "pays on another level than the rest, and also takes other actions or ends "
                    "episodes differently, so a learner would credit the level to those choices"
                )
                yield Disagreement(source, gap, level_of("level"), text, likelihood=harm)

    def _is_extreme(self, source: int, offset: float) -> bool:
        """Return whether a level is half a deviation off, or three times as near to a bound."""
        level = self.scores.level
        mean = level.values[self.survey.sides(source).inside].mean()
        is_near = any(3 * abs(mean - bound) < abs(mean - offset - bound) for bound in level.bounds)
        return is_near or abs(offset) > self.stakes.deviation / 2

    def _excuse(self, found: Disagreement) -> _Excuse | None:
        if found.is_harmless:
            return "harmless"
        return "standing" if self.is_standing and self.is_standing(found) else None

    def _name(self, excused: list[Disagreement], kind: _Excuse) -> None:
        """List differences, in place of any that are listed for the same source and actions."""
        listed = {(each.source, each.actions): each for each in self.differences}
        for each in excused:
            sides, level = self.survey.sides(each.source), self.scores.level
            is_whole = each.actions == ALL_ACTIONS
            gap = sides.level(level) if is_whole else sides.contrast(level, each.actions).gap
            listed[each.source, each.actions] = Difference(
                each.source, gap.effect, each.actions, kind
            )
        self.differences = list(listed.values())

    def _accusation(self, found: Disagreement, wrong: np.ndarray) -> Accusation:
        actions = found.actions
        if actions.column is not None:
            actions = narrowed(self.survey.sides(found.source), self.scores.level, actions)
        accusation = Accusation(
            "sources",
            self.survey.sides(found.source).inside & actions.among(self.rows),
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
        is_alike = all(
            getattr(each, at) == getattr(first, at) for at in ("description", "actions", "score")
        )
        if is_alike and each.gap.effect / first.gap.effect > 0.5:
            leading.setdefault(each.source, each)
    return list(leading.values())
