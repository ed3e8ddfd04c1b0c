"""The partition defence: learn a policy from each part of the suppliers, and take their median.

The idea is that of "Deep Partition Aggregation" (Levine and Feizi 2021), with a median of the
parts' ratings in place of their votes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gadfly.errors import TargetError
from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.data.logs import Transitions
from gadfly.rl.learners.base import Learner
from gadfly.rl.learners.custom import CustomLearner
from gadfly.rl.learners.median import MedianPolicy, PartPolicy
from gadfly.rl.learners.parts import Part, require_parts, rows_of, transitions_of


@dataclass(frozen=True)
class PartitionLearner:
    """A learner whose policy no one supplier can steer, because each is learned from apart."""

    learner: Learner
    """The learner as it would be without the defence."""
    learner_for: Callable[[Transitions], Learner]
    """A function that sets that learner up for one part, from the part's own transitions alone."""

    @property
    def stored_name(self) -> str:
        return f"Partition({self.learner.stored_name})"

    def fit(self, transitions: Transitions, seed: int) -> MedianPolicy:
        parts = require_parts(transitions)
        return MedianPolicy(
            [self.fit_part(part, transitions, seed) for part in parts],
            transitions.choices or _action_units(parts, transitions),
            transitions.observations.shape[1],
        )

    def fit_part(self, part: Part, transitions: Transitions, seed: int) -> PartPolicy:
        """Learn from one part. The result does not depend on any row outside it."""
        steps = transitions_of(part, transitions)
        learner = self.learner_for(steps)
        limits = np.stack([steps.observations.min(axis=0), steps.observations.max(axis=0)])
        columns = np.arange(limits.shape[1])
        # A user's learner may read a column by its place, so it gets them all.
        if not isinstance(self.learner, CustomLearner):
            columns = _varying_columns(limits)
            steps = replace(
                steps,
                observations=steps.observations[:, columns],
                next_observations=steps.next_observations[:, columns].clip(*limits[:, columns]),
            )
        try:
            policy = learner.fit(steps, keyed_seed(seed, *part))
        except np.linalg.LinAlgError as error:
            raise TargetError(
                f"Nothing could be learned from the rows of {', '.join(part)}. "
                "Look for extreme values with `gadfly rl inspect`."
            ) from error
        return PartPolicy(part, policy, columns, limits[:, columns], steps.choices)


def _action_units(parts: list[Part], steps: Transitions) -> np.ndarray:
    """Return half the range of each column of the actions, as the median over the parts."""
    ranges = [np.ptp(steps.actions[rows_of(part, steps)], axis=0) for part in parts]
    units = np.median(ranges, axis=0) / 2
    return np.where(units > 0, units, 1)


def _varying_columns(limits: np.ndarray) -> np.ndarray:
    """Return the columns that are not constant in a part, or the first if all are.

    A category that only another supplier writes is such a constant. If it were kept, it would
    change the part's random starting weights.
    """
    columns = np.flatnonzero(limits[0] < limits[1])
    return columns if len(columns) else np.zeros(1, int)
