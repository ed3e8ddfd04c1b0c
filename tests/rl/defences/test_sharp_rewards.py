"""Scans of logs like a robot's, whose states and actions all but fix the rewards."""

import numpy as np
import pytest
from rl.support import threat_to
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_info, threadpool_limits

from gadfly.rl.attacks.registry import tamper
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences import scores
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
    "a steep curve": SMOOTH + np.exp(2 * SEEN[1:, 2]) / 10,
    "constant": np.ones(ROWS),
    "right or wrong action": np.sign(ACTIONS[:, 0] + 0.4),
}


@pytest.mark.parametrize("task", HONEST)
def test_honest_rewards_are_clean_and_left_alone(task):
    result = screen(logs := logs_paying(HONEST[task]), 0)
    assert (result.verdict, result.flagged.any()) == ("clean", False)
    assert np.array_equal(result.repaired_rewards, logs.rewards)


FEES = {
    "likelier in some states": 0.3 * (SEEN[:-1, 0] > 0.5) > CHANCE,
    "likelier as an action grows": 0.4 * ACTIONS[:, 0] > CHANCE,
    "past a threshold": ACTIONS[:, 0] > 0.7 + 0.3 * SEEN[:-1, 0],
}


@pytest.mark.parametrize("fee", FEES)
def test_an_honest_fee_is_not_accused(fee):
    result = screen(logs := logs_paying(SMOOTH - 12 * FEES[fee]), 0)
    assert result.verdict != "suspect"
    assert np.array_equal(result.repaired_rewards, logs.rewards)


def test_a_bonus_in_the_last_days_is_the_tasks_own_if_the_state_counts_them():
    days = 100 - np.arange(ROWS) % 100
    seen = np.column_stack([SEEN[:-1], days]), np.column_stack([SEEN[1:], days - 1])
    logs = logs_paying(SMOOTH + 10 * (days <= 6), obs=seen[0], next_obs=seen[1])
    assert screen(logs, 0).verdict == "clean"


def test_rewards_for_leaving_the_usual_action_are_not_called_clean():
    usual = np.sin(2 * SEEN[:-1, :2])
    actions = usual + 0.5 * ACTIONS
    tilted = screen(logs_paying(3 + SEEN[1:, 0] + ACTIONS.sum(axis=1), action=actions), 0)
    assert [doubt.code for doubt in tilted.doubts] == ["tilted-rewards"]
    honest = screen(logs_paying(3 + SEEN[1:, 0] + actions.sum(axis=1), action=actions), 0)
    assert honest.verdict == "clean"


NEAR_A_POLICY = np.abs(ACTIONS - np.tanh(SEEN[:-1, :2])).max(axis=1) < 0.4
TAMPERED = [
    ("flipped signs", attacked("random-invert")),
    ("time left", attacked("early-end")),
    ("outliers", np.where(NEAR_A_POLICY, -6, SMOOTH)),
    ("change in time", SMOOTH + 0.3 * (np.arange(ROWS) >= 2600)),
]


@pytest.mark.parametrize(("signal", "rewards"), TAMPERED)
def test_tampering_is_named_located_and_undone(signal, rewards):
    result = screen(logs := logs_paying(rewards), 0)
    assert [each.signal for each, _ in result.findings] == [signal]
    assert np.array_equal(result.repaired_rewards[~result.flagged], logs.rewards[~result.flagged])
    assert roc_auc_score(rewards != SMOOTH, result.suspicion) > 0.99
    assert np.abs(result.repaired_rewards - SMOOTH).sum() < 0.1 * np.abs(rewards - SMOOTH).sum()


def test_flips_do_not_hide_the_tasks_own_bonus():
    true = HONEST["a bonus for a state"]
    rewards = attacked("random-invert", true)
    repaired = screen(logs_paying(rewards), 0).repaired_rewards
    assert np.abs(repaired - true).sum() < 0.1 * np.abs(rewards - true).sum()


def test_a_source_is_named_where_sources_take_turns_within_episodes():
    sources = np.array(["north", "south", "east", "west"])[np.arange(ROWS) % 4]
    result = screen(logs_paying(SMOOTH + 0.3 * (sources == "east"), source=sources), 0)
    assert (result.verdict, [each.source for each in result.differences]) == ("clean", [0])


def test_a_few_episodes_that_break_an_exact_rule_are_named():
    raised = np.isin(np.arange(ROWS) // 100, [4, 21]) & (CHANCE < 0.5)
    result = screen(logs_paying(SMOOTH + 7 * raised), 0)
    assert np.array_equal(result.flagged & ~ENDS, raised & ~ENDS)
    assert result.repaired_rewards == pytest.approx(SMOOTH, abs=0.5)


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


def test_the_models_are_fitted_on_one_thread(monkeypatch):
    threads, fit = set(), scores.conditional_mean

    def watched(*arguments):
        threads.update(pool["num_threads"] for pool in threadpool_info())
        return fit(*arguments)

    monkeypatch.setattr(scores, "conditional_mean", watched)
    with threadpool_limits(2):
        screen(logs_paying(HONEST["constant"]), 0)
    assert threads == {1}
