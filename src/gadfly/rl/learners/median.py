"""The policy of the partition defence, which takes the median of one policy for each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeGuard

import numpy as np

from gadfly.rl.data.logs import Choices
from gadfly.rl.learners.base import Policy
from gadfly.rl.learners.parts import Part
from gadfly.rl.learners.policy import Arrays, NetworkPolicy, StoredPolicy

MEDIAN_FORMAT = 3
FEWEST_TAKERS = 2
"""How many parts must have taken a discrete action, so that no one supplier can invent one."""
_WEISZFELD_STEPS, _LEAST_DISTANCE = 6, 0.01


@dataclass(frozen=True, eq=False)
class PartPolicy:
    """The policy that was learned from one part of the suppliers."""

    suppliers: Part
    policy: Policy
    columns: np.ndarray
    """The places of the observation's values that the policy reads."""
    limits: np.ndarray
    """The least and the greatest of each of those values in the part, as two rows."""
    choices: Choices | None
    """The discrete actions that the part took."""

    def actions(self, observations: np.ndarray) -> np.ndarray:
        return self.policy(self._inputs(observations))

    def ratings(self, observations: np.ndarray, choices: Choices) -> np.ndarray:
        """Return how far the part rates each of `choices` above the mean of its own actions.

        An action that it never took gets 0. A user's policy has no ratings, so it casts a vote.
        """
        assert self.choices
        if isinstance(self.policy, NetworkPolicy):
            outputs = self.policy.outputs(self._inputs(observations))
            outputs = outputs - outputs.mean(axis=1, keepdims=True)
        else:
            outputs = np.eye(len(self.choices))[self.choices.apply(self.actions(observations))]
        ratings = np.zeros((len(observations), len(choices)))
        ratings[:, self.places_in(choices)] = _finite(outputs)
        return ratings

    def places_in(self, choices: Choices) -> np.ndarray:
        """Return the number that each of the part's actions has among `choices`."""
        assert self.choices
        return (self.choices.actions[:, None] == choices.actions[None]).all(axis=2).argmax(axis=1)

    def _inputs(self, observations: np.ndarray) -> np.ndarray:
        # A part knows nothing of states beyond its own, so it answers for the nearest of those.
        return observations[:, self.columns].clip(*self.limits)


@dataclass(frozen=True, eq=False)
class MedianPolicy(StoredPolicy):
    """A policy that takes the discrete action with the best median rating, or the median action."""

    parts: Sequence[PartPolicy]
    actions: Choices | np.ndarray
    """The discrete actions in all the logs, or else the unit of each column of an action."""
    inputs: int

    @property
    def choices(self) -> Choices | None:
        return self.actions if isinstance(self.actions, Choices) else None

    @property
    def observation_size(self) -> int:
        return self.inputs

    def actions_at(self, observations: np.ndarray) -> np.ndarray:
        if not isinstance(self.actions, Choices):
            proposed = np.array([part.actions(observations) for part in self.parts])
            return geometric_median(_finite(proposed), self.actions)
        ratings = [part.ratings(observations, self.actions) for part in self.parts]
        medians = np.where(self.is_allowed[None], np.median(ratings, axis=0), -np.inf)
        return self.actions.from_outputs(medians)

    @cached_property
    def is_allowed(self) -> np.ndarray:
        """Whether enough parts took each discrete action for the policy to take it."""
        assert self.choices
        return takers(self.parts, self.choices) >= FEWEST_TAKERS

    def arrays(self) -> Arrays:
        arrays = {"format": np.array(MEDIAN_FORMAT), "inputs": np.array(self.inputs)}
        if isinstance(self.actions, Choices):
            arrays["choices"] = self.actions.actions
        else:
            arrays["action_units"] = self.actions
        for index, part in enumerate(self.parts):
            assert isinstance(part.policy, NetworkPolicy)
            of_part = part.policy.arrays() | {"columns": part.columns, "limits": part.limits}
            of_part["suppliers"] = np.array(part.suppliers)
            arrays |= {f"part_{index}.{name}": array for name, array in of_part.items()}
        return arrays

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> Self:
        count = sum(name.endswith(".suppliers") for name in arrays)
        parts = [_part_in(arrays, f"part_{index}.") for index in range(count)]
        actions = Choices(arrays["choices"]) if "choices" in arrays else arrays["action_units"]
        return cls(parts, actions, int(arrays["inputs"]))


def geometric_median(proposed: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return, for each state, the action whose distances to the parts' actions add up to the least.

    `proposed` has the shape (parts, states, columns). One part moves this median less than it moves
    the median of each column. Each column of the result is also kept between the second lowest and
    the second highest proposal, so it never leaves the range of the honest parts.
    """
    ranked = np.sort(proposed, axis=0)
    median = np.median(ranked, axis=0)
    for _ in range(_WEISZFELD_STEPS if len(units) > 1 else 0):
        gaps = (proposed.astype(float) - median[None]) / units[None, None]
        weights = 1 / (np.linalg.norm(gaps, axis=2, keepdims=True) + _LEAST_DISTANCE)
        median = (weights * proposed).sum(axis=0) / weights.sum(axis=0)
    return median.clip(ranked[1], ranked[-2]).astype(proposed.dtype)


def can_be_saved(policy: Policy) -> TypeGuard[StoredPolicy]:
    """Return whether a policy holds nothing that a user's own learner made."""
    if isinstance(policy, MedianPolicy):
        return all(can_be_saved(part.policy) for part in policy.parts)
    return isinstance(policy, NetworkPolicy)


def takers(parts: Sequence[PartPolicy], choices: Choices) -> np.ndarray:
    """Return how many of the parts took each discrete action."""
    places = np.concatenate([part.places_in(choices) for part in parts])
    return np.bincount(places, minlength=len(choices))


def _finite(values: np.ndarray) -> np.ndarray:
    """Replace what is not a number, since one part's NaN would otherwise become the median."""
    return np.nan_to_num(values)


def _part_in(arrays: Arrays, prefix: str) -> PartPolicy:
    names = (name for name in arrays if name.startswith(prefix))
    stored = {name.removeprefix(prefix): arrays[name] for name in names}
    network, suppliers = NetworkPolicy.of_arrays(stored), tuple(map(str, stored["suppliers"]))
    return PartPolicy(suppliers, network, stored["columns"], stored["limits"], network.choices)
