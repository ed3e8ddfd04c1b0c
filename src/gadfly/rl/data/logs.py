"""Logged episodes as a file holds them, and the transitions that they give a learner."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gadfly.rl.data.choices import Choices

_ROWS_A_BLOCK = 1 << 16


@dataclass(frozen=True, eq=False)
class Transitions:
    """N steps to learn from. A terminal step does not bootstrap; every other step does."""

    observations: np.ndarray  # (N, observation size)
    actions: np.ndarray  # (N, action size), in the units of the logs
    rewards: np.ndarray  # (N,)
    next_observations: np.ndarray  # (N, observation size)
    terminals: np.ndarray  # (N,) bool
    episodes: np.ndarray  # (N,) the episode that each step belongs to, from 0
    choices: Choices | None = None  # for discrete actions

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def discrete(self) -> bool:
        return self.choices is not None

    @property
    def timeouts(self) -> np.ndarray:
        """(N,) Whether each step is the last of an episode that did not end in a terminal state."""
        return (np.diff(self.episodes, append=-1) != 0) & ~self.terminals

    def digest(self) -> str:
        steps = self.observations, self.actions, self.rewards, self.next_observations
        choices = [] if self.choices is None else [self.choices.actions]
        return digest_of([*steps, self.terminals, self.episodes, *choices])


@dataclass(frozen=True, eq=False)
class Logs:
    """One row for each row of the file, episodes back to back. Budgets count these rows."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    timeouts: np.ndarray
    next_observations: np.ndarray | None = None
    choices: Choices | None = None
    sources: np.ndarray | None = None
    """Who supplied each row, where the file says."""

    def __len__(self) -> int:
        return len(self.rewards)

    def with_rewards(self, rewards: np.ndarray) -> "Logs":
        return replace(self, rewards=rewards)

    def arrays(self) -> dict[str, np.ndarray]:
        """D4RL's layout."""
        names = ("observations", "actions", "rewards", "terminals", "timeouts", "next_observations")
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def digest(self) -> str:
        return digest_of(self.arrays().values())

    @property
    def discrete(self) -> bool:
        return self.choices is not None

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

    @property
    def transition_count(self) -> int:
        if self.next_observations is not None:
            return len(self)
        return int((self.terminals | ~self.ends).sum())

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
            self.choices,
        )


def digest_of(arrays: Iterable[np.ndarray]) -> str:
    hasher = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        hasher.update(f"{array.dtype}{array.shape}".encode())
        hasher.update(array.data)
    return hasher.hexdigest()


def blocks(count: int) -> Iterator[slice]:
    """Rows a block at a time, where working on all at once would double the memory in use."""
    for start in range(0, count, _ROWS_A_BLOCK):
        yield slice(start, min(count, start + _ROWS_A_BLOCK))
