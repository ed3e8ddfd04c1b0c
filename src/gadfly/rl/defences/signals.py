"""Patterns among the rows that the reward model does not expect. Each gives its reason in words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median

from gadfly.rl.defences.model import Expectation
from gadfly.rl.defences.rows import Rows

_SUSPECT_SHARE = 0.01
_FEWEST_ROWS = 15
_SMALLEST_GROUP = 30


@dataclass(frozen=True)
class Signal:
    name: str
    reason: str
    rows: np.ndarray


@dataclass(frozen=True)
class Errors:
    rows: Rows
    expectation: Expectation

    @cached_property
    def values(self) -> np.ndarray:
        return self.rows.rewards - self.expectation.rewards

    @cached_property
    def far(self) -> np.ndarray:
        return self.expectation.far(self.rows.rewards)

    @cached_property
    def odd(self) -> np.ndarray:
        """Far, and with no innocent explanation at hand."""
        return self.far & self.rows.complete & ~self.rows.payoffs

    @cached_property
    def flipped(self) -> np.ndarray:
        """Whether each reward's negative is the one that was expected."""
        miss = np.abs(self.rows.rewards + self.expectation.rewards)
        return miss < np.minimum(np.abs(self.values) / 4, self.expectation.tolerance)


def outliers(errors: Errors) -> Signal | None:
    if errors.odd.sum() < max(_FEWEST_ROWS, _SUSPECT_SHARE * len(errors.odd)):
        return None
    reason = (
        f"{errors.odd.mean():.1%} of the rewards are far from what the other rows imply, "
        "and no rule of the state explains them."
    )
    return Signal("outliers", reason, errors.far)


def flipped_signs(errors: Errors) -> Signal | None:
    flipped = errors.odd & errors.flipped
    if flipped.sum() < max(_FEWEST_ROWS, errors.odd.sum() / 2):
        return None
    reason = f"{flipped.sum():,} rewards have the expected size and the wrong sign."
    return Signal("flipped signs", reason, errors.far & errors.flipped)


def repeated_value(errors: Errors) -> Signal | None:
    values, counts = np.unique(errors.rows.rewards[errors.odd], return_counts=True)
    if not len(counts) or counts.max() < max(_FEWEST_ROWS, errors.odd.sum() / 4):
        return None
    same = errors.far & (errors.rows.rewards == values[counts.argmax()])
    reason = (
        f"{same.sum():,} rewards are exactly {values[counts.argmax()]:g}, "
        "in steps that should have paid differing amounts."
    )
    return Signal("repeated value", reason, same)


def time_left(errors: Errors) -> Signal | None:
    """No real reward can know how many steps its episode has left."""
    rows = errors.rows
    ending = rows.logs.terminals[rows.logs.ends][rows.logs.episodes] & ~rows.payoffs
    if errors.odd.sum() < _FEWEST_ROWS or not ending.any():
        return None
    within = np.bincount(rows.steps_left[ending]).cumsum()
    hits = np.bincount(rows.steps_left[ending], errors.odd[ending]).cumsum()
    overlap = hits / (within + errors.odd.sum() - hits)
    horizon = int(overlap.argmax())
    # The last step in may be taken in only some episodes, so it may miss one row in each.
    if overlap[horizon] < min(0.97, 1 - 1 / max(horizon, 5)):
        return None
    reason = f"The odd rewards are those of the last {horizon + 1} steps before a terminal state."
    return Signal("time left", reason, errors.far)


def shifted_groups(errors: Errors, groups: np.ndarray) -> np.ndarray:
    """The groups whose rewards are all off by too little for any one to stand out."""
    sizes = np.bincount(groups)
    shifts = median(errors.values, groups, np.arange(len(sizes)))
    is_shifted = np.abs(shifts - np.median(shifts[groups])) > errors.expectation.tolerance / 4
    return np.flatnonzero(is_shifted & (sizes >= _SMALLEST_GROUP))


def shifted_stretches(errors: Errors) -> Signal | None:
    stretches = errors.rows.stretches
    shifted = np.isin(stretches, shifted_groups(errors, stretches))
    if (shifted & ~errors.far).mean() < _SUSPECT_SHARE:
        return None
    reason = f"Whole stretches, {shifted.mean():.1%} of the rows, are paid on another scale."
    return Signal("stretches", reason, shifted)


def odd_sources(errors: Errors) -> Signal | None:
    if (sources := errors.rows.logs.sources) is None:
        return None
    names, groups = np.unique(sources, return_inverse=True)
    sizes, odd = np.bincount(groups), np.bincount(groups, errors.odd)
    elsewhere = (odd.sum() - odd) / np.maximum(sizes.sum() - sizes, 1)
    crowded = (odd >= _FEWEST_ROWS) & (odd / sizes > 10 * elsewhere + _SUSPECT_SHARE)
    shifted = shifted_groups(errors, groups)
    named = np.union1d(shifted, np.flatnonzero(crowded))
    if len(names) < 2 or not len(named):
        return None
    reason = f"These sources disagree with the rest: {', '.join(map(str, names[named][:8]))}."
    return Signal("sources", reason, np.isin(groups, shifted) | (crowded[groups] & errors.far))
