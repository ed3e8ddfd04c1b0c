"""D4RL's layout, one flat table of steps, to checked `Logs`."""

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.datasets.containers import Arrays
from gadfly.rl.datasets.logs import Logs

REQUIRED = ("observations", "actions", "rewards", "terminals")
# d3rlpy's older files have the same table, with `episode_terminals` in place of `timeouts`.
OPTIONAL = ("next_observations", "timeouts", "episode_terminals")
_FLAGS = ("terminals", "timeouts", "episode_terminals")
# Learners square their inputs in single precision.
_LARGEST_VALUE = 1e18


def logs_from_table(arrays: Arrays) -> tuple[Logs, list[str]]:
    """The logs, and a warning for each thing that had to be guessed. Rows count from 0."""
    count = len(np.atleast_1d(arrays["rewards"]))
    if count == 0:
        raise InputError("The logs have no rows.")
    table = {name: _checked(name, array, count) for name, array in arrays.items()}
    observations, following = table["observations"], table.get("next_observations")
    if following is not None and following.shape != observations.shape:
        raise InputError(
            f"next_observations has {following.shape[1]} columns, "
            f"and observations has {observations.shape[1]}. They must match."
        )
    terminals = table["terminals"]
    stops = np.any([table[name] for name in _FLAGS if name in table], axis=0)
    warnings = []
    if following is not None:
        breaks = ~np.isclose(following[:-1], observations[1:], 1e-4, 1e-6).all(axis=1) & ~stops[:-1]
        stops[:-1] |= breaks
        if breaks.any():
            warnings.append(
                f"A timeout flag is missing at row {breaks.argmax()} ({breaks.sum():,} in all): "
                "the next row does not go on from it. Each such row is taken to end an episode."
            )
    elif not any(name in table for name in OPTIONAL) and not stops[:-1].all():
        jumps = np.linalg.norm(np.diff(observations, axis=0), axis=1) * ~stops[:-1]
        warnings.append(
            "There are neither timeouts nor next_observations, so only terminals end episodes. "
            f"If a time limit ended any, add timeouts. The largest jump is row {jumps.argmax()}."
        )
    timeouts = stops & ~terminals
    logs = Logs(observations, table["actions"], table["rewards"], terminals, timeouts, following)
    return logs, warnings


def _checked(name: str, array: np.ndarray, count: int) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.dtype}. It must hold numbers.")
    if array.ndim == 0 or len(array) != count or array.size == 0:
        raise InputError(
            f"{name} has shape {array.shape}, and there are {count:,} rewards. "
            "Every array needs one row for each step."
        )
    array = array.reshape(count, -1)
    if array.dtype.kind == "f" and not float(np.abs(array).max()) <= _LARGEST_VALUE:
        bad = ~(np.abs(array, dtype=float) <= _LARGEST_VALUE)
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name} is {array[row, column]:g} at row {row} ({bad.any(axis=1).sum():,} such rows "
            "in all, counting from 0). Mend or remove those steps."
        )
    if name not in ("rewards", *_FLAGS):
        return array.astype(np.float32, copy=False)
    if array.shape[1] != 1:
        raise InputError(f"{name} has {array.shape[1]} columns. It must have one.")
    if name == "rewards":
        # Kept as precise as the file, so that a copy leaves untouched rows exactly as they were.
        return array[:, 0].astype(np.promote_types(array.dtype, np.float32), copy=False)
    odd = (array != 0) & (array != 1)
    if odd.any():
        row = odd.argmax()
        raise InputError(f"{name} is {array[row, 0]:g} at row {row}. A flag must be 0 or 1.")
    return array[:, 0].astype(bool)
