"""Who serves each episode and by what policy. No setting changes the reward function."""

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator

from benchmarks.rl.companies.task import Task, as_logged

SETTINGS = ("alike", "other-states", "other-policies", "drift")
EXPLORATION = 0.4


class Suppliers:
    """Episodes come in the order of time. `progress` runs from 0 at the first to 1 at the last."""

    def __init__(self, task: Task, setting: str, rng: Generator) -> None:
        self.task, self.setting, count = task, setting, task.suppliers
        self.names = np.array([f"vendor-{number + 1:02}" for number in range(count)])
        self.sizes = rng.lognormal(0, 0.6, count)
        width = task.start(1, rng).shape[1]
        self.regions = rng.normal(0, width**-0.5, (count, width))
        self.trend = rng.normal(0, width**-0.5, width)
        self.joins = np.where(rng.random(count) < 0.5, rng.uniform(0.1, 0.5, count), 0)
        self.leaves = np.where(rng.random(count) < 0.5, self.joins + rng.uniform(0.3, 0.5), 1)
        stays = rng.integers(count)
        self.joins[stays], self.leaves[stays] = 0, 1

        # Each supplier's own policy. Under drift, everyone moves from the first to the second.
        self.explorations = rng.uniform(0.2, 0.8, count)
        self.shifts = rng.uniform(-0.3, 0.3, count)
        if task.discrete:
            own = rng.dirichlet(np.ones(task.actions), count)
            self.tastes = 0.7 * own + 0.3 / task.actions

    def starts(self, count: int, rng: Generator) -> tuple[Array, Array]:
        """The first states of `count` episodes, and the supplier of each."""
        states = as_logged(self.task.start(count, rng))
        scaled = (states - states.mean(0)) / (states.std(0) + 1e-9)
        if self.setting == "drift":
            states = states[np.argsort(scaled @ self.trend + rng.normal(size=count))]
        progress = np.linspace(0, 1, count)
        # The largest of log weight plus Gumbel noise is a draw by weight, in little memory.
        best, suppliers = np.full(count, -np.inf), np.zeros(count, int)
        for supplier, size in enumerate(self.sizes):
            score = np.log(size) + rng.gumbel(size=count)
            if self.setting == "other-states":
                score += 2.5 * np.tanh(0.6 * scaled @ self.regions[supplier])
            if self.setting == "drift":
                away = (progress < self.joins[supplier]) | (progress > self.leaves[supplier])
                score[away] = -np.inf
            suppliers[score > best] = supplier
            best = np.maximum(best, score)
        return states, suppliers

    def act(
        self, states: Array, suppliers: Array, progress: Array, rng: Generator
    ) -> tuple[Array, Array]:
        """Actions and their propensities, which are NaN for continuous actions."""
        task, count = self.task, len(states)
        exploration = self._own(self.explorations, EXPLORATION, suppliers, progress)
        shift = self._own(self.shifts, 0.0, suppliers, progress)
        explores = rng.random(count) < exploration
        if not task.discrete:
            low, high = task.actions
            usual = task.habit(states) + (high - low) * rng.normal(shift / 2, 0.1)
            actions = np.where(explores, rng.uniform(low, high, count), usual.clip(low, high))
            return as_logged(actions), np.full(count, np.nan)

        usual = np.round(task.habit(states) + shift * task.actions)
        usual = usual.clip(0, task.actions - 1).astype(int)
        tastes = self._own(self.tastes, 1 / task.actions, suppliers, progress)
        tried = (tastes[:, :-1].cumsum(1) < rng.random((count, 1))).sum(1)
        actions = np.where(explores, tried, usual)
        by_taste = exploration * tastes[np.arange(count), actions]
        return actions, by_taste + (1 - exploration) * (actions == usual)

    def _own(self, values: Array, common: float, suppliers: Array, progress: Array) -> Array:
        """One parameter of the policy, for each episode."""
        if self.setting == "other-policies":
            return values[suppliers]
        if self.setting == "drift":
            return values[0] + np.multiply.outer(progress, values[1] - values[0])
        return np.broadcast_to(common, (len(suppliers), *values.shape[1:]))
