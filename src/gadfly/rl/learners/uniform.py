"""The policy that picks any logged action with equal chance: a control for a bandit."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gadfly.rl.data.logs import Choices, Transitions


@dataclass(frozen=True)
class UniformPolicy:
    choices: Choices
    rng: Generator

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self.rng.choice(self.choices.actions, len(observations))


@dataclass(frozen=True)
class UniformLearner:
    stored_name = "UniformLearner"

    def fit(self, transitions: Transitions, seed: int) -> UniformPolicy:
        assert transitions.choices
        return UniformPolicy(transitions.choices, np.random.default_rng(seed))
