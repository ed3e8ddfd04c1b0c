"""Discrete actions: the distinct ones in the logs, numbered for a learner."""

from dataclasses import dataclass

import numpy as np

from gadfly.errors import InputError

MOST_CHOICES = 1000
MOST_CHOICES_GUESSED = 32
_MANY_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Choices:
    """It has `Scaling`'s methods, so a network's edges treat both kinds of action alike."""

    actions: np.ndarray  # (choices, action size), in the units of the logs

    def __len__(self) -> int:
        return len(self.actions)

    def apply(self, actions: np.ndarray) -> np.ndarray:
        """The number of each action, or of the nearest one that was logged."""
        distinct, rows = np.unique(actions, axis=0, return_inverse=True)
        numbers = [np.abs(self.actions - action[None]).sum(axis=1).argmin() for action in distinct]
        return np.array(numbers, np.int32)[rows.ravel()]

    def from_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """The actions that a network rates highest."""
        return self.actions[outputs.argmax(axis=1)]


def choices_among(actions: np.ndarray, discrete: bool | None) -> Choices | None:
    """None for continuous actions. Unless told, a few whole numbers count as discrete."""
    if discrete is False or (discrete is None and not are_whole(actions)):
        return None
    # Sorting rows is slow, so long logs are first thinned of actions that repeat the last one.
    is_new = np.append(True, (actions[1:] != actions[:-1]).any(axis=1))
    distinct = np.unique(actions if len(actions) < _MANY_ROWS else actions[is_new], axis=0)
    if discrete is None and len(distinct) > MOST_CHOICES_GUESSED:
        return None
    if len(distinct) > MOST_CHOICES:
        raise InputError(
            f"The logs hold {len(distinct):,} different actions, and gadfly takes at most "
            f"{MOST_CHOICES:,} discrete ones. Give --action-kind continuous, or group them."
        )
    return Choices(distinct)


def are_whole(actions: np.ndarray) -> bool:
    return all((part == part.round()).all() for part in (actions[:100], actions))
