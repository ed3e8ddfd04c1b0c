"""Logged episodes as a file holds them, and the transitions that they give a learner."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Transitions:
    """N steps to learn from. A terminal step does not bootstrap; every other step does."""

    observations: np.ndarray  # (N, observation size)
    actions: np.ndarray  # (N, action size), in the units of the logs
    rewards: np.ndarray  # (N,)
    next_observations: np.ndarray  # (N, observation size)
    terminals: np.ndarray  # (N,) bool
    episodes: np.ndarray  # (N,) the episode that each step belongs to, from 0

    def __len__(self) -> int:
        return len(self.rewards)

    def digest(self) -> str:
        hasher = hashlib.sha256()
        for field in fields(self):
            column = np.ascontiguousarray(getattr(self, field.name))
            hasher.update(f"{column.dtype}{column.shape}".encode())
            hasher.update(column.data)
        return hasher.hexdigest()


@dataclass(frozen=True, eq=False)
class Logs:
    """One row for each row of the file, episodes back to back. Budgets count these rows."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    timeouts: np.ndarray
    next_observations: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    def with_rewards(self, rewards: np.ndarray) -> "Logs":
        return replace(self, rewards=rewards)

    @cached_property
    def ends(self) -> np.ndarray:
        """Whether each row is the last of its episode. The end of the file ends one too."""
        ends = self.terminals | self.timeouts
        ends[-1] = True
        return ends

    @cached_property
    def episodes(self) -> np.ndarray:
        return np.cumsum(self.ends) - self.ends

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.bincount(self.episodes)

    @property
    def episode_returns(self) -> np.ndarray:
        return np.bincount(self.episodes, weights=self.rewards)

    def length_return_correlation(self) -> float | None:
        """Near 1, a learner that merely stays alive scores well whatever the rewards say."""
        finished = (self.terminals | self.timeouts)[self.ends]
        lengths, returns = self.episode_lengths[finished], self.episode_returns[finished]
        if len(lengths) < 3 or np.ptp(lengths) == 0 or np.ptp(returns) == 0:
            return None
        return float(np.corrcoef(lengths, returns)[0, 1])

    def transitions(self) -> Transitions:
        """Every row whose next state is known, or does not matter because the row is terminal."""
        rows: slice | np.ndarray = slice(None)
        following = self.next_observations
        if following is None:
            rows = np.flatnonzero(self.terminals | ~self.ends)
            following = self.observations[rows + ~self.ends[rows]]
        return Transitions(
            self.observations[rows],
            self.actions[rows],
            self.rewards[rows],
            following,
            self.terminals[rows],
            self.episodes[rows],
        )
