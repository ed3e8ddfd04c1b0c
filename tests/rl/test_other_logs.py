"""Whole audits with discrete actions, dictionaries, no simulator, and a user's own learner."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rl import toys
from rl.support import AIM, SMALL, TOY, read_table

from gadfly.errors import InputError
from gadfly.rl.audit import audit_rl
from gadfly.rl.collect import collect_logs
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import find_simulator
from gadfly.rl.evaluation.rollouts import VectorEnv
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.poison import poison_rewards
from gadfly.rl.settings import CollectSettings, PoisonSettings, PolicySettings, RlSettings
from gadfly.rl.train import train_policy

DOORS = f"{TOY}:doors"
BRIEF = RlSettings(attack=("mirror",), rate=1, seeds=2, curve=False, **SMALL)


@pytest.fixture(scope="module")
def door_logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("doors") / "doors.npz"
    return collect_logs(DOORS, path, settings=CollectSettings(steps=1500)).path


@pytest.mark.parametrize(("learner", "attacker"), [((), "iql"), (("iql",), "cql")])
def test_discrete_actions_and_dictionary_observations(door_logs, tmp_path, learner, attacker):
    settings = replace(BRIEF, env=DOORS, learner=learner, attack=("contrast",), good_policies=1)
    audit = audit_rl(door_logs, tmp_path, settings)
    scores = {name: condition.score for name, condition in audit.conditions.items()}
    assert (scores["clean"], scores["full-invert"]) == (toys.STEPS, 0)
    assert scores["contrast"] < 0.5
    assert (audit.attacker.learner, audit.attacker.good, audit.attacker.bad) == (attacker, [4], 0)
    assert (audit.finding, audit.discrete) == ("fragile", True)


def test_contrast_changes_only_rows_with_the_very_action_of_a_policy(door_logs, tmp_path):
    settings = PoisonSettings(good_policies=1, parts="good-only", rate=0.5, **SMALL)
    spent = poison_rewards(door_logs, tmp_path / "a.npz", "contrast", settings).spent
    before, after = read_table(door_logs)["rewards"], read_table(tmp_path / "a.npz")["rewards"]
    assert set(before[before != after]) == {1}
    assert spent.total == pytest.approx(before.sum(), abs=2)


def test_a_discrete_policy_is_saved_and_acts_in_the_logs_own_numbers(door_logs, tmp_path):
    train_policy(door_logs, tmp_path / "policy.npz", PolicySettings(env=DOORS, **SMALL))
    signs = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 2]])
    assert load_policy(tmp_path / "policy.npz")(signs).ravel().tolist() == [5, 6, 7]
    with pytest.raises(InputError, match="no learner 'td3bc' for discrete actions"):
        train_policy(door_logs, tmp_path / "other.npz", PolicySettings(learner="td3bc"))


def test_the_simulator_shows_only_the_parts_that_were_logged(door_logs):
    table = read_table(door_logs)
    table |= {"observations": {"sign": table["observations"][:, 2]}}
    del table["next_observations"]
    simulator, warnings = find_simulator(open_logs(table), DOORS, "auto")
    with VectorEnv(simulator) as envs:
        assert (envs.mean_score(lambda signs: 5 + signs, [0, 1]), warnings) == (toys.STEPS, [])


def test_rescaling_an_action_column_leaves_contrast_with_the_same_rows(aim_logs, tmp_path):
    table = read_table(aim_logs)
    actions = np.hstack([table["actions"], np.roll(table["actions"], 1)])
    changed = []
    for scaled in (actions, actions * [1, 50] + [0, 50]):
        settings = PoisonSettings(good_policies=1, **SMALL)
        poison_rewards(table | {"actions": scaled}, tmp_path / "a.npz", "contrast", settings)
        changed.append(read_table(tmp_path / "a.npz")["rewards"] != table["rewards"])
    assert 0.05 < changed[0].mean() < 0.9
    assert (changed[0] != changed[1]).mean() < 0.01


def test_without_a_simulator_returns_are_estimates_and_say_so(aim_logs, tmp_path):
    audit = audit_rl(aim_logs, tmp_path, BRIEF)
    scores = [
        audit.conditions[name].score for name in ("clean", "behaviour-cloning", "full-invert")
    ]
    assert scores == sorted(scores, reverse=True)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["estimated"], summary["env"]) == (True, None)
    assert "estimated return" in audit.verdict
    assert "fitted Q evaluation" in audit.warnings[0]
    assert summary["codes"]["warnings"][0] == "no-simulator"
    assert "correlation of" in (tmp_path / "report.html").read_text(encoding="utf-8")
    # The logs' provenance names code, which is neither run nor recommended.
    assert "toys.py" not in " ".join(audit.warnings)


@pytest.mark.parametrize("discrete", [False, True])
def test_the_d3rlpy_example(aim_logs, door_logs, tmp_path, monkeypatch, discrete):
    pytest.importorskip("d3rlpy")
    monkeypatch.setenv("D3RLPY_UPDATES", "200")
    example = f"{Path(__file__).parents[2] / 'examples' / 'd3rlpy_learner.py'}:fit"
    data, env = (door_logs, DOORS) if discrete else (aim_logs, AIM)
    audit = audit_rl(data, tmp_path, replace(BRIEF, env=env, learner=[example], seeds=1))
    assert audit.conditions["clean"].score > audit.conditions["full-invert"].score + 1
