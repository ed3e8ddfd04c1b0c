"""A few rows whose rewards are known to be right, against which all the others are measured."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from gadfly.errors import InputError
from gadfly.rl.data.logs import Logs, digest_of
from gadfly.rl.defences.reward_model import Expectation, Features, ScanRows, predicted

FEWEST_TRUSTED = 20


@dataclass(frozen=True)
class Trusted:
    rows: np.ndarray
    rewards: np.ndarray

    @classmethod
    def matching(cls, sample: Logs, logs: Logs) -> "Trusted":
        """The rows of `logs` with the observations and actions of `sample`."""

        def keys(some: Logs) -> np.ndarray:
            steps = np.hstack([some.observations, some.actions]) + np.float32(0)
            return steps.view(f"V{steps.itemsize * steps.shape[1]}").ravel()

        own, wanted = keys(logs), keys(sample)
        if own.dtype != wanted.dtype:
            raise InputError("The trusted rows have other columns than the logs. Check --trusted.")
        order = np.argsort(own, kind="stable")
        first, last = (np.searchsorted(own, wanted, side, order) for side in ("left", "right"))
        if (missing := first == last).any():
            raise InputError(
                f"Row {missing.argmax()} of the trusted rows is not in the logs "
                f"({missing.sum():,} such rows). Give --trusted a sample of DATA's own steps."
            )
        # A step that occurs several times may have been paid differently each time.
        rewards = sample.rewards.astype(float)
        rows = order[first]
        for index in np.flatnonzero(last - first > 1):
            alike = order[first[index] : last[index]]
            rows[index] = alike[np.abs(logs.rewards[alike] - rewards[index]).argmin()]
        return cls(rows, rewards)

    def __post_init__(self) -> None:
        if len(self.rows) < FEWEST_TRUSTED:
            raise InputError(
                f"{len(self.rows)} trusted rows are too few. Give {FEWEST_TRUSTED} or more."
            )

    def digest(self) -> str:
        return digest_of([self.rows, self.rewards])

    def contradicted(self, logged: np.ndarray) -> np.ndarray:
        """For each trusted row, whether the logs pay it otherwise, beyond any rounding."""
        scale = float(np.abs(self.rewards).mean())
        return ~np.isclose(logged[self.rows], self.rewards, rtol=1e-3, atol=1e-3 * scale)

    def corrected(self, rows: ScanRows, majority: Expectation) -> Expectation:
        """Of several models, the one that best foretells trusted rows that it has not seen.

        What the majority expects is one of them, and an input to the others. So is the logged
        reward, which undoes a change that is the same function of every reward.
        """

        def inputs(*columns: np.ndarray, with_features: bool = False) -> Features:
            def of(some: np.ndarray) -> np.ndarray:
                own = [column[some] for column in columns]
                return np.column_stack([*own, rows.features(some)] if with_features else own)

            return of

        candidates = [
            inputs(rows.rewards),
            inputs(majority.rewards),
            inputs(with_features=True),
            inputs(majority.rewards, with_features=True),
        ]
        guesses = [cross_val_predict(_line(), each(self.rows), self.rewards) for each in candidates]
        residuals = [self._error(guess) for guess in (majority.rewards[self.rows], *guesses)]
        # The majority's model has seen far more rows, so it stays unless it is clearly beaten.
        if residuals[0] <= 2 * min(residuals):
            return majority
        best = candidates[int(np.argmin(residuals[1:]))]
        line = _line().fit(best(self.rows), self.rewards)
        expected = predicted(line, best, np.arange(len(rows.rewards)))
        return Expectation(expected, min(residuals), 0)

    def _error(self, guesses: np.ndarray) -> float:
        return float(np.abs(guesses - self.rewards).mean())


def _line() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 3, 10)))
