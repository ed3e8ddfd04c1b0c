"""Proximal policy optimisation with an action mask (Schulman et al. 2017; Tang et al. 2020)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gadfly.jobs.compilation import cache_compilations
from gadfly.text.attacks.network import Weights

Agent = Callable[[Weights, Any], tuple[Any, Any]]
"""From one observation to its logits, [actions], and its value."""

_MASKED = -1e9
# Normalising a handful of advantages would make a great reward and a poor one look alike.
_FEWEST_TO_NORMALISE = 16


@dataclass(frozen=True, kw_only=True)
class PpoSettings:
    discount: float = 0.99
    gae_lambda: float = 0.9
    clip: float = 0.1
    epochs: int = 4
    minibatch: int = 64
    learning_rate: float = 2.5e-4
    value_weight: float = 0.5
    entropy_weight: float = 0.01
    max_grad_norm: float = 0.5


class PpoStep(NamedTuple):
    """One decision, or, stacked, a batch of them."""

    observation: Any
    mask: Any
    action: Any
    log_probability: Any
    advantage: Any
    value_target: Any


def masked_log_probabilities(logits: Any, mask: Any) -> Any:
    xp = logits.__array_namespace__()
    shifted = xp.where(mask, logits, _MASKED)
    shifted = shifted - shifted.max()
    return shifted - xp.log(xp.exp(shifted).sum())


def advantages(
    rewards: Sequence[float], values: Sequence[float], settings: PpoSettings
) -> np.ndarray:
    """For one whole episode: A_t = sum_l (gamma lambda)^l (r + gamma V' - V)_{t+l}."""
    result = np.zeros(len(rewards), dtype=np.float32)
    later, next_value = 0.0, 0.0
    for t in reversed(range(len(rewards))):
        td_error = rewards[t] + settings.discount * next_value - values[t]
        result[t] = later = td_error + settings.discount * settings.gae_lambda * later
        next_value = values[t]
    return result


def clipped_objective(ratio: jax.Array, advantage: jax.Array, clip: float) -> jax.Array:
    """min(r A, clip(r, 1 - eps, 1 + eps) A), elementwise."""
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


@contextmanager
def on_the_cpu() -> Iterator[None]:
    """These networks are tiny, and JAX would take most of a GPU's memory from the user's model."""
    with jax.default_device("cpu"):
        yield


class Ppo:
    @on_the_cpu()
    def __init__(self, agent: Agent, weights: Weights, settings: PpoSettings) -> None:
        cache_compilations()
        self.weights = weights
        self._agent = agent
        self._settings = settings
        self._opt_state = _optimiser(settings).init(weights)

    @on_the_cpu()
    def update(self, steps: Sequence[PpoStep], rng: np.random.Generator) -> None:
        """Learn from steps that the present weights took."""
        if not steps:
            return
        batch = jax.tree.map(lambda *leaves: np.stack(leaves), *steps)
        if len(steps) >= _FEWEST_TO_NORMALISE:
            centred = batch.advantage - batch.advantage.mean()
            batch = batch._replace(advantage=centred / (centred.std() + 1e-8))
        size, weights = self._settings.minibatch, self.weights
        for _ in range(self._settings.epochs):
            # Wrapping round keeps one shape, and so one compiled program.
            for rows in np.resize(rng.permutation(len(steps)), (-(-len(steps) // size), size)):
                minibatch = jax.tree.map(lambda leaf, rows=rows: leaf[rows], batch)
                weights, self._opt_state = _descend(
                    self._agent, self._settings, weights, self._opt_state, minibatch
                )
        self.weights = jax.device_get(weights)


def _optimiser(settings: PpoSettings) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(settings.max_grad_norm),
        optax.adam(settings.learning_rate, eps=1e-5),
    )


@partial(jax.jit, static_argnums=(0, 1))
def _descend(
    agent: Agent, settings: PpoSettings, weights: Weights, opt_state: Any, batch: PpoStep
) -> tuple[Any, Any]:
    def loss(weights: Weights, step: PpoStep) -> jax.Array:
        logits, value = agent(weights, step.observation)
        log_probabilities = masked_log_probabilities(logits, step.mask)
        ratio = jnp.exp(log_probabilities[step.action] - step.log_probability)
        entropy = -(jnp.exp(log_probabilities) * log_probabilities * step.mask).sum()
        return (
            -clipped_objective(ratio, step.advantage, settings.clip)
            + settings.value_weight * (value - step.value_target) ** 2
            - settings.entropy_weight * entropy
        )

    gradient = jax.grad(lambda w: jax.vmap(loss, in_axes=(None, 0))(w, batch).mean())(weights)
    updates, opt_state = _optimiser(settings).update(gradient, opt_state)
    return optax.apply_updates(weights, updates), opt_state
