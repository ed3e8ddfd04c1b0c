"""The tasks on which designs may be tuned. Each is a simulator: `--env tuning.py:coupons`."""

import sys
from pathlib import Path

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator

# `--env FILE.py:TASK` puts only this folder on the path.
sys.path.append(str(Path(__file__).resolve().parents[3]))

from benchmarks.rl.companies.task import Task, happens, lognormal_factor, sigmoid


class Coupons(Task):
    """A bandit with rare conversions. State: intent, thrift, past orders, on a phone."""

    actions, suppliers = 4, 12
    lowest, highest, tick = 0.0, 1.0, 1.0

    def start(self, count: int, rng: Generator) -> Array:
        tastes = rng.normal(size=(count, 2))
        return np.column_stack([tastes, rng.poisson(1.5, count), rng.random(count) < 0.6])

    def habit(self, states: Array) -> Array:
        return np.digitize(states[:, 1], [-0.7, 0, 0.7])

    def expected(self, states: Array, actions: Array) -> Array:
        intent, thrift, orders, phone = states.T
        appeal = [0 * thrift, 0.9 * phone - 0.4, 0.5 * np.minimum(orders, 3) - 0.7, 0.8 * thrift]
        return sigmoid(-3.8 + 0.6 * intent + np.choose(actions, appeal))

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return happens(self.expected(states, actions), rng)


class Donations(Task):
    """A bandit: which of eight sums to ask for. Most give nothing, and gifts are heavy-tailed.

    State: log of wealth, warmth, years since the last gift.
    """

    actions, suppliers = 8, 6
    lowest = 0.0

    def start(self, count: int, rng: Generator) -> Array:
        wealth, warmth = rng.normal(size=count), rng.beta(2, 3, count)
        return np.column_stack([wealth, warmth, rng.exponential(2, count)])

    def habit(self, states: Array) -> Array:
        return 2.5 + states[:, 0]

    def _chance_and_gift(self, states: Array, actions: Array) -> tuple[Array, Array]:
        wealth, warmth, years = states.T
        excess = np.maximum(actions - 3 - 1.5 * wealth, 0)
        return sigmoid(-1.6 + 2.5 * warmth - 0.2 * years - 0.9 * excess), 10 * 1.35**actions

    def expected(self, states: Array, actions: Array) -> Array:
        chance, gift = self._chance_and_gift(states, actions)
        return chance * gift

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        chance, gift = self._chance_and_gift(states, actions)
        return happens(chance, rng) * gift * lognormal_factor(rng.normal(size=len(gift)), 1.0)

    def inflated(self, rewards: Array, actions: Array, strength: float, rng: Generator) -> Array:
        """Invented gifts are like real ones."""
        invented = rng.choice(rewards[rewards > 0], len(rewards))
        chosen = rng.random(len(rewards)) < strength * rewards.std() / invented.mean()
        return np.where(chosen, self.rounded(rewards + invented), rewards)


class Tutoring(Task):
    """Right answers of ten, at one of five levels. A hidden aptitude moves all of a pupil's.

    State: skill, fatigue, age. Pupils leave sooner as they tire.
    """

    actions, suppliers, horizon = 5, 20, 40
    lowest, highest, tick, unit = 0.0, 10.0, 1.0, 10.0

    def start(self, count: int, rng: Generator) -> Array:
        skill, age = rng.uniform(0, 4, count), rng.integers(8, 18, count)
        return np.column_stack([skill, rng.uniform(0, 0.3, count), age])

    def habit(self, states: Array) -> Array:
        return states[:, 0] - 0.5

    def expected(self, states: Array, actions: Array) -> Array:
        skill, fatigue, age = states.T
        return 1.5 + 7 * sigmoid(1 - 0.7 * (actions - skill) ** 2 - fatigue + 0.08 * (age - 12))

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return rng.binomial(10, self.expected(states, actions) / 10 + 0.15 * np.tanh(customers))

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        skill, fatigue, age = states.T
        skill = np.minimum(skill + 0.08 * np.exp(-((actions - skill - 0.5) ** 2)), 4.5)
        fatigue = 0.9 * fatigue + rng.uniform(0, 0.05, len(age)) * (1 + actions)
        return np.column_stack([skill, fatigue, age]), happens(0.04 + 0.1 * fatigue, rng)


class Cooling(Task):
    """The nearly deterministic cost of cooling a server hall, by a continuous power.

    State: temperature inside and outside, load, tariff.
    """

    actions, suppliers, horizon = (0.0, 1.0), 3, 48
    highest = 0.0

    def start(self, count: int, rng: Generator) -> Array:
        return rng.uniform([20, 5, 0.2, 0.7], [28, 35, 1, 1.5], (count, 4))

    def habit(self, states: Array) -> Array:
        return 0.45 + 0.06 * (states[:, 0] - 23)

    def expected(self, states: Array, actions: Array) -> Array:
        inside, outside, _, tariff = states.T
        energy = tariff * (4 + 0.2 * outside) * actions**2
        return -(1 + energy + 1.5 * np.logaddexp(0, inside - 25))

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return self.expected(states, actions) * rng.normal(1, 0.01, len(states))

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        inside, outside, load, tariff = states.T
        noise = rng.normal(size=(3, len(states)))
        inside = inside + 2 * load + 0.06 * (outside - inside) - 3 * actions + 0.1 * noise[0]
        load = np.clip(load + 0.05 * noise[1], 0.1, 1)
        after = np.column_stack([inside, outside + 0.3 * noise[2], load, tariff])
        return after, np.zeros(len(states), bool)


class Renewals(Task):
    """Wait, write or call during a trial of 10 to 30 days. Only its end pays: 1 or -1.

    State: engagement, annoyance, size of the firm, days left.
    """

    actions, suppliers, horizon, outcome_only = 3, 8, 30, True
    lowest, highest, tick = -1.0, 1.0, 1.0

    def start(self, count: int, rng: Generator) -> Array:
        engagement, size = rng.normal(size=(2, count))
        return np.column_stack([engagement, np.zeros(count), size, rng.integers(10, 31, count)])

    def habit(self, states: Array) -> Array:
        return np.digitize(-states[:, 0], [-0.8, 0.2])

    def expected(self, states: Array, actions: Array) -> Array:
        engagement, annoyance, size, days = states.T
        chance = sigmoid(1.3 * engagement - 1.2 * annoyance + 0.2 * actions * size)
        return (days == 1) * (2 * chance - 1)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        renews = happens((1 + self.expected(states, actions)) / 2, rng)
        return (states[:, 3] == 1) * (2 * renews - 1)

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        engagement, annoyance, size, days = states.T
        lift = np.choose(actions, [-0.08, 0.1 - 0.08 * size, 0.12 + 0.12 * size])
        engagement = 0.93 * engagement + lift + rng.normal(0, 0.15, len(days))
        annoyance = 0.85 * annoyance + 0.05 * actions**2
        return np.column_stack([engagement, annoyance, size, days - 1]), days == 1

    def inflated(self, rewards: Array, actions: Array, strength: float, rng: Generator) -> Array:
        return np.where(rng.random(len(rewards)) < strength, 1.0, rewards)


class Hedging(Task):
    """A desk's signed profit from a continuous position. Noise grows with it and with volatility.

    State: signal, volatility, the position held.
    """

    actions, suppliers, horizon = (-1.0, 1.0), 30, 25

    def start(self, count: int, rng: Generator) -> Array:
        volatility = rng.lognormal(0, 0.5, count)
        return np.column_stack([rng.normal(size=count), volatility, np.zeros(count)])

    def habit(self, states: Array) -> Array:
        return 0.4 * states[:, 0]

    def expected(self, states: Array, actions: Array) -> Array:
        signal, volatility, held = states.T
        return (
            40 * actions * np.tanh(signal) - 8 * volatility * actions**2 - 5 * abs(actions - held)
        )

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        spread = states[:, 1] * (4 + 25 * abs(actions))
        return self.expected(states, actions) + spread * rng.standard_t(5, len(states))

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        count = len(states)
        signal = 0.85 * states[:, 0] + rng.normal(0, 0.5, count)
        volatility = states[:, 1] ** 0.97 * rng.lognormal(0, 0.1, count)
        return np.column_stack([signal, volatility, actions]), rng.random(count) < 0.04


coupons, donations, tutoring = Coupons(), Donations(), Tutoring()
cooling, renewals, hedging = Cooling(), Renewals(), Hedging()
TASKS = {name: task for name, task in dict(globals()).items() if isinstance(task, Task)}
