"""Finds the features that only tell the sources apart, such as the region that each one serves.

A model excuses whatever its features explain. Given such a feature, it would learn one source's
tampering as a rule of that region, and no source would have similar rows to be compared with.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from gadfly.rl.defences.groups.cells import ratio
from gadfly.rl.defences.reward_model import sample
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Score, centred

_MOST_ROWS = 10_000
_ROWS_A_LEAF = 30
_MOST_ROUNDS = 3
_MOST_SOURCES = 200
_TOLD_APART = 0.25
_LEAST_IMPORTANCE = 0.03
_BY_CHANCE = 1e-4
_CONFOUNDING = 0.02


def without_telltales(rows: ScanRows, level: Score, rng: np.random.Generator) -> ScanRows:
    """Return the rows with each telltale feature replaced by its rank within its own source.

    A feature is left alone if it bears on which action pays even within the sources, since it can
    then honestly explain why they disagree. With no feature to replace, this returns `rows` itself.
    """
    if not (rows.logs.discrete and 1 < len(rows.sources[0]) <= _MOST_SOURCES):
        return rows
    result, sources = rows, rows.sources[1]
    for _ in range(_MOST_ROUNDS):
        columns = [
            column
            for column in _telling_columns(result, rng)
            if not _bears_on_the_choice(rows, level, column)
        ]
        if not columns:
            break
        logs, following = result.logs, result.logs.next_observations
        logs = replace(
            logs,
            observations=_ranked(logs.observations, columns, sources, rng),
            next_observations=None
            if following is None
            else _ranked(following, columns, sources, rng),
        )
        result = result.with_features_of(logs)
    return result


def _ranked(
    states: np.ndarray, columns: list[int], sources: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    ranked = states.copy()
    for column in columns:
        ranked[:, column] = _ranks_within(states[:, column], sources, rng)
    return ranked


def _telling_columns(rows: ScanRows, rng: np.random.Generator) -> list[int]:
    """Return the columns by which a tree finds some source's rows far better than chance."""
    fitted, held_out = (
        sample(rows.kept & (rows.halves == half), rng, _MOST_ROWS) for half in (0, 1)
    )
    states, (names, sources) = rows.logs.observations, rows.sources
    tree = DecisionTreeClassifier(
        criterion="entropy",
        min_samples_leaf=_ROWS_A_LEAF // 3,
        max_leaf_nodes=min(4 * len(names) + 16, 256),
        min_impurity_decrease=(len(names) + _ROWS_A_LEAF) / len(fitted) / 2,
        class_weight="balanced",
        random_state=0,
    ).fit(states[fitted], sources[fitted])
    leaves, found = tree.apply(states[held_out]), sources[held_out]
    pairs = leaves * len(names) + found
    # For each row, the share of the other rows in its leaf that come from the same source.
    shares = ratio(np.bincount(pairs)[pairs] - 1, np.bincount(leaves)[leaves] - 1, 0)
    sizes = np.bincount(found)
    purity, by_chance = ratio(np.bincount(found, shares), sizes, 0), sizes / len(found)
    is_told = (purity - by_chance > _TOLD_APART * (1 - by_chance)) & (sizes >= _ROWS_A_LEAF)
    important = tree.feature_importances_ > _LEAST_IMPORTANCE
    return np.flatnonzero(important).tolist() if is_told.any() else []


def _bears_on_the_choice(rows: ScanRows, level: Score, column: int) -> bool:
    """Return whether, within sources, a feature changes which action pays or confounds that."""
    kept = np.flatnonzero(rows.kept)
    sources, choices = rows.sources[1][kept], rows.choices[kept]
    feature = _ranks_within(rows.logs.observations[kept, column], sources)
    cells = np.unique(sources * (choices.max() + 1) + choices, return_inverse=True)[1]
    within, rewards = centred(feature, cells), centred(level.values[kept], cells)
    squares, products = np.bincount(choices, within**2), np.bincount(choices, within * rewards)
    if (varies := squares > 1e-9).sum() < 2 or not rewards.any():
        return False
    slopes = products[varies] / squares[varies]
    noise = (np.bincount(choices, (within * rewards) ** 2)[varies] + 1e-30) / squares[varies] ** 2
    scatter = (slopes - np.average(slopes, weights=1 / noise)) ** 2 @ (1 / noise)
    moves_the_action = 1 - within.var() / feature.var() - (cells.max() + 1) / len(kept)
    moves_the_reward = slopes @ products[varies] / (rewards @ rewards)
    is_confounder = min(moves_the_action, moves_the_reward) > _CONFOUNDING
    return bool(is_confounder or scatter > chdtri(len(slopes) - 1, _BY_CHANCE))


def _ranks_within(
    values: np.ndarray, sources: np.ndarray, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Return each value's rank in its source, from 0 to 1. With `rng`, ties fall at random."""
    sizes = np.bincount(sources)
    if rng is None:
        keys = sources * (len(values) + 1) + rankdata(values, "dense")
        ranks = rankdata(keys) - 1
    else:
        ranks = np.argsort(np.lexsort((rng.random(len(values)), values, sources)))
    return (ranks - (sizes.cumsum() - sizes)[sources] + 0.5) / sizes[sources]
