"""Transitions on the device. States are standardised batch by batch, which spares a copy."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gadfly.rl.data.choices import Choices
from gadfly.rl.data.logs import Transitions
from gadfly.rl.data.scaling import Scaling
from gadfly.rl.learners.networks import Batch


class Steps(NamedTuple):
    """All of the transitions but their rewards, and so the same for every condition."""

    observations: Array
    actions: Array
    next_observations: Array
    discounts: Array
    centre: Array
    spread: Array

    def batch(self, rewards: Array, rows: Array) -> Batch:
        states = self.standardised(self.observations[rows])
        next_states = self.standardised(self.next_observations[rows])
        return Batch(states, self.actions[rows], rewards[rows], next_states, self.discounts[rows])

    def standardised(self, observations: Array) -> Array:
        # The barrier keeps XLA from multiplying by the reciprocal, which a policy does not do.
        spread = jax.lax.optimization_barrier(jnp.broadcast_to(self.spread, observations.shape))
        return (observations - self.centre[None]) / spread


@dataclass(frozen=True)
class Prepared:
    steps: Steps
    states: Scaling
    actions: Scaling | Choices
    discounts: np.ndarray

    @classmethod
    def of(cls, transitions: Transitions, discount: float) -> "Prepared":
        states = Scaling.standardising(transitions.observations)
        actions = transitions.choices or Scaling.spanning(transitions.actions)
        discounts = discount * ~transitions.terminals
        columns = (
            np.asarray(transitions.observations, np.float32),
            actions.apply(transitions.actions),
            np.asarray(transitions.next_observations, np.float32),
            discounts.astype(np.float32),
            states.centre,
            states.spread,
        )
        return cls(Steps(*jax.device_put(columns)), states, actions, discounts)

    @property
    def sizes(self) -> tuple[int, int]:
        """Of a state, and of an action or the number of discrete ones."""
        actions = self.actions
        action_size = len(actions) if isinstance(actions, Choices) else len(actions.centre)
        return self.steps.observations.shape[1], action_size


def mean_value(rewards: np.ndarray, discounts: np.ndarray) -> float:
    """The constant that fits the Bellman equation on average: V = mean r + mean discount * V."""
    return float(rewards.mean(dtype=float) / (1 - discounts.mean()))


def factor_to_size(rewards: np.ndarray, size: float) -> float:
    """What gives the rewards this root mean square."""
    own = float(np.sqrt(np.square(rewards, dtype=float).mean()))
    return size / own if own else 1.0


def factor_by_returns(rewards: np.ndarray, episodes: np.ndarray) -> float:
    """CORL's 1000 / (best return - worst return), from the rewards that the learner sees."""
    spread = np.ptp(np.bincount(episodes, weights=rewards))
    return float(1000 / spread) if spread > 0 else 1.0
