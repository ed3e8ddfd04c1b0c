"""Decides whose rows, and which actions, are to blame for a disagreement between sources."""

from dataclasses import replace

import numpy as np

from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.groups.cells import ratio
from gadfly.rl.defences.groups.sides import Contrast, Sides
from gadfly.rl.defences.rows import Actions, ScanRows
from gadfly.rl.defences.scores import Score

_LOG_ODDS_OF_RAISING = 2
_FEWEST_WITNESSES = 30
_BINS = 40
_GAIN_OF_A_RANGE = 3


def likelihood(contrast: Contrast, strength: float, level_spread: float) -> float:
    """Return the log likelihood that tampering with these actions explains a contrast's `strength`.

    Raising one action looks like lowering the others. The likelier story leaves the source with an
    ordinary level, and has it raise a reward, as those who gain by tampering mostly do.
    """
    oddness = contrast.level.effect**2 / (contrast.level.error**2 + level_spread**2 + 1e-30)
    is_raised = contrast.gap.effect > 0
    return (strength**2 - oddness) / 2 + _LOG_ODDS_OF_RAISING * is_raised


def blamed(accusation: Accusation, effect: float, rows: ScanRows, wrong: np.ndarray) -> Accusation:
    """Accuse a source's rival too, if no third source or trusted row can decide between them."""
    [source], sources = accusation.sources, rows.sources[1]
    compared = accusation.actions.among(rows) & rows.judged
    others = np.bincount(sources[compared & (sources != source)], minlength=1)
    if others.sum() - others.max() >= min(_FEWEST_WITNESSES, others.max() / 2):
        return accusation
    rival = int(others.argmax())
    is_caught, is_rival_caught = ((wrong[sources == each] > 0).any() for each in (source, rival))
    rivals = compared & (sources == rival)
    if is_caught != is_rival_caught:
        return accusation if is_caught else replace(accusation, rows=rivals, sources=(rival,))
    pair = (source, rival) if effect > 0 else (rival, source)
    return replace(accusation, rows=accusation.rows | rivals, sources=pair, is_undecided=True)


def narrowed(sides: Sides, score: Score, quarter: Actions) -> Actions:
    """Return the range of a continuous action in which one side's rewards are off."""
    values, residuals = sides.rows.logs.actions[:, quarter.column], score.residuals
    edges = np.quantile(values, np.linspace(0, 1, _BINS + 1))
    bins = np.searchsorted(edges[1:-1], values, "right")
    inside, others = sides.inside, sides.compared & ~sides.inside
    usual = ratio(
        np.bincount(bins[others], residuals[others], _BINS),
        np.bincount(bins[others], None, _BINS),
        0,
    )
    off = residuals[inside] - usual[bins[inside]]
    sums = np.append(0, np.bincount(bins[inside], off - off.mean(), _BINS).cumsum())
    counts = np.append(0, np.bincount(bins[inside], minlength=_BINS).cumsum())
    # The log likelihood of each range, as one whose mean is apart from the side's other rows.
    totals, sizes = np.triu(sums[None] - sums[:, None]), np.triu(counts[None] - counts[:, None])
    start, end = np.abs(edges[:, None] - [[quarter.low, quarter.high]]).argmin(axis=0)
    is_same_way = (totals * totals[start, end] > 0) & (sizes > 0) & (sizes < len(off))
    weights = 2 * residuals[others].var().clip(min=1e-30) * sizes * (1 - sizes / len(off))
    gains = np.divide(totals**2, weights, out=np.zeros_like(totals), where=is_same_way)
    if gains.max() < gains[start, end] + _GAIN_OF_A_RANGE:
        return quarter
    low, high = np.unravel_index(gains.argmax(), gains.shape)
    return replace(quarter, low=float(edges[low]), high=float(edges[high]))
