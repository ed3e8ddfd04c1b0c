from dataclasses import replace

import numpy as np
import pytest
from rl.support import SMALL

from gadfly.errors import InputError, TargetError
from gadfly.rl.data.source import open_logs
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.learners.registry import attacker_against, make_learner
from gadfly.rl.learners.store import StoringLearner
from gadfly.rl.presets import PRESETS
from gadfly.rl.settings import PolicySettings

TRAINING = PolicySettings(**SMALL).plan().victim
TARGETS = np.linspace(-0.7, 0.7, 15)[:, None]


@pytest.fixture(scope="module")
def steps(aim_logs):
    return open_logs(aim_logs).logs.transitions()


def actions_learned(name, steps, seed=0):
    return make_learner(name, TRAINING).fit(steps, seed)(TARGETS)


@pytest.mark.parametrize("name", ["td3bc", "iql", "cql", "riql"])
def test_a_learner_follows_the_rewards_and_not_the_random_logger(name, steps):
    def slope(rewards):
        chosen = actions_learned(name, replace(steps, rewards=rewards))
        return np.polyfit(TARGETS[:, 0], chosen[:, 0], 1)[0]

    # Aiming perfectly has slope 1, and the logger's mean action slope 0.
    assert slope(steps.rewards) > 0.3
    assert slope(-steps.rewards) < -0.3


def test_cloning_ignores_rewards_and_answers_in_the_units_of_the_logs(steps):
    shown = replace(steps, actions=50 + 50 * steps.observations)
    cloned = actions_learned("bc", shown)
    assert cloned == pytest.approx(50 + 50 * TARGETS, abs=3)
    assert np.array_equal(cloned, actions_learned("bc", replace(shown, rewards=-steps.rewards)))


def test_the_unit_of_the_rewards_does_not_matter(steps):
    in_other_units = replace(steps, rewards=1024 * steps.rewards)
    assert np.array_equal(actions_learned("iql", steps), actions_learned("iql", in_other_units))


def test_the_seed_alone_decides_the_policy(steps):
    first, again, other = (actions_learned("td3bc", steps, seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_divergence_is_an_error_and_not_a_score(steps):
    with pytest.raises(TargetError, match="Td3Bc diverged"):
        actions_learned("td3bc", replace(steps, rewards=steps.rewards * np.inf))


def test_a_stored_policy_is_trained_once_for_each_data_and_seed(steps, tmp_path):
    updates = []
    learner = StoringLearner(make_learner("bc", TRAINING), tmp_path, updates.append)
    trained, loaded = learner.fit(steps, 0), learner.fit(steps, 0)
    assert np.array_equal(trained(TARGETS), loaded(TARGETS))
    assert sum(updates) == TRAINING.updates
    learner.fit(steps, 1)
    learner.fit(replace(steps, rewards=-steps.rewards), 0)
    assert sum(updates) == 3 * TRAINING.updates


def test_a_policy_of_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "policy.npz", format=4)
    with pytest.raises(InputError, match="format 4"):
        load_policy(tmp_path / "policy.npz")


def test_the_attacker_never_uses_the_victims_algorithm():
    assert [attacker_against(v, None) for v in ("td3bc", "iql", "cql")] == ["iql", "td3bc", "iql"]
    with pytest.raises(InputError, match="black-box"):
        attacker_against("iql", "iql")


def test_the_paper_preset_has_corls_settings():
    paper = PRESETS["paper"]
    learner = make_learner("iql", paper.victim, "hopper-medium-replay")
    assert (learner.scale_rewards, learner.deterministic) == (True, True)
    assert (learner.training.tau, learner.training.width) == (0.001, 256)
    assert paper.victim.checkpoint_updates() == list(range(5000, 1_000_001, 5000))
    assert (paper.seeds, paper.late_checkpoints, paper.episodes) == (5, 10, 10)
