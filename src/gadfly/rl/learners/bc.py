"""Behaviour cloning. It never reads a reward, which makes it a control."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from numpy.random import Generator

from gadfly.rl.learners.loop import GradientLearner
from gadfly.rl.learners.networks import Batch, Layers, Trained, act, new_network


class Nets(NamedTuple):
    actor: Trained


@dataclass(frozen=True)
class BehaviourCloning(GradientLearner):
    stored_as = "BehaviourCloning"

    def start(self, rng: Generator, state_size: int, action_size: int, level: float) -> Nets:
        width = self.training.width
        return Nets(Trained.start(new_network(rng, (state_size, width, width, action_size))))

    def update(self, nets: Nets, batch: Batch, step: Array, key: Array) -> Nets:
        def loss(actor: Layers) -> Array:
            return jnp.mean((act(actor, batch.states) - batch.actions) ** 2)

        return Nets(nets.actor.descend(loss, self.rate(step)))
