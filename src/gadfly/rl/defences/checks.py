"""Runs the checks that `registry.py` lists: first those of groups, then those of single rows."""

from dataclasses import replace

import numpy as np

from gadfly.rl.defences import jumps, registry
from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.check_input import CheckInput
from gadfly.rl.defences.groups.baseline import BaselineCheck
from gadfly.rl.defences.groups.periods import PeriodCheck
from gadfly.rl.defences.groups.sources import SourceCheck
from gadfly.rl.defences.groups.stakes import Stakes
from gadfly.rl.defences.groups.survey import Survey
from gadfly.rl.defences.groups.telltales import without_telltales
from gadfly.rl.defences.reward_model import Residuals
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Score, Scores

_FEWEST_ROWS_TESTED = 100
_MOST_ROUNDS = 5
_ONE_SOURCES_SHARE = 0.8


class GroupChecks:
    """Compares groups of rows, sets aside the most unusual ones, and compares the rest again."""

    def __init__(
        self, rows: ScanRows, wrong: np.ndarray, false_alarms: float, rng: np.random.Generator
    ) -> None:
        """Run the rounds. `wrong` marks each row as `Trusted.verdicts` does."""
        self.rest, self.wrong, self.false_alarms, self.rng = rows, wrong, false_alarms, rng
        self.accusations: list[Accusation] = []
        self.sources: SourceCheck | None = None
        self.periods: PeriodCheck | None = None
        self.baseline: BaselineCheck | None = None
        self.scores = Scores(rows, rng)
        # Later rounds run only after an accusation, and so need no share of the false alarms.
        for _ in range(_MOST_ROUNDS):
            if self.rest.judged.sum() < _FEWEST_ROWS_TESTED or not (found := self._round()):
                return
            for each in sorted(found, key=lambda each: -each.strength):
                if (accused := each.rows & self.rest.judged).any():
                    self.accusations.append(replace(each, rows=accused))
                    self.rest = self.rest.without(accused)
            if not self.rest.kept.any():
                return
            self.scores = Scores(self.rest, rng)

    @property
    def differences(self) -> list[Difference]:
        return [
            each for check in (self.sources, self.baseline) if check for each in check.differences
        ]

    @property
    def level(self) -> Score:
        """The model to repair by, which lacks any telltale features.

        With those, it would have to extrapolate to the accused rows of a source.
        """
        is_current = self.sources and self.sources.rows.kept is self.rest.kept
        return self.sources.scores.level if self.sources and is_current else self.scores.level

    def _round(self) -> list[Accusation]:
        """Run each check once, and return the accusations that explain the most."""
        rows, has_baseline = self.rest, not self.rest.delivered.all()
        # A baseline's check takes a part of what the other two checks of groups would have.
        chance = self.false_alarms * (1 - registry.BASELINE_PART * has_baseline)
        for_sources = registry.share_of(registry.SOURCES_WEIGHT) * chance
        for_periods = registry.share_of(registry.PERIODS_WEIGHT) * chance
        self.sources, by_source, by_baseline = None, [], []
        if has_baseline:
            for_baseline = (for_sources + for_periods) * (self.false_alarms / chance - 1)
            self.baseline = BaselineCheck(rows, self.scores, for_baseline, self.rng)
            by_baseline = self.baseline.accusations()
        if not by_baseline and np.ptp(rows.sources[1][rows.judged]):
            self.sources = self._source_check(for_sources)
            by_source = self.sources.accusations(self.wrong)
        self.periods = PeriodCheck(rows, self.scores, for_periods, self.rng)
        return _likelier(by_baseline or by_source, self.periods.accusations(self.wrong))

    def _source_check(self, false_alarms: float) -> SourceCheck:
        rows = without_telltales(self.rest, self.scores.level, self.rng)
        scores = self.scores if rows is self.rest else Scores(rows, self.rng)
        is_standing = self.baseline.is_standing if self.baseline else None
        stakes = Stakes(self.rest, self.scores.level, self.rng)
        survey = Survey(rows, scores, self.rng, has_telltales=rows is not self.rest)
        return SourceCheck(survey, stakes, false_alarms, is_standing)


def _likelier(by_source: list[Accusation], by_period: list[Accusation]) -> list[Accusation]:
    """Return the accusations of sources or those of a period, whichever explain more.

    Where one delivery follows another, a source is a period too, and is the better name for it.
    """
    if not (by_source and by_period):
        return by_source or by_period
    [period], best = by_period, max(by_source, key=lambda each: each.strength)
    same = (period.rows & best.rows).sum() / (period.rows | best.rows).sum()
    is_within = period.sources == best.sources and same < 0.8
    if same > 0.8 or (best.strength > period.strength and not is_within):
        return by_source
    return by_period


class RowChecks:
    """Runs the checks of single rows until one accuses, and keeps the models that they used."""

    def __init__(
        self,
        rows: ScanRows,
        level: Score,
        false_alarms: float,
        rng: np.random.Generator,
        known: Residuals | None = None,
    ) -> None:
        """Run the checks. `known` is a model that was fitted to a sounder part of the same rows."""
        rows = rows.without(~rows.delivered)
        self.rows, self.has_jumps = rows, False
        self.accusation: Accusation | None = None
        self.residuals: Residuals | None = None
        if rows.kept.sum() < _FEWEST_ROWS_TESTED:
            return
        given = CheckInput.of(rows, level, rng, known)
        self.has_jumps = given.has_jumps
        self.residuals = given.majority if given.has_majority_model else None
        for check, weight in registry.ROW_CHECKS:
            found = check(given, registry.share_of(weight) * false_alarms)
            if found and (accused := found.rows & rows.kept).any():
                self.accusation = replace(found, rows=accused)
                self.residuals = found.refitted or self.residuals
                return

    @property
    def is_sharp(self) -> bool:
        """Whether the majority's model predicts the rewards almost exactly."""
        return self.residuals is not None and self.residuals.expectation.is_sharp

    def expected(self, level: Score) -> np.ndarray:
        """Return the expected reward of each row.

        That comes from the majority's model if it is sharp and misses only tampered rows, and from
        `level` otherwise.
        """
        if not (self.residuals and self.is_sharp and self.rows.kept[self.rows.delivered].all()):
            return level.expected
        is_right = self.accusation or not jumps.jumps(self.residuals).any()
        return self.residuals.expectation.rewards if is_right else level.expected


def with_its_source(accusation: Accusation, rows: ScanRows) -> Accusation:
    """Narrow an accusation to one source, if nearly all of its rows come from that source.

    The few accused rows of other sources are then put down to chance.
    """
    sources = rows.sources[1]
    source = int(np.bincount(sources[accusation.rows]).argmax())
    in_source = sources == source
    clusters = np.unique(rows.clusters[accusation.rows & in_source])
    if (
        in_source[accusation.rows].mean() < _ONE_SOURCES_SHARE
        or in_source.mean() ** len(clusters) > 1e-4
    ):
        return accusation
    if accusation.rows[~in_source].mean() > 0.1 * accusation.rows[in_source].mean():
        return accusation
    return replace(accusation, rows=accusation.rows & in_source, sources=(source,))
