"""Fit the prior to one model, by making the answers that it gave as likely as possible."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.ppo import on_the_cpu
from gadfly.text.attacks.reinforcebug.belief import prior_of
from gadfly.text.attacks.reinforcebug.options import FEATURES, Options

QUERIES = 10
_OPTIONS = 64
_BATCH = 32
_MOST_STEPS = 250
_EPOCHS = 20
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(4e-3, weight_decay=0.05))


class Evidence(NamedTuple):
    """The answers about one text, padded with zeros to a fixed size."""

    features: Any
    families: Any
    used: Any
    """[queries, options]: 1 where the query's candidate held the option."""
    drops: Any


def evidence_of(options: Options, tried: Sequence[tuple[np.ndarray, float]]) -> Evidence:
    used = np.zeros((QUERIES, _OPTIONS), dtype=np.float32)
    drops = np.zeros(QUERIES, dtype=np.float32)
    slots: dict[int, int] = {}
    for query, (chosen, drop) in enumerate(tried[:QUERIES]):
        if len(slots.keys() | set(chosen.tolist())) <= _OPTIONS:
            used[query, [slots.setdefault(option, len(slots)) for option in chosen.tolist()]] = 1
            drops[query] = drop
    features = np.zeros((_OPTIONS, FEATURES), dtype=np.float32)
    families = np.zeros(_OPTIONS, dtype=np.int32)
    features[: len(slots)] = options.features[list(slots)]
    families[: len(slots)] = options.families[list(slots)]
    return Evidence(features, families, used, drops)


def surprise(weights: Weights, evidence: Evidence) -> jax.Array:
    """The negative log-likelihood of one text's answers, less its constant."""
    prior, used = prior_of(weights, evidence.features), evidence.used
    same_family = evidence.families[:, None] == evidence.families[None, :]
    of_options = (
        jnp.outer(prior.word, prior.word) * same_family
        + jnp.diag(prior.own**2)
        + prior.scale**2 * jnp.outer(prior.mean, prior.mean)
    )
    edits = used.sum(axis=1)
    noise = jnp.where(edits > 0, prior.noise**2 * edits, 1.0)
    factor = jnp.linalg.cholesky(used @ of_options @ used.T + jnp.diag(noise))
    errors = jax.scipy.linalg.solve_triangular(
        factor, evidence.drops - used @ prior.mean, lower=True
    )
    return 0.5 * (errors**2).sum() + jnp.log(jnp.diag(factor)).sum()


@on_the_cpu()
def calibrate(weights: Weights, evidence: Sequence[Evidence], rng: np.random.Generator) -> Weights:
    """Few texts get few steps, and so leave the prior broad."""
    stacked = Evidence(*map(np.stack, zip(*evidence, strict=True)))
    moments = _OPTIMISER.init(weights)
    for _ in range(min(_MOST_STEPS, _EPOCHS * len(evidence) // _BATCH)):
        rows = rng.integers(len(evidence), size=_BATCH)
        weights, moments = _descend(weights, moments, Evidence(*(leaf[rows] for leaf in stacked)))
    return jax.device_get(weights)


@jax.jit
def _descend(weights: Weights, moments: Any, batch: Evidence) -> tuple[Any, Any]:
    gradient = jax.grad(lambda w: jax.vmap(surprise, (None, 0))(w, batch).mean())(weights)
    updates, new_moments = _OPTIMISER.update(gradient, moments, weights)
    # A covariance too near singular for single precision costs that step, not the policy.
    usable = jnp.isfinite(optax.tree.norm(gradient))
    stepped = (optax.apply_updates(weights, updates), new_moments)
    return jax.tree.map(lambda new, old: jnp.where(usable, new, old), stepped, (weights, moments))
