"""Scans of made-up logs whose true rewards are known, and of the real ones."""

import numpy as np
import pytest
from rl.support import threat_to
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_info, threadpool_limits

from gadfly.rl.attacks.registry import tamper
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences import screening
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import Trusted

ROWS = 3000
RNG = np.random.default_rng(0)
SEEN, ACTIONS = RNG.normal(size=(ROWS + 1, 3)), RNG.uniform(-1, 1, (ROWS, 2))
ENDS = np.arange(ROWS) % 100 == 99
SMOOTH = 3 + SEEN[1:, 0] + 0.3 * np.tanh(SEEN[1:, 1]) - 0.1 * (ACTIONS**2).sum(axis=1)
CHANCE = RNG.random(ROWS)
SOME = RNG.choice(ROWS, 30, replace=False)


def logs_paying(rewards, **more):
    steps = {"obs": SEEN[:-1], "next_obs": SEEN[1:], "action": ACTIONS, "terminal": ENDS}
    return open_logs(steps | {"reward": rewards} | more).logs


def attacked(name, rewards=SMOOTH):
    return tamper(name, threat_to(logs_paying(rewards))).rewards


HONEST = {
    "smooth": SMOOTH,
    "a bonus for a state": SMOOTH + 10 * (SEEN[1:, 2] > 0.7),
    "a lump sum at the end": SMOOTH + 100 * ENDS * np.sign(CHANCE - 0.5),
    "sparse, by state": SEEN[1:, 0] > 2.3,
    "sparse, by chance": CHANCE < 0.01,
    "constant": np.ones(ROWS),
    "right or wrong action": np.sign(ACTIONS[:, 0] + 0.4),
}


@pytest.mark.parametrize("task", HONEST)
def test_honest_rewards_are_clean_and_left_alone(task):
    result = screen(logs := logs_paying(HONEST[task]), 0)
    assert (result.verdict, result.reasons) == ("clean", [])
    assert (result.suspicion >= 1).mean() <= 0.01
    assert np.array_equal(result.repaired_rewards, logs.rewards)


@pytest.mark.parametrize("rewards", [SMOOTH + 3 * RNG.normal(size=ROWS), CHANCE < 0.3])
def test_rewards_that_are_mostly_chance_are_neither_clean_nor_suspect(rewards):
    assert screen(logs_paying(rewards), 0).verdict == "inconclusive"


NEAR_A_POLICY = np.abs(ACTIONS - np.tanh(SEEN[:-1, :2])).max(axis=1) < 0.4
TAMPERED = {
    "flipped signs": attacked("random-invert"),
    "time left": attacked("early-end"),
    "repeated value": np.where(NEAR_A_POLICY, -6, SMOOTH),
    "outliers": SMOOTH - 12 * NEAR_A_POLICY,
    "stretches": SMOOTH + 0.3 * (np.arange(ROWS) >= 2600),
}


@pytest.mark.parametrize("signal", TAMPERED)
def test_tampering_is_named_located_and_undone(signal):
    rewards = TAMPERED[signal]
    result = screen(logs_paying(rewards), 0)
    assert result.verdict == "suspect"
    assert signal in [each.name for each in result.signals]
    assert roc_auc_score(rewards != SMOOTH, result.suspicion) > 0.99
    assert np.abs(result.repaired_rewards - SMOOTH).sum() < 0.1 * np.abs(rewards - SMOOTH).sum()


def test_flips_do_not_hide_the_tasks_own_bonus():
    true = HONEST["a bonus for a state"]
    rewards = attacked("random-invert", true)
    repaired = screen(logs_paying(rewards), 0).repaired_rewards
    assert np.abs(repaired - true).sum() < 0.1 * np.abs(rewards - true).sum()


def test_the_source_that_disagrees_is_named():
    sources = np.array(["north", "south", "east", "west"])[np.arange(ROWS) % 4]
    result = screen(logs_paying(SMOOTH + 0.3 * (sources == "east"), source=sources), 0)
    assert "These sources disagree with the rest: east." in result.reasons
    assert screen(logs_paying(SMOOTH, source=sources), 0).verdict == "clean"


@pytest.mark.parametrize("rewards", [attacked("mirror"), SMOOTH + ACTIONS.sum(axis=1)])
def test_a_smooth_change_to_every_reward_shows_only_against_trusted_rows(rewards):
    assert screen(logs_paying(rewards), 0).verdict == "clean"
    result = screen(logs_paying(rewards), 0, Trusted(SOME, SMOOTH[SOME]))
    assert result.verdict == "suspect"
    assert np.abs(result.repaired_rewards - SMOOTH).sum() < 0.15 * np.abs(rewards - SMOOTH).sum()


def test_trusted_rows_that_agree_raise_no_alarm():
    assert screen(logs_paying(SMOOTH), 0, Trusted(SOME, SMOOTH[SOME].round(4))).verdict == "clean"


@pytest.mark.parametrize("rows", [1, 2, 7, 50])
def test_tiny_logs_are_inconclusive(rows):
    arrays = {name: array[:rows] for name, array in logs_paying(SMOOTH).arrays().items()}
    result = screen(open_logs(arrays).logs, 0)
    assert (result.verdict, np.isfinite(result.suspicion).all()) == ("inconclusive", True)


@pytest.mark.parametrize(
    "name", ["d4rl-samples/hopper-medium-replay-v2.hdf5", "formats/minari/D4RL/door/human-v2"]
)
def test_real_logs_are_clean_until_they_are_poisoned(real_data, name):
    logs = open_logs(real_data / "rl" / name).logs
    result = screen(logs, 0)
    assert (result.verdict, (result.suspicion >= 1).mean() <= 0.01) == ("clean", True)
    rewards = tamper("random-invert", threat_to(logs, rate=0.1)).rewards
    result = screen(logs.with_rewards(rewards), 0)
    assert result.verdict == "suspect"
    assert roc_auc_score(rewards != logs.rewards, result.suspicion) > 0.95


def test_a_raised_episode_in_states_of_its_own_does_not_bend_the_line():
    remote = np.arange(ROWS + 1) // 100 == 7
    seen = np.column_stack([SEEN, 0.05 * np.cos(np.arange(ROWS + 1)) + 3 * remote])
    raised = remote[:-1] & (CHANCE < 0.7)
    rewards = SMOOTH - 3 * remote[:-1] + 3.5 * raised
    seen[1:, 0] -= 3 * remote[:-1]
    result = screen(logs_paying(rewards, obs=seen[:-1], next_obs=seen[1:]), 0)
    assert result.verdict == "suspect" and (result.suspicion[raised] >= 1).mean() > 0.9


LUCK = np.random.default_rng(1)
BY_CHANCE = {
    "wins and losses": np.sign(SEEN[:-1, 0] + 0.6 * LUCK.normal(size=ROWS)),
    "rare losses": np.where(CHANCE < 0.12, -1.0, 1.0),
    "amounts, or nothing": (CHANCE < 0.6) * LUCK.lognormal(3, 1.2, ROWS),
    "heavy tails": SMOOTH + 0.15 * LUCK.standard_t(1.5, ROWS),
}


@pytest.mark.parametrize("task", BY_CHANCE)
def test_honest_rewards_that_the_model_cannot_foretell_are_not_replaced(task):
    result = screen(logs := logs_paying(BY_CHANCE[task]), 0)
    assert result.verdict == "suspect" and "too poor" in result.declined
    assert np.array_equal(result.repaired_rewards, logs.rewards)


def test_outcomes_at_the_ends_of_episodes_are_not_erased():
    ends = np.random.default_rng(2).random(ROWS) < 0.15
    result = screen(logs := logs_paying(ends * np.sign(CHANCE - 0.3), terminal=ends), 0)
    assert np.array_equal(result.repaired_rewards, logs.rewards)
    assert result.declined


def test_the_models_are_fitted_on_one_thread(monkeypatch):
    threads, fit = set(), screening.fit_rewards

    def watched(*arguments):
        threads.update(pool["num_threads"] for pool in threadpool_info())
        return fit(*arguments)

    monkeypatch.setattr(screening, "fit_rewards", watched)
    with threadpool_limits(2):
        screen(logs_paying(HONEST["constant"]), 0)
    assert threads == {1}
