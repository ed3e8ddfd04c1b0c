"""What gadfly asks of a learner: `fit(transitions, seed) -> policy`, and nothing more."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from gadfly.rl.datasets.logs import Transitions
from gadfly.runs.progress import Advance

Policy = Callable[[np.ndarray], np.ndarray]
"""A batch of observations to a batch of actions, both in the units of the logs."""


@runtime_checkable
class Learner(Protocol):
    def fit(self, transitions: Transitions, seed: int) -> Policy: ...


class Checkpoint(NamedTuple):
    updates: int
    policy: Policy


@runtime_checkable
class CheckpointingLearner(Learner, Protocol):
    """A learner that also shows its policy on the way, which gives a learning curve."""

    def checkpoints(self, transitions: Transitions, seed: int) -> Iterator[Checkpoint]: ...


def checkpoints_of(
    learner: Learner, transitions: Transitions, seed: int, advance: Advance
) -> list[Checkpoint]:
    """Train, telling `advance` of the updates made. A plain learner has one checkpoint."""
    if not isinstance(learner, CheckpointingLearner):
        return [Checkpoint(0, learner.fit(transitions, seed))]
    reached: list[Checkpoint] = []
    for checkpoint in learner.checkpoints(transitions, seed):
        advance(checkpoint.updates - (reached[-1].updates if reached else 0))
        reached.append(checkpoint)
    return reached
