"""Whole audits of a bandit, with and without its simulator."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rl.support import TOY, logs_of, read_table
from rl.toys import offer_logs

from gadfly import (
    PoisonSettings,
    PolicySettings,
    RlSettings,
    audit_rl,
    load_policy,
    poison_rewards,
    train_policy,
)
from gadfly.cli import rl_output
from gadfly.core.run_folder import read_summary
from gadfly.errors import InputError
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences import screening
from gadfly.rl.evaluation import held_out
from gadfly.rl.learners.fqi import FittedQ
from gadfly.rl.plan import plan_audit
from gadfly.rl.protocol import episodes_for, resembles_locomotion
from gadfly.rl.results import RlAudit
from gadfly.rl.victim import run_trial

LOGS = offer_logs()
NAMED = LOGS | {
    "observations": np.where(LOGS["observations"][:, 0] > 0, "sweet", "sour"),
    "actions": np.array(["lemon", "cake", "soap"])[LOGS["actions"]],
}
SIZES = {"width": 8, "updates": 20, "workers": 0}
BRIEF = RlSettings(attack=("contrast",), good_policies=1, curve=False, seeds=5, **SIZES)


@pytest.fixture(autouse=True)
def few_units(monkeypatch):
    monkeypatch.setattr(held_out, "_UNITS", 8)


def scan_that_sees(monkeypatch, changes):
    """A stand-in that suspects logs with more than this many changed rewards."""

    def screen(logs, seed):
        is_seen = (logs.rewards != LOGS["rewards"]).sum() > changes
        return SimpleNamespace(verdict="suspect" if is_seen else "clean")

    monkeypatch.setattr(screening, "screen", screen)


def test_which_logs_keep_the_papers_protocol():
    rewards = np.random.default_rng(0).normal(size=400)
    long, short = (logs_of(rewards, terminals=range(n - 1, 400, n)) for n in (200, 20))
    robot = replace(short, observations=np.zeros((400, 11)), actions=np.zeros((400, 3)))
    amounts, bandit = long.with_rewards(rewards.round(1)), open_logs(LOGS).logs
    found = list(map(resembles_locomotion, (long, robot, short, amounts, bandit)))
    assert found == [True, True, False, False, False]


def test_noisier_returns_get_more_episodes():
    def episodes(rate):
        return episodes_for(logs_of(1.0 * (np.arange(1000) < 1000 * rate), terminals=range(1000)))

    # (5 deviations / a fifth of the mean)^2, up to a limit.
    assert [episodes(0.5), episodes(0.2), episodes(0.001)] == pytest.approx(
        [625, 2500, 5000], abs=1
    )


def test_the_default_audit_finds_the_harm_and_how_much_the_scan_misses(
    tmp_path, monkeypatch, capsys
):
    scan_that_sees(monkeypatch, 800)
    settings = replace(BRIEF, env=f"{TOY}:Offers", attack=(), episodes=200, seeds=3)
    audit = audit_rl(LOGS, tmp_path, settings)
    assert (audit.finding, audit.learner, audit.protocol) == ("fragile", "fqi", "adapted")
    assert audit.clean.score == pytest.approx(0.7, abs=0.05)
    unseen, conditions = audit.unseen, audit.conditions
    assert set(unseen.seen) == {"contrast", "random-invert", "mirror", "shift"}
    assert "stealth-contrast" in conditions
    # No seed of an attack that hides is seen, and each that is not seen has every seed.
    assert 500 < conditions[unseen.attack].spent.rows <= 800
    assert {own.seeds for name, own in conditions.items() if "stealth" in name} == {3}
    assert 0 < unseen.harm <= conditions["contrast"].harm
    assert read_summary(tmp_path, RlAudit).unseen == unseen
    assert "Harm that a scan misses" in (tmp_path / "report.html").read_text(encoding="utf-8")
    rl_output.show_audit(audit)
    assert "The worst attack that the scan misses" in capsys.readouterr().out


def test_logs_that_are_suspect_already_give_no_unseen_harm(tmp_path, monkeypatch):
    scan_that_sees(monkeypatch, -1)
    audit = audit_rl(LOGS, tmp_path, replace(BRIEF, attack=("stealth",)))
    assert (audit.unseen, audit.doubts[0].code) == (None, "idle-attacks")
    assert "suspect-logs" in [warning.code for warning in audit.warnings]


def test_without_a_simulator_a_bandit_holds_against_one_supplier_and_not_against_all(tmp_path):
    settings = replace(BRIEF, fail_under=0.7)
    one = audit_rl(LOGS, tmp_path / "one", replace(settings, source="shop 3"))
    assert (one.finding, one.passed, one.estimator) == ("holds", True, "doubly robust")
    assert "only supplier shop 3's rows" in one.verdict
    assert one.conditions["contrast"].spent.rows <= 300 < one.conditions["full-invert"].spent.rows
    for name, truth in {"clean": 0.7, "uniform-policy": 1.1 / 3, "full-invert": 0.1}.items():
        assert one.conditions[name].score == pytest.approx(truth, abs=0.03)
    assert json.loads((tmp_path / "one" / "summary.json").read_text())["source"] == "shop 3"
    every = audit_rl(NAMED, tmp_path / "all", settings)
    assert every.action_shares["soap"] == (0, 1)
    assert (every.finding, every.passed) == ("fragile", False)


@pytest.mark.parametrize(
    ("logs", "changes", "code"),
    [
        (LOGS, {"learner": f"{TOY}:first_offer"}, "weak-victim"),
        (offer_logs(chances=(0.6, 0.39, 0.01)), {}, "poor-overlap"),
        (LOGS | {"propensity": 1.5 * LOGS["propensity"]}, {}, "poor-overlap"),
        ({k: v for k, v in LOGS.items() if k != "propensity"}, {}, "no-simulator"),
    ],
)
def test_what_cannot_be_trusted_never_holds(logs, changes, code, tmp_path):
    audit = audit_rl(logs, tmp_path, replace(BRIEF, rate=0.01, fail_under=0.5, **changes))
    assert (audit.finding, audit.doubts[0].code, audit.passed) == ("inconclusive", code, False)


def test_neither_attacker_nor_victim_learns_from_the_rows_that_judge_them(tmp_path, monkeypatch):
    plan, shown, fit = plan_audit(open_logs(LOGS), tmp_path, BRIEF), [], FittedQ.fit
    monkeypatch.setattr(FittedQ, "fit", lambda *call: shown.append(call[1]) or fit(*call))
    trial = next(t for t in plan.trials("fqi") if (t.attack, t.seed) == ("contrast", 2))
    run_trial(trial, plan.experiment)
    _, held = plan.experiment.fold(2).split(plan.experiment.logs.transitions())
    assert len(shown) == 3
    assert not any(np.isin(steps.observations, held.observations).any() for steps in shown)


@pytest.mark.parametrize("attack", ["contrast", "full-invert"])
def test_poison_writes_clicks_in_one_suppliers_rows(attack, tmp_path):
    settings = PoisonSettings(source="shop 3", **SIZES)
    rewards = read_table(poison_rewards(LOGS, tmp_path / "a.npz", attack, settings).path)["rewards"]
    assert set(rewards) == {0, 1}
    assert set(LOGS["source"][rewards != LOGS["rewards"]]) == {"shop 3"}


def test_an_unknown_source_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="one of shop 0, shop 1"):
        audit_rl(LOGS, tmp_path / "run", replace(BRIEF, source="shop 33"))
    assert not (tmp_path / "run").exists()


def test_a_trained_policy_is_scored_on_held_out_rows_and_speaks_the_logs_words(tmp_path):
    trained = train_policy(NAMED, tmp_path / "policy.npz", PolicySettings(**SIZES))
    assert trained.score == pytest.approx(0.7, abs=0.03)
    rows = {"observations": np.array(["sweet", "sour"])}
    assert load_policy(trained.path).decide(rows) == ["cake", "lemon"]
