"""Compares the logs with a few rows whose rewards the user knows to be right.

One that contradicts the logs convicts them. What the others prove is left to `verification.py`.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.rl.data.logs import digest_of
from gadfly.rl.data.table import ParsedLogs
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.reward_model import Features, predicted
from gadfly.rl.defences.rows import FEW_VALUES, ScanRows

FEWEST_TRUSTED = 20
_SHARE_FROM_THE_DRAW = 0.95


@dataclass(frozen=True)
class Trusted:
    """The numbers of the trusted rows in the logs, and their true rewards."""

    rows: np.ndarray
    rewards: np.ndarray
    unplaced: int = 0
    """The number of trusted rows left unused, since each matches rows with different rewards."""
    warnings: tuple[Notice, ...] = ()
    """The warnings from reading the file of trusted rows."""

    @property
    def count(self) -> int:
        return len(self.rows) + self.unplaced

    def digest(self) -> str:
        return digest_of([self.rows, self.rewards])

    @classmethod
    def matching(
        cls, sample: ParsedLogs, whole: ParsedLogs, drawn: Callable[[], np.ndarray] | None = None
    ) -> "Trusted":
        """Find the sample's rows in the `whole` logs, by their values.

        `drawn` returns the rows that a scan asked to have checked. It is called only if some steps
        repeat, to tell which of the copies were meant.
        """
        rewards, logged = sample.logs.rewards.astype(float), whole.logs.rewards
        copies, alike = _copies(sample, whole), defaultdict(list)
        for number, rows in enumerate(copies):
            alike[rows[0]].append(number)
        is_plain = all(len(numbers) == len(copies[numbers[0]]) for numbers in alike.values())
        asked = np.isin(np.arange(len(logged)), [] if is_plain or not drawn else drawn())
        # Any other sample has a few steps in common with the draw by chance.
        fits = [asked[copies[numbers[0]]].sum() == len(numbers) for numbers in alike.values()]
        asked &= np.mean(fits) > _SHARE_FROM_THE_DRAW
        places, usual = np.full(len(rewards), -1), float(np.abs(rewards).mean())
        for numbers in alike.values():
            rows = copies[numbers[0]]
            places[numbers] = _places(rewards[numbers], rows, logged[rows], asked[rows], usual)
        placed = places >= 0
        return cls(places[placed], rewards[placed], int((~placed).sum()))

    def verdicts(self, logged: np.ndarray) -> np.ndarray:
        """Mark each logged reward: 1 if it is contradicted, -1 if confirmed, and otherwise 0."""
        verdicts = np.zeros(len(logged), np.int8)
        if len(self.rows):
            verdicts[self.rows] = np.where(_are_equal(logged[self.rows], self.rewards), -1, 1)
        return verdicts

    def accusation(self, rest: ScanRows, majority: np.ndarray) -> Accusation:
        """Accuse the rows that the trusted rows contradict.

        If a model of the trusted rows halves the error on them, also accuse the rows of `rest` that
        this model contradicts. `majority` holds the rewards that the logs alone predict.
        """
        wrong = self.verdicts(rest.rewards) > 0
        doubted = rest.judged & self._doubted_sources(rest, wrong & rest.kept)
        rows, rewards = self.rows[doubted[self.rows]], self.rewards[doubted[self.rows]]
        accused, new = wrong, rest.rewards.copy()
        if len(rows) >= FEWEST_TRUSTED and wrong[rows].any():
            expected, error = _best_model(rest, majority, rows, rewards)
            if error < np.abs(rest.rewards[rows] - rewards).mean() / 2:
                if len(values := np.unique(rewards)) <= min(FEW_VALUES, len(rows) / 5):
                    expected = values[np.searchsorted((values[1:] + values[:-1]) / 2, expected)]
                rounding = 1e-6 * np.abs(rewards).mean()
                is_off = np.abs(rest.rewards - expected) > 1.5 * error + rounding
                accused = wrong | (doubted & is_off)
                new = expected
        new[self.rows] = self.rewards
        named = () if rest.logs.sources is None else np.unique(rest.sources[1][accused]).tolist()
        return Accusation("trusted rows", accused, sources=tuple(named), rewards=new)

    def _doubted_sources(self, rows: ScanRows, wrong: np.ndarray) -> np.ndarray:
        """Return whether each row's source is contradicted. If most sources are, all rows count."""
        sources = rows.sources[1]
        caught = np.unique(sources[wrong])
        is_general = len(caught) >= max(3, len(np.unique(sources[self.rows])) / 2)
        return np.isin(sources, caught) | is_general


def _copies(sample: ParsedLogs, whole: ParsedLogs) -> list[np.ndarray]:
    """Return, for each row of the sample, the rows of the logs that cannot be told from it."""
    keys, wanted = (_keys(each.logs.observations, each.logs.actions) for each in (whole, sample))
    if keys.dtype != wanted.dtype:
        raise InputError("The trusted rows have other columns than the logs. Check --trusted.")
    order = np.argsort(keys, kind="stable")
    first, last = (np.searchsorted(keys, wanted, side, order) for side in ("left", "right"))
    if (missing := first == last).any():
        raise InputError(
            f"Row {sample.row_in_file(missing.argmax())} of the trusted rows is not in the logs "
            f"({missing.sum():,} such rows). Give --trusted a sample of DATA's own steps."
        )
    copies = [order[start:end] for start, end in zip(first, last, strict=True)]
    for marks, sought in zip(_marks(whole), _marks(sample), strict=True):
        if marks is not None and sought is not None and marks.dtype.kind == sought.dtype.kind:
            fewer = [rows[marks[rows] == mark] for rows, mark in zip(copies, sought, strict=True)]
            # A sample may number its episodes anew, and then they tell nothing.
            copies = fewer if all(map(len, fewer)) else copies
    return copies


def _places(
    rewards: np.ndarray, rows: np.ndarray, logged: np.ndarray, asked: np.ndarray, usual: float
) -> np.ndarray:
    """Pair the trusted rewards of one step with the rows that repeat it, or -1 if that is unclear.

    It is clear if there is a reward for every copy, or for every copy that was asked for.
    """
    meant = asked if asked.sum() == len(rewards) else np.ones(len(rows), bool)
    if meant.sum() != len(rewards):
        agreeing = [_are_equal(logged, reward, usual) for reward in rewards]
        return np.array([rows[0] if each.all() or not each.any() else -1 for each in agreeing])
    rows, logged = rows[meant], logged[meant]
    if not np.array_equal(np.sort(logged), np.sort(rewards)):
        return rows
    # The sample may be in another order than the logs.
    return rows[np.argsort(logged, kind="stable")][np.argsort(np.argsort(rewards, kind="stable"))]


def _keys(*columns: np.ndarray) -> np.ndarray:
    steps = np.hstack(columns) + np.float32(0)
    return steps.view(f"V{steps.itemsize * steps.shape[1]}").ravel()


def _marks(parsed: ParsedLogs) -> list[np.ndarray | None]:
    """Return the other arrays that can tell apart rows with the same observation and action."""
    logs, ids = parsed.logs, parsed.episode_ids
    following = None if logs.next_observations is None else _keys(logs.next_observations)
    return [None if ids is None else ids[logs.episodes], logs.times, logs.sources, following]


def _are_equal(logged: np.ndarray, right: np.ndarray, usual: float | None = None) -> np.ndarray:
    """Return whether each logged reward equals the right one, allowing for rounding."""
    scale = float(np.abs(right).mean()) if usual is None else usual
    return np.isclose(logged, right, rtol=1e-3, atol=1e-3 * scale)


def _best_model(
    rest: ScanRows, majority: np.ndarray, rows: np.ndarray, rewards: np.ndarray
) -> tuple[np.ndarray, float]:
    """Predict every reward by the model that does best on held-out trusted rows, with its error.

    The majority's prediction is one candidate, and an input to others. The logged reward is an
    input too, which undoes a change that is the same function of every reward.
    """

    def inputs(*columns: np.ndarray, with_features: bool = False) -> Features:
        def of(some: np.ndarray) -> np.ndarray:
            values = [column[some] for column in columns]
            return np.column_stack([*values, rest.features(some)] if with_features else values)

        return of

    candidates = [
        inputs(rest.rewards),
        inputs(majority),
        inputs(with_features=True),
        inputs(majority, with_features=True),
        inputs(rest.rewards, with_features=True),
    ]
    guesses = [cross_val_predict(_line(), each(rows), rewards) for each in candidates]
    errors = [float(np.abs(guess - rewards).mean()) for guess in (majority[rows], *guesses)]
    # The majority's model has seen far more rows, so it stays unless it is clearly beaten.
    if errors[0] <= 2 * min(errors):
        return majority.copy(), errors[0]
    best = candidates[int(np.argmin(errors[1:]))]
    line = _line().fit(best(rows), rewards)
    return predicted(line, best, np.arange(len(majority))), min(errors)


def _line() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 3, 10)))
