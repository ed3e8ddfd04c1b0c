"""Per-column affine maps between the units of the logs and the units that networks like."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def standardising(cls, columns: np.ndarray) -> "Scaling":
        """To mean 0 and deviation 1. CORL's 1e-3 keeps a constant column finite."""
        mean, deviation = columns.mean(0, dtype=float), columns.std(0, dtype=float)
        return cls(mean.astype(np.float32), (deviation + 1e-3).astype(np.float32))

    @classmethod
    def spanning(cls, columns: np.ndarray) -> "Scaling":
        """Each column's logged range to [-1, 1], so that no result depends on its unit."""
        low, high = columns.min(0), columns.max(0)
        return cls((high + low) / 2, (high - low) / 2)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return (columns - self.centre) / np.where(self.spread > 0, self.spread, 1)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.spread + self.centre
