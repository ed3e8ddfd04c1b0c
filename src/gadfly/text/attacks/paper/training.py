"""One class's agent plays episodes on a few texts at a time, and learns from each by PPO."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gadfly.jobs.compilation import cache_compilations, on_the_cpu
from gadfly.text.attacks.base import Case, TrainingData
from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.paper.environment import Action, Episode, play
from gadfly.text.attacks.paper.network import ActionIds, draw_episode, new_agent, outputs
from gadfly.text.attacks.paper.word_selector import word_places

_CLIP, _EPOCHS, _ENTROPY_WEIGHT = 0.1, 4, 0.01
# Most ids are seen seldom, and Adam would move them as far for a small gradient as for a large.
_OPTIMISER = optax.adagrad(0.2, initial_accumulator_value=1.0)
_CRITIC_WEIGHT = 0.05
_MASKED = -1e9
_FEWEST_STEPS_COMPILED = 128
_REWARDS_REMEMBERED = 1000


class _Rollout(NamedTuple):
    """An episode's steps, padded to a length that has been compiled."""

    ids: ActionIds
    columns: Any
    rewards: Any
    is_real: Any


class Agent:
    """Learns which words to edit first in the texts of one class, and how to edit each."""

    @on_the_cpu()
    def __init__(
        self, actions: Sequence[Sequence[Action]], ids: ActionIds, data: TrainingData, phi: float
    ) -> None:
        cache_compilations()
        self.weights = new_agent(ids, data.rng)
        self._actions, self._ids, self._data, self._phi = actions, ids, data, phi
        self._rows = {of_word[0].word: row for row, of_word in enumerate(actions)}
        self._opt_state = _OPTIMISER.init(self.weights)
        self._recent = deque[float](maxlen=_REWARDS_REMEMBERED)

    @on_the_cpu()
    def practise(self, cases: Sequence[Case]) -> Episode:
        """Play one episode on these texts and learn from it. Words that they lack are masked."""
        held = {word for case in cases for word in word_places(case)}
        rows = np.array(sorted(self._rows[word] for word in held if word in self._rows), int)
        ids = self._ids.rows(rows)
        word_logits, action_logits, _ = outputs(self.weights, ids)
        order, columns = draw_episode(
            word_logits, np.where(ids.mask, action_logits, -np.inf), self._data.rng
        )
        rows = rows[order]
        chosen = [self._actions[row][column] for row, column in zip(rows, columns, strict=True)]
        episode = play(cases, chosen, self._data.context, self._phi)
        if episode.rewards.any():
            self._recent.extend(episode.rewards[episode.rewards != 0])
            rewards = compressed(episode.rewards, np.array(self._recent))
            size = max(_FEWEST_STEPS_COMPILED, 1 << (len(episode.steps) - 1).bit_length())
            padded = np.resize(episode.steps, size)
            steps = _Rollout(
                self._ids.rows(rows[padded]),
                columns[padded],
                np.resize(rewards, size).astype(np.float32),
                np.arange(size) < len(episode.steps),
            )
            weights, self._opt_state = _improve(self.weights, self._opt_state, steps)
            self.weights = jax.device_get(weights)
        return episode


def compressed(rewards: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Put rewards on a log scale, because a flip earns a million times a usual drop."""
    usual = np.median(np.abs(recent))
    scaled, others = (np.sign(r) * np.log1p(np.abs(r) / usual) for r in (rewards, recent))
    return scaled / np.sqrt(np.mean(others**2))


def clipped_objective(ratio: jax.Array, advantage: jax.Array, clip: float) -> jax.Array:
    """Return PPO's min(r A, clip(r, 1 - eps, 1 + eps) A), elementwise (Schulman et al. 2017)."""
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def _judged(weights: Weights, steps: _Rollout) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Return what the networks make of each step.

    That is the log-probabilities of its word and of its action, the entropy of that word's actions,
    the critic's value, and the word's odds of being chosen.
    """
    word_logits, action_logits, values = outputs(weights, steps.ids)
    word_logits = jnp.where(steps.is_real, word_logits, _MASKED)
    of_words = word_logits - _log_sum_from(word_logits)
    of_actions = jax.nn.log_softmax(jnp.where(steps.ids.mask, action_logits, _MASKED))
    entropy = -(jnp.exp(of_actions) * of_actions * steps.ids.mask).sum(axis=1)
    taken = jnp.take_along_axis(of_actions, steps.columns[:, None], axis=1)[:, 0]
    return jnp.stack([of_words, taken]), entropy, values, jnp.exp(word_logits)


def _log_sum_from(logits: jax.Array) -> jax.Array:
    return jnp.log(_sum_from(jnp.exp(logits)))


def _sum_from(values: jax.Array) -> jax.Array:
    """Return, for each step, the sum over its own word and those that come later."""
    return jax.lax.cumsum(values, reverse=True) + 1e-20


@jax.jit
def _improve(weights: Weights, opt_state: Any, steps: _Rollout) -> tuple[Weights, Any]:
    """Make one PPO update from an episode.

    A word is judged against the words that were left, and an action against its word's other
    actions.
    """
    before, _, values, odds = _judged(weights, steps)
    of_states = _sum_from(odds * values) / _sum_from(odds)
    advantages = jnp.stack([steps.rewards - of_states, steps.rewards - values])

    def loss(weights: Weights) -> jax.Array:
        now, entropy, values, _ = _judged(weights, steps)
        ratios = jnp.exp(jnp.where(steps.is_real, now - before, 0))
        of_steps = (
            -clipped_objective(ratios, advantages, _CLIP).sum(axis=0)
            + _CRITIC_WEIGHT * (values - steps.rewards) ** 2
            - _ENTROPY_WEIGHT * entropy
        )
        return (of_steps * steps.is_real).sum()

    def epoch(_: int, state: tuple[Weights, Any]) -> tuple[Any, Any]:
        updates, opt_state = _OPTIMISER.update(jax.grad(loss)(state[0]), state[1])
        return optax.apply_updates(state[0], updates), opt_state

    return jax.lax.fori_loop(0, _EPOCHS, epoch, (weights, opt_state))
