"""Per-column affine maps between the units of the logs and the units that networks like."""

from dataclasses import dataclass

import numpy as np

from gadfly.rl.data.logs import blocks


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def standardising(cls, columns: np.ndarray) -> "Scaling":
        """To mean 0 and deviation 1. CORL's 1e-3 keeps a constant column finite."""
        mean = columns.mean(0, dtype=float)
        # In blocks, since NumPy's own would hold every value in double precision.
        parts = (columns[rows] for rows in blocks(len(columns)))
        deviation = np.sqrt(sum(((part - mean) ** 2).sum(0) for part in parts) / len(columns))
        return cls(mean.astype(np.float32), (deviation + 1e-3).astype(np.float32))

    @classmethod
    def spanning(cls, columns: np.ndarray) -> "Scaling":
        """Each column's logged range to [-1, 1], so that no result depends on its unit."""
        low, high = columns.min(0), columns.max(0)
        return cls((high + low) / 2, (high - low) / 2)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return (columns - self.centre) / np.where(self.spread > 0, self.spread, 1)

    def from_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """A network's outputs, squashed into the range and put in the units of the logs."""
        return np.tanh(outputs) * self.spread + self.centre
