"""Play the paper's episodes, and learn from each by PPO."""

from collections.abc import Callable

import numpy as np

from gadfly.text.attacks.base import TrainingData
from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.paper.environment import Episode
from gadfly.text.attacks.ppo import (
    Agent,
    Ppo,
    PpoSettings,
    PpoStep,
    advantages,
    masked_log_probabilities,
)
from gadfly.text.targets.oracle import OutOfQueries

_PPO = PpoSettings()


def train(
    agent: Agent,
    weights: Weights,
    new_episode: Callable[[], Episode],
    episodes: int,
    training_data: TrainingData,
) -> tuple[Weights, list[dict[str, float]]]:
    """The trained weights, and the learning curve."""
    ppo, curve = Ppo(agent, weights, _PPO), []
    with training_data.progress("Learning (reinforcebug-paper)", episodes) as advance:
        for _ in range(episodes):
            episode = new_episode()
            try:
                steps, reward = _play(episode, agent, ppo.weights, training_data.rng)
            except OutOfQueries:
                break
            ppo.update(steps, training_data.rng)
            rate = episode.success_rate
            curve.append(
                {"queries": training_data.meter.used, "success_rate": rate, "reward": reward}
            )
            advance(1)
    return ppo.weights, curve


def _play(
    episode: Episode, agent: Agent, weights: Weights, rng: np.random.Generator
) -> tuple[list[PpoStep], float]:
    """One episode's steps, and its mean reward."""
    choices, rewards, values = [], [], []
    while not episode.is_over:
        observation, mask = episode.words.observation, episode.words.mask
        logits, value = agent(weights, observation)
        log_probabilities = masked_log_probabilities(logits, mask)
        action = int((log_probabilities + rng.gumbel(size=len(mask))).argmax())
        choices.append((observation, mask, action, log_probabilities[action]))
        rewards.append(episode.step(action))
        values.append(value)
    judged = zip(choices, advantages(rewards, values, _PPO), values, strict=True)
    steps = [PpoStep(*choice, advantage, advantage + value) for choice, advantage, value in judged]
    return steps, sum(rewards) / max(len(rewards), 1)
