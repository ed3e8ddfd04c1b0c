"""Finds a few episodes whose rewards break a rule that all the other episodes keep.

Chance would spread such jumps over the episodes. So would a rule of the task, unless it holds only
in states that no other episode visits.
"""

import numpy as np
from scipy.special import comb
from scipy.stats import binom

from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.reward_model import SHARP, Residuals, deviation, sample
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import conditional_mean

_FEWEST_JUMPS, _LEAST_SHARE_STRUCK = 3, 0.05
_MOST_ROWS = 0.2
_MOST_IN_THE_GAP = 0.1


def breaking_the_rule(
    residuals: Residuals, false_alarms: float, rng: np.random.Generator
) -> Accusation | None:
    """Accuse the jumps if a few episodes hold them all and the others fit a model."""
    rows = residuals.rows
    if (inside := _holding_the_jumps(residuals, false_alarms)) is None:
        return None
    steps = rows.usable & ~rows.payoffs
    if not (others := steps & ~inside).any():
        return None
    # The jumps may have bent the first model, so one that never saw them gets its chance.
    models = residuals.expectation.rewards, conditional_mean(rows, rows.rewards, others, rng)
    expected = min(models, key=lambda each: (rows.rewards - each)[others].std())
    sizes = np.abs(rows.rewards - expected)
    struck = inside & (sizes >= np.median(sizes[inside & _largest(residuals)]) / 2)
    if not struck.any():
        return None
    # A model that is poor in some states misses by all amounts, and leaves no gap below the jumps.
    nearly = steps & ~struck & (sizes > np.quantile(sizes[struck], 0.1) / 2)
    has_gap = nearly.sum() <= _MOST_IN_THE_GAP * struck.sum()
    is_exact = deviation(sizes[others]) < SHARP * rows.rewards[others].std()
    if not (has_gap and is_exact and _are_usual_states(rows, struck, others, rng)):
        return None
    # A last step may hold a lump sum, unless the other episodes' last steps keep the rule too.
    ends = rows.payoffs & rows.kept & ~inside
    if ends.any() and sizes[ends].max() > sizes[struck].min() / 2:
        struck &= ~rows.payoffs
    description = "break a rule that the rewards of all the other episodes keep"
    return Accusation("odd episodes", struck, description, rewards=expected)


def _largest(residuals: Residuals) -> np.ndarray:
    """Return the jumps that are at least half as large as the largest few."""
    sizes, odd = np.abs(residuals.values), residuals.odd
    if odd.sum() < _FEWEST_JUMPS:
        return np.zeros_like(odd)
    return odd & (sizes > np.sort(sizes[odd])[-_FEWEST_JUMPS] / 2)


def _holding_the_jumps(residuals: Residuals, false_alarms: float) -> np.ndarray | None:
    """Return the rows of the episodes in which the jumps gather beyond chance, if they are few."""
    rows, jumps = residuals.rows, _largest(residuals)
    episodes = rows.logs.episodes
    counts, lengths = np.bincount(episodes, jumps), np.bincount(episodes, rows.kept)
    is_struck = counts >= np.maximum(_FEWEST_JUMPS, _LEAST_SHARE_STRUCK * lengths)
    inside = is_struck[episodes] & rows.kept
    if not 0 < (share := inside.sum() / rows.kept.sum()) <= _MOST_ROWS:
        return None
    choices = min(comb(np.count_nonzero(lengths), is_struck.sum()), 1e300)
    chance = choices * binom.sf(counts[is_struck].sum() - 1, jumps.sum(), share)
    return inside if chance < false_alarms else None


def _are_usual_states(
    rows: ScanRows, struck: np.ndarray, others: np.ndarray, rng: np.random.Generator
) -> bool:
    """Return whether most struck rows lie within the range of the other rows' features."""
    features, usual = (rows.features(sample(each, rng)) for each in (struck, others))
    low, high = usual.min(axis=0, keepdims=True), usual.max(axis=0, keepdims=True)
    return bool(((features >= low) & (features <= high)).all(axis=1).mean() > 0.5)
