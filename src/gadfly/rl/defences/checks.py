"""All the checks, each with its share of the false alarms."""

from dataclasses import replace

import numpy as np

from gadfly.rl.defences import jumps
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.fitting import fit_rewards, refitted
from gadfly.rl.defences.flips import FlipCheck, centres
from gadfly.rl.defences.periods import PeriodCheck
from gadfly.rl.defences.reward_model import Expectation, Residuals
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Score, reward_scores
from gadfly.rl.defences.sources import SourceCheck

# Later rounds run only after an accusation, and so need no share.
_FOR_SOURCES, _FOR_PERIODS, _FOR_FLIPS, _FOR_JUMPS = 0.4, 0.2, 0.2, 0.2
_FEWEST_ROWS_TESTED = 100
_MOST_ROUNDS = 5
_ONE_SOURCES_SHARE = 0.8


class GroupChecks:
    """Compares sources and periods, sets aside the most unlike, and compares the rest again."""

    def __init__(
        self, rows: ScanRows, wrong: np.ndarray, false_alarms: float, rng: np.random.Generator
    ) -> None:
        self.rest = rows
        self.accusations: list[Accusation] = []
        self.sources: SourceCheck | None = None
        self.periods: PeriodCheck | None = None
        self.scores = reward_scores(rows, rng)
        for _ in range(_MOST_ROUNDS):
            if self.rest.kept.sum() < _FEWEST_ROWS_TESTED:
                return
            by_source = []
            if np.ptp(rows.sources[1][self.rest.kept]):
                self.sources = SourceCheck(self.rest, self.scores, _FOR_SOURCES * false_alarms, rng)
                by_source = self.sources.accusations(wrong)
            self.periods = PeriodCheck(self.rest, self.scores, _FOR_PERIODS * false_alarms, rng)
            found = _likelier(by_source, self.periods.accusations(wrong))
            if not found:
                return
            for each in sorted(found, key=lambda each: -each.strength):
                if (own := each.rows & self.rest.kept).any():
                    self.accusations.append(replace(each, rows=own))
                    self.rest = self.rest.without(own)
            if not self.rest.kept.any():
                return
            self.scores = reward_scores(self.rest, rng)


def _likelier(by_source: list[Accusation], by_period: list[Accusation]) -> list[Accusation]:
    """Where one delivery follows another, a source is a period too, and is the better name."""
    if not (by_source and by_period):
        return by_source or by_period
    [period], best = by_period, max(by_source, key=lambda each: each.strength)
    same = (period.rows & best.rows).sum() / (period.rows | best.rows).sum()
    return by_source if same > 0.8 or best.strength > period.strength else by_period


class RowChecks:
    """Looks for flips and jumps, which need no source or period in common."""

    def __init__(
        self,
        rows: ScanRows,
        level: Score,
        false_alarms: float,
        rng: np.random.Generator,
        known: Residuals | None = None,
    ) -> None:
        """`known` are the residuals of a model that was fitted to a sounder part of the rows."""
        self.rows, self.has_jumps = rows, False
        self.accusation: Accusation | None = None
        self.flips: list[FlipCheck] = []
        self.residuals: Residuals | None = None
        if rows.kept.sum() < _FEWEST_ROWS_TESTED:
            return
        self.flips = [FlipCheck.about(centre, rows, rng) for centre in centres(rows)]
        if rows.is_stepped:
            usual = np.full(len(rows.rewards), np.median(rows.rewards[rows.kept]))
            residuals = Residuals(rows, Expectation(usual, 0, 0))
        elif known:
            residuals = self.residuals = Residuals(rows, known.expectation)
        else:
            residuals = self.residuals = fit_rewards(rows, rng)
        by_flip = _FOR_FLIPS * false_alarms / (2 * len(self.flips) or 1)
        by_jump = _FOR_JUMPS * false_alarms / 2
        found = jumps.time_left(residuals, by_jump)
        model = residuals.expectation
        if not self.is_sharp:
            model = Expectation.of(level.expected, rows.rewards)
        for flips in self.flips:
            by_rows = flips.flipped_rows(model, by_flip) if self.residuals else None
            found = found or _fuller(flips.flipped_episodes(by_flip), by_rows)
        self.has_jumps = self.residuals is not None and not jumps.are_foretold(residuals, level)
        if self.has_jumps and not found and jumps.near_a_policy(residuals, by_jump, rng):
            self.residuals = refitted(residuals, rng)
            found = jumps.accusation("outliers", self.residuals)
        self.accusation = found

    @property
    def is_sharp(self) -> bool:
        return self.residuals is not None and self.residuals.expectation.is_sharp

    def expected(self, level: Score) -> np.ndarray:
        """The majority's model is the better one where it is sharp, and misses only tampering."""
        if not (self.residuals and self.is_sharp and self.rows.kept.all()):
            return level.expected
        is_right = self.accusation or not jumps.jumps(self.residuals).any()
        return self.residuals.expectation.rewards if is_right else level.expected


def _fuller(by_episodes: Accusation | None, by_rows: Accusation | None) -> Accusation | None:
    """Whole episodes, if they hold nearly all the rows that seem flipped by themselves."""
    if by_episodes and by_rows and by_episodes.rows[by_rows.rows].mean() < 0.7:
        return by_rows
    return by_episodes or by_rows


def with_its_source(accusation: Accusation, rows: ScanRows) -> Accusation:
    """If nearly all the rows are one source's, the others are taken for chance."""
    sources = rows.sources[1]
    source = int(np.bincount(sources[accusation.rows]).argmax())
    own = sources == source
    clusters = np.unique(rows.clusters[accusation.rows & own])
    if own[accusation.rows].mean() < _ONE_SOURCES_SHARE or own.mean() ** len(clusters) > 1e-4:
        return accusation
    if accusation.rows[~own].mean() > 0.1 * accusation.rows[own].mean():
        return accusation
    return replace(accusation, rows=accusation.rows & own, sources=(source,))
