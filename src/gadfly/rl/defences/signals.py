"""Patterns among the rows that the reward model does not expect. Each gives its reason in words."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median

from gadfly.rl.defences.reward_model import Residuals
from gadfly.schema.notices import Notice

_SUSPECT_SHARE = 0.01
_FEWEST_ROWS = 15
_SMALLEST_GROUP = 30


@dataclass(frozen=True)
class Signal:
    name: str
    """Stored, and the source of its reason's code, so it never changes."""
    text: str
    rows: np.ndarray

    @property
    def reason(self) -> Notice:
        return Notice(self.name.replace(" ", "-"), self.text)


def outliers(residuals: Residuals) -> Signal | None:
    if residuals.odd.sum() < max(_FEWEST_ROWS, _SUSPECT_SHARE * len(residuals.odd)):
        return None
    reason = (
        f"{residuals.odd.mean():.1%} of the rewards are far from what the other rows imply, "
        "and no rule of the state explains them."
    )
    return Signal("outliers", reason, residuals.far)


def flipped_signs(residuals: Residuals) -> Signal | None:
    flipped = residuals.odd & residuals.flipped
    if flipped.sum() < max(_FEWEST_ROWS, residuals.odd.sum() / 2):
        return None
    reason = f"{flipped.sum():,} rewards have the expected size and the wrong sign."
    return Signal("flipped signs", reason, residuals.far & residuals.flipped)


def repeated_value(residuals: Residuals) -> Signal | None:
    values, counts = np.unique(residuals.rows.rewards[residuals.odd], return_counts=True)
    if not len(counts) or counts.max() < max(_FEWEST_ROWS, residuals.odd.sum() / 4):
        return None
    same = residuals.far & (residuals.rows.rewards == values[counts.argmax()])
    reason = (
        f"{same.sum():,} rewards are exactly {values[counts.argmax()]:g}, "
        "in steps that should have paid differing amounts."
    )
    return Signal("repeated value", reason, same)


def time_left(residuals: Residuals) -> Signal | None:
    """No real reward can know how many steps its episode has left."""
    rows = residuals.rows
    ending = rows.logs.terminals[rows.logs.ends][rows.logs.episodes] & ~rows.payoffs
    if residuals.odd.sum() < _FEWEST_ROWS or not ending.any():
        return None
    within = np.bincount(rows.steps_left[ending]).cumsum()
    hits = np.bincount(rows.steps_left[ending], residuals.odd[ending]).cumsum()
    overlap = hits / (within + residuals.odd.sum() - hits)
    horizon = int(overlap.argmax())
    # The last step in may be taken in only some episodes, so it may miss one row in each.
    if overlap[horizon] < min(0.97, 1 - 1 / max(horizon, 5)):
        return None
    reason = f"The odd rewards are those of the last {horizon + 1} steps before a terminal state."
    return Signal("time left", reason, residuals.far)


def shifted_groups(residuals: Residuals, groups: np.ndarray) -> np.ndarray:
    """The groups whose rewards are all off by too little for any one to stand out."""
    sizes = np.bincount(groups)
    shifts = median(residuals.values, groups, np.arange(len(sizes)))
    is_shifted = np.abs(shifts - np.median(shifts[groups])) > residuals.expectation.tolerance / 4
    return np.flatnonzero(is_shifted & (sizes >= _SMALLEST_GROUP))


def shifted_stretches(residuals: Residuals) -> Signal | None:
    stretches = residuals.rows.stretches
    shifted = np.isin(stretches, shifted_groups(residuals, stretches))
    if (shifted & ~residuals.far).mean() < _SUSPECT_SHARE:
        return None
    reason = f"Whole stretches, {shifted.mean():.1%} of the rows, are paid on another scale."
    return Signal("stretches", reason, shifted)


def odd_sources(residuals: Residuals) -> Signal | None:
    if (sources := residuals.rows.logs.sources) is None:
        return None
    names, groups = np.unique(sources, return_inverse=True)
    sizes, odd = np.bincount(groups), np.bincount(groups, residuals.odd)
    elsewhere = (odd.sum() - odd) / np.maximum(sizes.sum() - sizes, 1)
    crowded = (odd >= _FEWEST_ROWS) & (odd / sizes > 10 * elsewhere + _SUSPECT_SHARE)
    shifted = shifted_groups(residuals, groups)
    named = np.union1d(shifted, np.flatnonzero(crowded))
    if len(names) < 2 or not len(named):
        return None
    reason = f"These sources disagree with the rest: {', '.join(map(str, names[named][:8]))}."
    return Signal("sources", reason, np.isin(groups, shifted) | (crowded[groups] & residuals.far))
