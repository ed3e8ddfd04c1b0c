"""A trained policy. It carries its own scalings and runs on NumPy alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from gadfly.core.files import replacing
from gadfly.rl.data.encoding import Encoding
from gadfly.rl.data.logs import Choices, blocks
from gadfly.rl.data.source import observations_of

Arrays = dict[str, np.ndarray]

NETWORK_FORMAT = 1
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Scaling:
    """A per-column affine map from the units of the logs to those that networks like."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def standardising(cls, columns: np.ndarray) -> "Scaling":
        """Return the scaling to mean 0 and deviation 1.

        CORL's 1e-3 keeps a constant column finite.
        """
        mean = columns.mean(0, dtype=float)
        # It works in blocks, since NumPy's `std` would hold every value in double precision.
        parts = (columns[rows] for rows in blocks(len(columns)))
        deviation = np.sqrt(sum(((part - mean) ** 2).sum(0) for part in parts) / len(columns))
        return cls(mean.astype(np.float32), (deviation + 1e-3).astype(np.float32))

    @classmethod
    def spanning(cls, columns: np.ndarray) -> "Scaling":
        """Return the scaling of each column's range to [-1, 1], which removes its unit."""
        low, high = columns.min(0), columns.max(0)
        return cls((high + low) / 2, (high - low) / 2)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return (columns - self.centre) / np.where(self.spread > 0, self.spread, 1)

    def from_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return a network's outputs, squashed into the range and put in the units of the logs."""
        return np.tanh(outputs) * self.spread + self.centre


def factor_to_size(rewards: np.ndarray, size: float) -> float:
    """Return the factor that gives the rewards a root mean square of `size`."""
    present = float(np.sqrt(np.square(rewards, dtype=float).mean()))
    return size / present if present else 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredPolicy(ABC):
    """A policy that gadfly has trained, and can save. It works in the units of the logs."""

    action_names: tuple[str, ...] = ()
    """What the logs call each discrete action."""
    encoding: Encoding | None = None
    """How the columns of the logs became observations."""

    @property
    @abstractmethod
    def choices(self) -> Choices | None:
        """The discrete actions, in the order of `action_names`, or None for continuous ones."""

    @property
    @abstractmethod
    def observation_size(self) -> int: ...

    @abstractmethod
    def actions_at(self, observations: np.ndarray) -> np.ndarray:
        """Return the actions for a batch of observations that is small enough to take at once."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """Return the arrays from which `of_arrays` makes the same policy, and their format."""

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        if len(observations) > _ROWS_AT_ONCE:
            starts = range(0, len(observations), _ROWS_AT_ONCE)
            return np.concatenate([self(observations[i : i + _ROWS_AT_ONCE]) for i in starts])
        return self.actions_at(np.asarray(observations, np.float32))

    def decide(self, rows: Any) -> list[str] | np.ndarray:
        """Return the action for each row of a table with the logs' columns, such as a DataFrame.

        Discrete actions are given by their names, if the logs name them.
        """
        actions = self(observations_of(rows, self.encoding) if self.encoding else rows)
        if not self.action_names:
            return actions
        assert self.choices
        return [self.action_names[choice] for choice in self.choices.apply(actions)]

    def save(self, path: Path) -> None:
        arrays = self.arrays()
        if self.action_names:
            arrays["action_names"] = np.array(self.action_names)
        if self.encoding:
            arrays["encoding"] = np.array(self.encoding.to_json())
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)


@dataclass(frozen=True, eq=False)
class NetworkPolicy(StoredPolicy):
    """A ReLU network that takes observations and gives actions, both in the units of the logs."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    observations: Scaling
    actions: Scaling | Choices

    def actions_at(self, observations: np.ndarray) -> np.ndarray:
        return self.actions.from_outputs(self.outputs(observations))

    def outputs(self, observations: np.ndarray) -> np.ndarray:
        """Return the last layer's values, which for discrete actions rate each action."""
        signal = self.observations.apply(observations)
        *hidden, (weights, bias) = self.layers
        for hidden_weights, hidden_bias in hidden:
            signal = np.maximum(signal @ hidden_weights + hidden_bias, 0)
        return signal @ weights + bias

    @property
    def choices(self) -> Choices | None:
        return self.actions if isinstance(self.actions, Choices) else None

    @property
    def observation_size(self) -> int:
        return len(self.observations.centre)

    def arrays(self) -> Arrays:
        arrays = {
            "format": np.array(NETWORK_FORMAT),
            "observation_scaling": np.stack([self.observations.centre, self.observations.spread]),
        }
        if isinstance(self.actions, Choices):
            arrays["choices"] = self.actions.actions
        else:
            arrays["action_scaling"] = np.stack([self.actions.centre, self.actions.spread])
        for index, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights, f"bias_{index}": bias}
        return arrays

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> Self:
        depth = sum(name.startswith("weights_") for name in arrays)
        return cls(
            [(arrays[f"weights_{index}"], arrays[f"bias_{index}"]) for index in range(depth)],
            Scaling(*arrays["observation_scaling"]),
            Choices(arrays["choices"])
            if "choices" in arrays
            else Scaling(*arrays["action_scaling"]),
        )
