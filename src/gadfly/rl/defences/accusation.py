"""What a check accuses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gadfly.rl.defences.rows import ALL_ACTIONS, Actions

Signal = Literal[
    "sources", "change in time", "flipped signs", "time left", "outliers", "trusted rows"
]
"""Stored, and the source of a reason's code, so these names never change."""


@dataclass(frozen=True)
class Accusation:
    signal: Signal
    rows: np.ndarray
    """Whether each row is accused."""
    sources: tuple[int, ...] = ()
    """Places in `ScanRows.sources`. Two disagree, and the logs do not say which is right."""
    actions: Actions = ALL_ACTIONS
    period: tuple[int, int] | None = None
    """The first accused row in time, and the last."""
    rewards: np.ndarray | None = None
    """For every row, what it should have been paid, where the check itself can tell."""
    centre: float | None = None
    """The value about which the rewards were flipped."""
    strength: float = 0
    """In deviations of a Gaussian. The strongest of a round's accusations is made first."""

    @property
    def is_undecided(self) -> bool:
        return len(self.sources) > 1
