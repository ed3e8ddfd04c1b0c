"""What gadfly asks of a learner: `fit(transitions, seed) -> policy`, and nothing more."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np

from gadfly.errors import TargetError, describe
from gadfly.jobs.progress import Advance
from gadfly.rl.data.logs import Transitions, blocks

if TYPE_CHECKING:
    from gadfly.rl.learners.saved import SavedTraining

Policy = Callable[[np.ndarray], np.ndarray]
"""A batch of observations to a batch of actions, both in the units of the logs."""


@runtime_checkable
class Learner(Protocol):
    @property
    def stored_name(self) -> str:
        """All that decides its policies but the data and the seed. Their files are named by it."""

    def fit(self, transitions: Transitions, seed: int) -> Policy: ...


class Checkpoint(NamedTuple):
    updates: int
    policy: Policy


@runtime_checkable
class CheckpointingLearner(Learner, Protocol):
    """A learner that also shows its policy on the way, which gives a learning curve."""

    def checkpoints(
        self, transitions: Transitions, seed: int, saved: "SavedTraining | None" = None
    ) -> Iterator[Checkpoint]: ...


def checkpoints_of(
    learner: Learner,
    transitions: Transitions,
    seed: int,
    advance: Advance,
    saved: "SavedTraining | None" = None,
) -> list[Checkpoint]:
    """Train, telling `advance` of the updates made. A plain learner has one checkpoint."""
    if not isinstance(learner, CheckpointingLearner):
        return [Checkpoint(0, learner.fit(transitions, seed))]
    reached: list[Checkpoint] = []
    for checkpoint in learner.checkpoints(transitions, seed, saved):
        advance(checkpoint.updates - (reached[-1].updates if reached else 0))
        reached.append(checkpoint)
    return reached


def checked_actions(policy: Policy, observations: np.ndarray, size: int, name: str) -> np.ndarray:
    """What someone else's policy does, as finite numbers of the right shape."""
    try:
        answers = [
            np.asarray_chkfinite(policy(observations[rows].copy()), float).reshape(
                len(observations[rows]), size
            )
            for rows in blocks(len(observations))
        ]
    except Exception as error:
        raise TargetError(
            f"{name} failed: {describe(error)}. It must turn observations of shape "
            f"(n, {observations.shape[1]}) into actions of shape (n, {size})."
        ) from error
    return np.concatenate(answers)
