"""The one training loop. The data stays on the device, and each call makes many updates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.random import Generator

from gadfly.errors import TargetError
from gadfly.rl.datasets.logs import Transitions
from gadfly.rl.datasets.scaling import Scaling
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.networks import Batch, Layers, cosine_decay
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.presets import Training

# A compiled call cannot be interrupted, so it has to stay short.
_MOST_UPDATES_A_CALL = 500


@dataclass(frozen=True)
class GradientLearner(ABC):
    """Equal learners share one compiled program, whatever the seed and the rewards."""

    training: Training
    scale_rewards: bool = False

    @abstractmethod
    def start(self, rng: Generator, state_size: int, action_size: int, level: float) -> Any:
        """The networks before the first update, with every value near `level`."""

    @abstractmethod
    def update(self, nets: Any, batch: Batch, step: Array, key: Array) -> Any:
        """One gradient step, as a pure function."""

    def actor(self, nets: Any) -> Layers:
        """The network whose tanh is the deterministic action."""
        return nets.actor.params

    def rate(self, step: Array) -> float | Array:
        rate = self.training.learning_rate
        return cosine_decay(rate, step, self.training.updates) if self.training.anneal else rate

    def fit(self, transitions: Transitions, seed: int) -> NetworkPolicy:
        *_, last = self.checkpoints(transitions, seed)
        assert isinstance(last.policy, NetworkPolicy)
        return last.policy

    def checkpoints(self, transitions: Transitions, seed: int) -> Iterator[Checkpoint]:
        states = Scaling.standardising(transitions.observations)
        actions = Scaling.spanning(transitions.actions)
        rewards = transitions.rewards * self._reward_factor(transitions)
        discounts = self.training.discount * ~transitions.terminals
        columns = (
            states.apply(transitions.observations),
            actions.apply(transitions.actions),
            rewards,
            states.apply(transitions.next_observations),
            discounts,
        )
        data = Batch(*jax.device_put([np.asarray(column, np.float32) for column in columns]))
        level = mean_value(rewards, discounts) if self.training.warm_values else 0.0
        sizes = data.states.shape[1], data.actions.shape[1]
        nets = self.start(np.random.default_rng(seed), *sizes, level)
        done = 0
        for checkpoint in self.training.checkpoint_updates():
            while done < checkpoint:
                stop = min(checkpoint, done + _MOST_UPDATES_A_CALL)
                nets = jax.block_until_ready(_advance(self, nets, data, seed, done, stop))
                done = stop
            layers = [(np.array(weights), np.array(bias)) for weights, bias in self.actor(nets)]
            if not all(np.isfinite(weights).all() for weights, _ in layers):
                raise TargetError(
                    f"{type(self).__name__} diverged within {done:,} updates. "
                    "Look for extreme values with `gadfly rl inspect`."
                )
            yield Checkpoint(done, NetworkPolicy(layers, states, actions))

    def _reward_factor(self, transitions: Transitions) -> float:
        if self.scale_rewards:
            return reward_factor(transitions)
        size = float(np.sqrt(np.square(transitions.rewards, dtype=float).mean()))
        return self.training.reward_size / size if self.training.reward_size and size else 1.0


def mean_value(rewards: np.ndarray, discounts: np.ndarray) -> float:
    """The constant that fits the Bellman equation on average: V = mean r + mean discount * V."""
    return float(rewards.mean(dtype=float) / (1 - discounts.mean()))


def reward_factor(transitions: Transitions) -> float:
    """1000 / (best return - worst return), from the rewards that the learner sees."""
    spread = np.ptp(np.bincount(transitions.episodes, weights=transitions.rewards))
    return float(1000 / spread) if spread > 0 else 1.0


@partial(jax.jit, static_argnums=0)
def _advance(
    learner: GradientLearner, nets: Any, data: Batch, seed: int, first: int, stop: int
) -> Any:
    # The default generator takes a second longer to compile, and a tenth longer to run.
    key = jax.random.key(seed, impl="rbg")

    def one_update(step: Array, nets: Any) -> Any:
        # Keyed by the step, so that the result does not depend on where the calls are cut.
        rows_key, update_key = jax.random.split(jax.random.fold_in(key, step))
        rows = jax.random.randint(rows_key, (learner.training.batch_size,), 0, len(data.rewards))
        return learner.update(nets, Batch(*(column[rows] for column in data)), step, update_key)

    return jax.lax.fori_loop(first, stop, one_update, nets)
