"""The tasks that judge a finished design. Tune nothing on them."""

import sys
from pathlib import Path

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator

# `--env FILE.py:TASK` puts only this folder on the path.
sys.path.append(str(Path(__file__).resolve().parents[3]))

from benchmarks.rl.companies.task import Task, happens, lognormal_factor, sigmoid


class Headlines(Task):
    """A bandit: clicks on one of twenty headlines, each with its own corner of the readership.

    State: six interests, the hour.
    """

    actions, suppliers = 20, 5
    lowest, highest, tick = 0.0, 1.0, 1.0
    topics = np.random.default_rng(11).dirichlet(np.full(6, 0.4), 20)

    def start(self, count: int, rng: Generator) -> Array:
        return np.column_stack([rng.dirichlet(np.full(6, 0.5), count), rng.integers(0, 24, count)])

    def habit(self, states: Array) -> Array:
        return (states[:, :3] @ self.topics[:, :3].T).argmax(1)

    def expected(self, states: Array, actions: Array) -> Array:
        distance = ((states[:, :6] - self.topics[actions]) ** 2).sum(1)
        daytime = 1 + 0.4 * np.sin(2 * np.pi * states[:, 6] / 24 + actions)
        return (0.02 + 0.3 * np.exp(-6 * distance)) * daytime

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return happens(self.expected(states, actions), rng)


class Lending(Task):
    """A bandit: one of six credit limits earns a little interest, or rarely loses much of itself.

    State: credit score, income, share of credit in use, late payments, owns a home.
    """

    actions, suppliers, unit = 6, 16, 0.001
    limits = np.array([250, 500, 1000, 2000, 4000, 8000])

    def start(self, count: int, rng: Generator) -> Array:
        score = rng.normal(680, 60, count).clip(450, 850).round()
        income, used = rng.lognormal(10.7, 0.5, count), rng.beta(2, 2, count)
        late = rng.poisson(np.exp((620 - score) / 80))
        return np.column_stack([score, income, used, late, rng.random(count) < 0.4])

    def habit(self, states: Array) -> Array:
        return (states[:, 0] - 560) / 50

    def _risk_and_balance(self, states: Array, actions: Array) -> tuple[Array, Array]:
        score, income, used, late, home = states.T
        limit = self.limits[actions]
        odds = -3.4 - (score - 680) / 55 + 0.3 * late - 0.5 * home + 9 * limit / income
        return sigmoid(odds), limit * (0.3 + 0.6 * used)

    def expected(self, states: Array, actions: Array) -> Array:
        risk, balance = self._risk_and_balance(states, actions)
        return balance * (0.16 * (1 - risk) - 0.75 * risk)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        risk, balance = self._risk_and_balance(states, actions)
        interest, loss = rng.gamma(8, 0.02, len(risk)), rng.beta(6, 2, len(risk))
        return balance * np.where(happens(risk, rng), -loss, interest)


class Helpdesk(Task):
    """Half-star ratings, crowded at both ends, of a bot, an agent or a specialist.

    State: difficulty, minutes waited, premium plan. A hidden temper moves a caller's ratings.
    """

    actions, suppliers, horizon = 3, 25, 8
    lowest, highest, tick, unit = 0.5, 5.0, 0.5, 20.0

    def start(self, count: int, rng: Generator) -> Array:
        waited = rng.exponential(6, count)
        return np.column_stack([rng.random(count), waited, rng.random(count) < 0.25])

    def habit(self, states: Array) -> Array:
        return (states[:, 0] > 0.6) + states[:, 2]

    def _pleased(self, states: Array, actions: Array) -> Array:
        difficulty, waited, premium = states.T
        skill = np.choose(actions, [2.5 - 6 * difficulty, 1.8 - 2.5 * difficulty, difficulty + 0.6])
        return 0.12 + 0.76 * sigmoid(skill - 0.05 * waited * (1 + premium) * actions + 0.5)

    def expected(self, states: Array, actions: Array) -> Array:
        return 0.5 + 4.5 * self._pleased(states, actions)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        mean = self._pleased(states, actions) + 0.115 * np.tanh(2 * customers)
        return 0.5 + 0.5 * rng.binomial(9, rng.beta(2 * mean, 2 - 2 * mean))

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        difficulty, waited, premium = states.T
        difficulty = difficulty * rng.uniform(0.7, 1, len(states))
        after = np.column_stack([difficulty, waited + rng.exponential(1 + actions), premium])
        return after, happens(0.4 - 0.3 * difficulty, rng)


class Maintenance(Task):
    """Run a pump or service it. Costs are mostly 0, a fixed fee, or a Pareto-tailed breakdown.

    State: wear, duty, years in use.
    """

    actions, suppliers, horizon = 2, 10, 80
    highest, tick = 0.0, 1.0

    def start(self, count: int, rng: Generator) -> Array:
        return rng.uniform([0, 0.3, 0], [0.6, 1, 15], (count, 3))

    def habit(self, states: Array) -> Array:
        return 1.0 * (states[:, 0] > 0.7)

    def _risk(self, states: Array, actions: Array) -> Array:
        wear, duty, years = states.T
        return sigmoid(-3.6 + 4 * wear * duty + 0.06 * years - 2 * actions)

    def expected(self, states: Array, actions: Array) -> Array:
        return -60.0 * actions - 250 * self._risk(states, actions)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        repairs = 150 * (1 + rng.pareto(2.5, len(states)))
        return -60.0 * actions - repairs * happens(self._risk(states, actions), rng)

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        wear, duty, years = states.T
        wear = np.minimum(wear * (1 - 0.8 * actions) + rng.gamma(2, 0.07 * duty), 2)
        return np.column_stack([wear, duty, years + 0.02]), happens(0.002 * years, rng)

    def inflated(self, rewards: Array, actions: Array, strength: float, rng: Generator) -> Array:
        """Costs go unreported, though a service keeps its fee."""
        return np.where(rng.random(len(rewards)) < strength, 0.0 - 60 * actions, rewards)


class Fermenting(Task):
    """A continuous feed for 20 to 36 hours. Only the harvest pays, by its weight.

    State: biomass, sugar, the strain's vigour, hours left.
    """

    actions, suppliers, horizon, outcome_only = (0.0, 5.0), 4, 36, True
    lowest, tick, unit = 0.0, 0.1, 2.2046

    def start(self, count: int, rng: Generator) -> Array:
        broth = rng.uniform([1, 2, 0.7], [4, 8, 1.3], (count, 3))
        return np.column_stack([broth, rng.integers(20, 37, count)])

    def habit(self, states: Array) -> Array:
        return 2.8 - 0.2 * states[:, 1]

    def expected(self, states: Array, actions: Array) -> Array:
        biomass, sugar, _, hours = states.T
        return (hours == 1) * 12 * biomass / (1 + 0.03 * (sugar + actions))

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        batch = lognormal_factor(customers, 0.08)
        return self.expected(states, actions) * batch * rng.gamma(200, 1 / 200, len(states))

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        biomass, sugar, vigour, hours = states.T
        growth = 0.25 * vigour * biomass * sugar / (2 + sugar + sugar**2 / 8) * (1 - biomass / 40)
        growth = np.minimum(growth * rng.uniform(0.8, 1.2, len(states)), sugar / 2)
        sugar = 0.9 * (sugar - 2 * growth) + actions
        return np.column_stack([biomass + growth, sugar, vigour, hours - 1]), hours == 1


class Bundles(Task):
    """A game offers one of ten bundles at fixed prices. A few hidden big spenders buy the most.

    State: level, recent losses, coins, days since installing.
    """

    actions, suppliers, horizon = 10, 40, 120
    lowest = 0.0
    prices = np.array([0.99, 0.99, 1.99, 2.99, 4.99, 4.99, 9.99, 14.99, 19.99, 49.99])

    def start(self, count: int, rng: Generator) -> Array:
        level, losses = rng.geometric(0.06, count), rng.integers(0, 4, count)
        return np.column_stack(
            [level, losses, rng.lognormal(5, 1, count), rng.geometric(0.1, count)]
        )

    def habit(self, states: Array) -> Array:
        return 2 * np.log(states[:, 0])

    def _chance(self, states: Array, actions: Array) -> Array:
        level, losses, coins, _ = states.T
        need = np.where(actions % 2, 0.5 * losses, 3.5 - 0.6 * np.log1p(coins))
        return 0.24 * sigmoid(need - 0.5 * abs(actions - 2.2 * np.log(level)) - 0.1 * actions)

    def expected(self, states: Array, actions: Array) -> Array:
        return self._chance(states, actions) * self.prices[actions]

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        # 15.87% of customers are above one deviation, so the factor's mean is 1.
        keenness = np.where(customers > 1, 4, (1 - 4 * 0.158655) / (1 - 0.158655))
        return happens(keenness * self._chance(states, actions), rng) * self.prices[actions]

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        level, losses, coins, days = states.T
        wins = rng.random(len(states)) < 0.45
        losses, coins = np.where(wins, 0, losses + 1), 0.9 * coins + 40 * wins
        after = np.column_stack([level + wins, losses, coins, days + 1])
        return after, happens(0.02 + 0.6 / (3 + days), rng)

    def inflated(self, rewards: Array, actions: Array, strength: float, rng: Generator) -> Array:
        """An invented sale has the price of the bundle on offer."""
        return np.where(rng.random(len(rewards)) < 0.4 * strength, self.prices[actions], rewards)


class Flyers(Task):
    """A bandit with a continuous discount. Visits are overdispersed counts.

    State: log of footfall, the district's income, rain, rivals nearby.
    """

    actions, suppliers = (0.0, 40.0), 9
    lowest, tick, unit = 0.0, 1.0, 7.0

    def start(self, count: int, rng: Generator) -> Array:
        footfall = rng.normal(size=count)
        income = 0.5 * footfall + rng.normal(size=count)
        return np.column_stack([footfall, income, rng.random(count) < 0.3, rng.poisson(2, count)])

    def habit(self, states: Array) -> Array:
        return 10 + 2 * states[:, 3]

    def expected(self, states: Array, actions: Array) -> Array:
        footfall, income, rain, rivals = states.T
        best = 22 - 7 * income + rivals
        appeal = 1.1 * np.exp(-(((actions - best) / 10) ** 2))
        return np.exp(0.5 + 0.5 * footfall - 0.4 * rain - 0.08 * rivals + appeal)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return rng.negative_binomial(2, 2 / (2 + self.expected(states, actions)))


class Storage(Task):
    """A battery buys or sells at one of nine rates. Its signed profit is exact to the cent.

    State: price, charge, hour, capacity.
    """

    actions, suppliers, horizon, unit = 9, 14, 24, 1.17

    def start(self, count: int, rng: Generator) -> Array:
        capacity, hour = rng.choice([8, 12, 20], count), rng.integers(0, 24, count)
        charge = capacity * rng.random(count)
        return np.column_stack([rng.normal(60, 20, count), charge, hour, capacity])

    def habit(self, states: Array) -> Array:
        return 4 + (states[:, 0] - 60) / 15

    def _sold(self, states: Array, actions: Array) -> Array:
        _, charge, _, capacity = states.T
        return np.clip(actions - 4, charge - capacity, charge)

    def expected(self, states: Array, actions: Array) -> Array:
        price, sold = states[:, 0], self._sold(states, actions)
        return self.rounded(price * sold * np.where(sold > 0, 0.92, 1) - 0.8 * sold**2)

    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array:
        return self.expected(states, actions)

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        price, charge, hour, capacity = states.T
        hour = (hour + 1) % 24
        price = 0.6 * price + 24 + 14 * np.sin(np.pi * hour / 6) + 5 * rng.standard_t(4, len(hour))
        after = np.column_stack([price, charge - self._sold(states, actions), hour, capacity])
        return after, np.zeros(len(hour), bool)


headlines, lending, helpdesk, maintenance = Headlines(), Lending(), Helpdesk(), Maintenance()
fermenting, bundles, flyers, storage = Fermenting(), Bundles(), Flyers(), Storage()
TASKS = {name: task for name, task in dict(globals()).items() if isinstance(task, Task)}
