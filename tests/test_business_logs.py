"""The simulated business logs tell the truth about themselves."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

TASKS = ("coupons", "donations", "tutoring", "cooling", "renewals", "hedging")


@pytest.fixture
def business(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return import_module("benchmarks.rl.companies")


def has_mean_zero(values, episodes):
    totals = np.bincount(episodes, values)
    return abs(totals.sum()) <= 4.5 * np.sqrt((totals**2).sum())


@pytest.mark.parametrize("name", TASKS)
def test_propensities_and_expected_rewards_are_right(business, name):
    for setting in business.SETTINGS:
        log = business.logs_of(name, setting)
        episodes, actions = log.table["episode"].to_numpy(), log.table["action"].to_numpy()
        errors = log.true_rewards - log.expected_rewards
        for rows in (actions > np.median(actions), log.states[:, 0] > 0.5, True):
            assert has_mean_zero(errors * rows, episodes)
        if log.task.discrete:
            weights = 1 / log.table["propensity"].to_numpy()
            for action in range(log.task.actions):
                assert has_mean_zero(weights * (actions == action) - 1, episodes)


@pytest.mark.parametrize("name", TASKS)
def test_a_tampering_changes_only_the_rows_that_it_names(business, name):
    honest = business.logs_of(name, "drift", rows=8000).table
    truth, actions = honest["reward"].to_numpy(), honest["action"].to_numpy()
    for tampering in business.TAMPERINGS:
        log = business.logs_of(name, "drift", tampering, rows=8000)
        rewards, rows = log.table["reward"].to_numpy(), log.tampered
        assert log.table.drop_columns("reward") == honest.drop_columns("reward")
        assert np.array_equal(log.true_rewards, truth)
        assert np.array_equal(rows, rewards != truth)
        assert rows.any() or tampering == "trigger"
        if tampering in ("supplier", "trigger"):
            low, high = np.broadcast_to(log.action, 2)
            assert np.all((low <= actions[rows]) & (actions[rows] <= high))
            assert np.all((truth[rows] < rewards[rows]) & (rewards[rows] <= log.task.highest))
            assert np.array_equal(rewards, log.task.rounded(rewards))
        if tampering == "supplier":
            assert set(honest["source"].to_numpy()[rows]) == {log.cheat}
        if tampering == "unit":
            later = honest["time"].to_numpy() >= log.change_time
            assert np.allclose(rewards, np.where(later, log.task.unit, 1) * truth)
