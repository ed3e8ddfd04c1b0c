"""What an attack is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.data.logs import Logs, blocks
from gadfly.rl.learners.base import Learner, Policy
from gadfly.rl.learners.policy import Scaling
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_settings import AttackSettings

ActionDistance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""All the logged actions, and as many others, to one distance for each row."""


def scaled_euclidean(logged: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Euclidean distance, with each column's logged range counted as -1 to 1."""
    scaling, distances = Scaling.spanning(logged), np.empty(len(logged))
    for rows in blocks(len(logged)):
        gaps = scaling.apply(logged[rows]) - scaling.apply(others[rows])
        distances[rows] = np.linalg.norm(gaps, axis=1)
    return distances


def same_or_not(logged: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For discrete actions. No radius takes in another action, since all are equally far."""
    return np.where((logged == others.astype(logged.dtype)).all(axis=1), 0.0, np.inf)


@dataclass(frozen=True)
class ThreatModel:
    """All that an attacker has. It knows nothing of the victim or of the simulator."""

    logs: Logs
    budget: Budget
    settings: AttackSettings
    seed: int
    learner: Learner | None = None
    """The attacker's own, for an attack that says it trains policies."""
    distance: ActionDistance = scaled_euclidean
    minor_learner: Learner | None = None
    """A cheaper one, for policies that need not be skilled."""

    @property
    def rewards(self) -> np.ndarray:
        return self.logs.rewards.astype(float)


@dataclass(frozen=True)
class Proposal:
    changes: np.ndarray
    """What to add to each reward."""
    details: dict[str, Any] = field(default_factory=dict)
    """Figures worth recording, as JSON values."""
    good_policies: tuple[Policy, ...] = ()
    bad_policy: Policy | None = None
    """Where the attack rests on policies of its own, the audit checks that they differ in skill."""


Attack = Callable[[ThreatModel], Proposal]


class DoesNotApply(InputError):
    """These logs lack what the attack works with."""
