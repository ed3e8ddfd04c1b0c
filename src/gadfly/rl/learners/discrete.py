"""CQL, IQL and cloning for discrete actions. A network has one output for each action."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from numpy.random import Generator

from gadfly.rl.learners.bc import BehaviourCloning
from gadfly.rl.learners.bc import Nets as CloningNets
from gadfly.rl.learners.iql import Iql
from gadfly.rl.learners.loop import GradientLearner
from gadfly.rl.learners.networks import (
    Batch,
    Layers,
    Trained,
    forward,
    new_network,
    picked,
    raised,
)


def surprise(outputs: Array, actions: Array) -> Array:
    """-log softmax at each logged action: a cross-entropy for logits, and CQL's gap for values."""
    return jax.nn.logsumexp(outputs, axis=1) - picked(outputs, actions)


class CqlNets(NamedTuple):
    actor: Trained  # the values of the actions, of which the policy takes the best
    target: Layers


@dataclass(frozen=True)
class DiscreteCql(GradientLearner):
    """Double DQN with CQL's penalty, as in that paper's Atari experiments."""

    penalty: float = 1.0
    stored_as = "DiscreteCql"

    def start(self, rng: Generator, state_size: int, action_size: int, level: float) -> CqlNets:
        width = self.training.width
        values = raised(new_network(rng, (state_size, width, width, action_size)), level)
        return CqlNets(Trained.start(values), values)

    def update(self, nets: CqlNets, batch: Batch, step: Array, key: Array) -> CqlNets:
        best = forward(nets.actor.params, batch.next_states).argmax(axis=1)
        targets = batch.rewards + batch.discounts * picked(
            forward(nets.target, batch.next_states), best
        )

        def loss(layers: Layers) -> Array:
            values = forward(layers, batch.states)
            error = (picked(values, batch.actions) - targets) ** 2
            return jnp.mean(error + self.penalty * surprise(values, batch.actions))

        actor = nets.actor.descend(loss, self.rate(step))
        rate = self.training.tau
        return CqlNets(actor, optax.incremental_update(actor.params, nets.target, rate))


@dataclass(frozen=True)
class DiscreteIql(Iql):
    discrete = True
    stored_as = "DiscreteIql"

    def misfit(self, actor: tuple[Layers, Array], batch: Batch) -> Array:
        return surprise(forward(actor[0], batch.states), batch.actions)


@dataclass(frozen=True)
class DiscreteCloning(BehaviourCloning):
    stored_as = "DiscreteCloning"

    def update(self, nets: CloningNets, batch: Batch, step: Array, key: Array) -> CloningNets:
        def loss(actor: Layers) -> Array:
            return surprise(forward(actor, batch.states), batch.actions).mean()

        return CloningNets(nets.actor.descend(loss, self.rate(step)))
