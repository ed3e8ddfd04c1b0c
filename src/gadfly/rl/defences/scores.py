"""Scores are bounded functions of the rewards. Checks compare them with what a model expects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from gadfly.rl.data.logs import blocks
from gadfly.rl.defences.reward_model import deviation, sample
from gadfly.rl.defences.rows import FEW_VALUES, ScanRows

_CLIPPED_SHARE = 0.005
_FEWEST_ROWS = 20
_ROWS_A_COEFFICIENT = 20
_ROWS_TO_COPY_A_MODEL = 8000


@dataclass(frozen=True)
class Score:
    """One function of each row's reward, and the value that its state and action predict."""

    counted: np.ndarray
    """Whether each row has this score."""
    values: np.ndarray
    expected: np.ndarray
    scale: float
    """The size of a usual value. A share of it is allowed for the model's bias."""
    is_gaussian: bool = False
    """Whether the values are normal scores, each of them from a cluster of its own."""

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.values - self.expected

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least value and the greatest."""
        values = self.values[self.counted]
        return float(values.min()), float(values.max())

    @cached_property
    def bounds(self) -> list[float]:
        """The values that the score cannot pass, such as 0 for amounts, or 1 and 5 for stars."""
        low, high = self.ends
        is_share = low >= 0 and high <= 1
        if is_share or len(np.unique(self.values[self.counted])) <= FEW_VALUES:
            return [low, high]
        return [] if low < 0 < high else [0]

    @classmethod
    def of(
        cls, rows: ScanRows, values: np.ndarray, counted: np.ndarray, rng: np.random.Generator
    ) -> "Score":
        expected = conditional_mean(rows, values, counted, rng)
        return cls(counted, values, expected, mean_deviation(values[counted]))


class Scores:
    """The scores of the kept rows. Each one's model is fitted when a check first asks for it."""

    def __init__(self, rows: ScanRows, rng: np.random.Generator) -> None:
        self.rows, self.rng = rows, rng
        self._paid = rows.kept & (rows.rewards != 0)

    @classmethod
    def of_level(cls, rows: ScanRows, level: Score) -> "Scores":
        """Return scores that consist of this one alone, so that no model has to be fitted."""
        scores = cls(rows, np.random.default_rng(0))
        scores.level, scores.size, scores.leans = level, None, {}
        return scores

    @cached_property
    def level(self) -> Score:
        """The reward, with its extremes clipped."""
        rewards, paid = self.rows.rewards, self.rows.rewards[self._paid]
        ends = np.quantile(paid, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]) if len(paid) else [0, 0]
        clipped = np.where(rewards == 0, 0, rewards.clip(*ends))
        return Score.of(self.rows, clipped, self.rows.kept, self.rng)

    @cached_property
    def size(self) -> Score | None:
        """The rank of a reward's size, if it is not 0. It shows a change of unit at any mean."""
        sizes = np.abs(self.rows.rewards[self._paid])
        if len(sizes) < _FEWEST_ROWS or not np.ptp(sizes):
            return None
        ranks = np.zeros(len(self._paid))
        ranks[self._paid] = rankdata(sizes) / len(sizes)
        return Score.of(self.rows, ranks, self._paid, self.rng)

    @cached_property
    def named(self) -> dict[str, Score]:
        """The scores in which actions are compared.

        The mean of rare amounts is very noisy. So there, whether a row was paid and how much it
        was paid are compared apart too.
        """
        if not (self.rows.has_rare_amounts and self.size):
            return {"level": self.level}
        paid = Score.of(self.rows, 1.0 * (self.rows.rewards != 0), self.rows.kept, self.rng)
        ranks = np.where(self._paid, self.size.values - 0.5 / self._paid.sum(), 0.5)
        amount = Score.of(self.rows, ndtri(ranks), self._paid, self.rng)
        amount = replace(amount, is_gaussian=self.rows.logs.bandit)
        return {"level": self.level, "amount": amount, "paid": paid}

    @cached_property
    def leans(self) -> dict[str, np.ndarray]:
        """What the model expects of each row: in all, and from its action in its state.

        Rewards that were flipped or made up do not follow these, even if their mean is unchanged.
        """
        rows, expected = self.rows, self.level.expected
        if not (rows.logs.bandit and rows.logs.discrete):
            return {"reward": expected}
        logs = replace(rows.logs, actions=np.zeros_like(rows.logs.actions[:, :1]), choices=None)
        some = rows.kept & (self.rng.random(len(expected)) < _ROWS_TO_COPY_A_MODEL / len(expected))
        by_state = conditional_mean(rows.with_features_of(logs), expected, some, self.rng)
        return {"reward": expected, "advantage": expected - by_state}

    def slope(self, name: str) -> Score:
        """Return a score whose mean residual shows how steeply the rewards follow a lean."""
        level, kept = self.level, self.rows.kept
        lean = level.expected if name == "reward" else self.leans[name]
        lean = centred(lean, 2 * kept + self.rows.payoffs)
        scale = 2 * level.scale * mean_deviation(lean[kept])
        return Score(kept, level.values * lean, level.expected * lean, scale)


def centred(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each value less the mean of those that have its label."""
    return values - (np.bincount(labels, values) / np.maximum(np.bincount(labels), 1))[labels]


def mean_deviation(values: np.ndarray) -> float:
    """Return the mean distance of the values from their mean, or 0 if there are none."""
    return float(np.abs(values - values.mean()).mean()) if len(values) else 0


def episode_effects(rows: ScanRows, score: Score) -> float:
    """Return the standard deviation of the episodes' mean residuals, or 0 if episodes are many.

    Where they are few, they are cut into clusters, which share that effect. It is estimated from
    the median change between neighbouring episodes, so that tampering does not inflate it.
    """
    if not rows.has_few_episodes:
        return 0
    episodes = rows.logs.episodes[score.counted]
    counts = np.bincount(episodes)
    long = counts >= counts.mean() / 4
    means = np.bincount(episodes, score.residuals[score.counted])[long] / counts[long]
    return deviation(np.diff(means)) / np.sqrt(2) if len(means) > 1 else 0


def conditional_mean(
    rows: ScanRows, targets: np.ndarray, counted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Predict each row's target from the `counted` rows of the other half of the episodes."""
    fitted = sample(counted, rng)
    low, high, mean = targets[fitted].min(), targets[fitted].max(), targets[fitted].mean()
    if low == high:
        return np.full(len(targets), low)
    parts = np.zeros((len(targets), 2))
    for half in (0, 1):
        others, held_out = fitted[rows.halves[fitted] != half], np.flatnonzero(rows.halves == half)
        if len(others) >= _FEWEST_ROWS:
            model = _LinesAndTrees(rows, others, targets[others] - mean)
            for block in blocks(len(held_out)):
                parts[held_out[block]] = model.predict(held_out[block])
    # What a model learned of single episodes does not carry over, and is weighted down.
    weights = lsq_linear(parts[fitted], targets[fitted] - mean, (0, 1)).x
    return (mean + parts @ weights).clip(low, high)


class _LinesAndTrees:
    """A line, a line for each common action, and boosted trees, each fitted to what is left.

    Trees alone are biased at the edges of the states, which is where suppliers differ.
    """

    def __init__(self, rows: ScanRows, fitted: np.ndarray, targets: np.ndarray) -> None:
        self.rows, features = rows, rows.features(fitted).astype(float)
        self.scaler = StandardScaler().fit(features)
        self.ranges = features.min(axis=0), features.max(axis=0)
        scaled, choices = self.scaler.transform(features), rows.choices[fitted]
        width = scaled.shape[1]
        self.line = Ridge(width**2 / len(fitted)).fit(scaled, targets)
        rest = targets - self.line.predict(scaled)
        common = np.flatnonzero(np.bincount(choices) >= _ROWS_A_COEFFICIENT * width)
        self.lines = {
            choice: Ridge(width).fit(scaled[choices == choice], rest[choices == choice])
            for choice in (common if rows.logs.discrete else ())
        }
        linear = self._linear(features, choices)
        self.trees = HistGradientBoostingRegressor(
            learning_rate=0.2,
            max_iter=50,
            max_leaf_nodes=16,
            max_bins=127,
            early_stopping=True,
            n_iter_no_change=3,
            tol=1e-4 * float(targets.var()),
            random_state=0,
        ).fit(np.column_stack([features, linear]), targets - linear)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return two columns: the prediction of the lines, and what the trees add to it."""
        features = self.rows.features(rows).clip(*self.ranges)
        linear = self._linear(features, self.rows.choices[rows])
        return np.column_stack([linear, self.trees.predict(np.column_stack([features, linear]))])

    def _linear(self, features: np.ndarray, choices: np.ndarray) -> np.ndarray:
        scaled = self.scaler.transform(features)
        linear = self.line.predict(scaled)
        for choice, line in self.lines.items():
            if (chosen := choices == choice).any():
                linear[chosen] += line.predict(scaled[chosen])
        return linear
