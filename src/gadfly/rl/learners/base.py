"""What gadfly asks of a learner: `fit(transitions, seed) -> policy`, and a name to store it by."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from gadfly.rl.data.logs import Transitions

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
