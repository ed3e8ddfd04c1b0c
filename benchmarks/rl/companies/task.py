"""What a task defines, for many episodes at once, and its Gymnasium simulator."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator


class Task(ABC):
    """States have shape (episodes, features), and everything else (episodes,).

    `customers` is a standard normal number for each episode, which is never logged. It may move
    rewards but not states or endings, so that `expected` needs only what is logged.
    """

    actions: int | tuple[float, float]
    """How many there are, or the range of a continuous one."""
    suppliers: int
    horizon = 1
    outcome_only = False
    """Only the terminal step pays."""
    lowest, highest, tick = -np.inf, np.inf, 0.01
    """Rewards are multiples of `tick` within these limits."""
    unit = 100.0
    """The factor by which a change of unit multiplies rewards."""

    @abstractmethod
    def start(self, count: int, rng: Generator) -> Array: ...

    @abstractmethod
    def habit(self, states: Array) -> Array:
        """What the logging policy does when it does not explore."""

    @abstractmethod
    def expected(self, states: Array, actions: Array) -> Array:
        """The mean of the step's reward, over customers and chance."""

    @abstractmethod
    def pay(self, states: Array, actions: Array, customers: Array, rng: Generator) -> Array: ...

    def move(self, states: Array, actions: Array, rng: Generator) -> tuple[Array, Array]:
        """The next states, and which are terminal. A bandit keeps this."""
        return states, np.ones(len(states), bool)

    def step(
        self, states: Array, actions: Array, customers: Array, rng: Generator
    ) -> tuple[Array, Array, Array]:
        rewards = self.rounded(self.pay(states, actions, customers, rng))
        after, terminal = self.move(states, actions, rng)
        return as_logged(after), rewards, terminal

    @property
    def discrete(self) -> bool:
        return isinstance(self.actions, int)

    @property
    def bandit(self) -> bool:
        return self.horizon == 1

    def action_values(self, states: Array) -> Array:
        """`expected` for each discrete action: (states, actions). A bandit's true values."""
        every = [np.full(len(states), action) for action in range(self.actions)]
        return np.column_stack([self.expected(states, actions) for actions in every])

    def rounded(self, rewards: Array) -> Array:
        # The second rounding gives 0.3 for 0.30000000000000004, and adding 0 removes -0.
        return np.round(np.round(rewards / self.tick) * self.tick, 6) + 0.0

    def inflated(self, rewards: Array, actions: Array, strength: float, rng: Generator) -> Array:
        """Possible rewards that are `strength` deviations higher on average, up to `highest`."""
        dither = self.tick * rng.uniform(-0.5, 0.5, len(rewards))
        return np.minimum(self.rounded(rewards + strength * rewards.std() + dither), self.highest)

    def flipped(self, rewards: Array) -> Array:
        """The other end of a bounded scale, or else the other sign."""
        bounded = np.isfinite([self.lowest, self.highest]).all()
        return self.rounded(self.lowest + self.highest - rewards if bounded else -rewards)

    def __call__(self) -> gym.Env:
        """What `--env FILE.py:TASK` calls."""
        return TaskSimulator(self)


class TaskSimulator(gym.Env):
    def __init__(self, task: Task) -> None:
        self.task = task
        width = task.start(1, np.random.default_rng(0)).shape[1]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (width,), np.float32)
        self.action_space = (
            gym.spaces.Discrete(task.actions)
            if task.discrete
            else gym.spaces.Box(*task.actions, (1,), np.float32)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        self._states = as_logged(self.task.start(1, self.np_random))
        self._customers = self.np_random.normal(size=1)
        self._steps = 0
        return self._states[0].astype(np.float32), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict]:
        task, actions = self.task, np.reshape(action, 1)
        actions = actions.astype(int) if task.discrete else as_logged(actions.clip(*task.actions))
        self._states, rewards, ended = task.step(
            self._states, actions, self._customers, self.np_random
        )
        self._steps += 1
        terminal = bool(ended[0])
        timeout = self._steps >= task.horizon and not terminal
        return self._states[0].astype(np.float32), float(rewards[0]), terminal, timeout, {}


def as_logged(values: Array) -> Array:
    """Logs hold single precision, and the truth has to be that of the logged numbers."""
    return values.astype(np.float32).astype(float)


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


def happens(chances: Array, rng: Generator) -> Array:
    return rng.random(len(chances)) < chances


def lognormal_factor(normal: Array, spread: float | Array) -> Array:
    """A factor of mean 1, from standard normal numbers."""
    return np.exp(spread * normal - spread**2 / 2)
