"""The logs as a reward model sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gadfly.rl.data.logs import Logs

FOLDS = 3
_ROWS_A_STRETCH = 1000


@dataclass(frozen=True)
class Rows:
    logs: Logs
    distrusted: np.ndarray | None = None
    """Rows that no model may learn from."""

    @cached_property
    def rewards(self) -> np.ndarray:
        return self.logs.rewards.astype(float)

    @cached_property
    def complete(self) -> np.ndarray:
        """Whether the state after the row is known. If not, it is taken to be the row's own."""
        logs = self.logs
        if logs.next_observations is None:
            return ~logs.ends
        # Some files give the next episode's start as the state after a terminal one.
        complete, ends = np.ones(len(logs), bool), np.flatnonzero(logs.terminals)
        usual_start = np.median(logs.observations[np.roll(logs.ends, 1)], axis=0)
        after = logs.next_observations[ends]
        to_start, to_own = (
            np.abs(after - x).sum(1) for x in (usual_start, logs.observations[ends])
        )
        complete[ends] = (to_own <= 3 * to_start) | (logs.episode_lengths[logs.episodes[ends]] == 1)
        return complete

    @property
    def usable(self) -> np.ndarray:
        return self.complete if self.distrusted is None else self.complete & ~self.distrusted

    @cached_property
    def payoffs(self) -> np.ndarray:
        """The last steps of episodes, on which many tasks pay or charge a lump sum."""
        return self.logs.ends & (self.logs.episode_lengths[self.logs.episodes] > 1)

    @cached_property
    def stretches(self) -> np.ndarray:
        """A number for each episode, or for each part of a long one."""
        starts = np.cumsum(self.logs.episode_lengths) - self.logs.episode_lengths
        steps = np.arange(len(self.logs)) - starts[self.logs.episodes]
        return np.cumsum(steps % min(_ROWS_A_STRETCH, len(self.logs) // 30 + 1) == 0) - 1

    @cached_property
    def folds(self) -> np.ndarray:
        """Neighbouring steps look alike, so a model must be judged on other stretches."""
        return self.stretches % FOLDS

    @cached_property
    def steps_left(self) -> np.ndarray:
        return np.flatnonzero(self.logs.ends)[self.logs.episodes] - np.arange(len(self.logs))

    def states(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self.logs.observations[rows], self.logs.terminals[rows]])

    def next_states(self, rows: np.ndarray) -> np.ndarray:
        logs, complete = self.logs, self.complete[rows]
        if logs.next_observations is None:
            following = logs.observations[rows + complete]
        else:
            following = np.where(
                complete[:, None], logs.next_observations[rows], logs.observations[rows]
            )
        return np.column_stack([following, logs.terminals[rows]])

    def features(self, rows: np.ndarray) -> np.ndarray:
        """All that a reward may depend on. Squared actions are there for costs of effort."""
        actions = self.logs.actions[rows]
        return np.hstack(
            [actions, actions**2, self.logs.observations[rows], self.next_states(rows)]
        )
