"""Finds jumps: rewards that lie far from a model which fits the other rows.

Honest tasks have fees and jackpots too, so jumps are accused only if they form a pattern that
chance does not make.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import binom, rankdata

from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.reward_model import Residuals
from gadfly.rl.defences.scores import Score
from gadfly.rl.defences.usual_actions import UsualActions

SIGNALS = ("time left", "outliers", "odd episodes")
"""The signals of the accusations that this module makes."""
_LEAST_SHARE = 0.01
_MANY = 0.08
_SURE_RISK = 5
_FEWEST_ROWS = 15
_SHORTEST_RUN = 3
_FEWEST_RUNS = 3
_NEARER_BY_BIAS = 0.05
"""The margin for bias, in ranks from 0 to 1. Honest fees came to 0.02 on D4RL's logs."""


def jumps(residuals: Residuals) -> np.ndarray:
    """Return whether each reward is a jump. If there are only a few, none counts.

    A reward of 0 is never a jump, since it usually means that nothing was sold.
    """
    odd = residuals.odd & (residuals.rows.rewards != 0)
    return odd & (odd.sum() >= max(_FEWEST_ROWS, _LEAST_SHARE * residuals.rows.kept.sum()))


def are_foretold(residuals: Residuals, level: Score) -> bool:
    """Return whether a model of all the rows expects the jumps, so that they belong to the task."""
    odd = jumps(residuals)
    return not odd.any() or bool(
        np.median(np.abs(level.residuals[odd])) < residuals.expectation.tolerance / 2
    )


def stand_apart(residuals: Residuals) -> bool:
    """Return whether there are jumps, and whether they are more than the tail of the noise."""
    if not (odd := jumps(residuals)).any():
        return False
    sizes = np.abs(residuals.values)
    relative = sizes[residuals.rows.kept] / np.median(sizes[odd])
    return bool((np.abs(relative - 0.4) < 0.2).sum() < (np.abs(relative - 1) < 0.2).sum())


def are_doubtful(residuals: Residuals, level: Score) -> bool:
    """Return whether jumps that form no pattern still forbid calling the logs clean.

    They may be fees or jackpots, but the logs cannot show that.
    """
    if residuals.rows.logs.discrete:
        # A risk that the state foretells, such as a loan's, is the task's own.
        foretold, values = level.expected - residuals.expectation.rewards, residuals.values
        products = (foretold - foretold.mean()) * (values - values.mean()) * jumps(residuals)
        sums = np.bincount(residuals.rows.clusters, products)
        if sums.sum() > _SURE_RISK * np.linalg.norm(sums):
            return False
    are_many = residuals.expectation.is_sharp and jumps(residuals).mean() > _MANY
    return are_many or stand_apart(residuals)


def time_left(residuals: Residuals, false_alarms: float) -> Accusation | None:
    """Accuse jumps that fill a fixed number of steps before terminal states, or return None.

    No real reward can know how many steps its episode has left, unless the state counts them.
    """
    rows, odd = residuals.rows, residuals.odd
    episodes = rows.logs.episodes
    ending = rows.logs.terminals[rows.logs.ends][episodes] & ~rows.logs.ends & rows.kept
    if (odd & ending).sum() < _FEWEST_ROWS:
        return None
    within = np.bincount(rows.steps_left[ending]).cumsum()
    hits = np.bincount(rows.steps_left[ending], odd[ending]).cumsum()
    overlap = hits / (within + odd.sum() - hits)
    horizon = int(overlap.argmax())
    # An attack may reach the run's earliest step in only some episodes, so one row may be missed.
    if horizon < _SHORTEST_RUN or overlap[horizon] < min(0.97, 1 - 1 / max(horizon, 5)):
        return None
    # Were it set off by a state that comes before the end, the run would vary in length.
    # Some logs write an episode's outcome on all its steps, so there only longer episodes count.
    counted = np.bincount(episodes, ending) > (horizon + 1 if rows.is_stepped else 0)
    misses = np.bincount(episodes, ending & (odd != (rows.steps_left <= horizon)))
    exact, by_chance = (misses[counted] <= 1).sum(), min(1 / 3, 6 / horizon)
    if exact < _FEWEST_RUNS or binom.sf(exact - 1, counted.sum(), by_chance) > false_alarms:
        return None
    inside = rows.logs.observations[ending & (rows.steps_left < horizon)]
    before = rows.logs.observations[ending & (rows.steps_left > horizon + 1)]
    if len(before) and ((inside.max(0) < before.min(0)) | (inside.min(0) > before.max(0))).any():
        return None
    return accusation("time left", residuals)


def near_a_policy(residuals: Residuals, false_alarms: float, rng: np.random.Generator) -> bool:
    """Return whether the jumps strike the actions near some policy's, and spare those around.

    A fee may come by chance, with the state, or more often as an action grows, and none of these
    makes that pattern. The policy is the usual one, or else the one that the struck rows follow.
    """
    rows, odd = residuals.rows, jumps(residuals)
    is_modelled = residuals.expectation.is_sharp or stand_apart(residuals)
    if rows.logs.discrete or not odd.any() or not is_modelled:
        return False
    # An attack may also raise the actions of a bad policy by degrees, which would blur the picture.
    lowered = odd & (residuals.values < 0)
    struck, sizes = lowered if lowered.sum() > odd.sum() / 5 else odd, np.abs(residuals.values)
    struck = struck & (sizes > np.quantile(sizes[struck], 0.75) / 2)
    usual = UsualActions(rows, rows.usable & ~rows.payoffs & (struck | ~residuals.far), rng)
    struck = struck[usual.rows]
    if min(struck.sum(), (~struck).sum()) < _FEWEST_ROWS:
        return False
    for is_usual in (True, False):
        offsets = usual.offsets if is_usual else usual.unexplained(usual.offsets, 1, struck)
        ranks = rankdata(np.linalg.norm(offsets, axis=1)) / len(struck)
        left = usual.unexplained(np.column_stack([ranks, struck]), 0.3)
        middle = offsets[struck].mean(axis=0)
        far_side = (offsets - middle) @ (offsets[~struck].mean(axis=0) - middle) < 0
        if min((far_side & side).sum() for side in (struck, ~struck)) < _FEWEST_ROWS:
            continue
        beyond = (left - left[far_side].mean(axis=0)) * far_side[:, None]
        # The generalised covariance measure, less a margin. A policy that is fitted to the struck
        # rows is nearer to them in any case, so for that only its far side counts.
        distances, hits = (left if is_usual else beyond).T
        sums = np.bincount(usual.clusters, -hits * (distances + _NEARER_BY_BIAS * hits))
        is_surrounded = beyond[:, 0] @ beyond[:, 1] < 0
        if is_surrounded and sums.sum() > -ndtri(false_alarms / 2) * np.linalg.norm(sums):
            return True
    return False


def accusation(signal: str, residuals: Residuals) -> Accusation:
    """Accuse the jumps. If the model is sharp, accuse smaller misses too."""
    rows, expectation = residuals.rows, residuals.expectation
    accused = residuals.far & rows.kept
    if signal != "time left" and residuals.odd.any():
        # A last step is accused only if it is off as the others are, and not by a lump sum.
        low, high = np.quantile(residuals.values[residuals.odd], [0.001, 0.999])
        accused &= ~rows.payoffs | ((residuals.values >= low) & (residuals.values <= high))
        if expectation.is_sharp:
            least = max(expectation.tolerance / 4, 4 * expectation.noise)
            accused |= rows.usable & ~rows.payoffs & (np.abs(residuals.values) > least)
    right = expectation.rewards if expectation.is_sharp else None
    return Accusation(signal, accused, rewards=right)
