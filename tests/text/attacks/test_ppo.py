import jax.numpy as jnp
import numpy as np
import pytest

from gadfly.text.attacks.network import forward, new_network
from gadfly.text.attacks.ppo import (
    Ppo,
    PpoSettings,
    PpoStep,
    advantages,
    clipped_objective,
    masked_log_probabilities,
)


def test_advantages_by_hand():
    # The surprises are 1 + 0.5 * 1 - 2 = -0.5, 0 + 0.5 * 4 - 1 = 1 and 2 - 4 = -2.
    settings = PpoSettings(discount=0.5, gae_lambda=0.5)
    assert advantages([1, 0, 2], [2, 1, 4], settings) == pytest.approx([-0.375, 0.5, -2])


def test_the_clip_takes_the_worse_side():
    ratios, gains = jnp.array([1.5, 0.5, 1.5, 0.5]), jnp.array([2.0, 2, -2, -2])
    assert clipped_objective(ratios, gains, 0.1).tolist() == pytest.approx([2.2, 1, -3, -1.8])


def test_a_masked_action_has_no_chance():
    chances = np.exp(masked_log_probabilities(np.log([1, 3, 100]), np.array([True, True, False])))
    assert chances == pytest.approx([0.25, 0.75, 0])


def agent(weights, state):
    return forward(weights, "actor", state[None])[0], forward(weights, "critic", state[None])[0, 0]


def test_it_learns_to_pass_up_a_small_reward_for_a_later_one():
    """From the start, action 0 pays 0.4 and ends; action 1 pays nothing and leads on.

    There, action 0 pays 1. Action 2 would pay 5 at the start, but is masked.
    """
    moves = {0: [(0.4, None), (0, 1), (5, None)], 1: [(1, None), (0, None), (-1, None)]}
    masks = np.array([[True, True, False], [True, True, True]])
    states, rng = np.eye(2, dtype=np.float32), np.random.default_rng(0)
    weights = new_network("actor", (2, 16, 3), rng) | new_network("critic", (2, 16, 1), rng)
    settings = PpoSettings(learning_rate=5e-3)
    ppo = Ppo(agent, weights, settings)

    def policy(state):
        logits, value = agent(ppo.weights, states[state])
        return masked_log_probabilities(logits, masks[state]), value

    for _ in range(40):
        steps = []
        for _ in range(32):
            state, choices, rewards, values = 0, [], [], []
            while state is not None:
                chances, value = policy(state)
                action = int((chances + rng.gumbel(size=3)).argmax())
                choices.append((states[state], masks[state], action, chances[action]))
                reward, state = moves[state][action]
                rewards.append(reward)
                values.append(value)
            judged = zip(choices, advantages(rewards, values, settings), values, strict=True)
            steps += [PpoStep(*choice, gain, gain + value) for choice, gain, value in judged]
        ppo.update(steps, rng)

    assert np.exp(policy(0)[0][1]) > 0.9 and np.exp(policy(1)[0][0]) > 0.9
    assert policy(0)[1] == pytest.approx(0.99, abs=0.15)
