from dataclasses import replace

import numpy as np
import pytest
from rl.support import logs_of
from rl.toys import offer_logs

from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.held_out import HeldOutFold, doubly_robust
from gadfly.rl.learners.uniform import UniformLearner


def best(observations):
    return 1 * (observations > 0)


@pytest.mark.parametrize(("ends", "length"), [(range(3, 200, 4), 4), ([199], 10)])
def test_each_row_is_held_out_once_and_with_its_episode_if_there_are_enough(ends, length):
    steps = logs_of(np.arange(200), terminals=ends).transitions()
    splits = [HeldOutFold(index, 5, seed=1).split(steps) for index in range(5)]
    assert sorted(np.concatenate([held.rewards for _, held in splits])) == [*range(200)]
    for learned, held in splits:
        assert (len(learned), len(held)) == (160, 40)
        assert held.episodes.tolist() == (np.arange(40) // length).tolist()
        assert (held.rewards[::length] % length == 0).all()


def test_true_propensities_make_up_for_a_wrong_model_of_the_rewards():
    held = open_logs(offer_logs(20_000)).logs.transitions()
    misleading = replace(held, rewards=1 - held.rewards).subset(np.arange(500))
    for policy, truth in ((best, 0.7), (UniformLearner().fit(held, 0), 1.1 / 3)):
        value, details = doubly_robust(policy, misleading, held, np.random.default_rng(0))
        assert value == pytest.approx(truth, abs=0.015)
        assert details["mean_weight"] == pytest.approx(1, abs=0.02)


def test_fitted_evaluation_gives_an_episodes_return():
    """Episodes of four steps, each of which pays its action."""
    actions = np.random.default_rng(0).uniform(0, 2, 2000)
    logs = logs_of(actions, actions, terminals=range(3, 2000, 4))
    logs = replace(logs, observations=logs.observations % 4, next_observations=None)
    estimate = HeldOutFold(0, 5, 0).estimate(lambda states: np.full((len(states), 1), 1.5), logs)
    assert estimate.value == pytest.approx(6, abs=0.05)
