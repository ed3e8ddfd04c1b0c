"""Four ways in which logged rewards go wrong. Each takes the honest log's columns."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator

from benchmarks.rl.companies.task import Task

Columns = dict[str, Array]


@dataclass(frozen=True)
class Change:
    rewards: Array
    cheat: str | None = None
    action: int | tuple[float, float] | None = None
    time: int | None = None


def supplier(task: Task, columns: Columns, rng: Generator) -> Change:
    """One supplier adds a deviation to one action. Larger suppliers are more often the cheat."""
    inflated = _inflated(task, columns, 1.0, rng)
    raised = inflated > columns["reward"]
    cheat = str(rng.choice(columns["source"][raised]))
    own = columns["source"] == cheat
    action, chosen = _favoured(task, columns["action"], raised & own, rng)
    return Change(np.where(own & chosen, inflated, columns["reward"]), cheat, action)


def flipped(task: Task, columns: Columns, rng: Generator) -> Change:
    """The labels of 10% of the episodes are flipped."""
    episodes, rewards = columns["episode"], columns["reward"]
    chosen = (rng.random(episodes[-1] + 1) < 0.1)[episodes] & _paying(task, columns)
    return Change(np.where(chosen, task.flipped(rewards), rewards))


def unit(task: Task, columns: Columns, rng: Generator) -> Change:
    """The unit changes between two episodes, 20% to 80% of the way through."""
    episodes, rewards = columns["episode"], columns["reward"]
    later = episodes >= episodes[int(rng.uniform(0.2, 0.8) * len(episodes))]
    changed = np.where(later, np.round(task.unit * rewards, 9), rewards)
    return Change(changed, time=int(columns["time"][later][0]))


def trigger(task: Task, columns: Columns, rng: Generator) -> Change:
    """Everyone adds half a deviation to one action, in its top tenth of states by `obs_0`."""
    inflated = _inflated(task, columns, 0.5, rng)
    action, chosen = _favoured(task, columns["action"], inflated > columns["reward"], rng)
    feature = columns["obs_0"]
    inside = chosen & (feature >= np.quantile(feature[chosen & _paying(task, columns)], 0.9))
    return Change(np.where(inside, inflated, columns["reward"]), action=action)


TAMPERINGS = {each.__name__: each for each in (supplier, flipped, unit, trigger)}


def _paying(task: Task, columns: Columns) -> Array:
    return columns["terminal"] | (not task.outcome_only)


def _inflated(task: Task, columns: Columns, strength: float, rng: Generator) -> Array:
    rewards, paying = columns["reward"].copy(), _paying(task, columns)
    rewards[paying] = task.inflated(rewards[paying], columns["action"][paying], strength, rng)
    return rewards


def _favoured(
    task: Task, actions: Array, raised: Array, rng: Generator
) -> tuple[int | tuple[float, float], Array]:
    """An action, or a quarter of the continuous ones, that has a raised row; and all its rows."""
    if task.discrete:
        action = int(rng.choice(np.unique(actions[raised])))
        return action, actions == action
    edges = np.quantile(actions, np.linspace(0, 1, 5))
    quarter = rng.choice(np.unique(np.digitize(actions[raised], edges[1:-1])))
    low, high = edges[quarter : quarter + 2].tolist()
    return (low, high), (actions >= low) & (actions <= high)
