"""Tests whether similar states and actions pay differently in some period of time."""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from scipy.stats import t as student

from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.groups.cells import ratio
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions, ScanRows
from gadfly.rl.defences.scores import Score, Scores, conditional_mean, episode_effects
from gadfly.scanning.randomisation import POWER, Gap, Group, threshold, usual_step

LEAST_DRIFT = 0.25
"""A gradual change of fewer standard deviations than this is put down to the seasons."""
SHORTEST_PERIOD = 0.2
"""The share of the rows that a change must last for, if the stated limit is to hold."""
_BINS = 48
_BLOCKS = 24
_EDGES_TRIED = 4 * _BLOCKS
_FEWEST_ROWS = 2 * _BLOCKS
_MOST_ACTIONS = 8
_MARGIN = 0.05
_ADDED_NOISE = 1.4
"""The factor by which made-up rewards may raise the noise that hides them."""
_GAIN_OF_AN_END = 1.1
_SHORTEST_START = 0.15
_ROWS_TO_FORETELL = 6000
_BACKFITTING_ROUNDS = 30
_MOST_SOURCES, _ACTIONS_OF_A_SOURCE = 50, 4
_WORTH_A_LOOK = 3
_SHARE_AT_THE_EDGE = 0.6


@dataclass(frozen=True)
class _Change:
    """The period that differs most from the rest, in one score of some actions' rows."""

    source: int | None
    """The source whose rows were searched, or None for all the sources."""
    actions: Actions
    rows: np.ndarray
    """The numbers of the scored rows in the order of time, which `start` and `end` index."""
    start: int
    end: int
    gap: Gap
    is_abrupt: bool
    is_of_the_mean: bool


class PeriodCheck:
    """Looks for a period whose rewards differ from the rest, in all sources or in one.

    Asking for an abrupt change spares trends, seasons, and whatever one day's episodes share.
    """

    def __init__(
        self, rows: ScanRows, scores: Scores, false_alarms: float, rng: np.random.Generator
    ) -> None:
        self.rows, self.rng = rows, rng
        self.order = rows.in_time[rows.kept[rows.in_time]]
        self._marks: dict[Actions, np.ndarray] = {}
        self.scores = [
            replace(score, expected=score.expected + self._source_levels(score.residuals, score))
            for score in (scores.level, scores.size, scores.slope("reward"))
            if score
        ]
        groups = rows.action_groups
        if rows.logs.discrete:
            groups = [groups[choice] for choice in np.argsort(-np.bincount(rows.choices))]
        sizes = np.bincount(rows.sources[1][self.order])
        sources = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_SOURCES)]
        of_all = list(product(self.scores, [ALL_ACTIONS, *groups[:_MOST_ACTIONS]]))
        of_one = list(product(self.scores[:-1], [ALL_ACTIONS, *groups[:_ACTIONS_OF_A_SOURCE]]))
        share = false_alarms / 2 if len(sources) > 1 else false_alarms
        self.needed = threshold(share, len(of_all) * _BINS**2 / 2)
        self.needed_of_one = threshold(share, len(of_one) * len(sources) * _BINS**2 / 2)
        # Neighbouring differences share a block, which leaves two thirds of their freedom.
        self.abrupt = student.isf(false_alarms / len(of_all) / _EDGES_TRIED / 2, 2 * _BLOCKS / 3)
        self.changes = self._changes(None, self.order, of_all)
        for source in sources.tolist() if len(sources) > 1 else ():
            its_rows = self.order[rows.sources[1][self.order] == source]
            self.changes += self._changes(source, its_rows, of_one)

    def accusations(self, wrong: np.ndarray) -> list[Accusation]:
        """Return the accusation of the most unusual period, in a list that may be empty.

        `wrong` is 1 where a trusted row contradicts the logs, -1 where it agrees, and otherwise 0.
        """
        if not (found := [change for change in self.changes if change.is_abrupt]):
            return []
        best = self._widened(max(found, key=lambda change: change.gap.strength))
        inside, rows = self._period(best), self.rows.judged & best.actions.among(self.rows)
        if best.source is not None:
            rows &= self.rows.sources[1] == best.source
        if best.end == len(best.rows):
            # The earlier rewards set the standard, unless they are few or trusted rows differ.
            before, after = ((wrong[rows & side] > 0).any() for side in (~inside, inside))
            is_short = best.start < _SHORTEST_START * best.end
            inside = ~inside if (before if before != after else is_short) else inside
        accused = self.order[(rows & inside)[self.order]]
        return [
            Accusation(
                "change in time",
                rows & inside,
                sources=() if best.source is None else (best.source,),
                actions=best.actions,
                period=(int(accused[0]), int(accused[-1])),
                strength=best.gap.strength,
            )
        ]

    def _widened(self, best: _Change) -> _Change:
        """Return a change to every action in place of `best`, if it explains nearly as much.

        Such a change may be abrupt enough in only one of the actions.
        """
        wider = [c for c in self.changes if (c.source, c.actions) == (best.source, ALL_ACTIONS)]
        whole = max(wider, key=lambda change: change.gap.strength, default=best)
        is_same = self._period(whole)[self._period(best)].mean() > 0.5
        return whole if is_same and whole.gap.strength > 0.9 * best.gap.strength else best

    def drift(self) -> float:
        """Return the size of any significant difference between periods, even a gradual one."""
        drifts = [
            abs(change.gap.effect)
            for change in self.changes
            if change.source is None and change.actions == ALL_ACTIONS and change.is_of_the_mean
        ]
        return max(drifts, default=0)

    def limit(self) -> float:
        """Return the least lasting change to the mean reward that this check would have seen."""
        score, count = self.scores[0], int(SHORTEST_PERIOD * len(self.order))
        residuals, gap = score.residuals[self.order], self._gap(score, self.order, -count, None)
        sure = gap.detectable(self.needed, usual_step(score.values[self.order]) / count / 2)
        # It is then reported if it is abrupt, or else if it is large.
        means = [block.mean() for block in np.array_split(residuals, _BLOCKS)]
        abrupt = (self.abrupt + 2 * POWER) * np.sqrt(np.mean(np.diff(means) ** 2))
        large = LEAST_DRIFT * self.rows.rewards[self.order].std() + 2 * POWER * gap.error
        return float(max(sure, _ADDED_NOISE * min(abrupt, large))) / self._share_left()

    def _share_left(self) -> float:
        """Return the share of a step in time that would remain in the residuals.

        Where the states or the sources tell the time, they explain the rest of the step.
        """
        count, middle = len(self.order), np.zeros(len(self.rows.kept))
        start, end, width = count // 3, 2 * count // 3, count // _BLOCKS
        middle[self.order[start:end]] = 1
        some = self.rows.judged & (self.rng.random(len(middle)) < _ROWS_TO_FORETELL / count)
        left = (middle - conditional_mean(self.rows, middle, some, self.rng))[self.order]
        jumps = [left[at : at + width].mean() - left[at - width : at].mean() for at in (start, end)]
        share = (jumps[0] - jumps[1]) / 2
        for part in np.array_split(self.order, round(1 / SHORTEST_PERIOD)):
            step = np.isin(np.arange(len(middle)), part)
            left = step - self._source_levels(1.0 * step, self.scores[0])
            share = min(share, left[part].mean() - left[self.rows.judged & ~step].mean())
        return float(np.clip(share, 1e-3, 1))

    def _source_levels(self, residuals: np.ndarray, score: Score) -> np.ndarray:
        """Return the level of each row's source, measured against the others at the same time.

        Without this, the place where one source's rows follow another's would pass for a change.
        """
        (names, sources), some = self.rows.sources, self.order[score.counted[self.order]]
        if len(names) < 2 or not len(some):
            return np.zeros(len(residuals))
        cells = sources[some] * _BINS + np.arange(len(some)) * _BINS // len(some)
        counts, sums = (
            np.bincount(cells, each, len(names) * _BINS).reshape(-1, _BINS)
            for each in (None, residuals[some])
        )
        by_time = np.zeros(_BINS)
        for _ in range(_BACKFITTING_ROUNDS):
            levels = ratio(sums.sum(axis=1) - counts @ by_time, counts.sum(axis=1), 0)
            by_time = ratio(sums.sum(axis=0) - levels @ counts, counts.sum(axis=0), 0)
        return levels[sources]

    def _changes(
        self, source: int | None, rows: np.ndarray, series: list[tuple[Score, Actions]]
    ) -> list[_Change]:
        """Return the significant changes among these rows. Each series gives one at most."""
        changes = []
        for score, actions in series:
            some = rows[score.counted[rows] & self._took(actions)[rows]]
            if len(some) >= _FEWEST_ROWS and (change := self._change(source, score, actions, some)):
                changes.append(change)
        return changes

    def _change(
        self, source: int | None, score: Score, actions: Actions, rows: np.ndarray
    ) -> _Change | None:
        residuals = score.residuals[rows]
        start, end, gain = _best_period(residuals)
        if gain <= _WORTH_A_LOOK**2 * residuals.var():
            return None
        start, end = self._exact(rows, start, end, residuals, score.values[rows])
        gap = self._gap(score, rows, start, end)
        if gap.strength <= (self.needed if source is None else self.needed_of_one):
            return None
        is_abrupt = _abruptness(residuals, start, end) > self.abrupt
        change = _Change(source, actions, rows, start, end, gap, is_abrupt, score is self.scores[0])
        if source is None:
            return change
        # No season explains what the other sources do not share, so a plainer step is enough.
        is_abrupt = is_abrupt or _is_a_step(residuals, start, end, self.needed_of_one)
        return None if self._is_shared(change, score) else replace(change, is_abrupt=is_abrupt)

    def _is_shared(self, change: _Change, score: Score) -> bool:
        """Return whether the other sources change by a third as much in the same period."""
        others = self.rows.judged & score.counted & self._took(change.actions)
        others &= self.rows.sources[1] != change.source
        inside = self._period(change)
        during, besides = (score.residuals[others & side] for side in (inside, ~inside))
        if min(len(during), len(besides)) < _FEWEST_ROWS:
            return False
        return bool((during.mean() - besides.mean()) / change.gap.effect > 1 / 3)

    def _took(self, actions: Actions) -> np.ndarray:
        if actions not in self._marks:
            self._marks[actions] = actions.among(self.rows)
        return self._marks[actions]

    def _gap(self, score: Score, rows: np.ndarray, start: int, end: int | None) -> Gap:
        """Compare the rows from `start` to `end` with the others of `rows`."""
        inside = np.zeros(len(self.rows.kept), bool)
        inside[rows[start:end]] = True
        count = 2 * (self.rows.clusters[-1] + 1)
        members, strata = np.arange(count) % 2 == 1, np.zeros(count, int)
        gap = Group(2 * self.rows.clusters + inside, members, strata).gap(
            rows, score.residuals[rows]
        )
        margin = _MARGIN * score.scale + 3 * episode_effects(self.rows, score)
        if not self.rows.has_order_in_time:
            # The file may be sorted by a district, say, so only a large step means anything.
            margin += LEAST_DRIFT * score.values[rows].std()
        return replace(gap, margin=margin)

    def _exact(
        self, rows: np.ndarray, start: int, end: int, *series: np.ndarray
    ) -> tuple[int, int]:
        """Refine a period's edges to the row, by whichever of the series shows the step best.

        An edge between two episodes is preferred to one inside an episode.
        """
        inside = np.zeros(len(rows), bool)
        inside[start:end] = True

        def evidence(values: np.ndarray) -> np.ndarray:
            """Return each row's log likelihood ratio for being inside the period."""
            within, without = values[inside].mean(), values[~inside].mean()
            noise = np.where(inside, values - within, values - without).var()
            return (within - without) * (values - (within + without) / 2) / (noise or 1e-30)

        gains = max(map(evidence, series), key=lambda each: each[inside].mean())
        totals, reach = np.append(0, gains.cumsum()), len(rows) // _BINS
        is_boundary = np.diff(self.rows.logs.episodes[rows], prepend=-1, append=-1) != 0
        bonus = is_boundary * (3 + 0.5 * gains[inside].mean())

        def best(near: int, sign: int, low: int, high: int) -> int:
            places = np.arange(max(near - reach, low), min(near + reach, high) + 1)
            return int(places[(sign * totals[places] + bonus[places]).argmax()])

        start = best(start, -1, 1, end - 1)
        return start, end if end == len(rows) else best(end, 1, start + 1, len(rows) - 1)

    def _period(self, change: _Change) -> np.ndarray:
        """Return whether each row of the logs lies in a change's period, scored or not.

        The period starts with an episode, unless a scored row says otherwise.
        """
        places = np.full(len(self.rows.kept), -1)
        places[self.rows.in_time] = np.arange(len(self.rows.in_time))
        episodes = self.rows.logs.episodes[self.rows.in_time]

        def edge(at: int) -> int:
            if at == len(change.rows):
                return len(places)
            before, after = places[change.rows[at - 1 : at + 1]]
            starts = np.flatnonzero(np.diff(episodes[before : after + 1]))
            return before + 1 + starts[-1] if len(starts) else after

        return (places >= edge(change.start)) & (places < edge(change.end))


def _best_period(residuals: np.ndarray) -> tuple[int, int, float]:
    """Return the start and the end of the period that differs most, and the squares it explains.

    It lasts to the end of the logs, unless an earlier end fits clearly better.
    """
    count = len(residuals)
    edges = np.linspace(0, count, _BINS + 1).astype(int)[1:]
    totals = (residuals - residuals.mean()).cumsum()[edges - 1]
    starts, ends = np.triu_indices(_BINS, 1)
    lengths = edges[ends] - edges[starts]
    gains = (totals[ends] - totals[starts]) ** 2 / (lengths * (1 - lengths / count))
    best = np.where(edges[ends] == count, _GAIN_OF_AN_END * gains, gains).argmax()
    return int(edges[starts[best]]), int(edges[ends[best]]), float(gains[best])


def _abruptness(residuals: np.ndarray, start: int, end: int) -> float:
    """Return the smaller jump at the period's edges, in units of the usual jump between blocks."""
    count, cuts = len(residuals), []
    for low, high in ((0, start), (start, end), (end, count)):
        if high > low:
            parts = max(1, round(_BLOCKS * (high - low) / count))
            cuts += np.linspace(low, high, parts, endpoint=False).astype(int).tolist()
    sizes = np.diff(cuts, append=count)
    means = np.add.reduceat(residuals, cuts) / sizes
    jumps = np.abs(np.diff(means)) / np.sqrt(1 / sizes[1:] + 1 / sizes[:-1])
    at_edge = np.isin(cuts[1:], (start, end))
    usual = np.sqrt(np.mean(jumps[~at_edge] ** 2))
    return float(jumps[at_edge].min() / usual) if usual else np.inf


def _is_a_step(residuals: np.ndarray, start: int, end: int, needed: float) -> bool:
    """Return whether the residuals are level on each side of a period's edges, and jump at them."""
    count, width = len(residuals), 2 * len(residuals) // _BLOCKS
    inside = np.zeros(count, bool)
    inside[start:end] = True
    effect = residuals[inside].mean() - residuals[~inside].mean()
    left, edges = residuals - effect * inside, np.linspace(0, count, _BLOCKS + 1).astype(int)
    scatter = np.std([left[low:high].mean() for low, high in pairwise(edges)], ddof=2)
    error = scatter / np.sqrt(_BLOCKS * inside.var())
    jumps = [
        sign * (residuals[at : at + width].mean() - residuals[max(at - width, 0) : at].mean())
        for at, sign in ((start, 1), (end, -1))
        if at < count
    ]
    return bool(abs(effect) > needed * error and min(jumps / effect) > _SHARE_AT_THE_EDGE)
