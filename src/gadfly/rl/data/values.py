"""A column as checked numbers. Each defect is named with its row, counting from 0."""

import numpy as np

from gadfly.errors import InputError
from gadfly.io import limits

# Learners square their inputs in single precision.
_LARGEST_VALUE = 1e18


def as_rows(name: str, array: np.ndarray, count: int) -> np.ndarray:
    if array.ndim == 0 or len(array) != count or array.size == 0:
        raise InputError(
            f"{name} has shape {array.shape}, and there are {count:,} rewards. "
            "Every array needs one row for each step."
        )
    limits.require_count(array.size // count, limits.MOST_VALUES_A_STEP, "values a step", name)
    return array.reshape(count, -1)


def as_numbers(name: str, array: np.ndarray, count: int) -> np.ndarray:
    rows = as_rows(name, array, count)
    if rows.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds values like {rows[:1, 0].tolist()[0]!r:.40}. It must hold numbers."
        )
    if rows.dtype.kind == "f" and not max(-float(rows.min()), float(rows.max())) <= _LARGEST_VALUE:
        bad = ~(np.abs(rows, dtype=float) <= _LARGEST_VALUE)
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name} is {rows[row, column]:g} at row {row} ({bad.any(axis=1).sum():,} such rows "
            "in all, counting from 0). Mend or remove those steps."
        )
    return rows


def as_single(name: str, rows: np.ndarray) -> np.ndarray:
    if rows.shape[1] != 1:
        raise InputError(f"{name} has {rows.shape[1]} columns. It must have one.")
    return rows[:, 0]


def as_flags(name: str, array: np.ndarray, count: int) -> np.ndarray:
    flags = as_single(name, as_numbers(name, array, count))
    odd = (flags != 0) & (flags != 1)
    if odd.any():
        row = odd.argmax()
        raise InputError(f"{name} is {flags[row]:g} at row {row}. A flag must be 0 or 1.")
    return flags.astype(bool)


def as_rewards(name: str, array: np.ndarray) -> np.ndarray:
    """As precise as the file, so that a copy leaves untouched rows exactly as they were."""
    count = len(np.atleast_1d(array))
    if count == 0:
        raise InputError("The logs have no rows.")
    rewards = as_single(name, as_numbers(name, array, count))
    return rewards.astype(np.promote_types(rewards.dtype, np.float32), copy=False)
