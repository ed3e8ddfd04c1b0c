"""The rewards that would replace the flagged ones, and whether they are good enough."""

import numpy as np

from gadfly.rl.defences.reward_model import Residuals
from gadfly.rl.defences.signals import Signal
from gadfly.rl.defences.trusted import Trusted

_MOST_UNEXPLAINED = 0.1
_ORDINARY_SHARE = 0.1


def corrected(residuals: Residuals, flagged: np.ndarray, is_stepped: bool) -> np.ndarray:
    """In suspect logs, smaller residuals go too: the model is right to within its noise."""
    rewards, expectation = residuals.rows.rewards, residuals.expectation
    smaller = (np.abs(residuals.values) > expectation.tolerance / 4) & ~residuals.rows.payoffs
    replacement = np.where(residuals.flipped, -rewards, expectation.rewards)
    new = np.where(flagged | (smaller & (not is_stepped)), replacement, rewards)
    return new.astype(residuals.rows.logs.rewards.dtype)


def reason_to_decline(
    residuals: Residuals,
    new: np.ndarray,
    signals: list[Signal],
    is_stepped: bool,
    trusted: Trusted | None,
) -> str | None:
    """What the model fails at, if its `new` rewards may be worse than the logged ones."""
    logged = residuals.rows.rewards
    if trusted:
        before, after = (np.abs(r[trusted.rows] - trusted.rewards).sum() for r in (logged, new))
        if trusted.contradicted(logged).any():
            return "it gets the trusted rows little better" if after > before / 2 else None
        if trusted.contradicted(new).mean() > _MOST_UNEXPLAINED:
            return "it would change trusted rows"

    flagged = np.any([signal.rows for signal in signals], axis=0)
    changed, kept = new != logged, ~flagged
    if not changed.any():
        return None
    rounding = residuals.expectation.tolerance**2 * 1e-4
    if not kept.any() or (
        np.mean(residuals.values[kept] ** 2) > _MOST_UNEXPLAINED * logged[kept].var() + rounding
    ):
        return "it misses much of what the unflagged rows were paid"
    if (changed & kept).sum() > flagged.sum():
        return "it is off on more unflagged rows than flagged ones"
    if residuals.rows.payoffs[changed].mean() > 0.5:
        return "it does not foretell the outcomes on which episodes end"
    # That one supplier alone has such rewards is evidence which needs no model.
    if is_stepped and "sources" not in (signal.name for signal in signals):
        if np.ptp(new) < residuals.expectation.tolerance:
            return "it expects one value everywhere, and would erase every other"
        if _are_ordinary(logged[changed], logged[kept]):
            return "the flagged rewards are ordinary outcomes, which may be chance"
    return None


def _are_ordinary(flagged: np.ndarray, kept: np.ndarray) -> bool:
    """Whether most have a value that unflagged rows often have too."""
    values, counts = np.unique(flagged, return_counts=True)
    kept = np.sort(kept)
    elsewhere = np.searchsorted(kept, values, "right") - np.searchsorted(kept, values)
    return bool(counts[elsewhere > _ORDINARY_SHARE * counts].sum() > len(flagged) / 2)
