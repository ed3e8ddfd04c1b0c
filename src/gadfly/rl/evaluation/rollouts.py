"""Episodes run side by side, so that the policy is asked once a step for all of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from gadfly.errors import TargetError
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.evaluation.spaces import as_value, bounds, flat
from gadfly.rl.learners.base import Policy


class Step(NamedTuple):
    episode: int
    observation: np.ndarray
    action: np.ndarray
    reward: float
    next_observation: np.ndarray
    terminal: bool
    timeout: bool


class Arena:
    """Keeps its environments between calls, as making one costs more than a short episode."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self._envs: list[gym.Env] = []

    def __enter__(self) -> "Arena":
        return self

    def __exit__(self, *failure: object) -> None:
        for env in self._envs:
            env.close()

    def mean_score(self, policy: Policy, seeds: Sequence[int]) -> float:
        total = sum(step.reward for step in self.play(policy, seeds))
        if not np.isfinite(total):
            raise TargetError(f"The simulator {self.simulator.env} gave a return of {total}.")
        return self.simulator.score(total / len(seeds))

    def play(self, policy: Policy, seeds: Sequence[int]) -> Iterator[Step]:
        """One whole episode for each seed. Actions are clipped to what the simulator accepts."""
        self._envs += [self.simulator.make() for _ in seeds[len(self._envs) :]]
        space = self._envs[0].action_space
        low, high = bounds(space, self.simulator.env)
        with self.simulator.blamed():
            seen = {i: flat(self._envs[i].reset(seed=seed)[0]) for i, seed in enumerate(seeds)}
        while seen:
            actions = np.reshape(policy(np.stack(list(seen.values()))), (len(seen), len(low)))
            actions = np.clip(actions, low[None], high[None])
            for index, action in zip(list(seen), actions, strict=True):
                with self.simulator.blamed():
                    taken = as_value(action, space)
                    after, reward, terminal, timeout, _ = self._envs[index].step(taken)
                    step = Step(
                        index, seen[index], action, float(reward), flat(after), terminal, timeout
                    )
                yield step
                if terminal or timeout:
                    del seen[index]
                else:
                    seen[index] = step.next_observation
