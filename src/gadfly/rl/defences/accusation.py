"""What a check finds: rows to accuse, or a difference that is only named."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gadfly.rl.defences.reward_model import Residuals
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions


@dataclass(frozen=True)
class Accusation:
    """The rows that one check holds to be tampered with. The first three fields are enough."""

    signal: str
    """The check's name, in lower-case words. It is stored with results, so it never changes."""
    rows: np.ndarray
    """Whether each row of the logs is accused."""
    description: str = "are unlike the others"
    """How a sentence such as "120 rewards ..." goes on, to tell the user what is wrong."""
    sources: tuple[int, ...] = ()
    """The accused sources' numbers in `ScanRows.sources`."""
    actions: Actions = ALL_ACTIONS
    period: tuple[int, int] | None = None
    """The numbers of the earliest and the latest accused row, for a change in time."""
    rewards: np.ndarray | None = None
    """What each row of the logs should have been paid, if the check can tell.

    Without them, a repair takes its values from similar rows that are not accused.
    """
    centre: float | None = None
    """The value about which the rewards were flipped."""
    strength: float = 0
    """The evidence, as a z-score. The strongest of a round's accusations is made first."""
    refitted: Residuals | None = None
    """A better model of the rewards, if the check fitted one without the accused rows."""
    is_undecided: bool = False
    """Whether two sources disagree, and the logs do not show which of them is right."""


@dataclass(frozen=True)
class Difference:
    """A real difference in the rewards that is not held against anyone."""

    source: int | None
    """The source's number in `ScanRows.sources`, or None if the rows are not one source's."""
    effect: float
    actions: Actions = ALL_ACTIONS
    kind: Literal["harmless", "standing", "shared", "verified"] = "harmless"
    """Why nobody is accused. `ScanDifference.kind` explains each value."""
