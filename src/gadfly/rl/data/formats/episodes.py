"""What the formats that store each episode apart have in common."""

from collections.abc import Sequence

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.data.formats.base import Arrays


def end_flags(lengths: Sequence[int], terminated: Sequence[bool]) -> Arrays:
    """An episode that did not end in a terminal state timed out, whatever its file says."""
    if not sum(lengths):
        raise InputError("The logs have no rows.")
    is_last = np.diff(np.repeat(np.arange(len(lengths)), lengths), append=-1) != 0
    terminals = is_last & np.repeat(terminated, lengths)
    return {"terminals": terminals, "timeouts": is_last & ~terminals}


def split_like(rewards: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    return np.split(rewards, np.cumsum(lengths)[:-1])
