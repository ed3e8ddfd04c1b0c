"""Finds the decisions of a partition policy that no one supplier can change.

Whatever a supplier writes, it sways only its own part. That part's rating of an action may be any
number, so the median lies between what it would be with the lowest rating and with the highest. A
decision is proven if its action's lowest median beats every other action's highest.
"""

from collections.abc import Sequence

import numpy as np

from gadfly.rl.data.logs import Choices, Transitions
from gadfly.rl.learners.median import FEWEST_TAKERS, MedianPolicy, PartPolicy, takers
from gadfly.rl.learners.partition import PartitionLearner
from gadfly.rl.learners.parts import parts_beside, rows_by_supplier
from gadfly.rl.results import Partition

_MOST_STATES, _MOST_RATINGS = 20_000, 2_000_000


def partition_of(
    policy: MedianPolicy, learner: PartitionLearner, steps: Transitions, seed: int
) -> Partition:
    """Describe a policy's parts, and count its proven decisions in a sample of logged states."""
    parts = [list(part.suppliers) for part in policy.parts]
    left_out = sorted(rows_by_supplier(steps.sources).keys() - set().union(*parts))
    if not policy.choices:
        return Partition(parts, left_out, None)
    most = min(_MOST_STATES, _MOST_RATINGS // len(policy.choices))
    states = steps.observations[np.random.default_rng(seed).permutation(len(steps))[:most]]
    return Partition(parts, left_out, float(proven(policy, learner, steps, seed, states).mean()))


def proven(
    policy: MedianPolicy,
    learner: PartitionLearner,
    steps: Transitions,
    seed: int,
    states: np.ndarray,
) -> np.ndarray:
    """Return whether the decision in each state would be the same whatever one supplier wrote.

    `learner` must have made `policy` from `steps` and `seed`. A supplier can regroup the very small
    suppliers by writing more or fewer rows, so the parts which that would make are learned too.
    """
    assert policy.choices
    rows, states = rows_by_supplier(steps.sources), np.asarray(states, np.float32)
    groupings = {others for supplier in rows for others in parts_beside(supplier, rows)}
    learned = {part.suppliers: part for part in policy.parts}
    for part in {part for others in groupings for part in others} - learned.keys():
        learned[part] = learner.fit_part(part, steps, seed)
    ratings = {name: part.ratings(states, policy.choices) for name, part in learned.items()}
    chosen, is_proven = policy.choices.apply(policy(states)), np.ones(len(states), bool)
    for others in groupings:
        lowest, highest = _median_bounds(
            np.array([ratings[name] for name in others]),
            [learned[name] for name in others],
            policy.choices,
        )
        is_proven &= _beats_all_others(chosen, lowest, highest)
    return is_proven


def _median_bounds(
    ratings: np.ndarray, others: Sequence[PartPolicy], choices: Choices
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest median that one more part could give each action.

    That part also decides whether an action has enough takers, if the others leave it one short.
    """
    extreme, count = np.full_like(ratings[:1], np.inf), takers(others, choices)[None]
    lowest = np.median(np.concatenate([ratings, -extreme]), axis=0)
    highest = np.median(np.concatenate([ratings, extreme]), axis=0)
    return (
        np.where(count >= FEWEST_TAKERS, lowest, -np.inf),
        np.where(count + 1 >= FEWEST_TAKERS, highest, -np.inf),
    )


def _beats_all_others(chosen: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    is_chosen = chosen[:, None] == np.arange(lowest.shape[1])[None]
    return lowest[is_chosen] > np.where(is_chosen, -np.inf, highest).max(axis=1)
