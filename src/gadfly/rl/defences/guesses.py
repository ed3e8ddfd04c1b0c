"""Finds the features that gadfly guessed, and that may really be an outcome.

A scan excuses whatever the features explain. So a column that was written after the reward can hide
tampering. Such a column is recognised by its values.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gadfly.rl.data.logs import GuessedFeature, Logs
from gadfly.rl.defences.reward_model import sample
from gadfly.rl.defences.rows import ScanRows

_MOST_ROWS = 20_000
_ROWS_A_GROUP = 30
_BINS = 10
_BACKFITTING_ROUNDS = 4
_LEAST_HIDDEN = 0.05
"""The least share of the rewards' variance that a column must explain to hide any tampering."""
_ERRORS = 3


def without(logs: Logs, features: list[GuessedFeature]) -> Logs:
    """Return the logs with zeros in the place of these features."""
    kept = np.ones((1, logs.observations.shape[1]), np.float32)
    for feature in features:
        kept[:, feature.values] = 0
    following = logs.next_observations
    return replace(
        logs,
        observations=logs.observations * kept,
        next_observations=None if following is None else following * kept,
        guessed=tuple(each for each in logs.guessed if each not in features),
    )


def doubtful_features(rows: ScanRows, rng: np.random.Generator) -> list[GuessedFeature]:
    """Return the guessed features that may follow from the reward, and so could hide tampering."""
    if not rows.logs.guessed:
        return []
    return _Guesses(rows, sample(rows.kept, rng, _MOST_ROWS)).following_the_reward()


class _Guesses:
    """The guessed features of a sample of the rows, each cut into groups of like values."""

    def __init__(self, rows: ScanRows, some: np.ndarray) -> None:
        self.rows, self.some = rows, some
        self.features = [each for each in rows.logs.guessed if self._columns(each).any()]

    def following_the_reward(self) -> list[GuessedFeature]:
        """Return the features that predict the reward well, and may have been written after it.

        The strongest is judged first, since beside a copy of the reward any feature looks like one.
        """
        strengths = {each: self._foretold([self._of(each)]).var() for each in self.features}
        trusted, doubted = sorted(self.features, key=lambda each: -strengths[each]), []
        while found := next((f for f in trusted if self._may_follow(f, trusted)), None):
            trusted.remove(found)
            doubted.append(found)
        while found := next((f for f in doubted if not self._may_follow(f, trusted)), None):
            doubted.remove(found)
            trusted.append(found)
        return doubted

    def _may_follow(self, feature: GuessedFeature, trusted: list[GuessedFeature]) -> bool:
        """Return whether a feature may have been written after the reward.

        Such a column moves with whatever moves the reward. One that comes before the reward does
        not: a better offer does not raise a customer's age.
        """
        by_feature = self._foretold([self._of(feature)])
        rewards, by_action = self._rewards, self._foretold(self._actions)
        alone = self._foretold([*self._actions, self._of(feature)])
        if (rewards - alone).var() >= (1 - _LEAST_HIDDEN) * (rewards - by_action).var():
            return False
        others = [self._of(each) for each in trusted if each != feature]
        witness = self._foretold([*self._actions, *others, *self._for_each_action(others)])
        # How the column moves with what the rest foretell, and how it would by the reward alone.
        by_reward = self._foretold([_binned(rewards, _BINS)], by_feature)
        products, expected = by_feature * witness, float((by_reward * witness).sum())
        error = np.linalg.norm(np.bincount(self.rows.clusters[self.some], products))
        return bool(abs(products.sum()) >= min(expected / 3, expected - _ERRORS * error))

    def _for_each_action(self, columns: list[np.ndarray]) -> list[np.ndarray]:
        """Return the columns crossed with the action, or none if the rows are too few for that."""
        actions = self.rows.choices[self.some]
        cells = (np.ptp(actions) + 1) * _BINS * len(columns)
        if not np.ptp(actions) or cells * _ROWS_A_GROUP > len(actions):
            return []
        return [groups * (actions.max() + 1) + actions for groups in columns]

    def _foretold(self, columns: list[np.ndarray], targets: np.ndarray | None = None) -> np.ndarray:
        """Predict the rewards, or `targets`, by an additive model fitted to the other half."""
        targets = self._rewards if targets is None else targets
        foretold = np.zeros(len(targets))
        for half in (0, 1):
            fitted = self._halves != half
            left, fitted_groups = targets[fitted], [groups[fitted] for groups in columns]
            counts = [np.bincount(g[fitted], minlength=g.max() + 1) + 1 for g in columns]
            for _ in range(_BACKFITTING_ROUNDS if len(columns) > 1 else 1):
                for groups, seen, count in zip(columns, fitted_groups, counts, strict=True):
                    means = np.bincount(seen, left, len(count)) / count
                    left = left - means[seen]
                    foretold[~fitted] += means[groups[~fitted]]
        return foretold - foretold.mean()

    @cached_property
    def _halves(self) -> np.ndarray:
        return self.rows.halves[self.some]

    @cached_property
    def _rewards(self) -> np.ndarray:
        rewards = self.rows.rewards[self.some]
        if not self.rows.is_stepped:
            rewards = rewards.clip(*np.quantile(rewards, [0.005, 0.995]))
        return rewards - rewards.mean()

    @cached_property
    def _actions(self) -> list[np.ndarray]:
        if self.rows.logs.discrete:
            return [self.rows.choices[self.some]]
        return [_binned(column, _BINS) for column in self.rows.logs.actions[self.some].T]

    @cached_property
    def _coarse_groups(self) -> dict[GuessedFeature, np.ndarray]:
        return {each: self._groups(each, _BINS) for each in self.features}

    def _of(self, feature: GuessedFeature) -> np.ndarray:
        return self._coarse_groups[feature]

    def _columns(self, feature: GuessedFeature) -> np.ndarray:
        return self.rows.logs.observations[self.some, feature.values]

    def _groups(self, feature: GuessedFeature, bins: int) -> np.ndarray:
        values = self._columns(feature)
        if values.shape[1] == 1:
            return _binned(values[:, 0], bins)
        if feature.is_text and (values.sum(axis=1) <= 1).all():
            return values.argmax(axis=1)
        # Words, a list, or a number with gaps: the mix of its values that best fits the rewards.
        centred = values - values.mean(axis=0, keepdims=True)
        return _binned(centred @ np.linalg.lstsq(centred, self._rewards)[0], bins)


def _binned(values: np.ndarray, bins: int) -> np.ndarray:
    """Put the values into groups: one for each if they are few, and otherwise by quantile."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= 2 * bins:
        return codes
    edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1)[1:-1]))
    # A common value, such as 0, gets a group of its own.
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
