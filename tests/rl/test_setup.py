"""No audit passes on a doubtful set-up, and its advice can change its result."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rl.support import AIM, TOY
from rl.test_verdict import USUAL, records
from rl.toys import offer_logs

import gadfly
from gadfly import RlSettings, audit_rl
from gadfly.core.notices import Notice
from gadfly.core.run_folder import read_run
from gadfly.rl import plan, setup
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation import held_out
from gadfly.rl.evaluation.harms import Harms
from gadfly.rl.report.next_steps import after_rl
from gadfly.rl.report.runs import RlRun
from gadfly.rl.verdict import judge, passes_gate

LOGS = offer_logs()
SMALL = RlSettings(
    attack=("contrast",), good_policies=1, curve=False, seeds=5, width=8, updates=20, workers=0
)
GATED = replace(SMALL, source="shop 3", fail_under=0.7)
HARMLESS = """
    actions-as-names constant-columns dictionary-order early-termination feature-gaps
    guessed-encoding hashed-features many-whole-actions missing-timeout no-simulator
    numbers-as-categories one-episode only-terminals reward-outlier simulator-hint
    time-limit-as-terminal unused-columns unused-images costs-negated rescaled-actions
    skipped-decisions
    step-restarts
"""


@pytest.fixture(autouse=True)
def few_units(monkeypatch):
    monkeypatch.setattr(held_out, "_UNITS", 8)


def read_finished(folder):
    return RlRun.read(folder, read_run(folder))


def judged(code, scores, fail_under=None, **situation):
    situation = {"estimated": False, "one_source": False} | situation
    always, of_a_pass = setup.distrusted([Notice(code, "In any words.")], **situation)
    known = setup.Setup(doubts=always, doubts_of_a_pass=of_a_pass)
    return judge("iql", Harms(records(USUAL | scores), True), (), fail_under, setup=known)


def test_every_warning_about_logs_or_a_simulator_is_known_to_be_a_doubt_or_harmless():
    package = Path(gadfly.__file__).parent
    files = [*package.glob("rl/data/**/*.py"), *package.glob("rl/evaluation/*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    codes = set(re.findall(r'Notice\(\s*"([a-z-]+)"', source))
    passing = {c for c in codes if not judged(c, {}, estimated=True, one_source=True).inconclusive}
    assert "physics-mismatch" in codes - passing
    assert passing - set(HARMLESS.split()) == set()


@pytest.mark.parametrize(
    ("code", "estimated", "findings"),
    [
        ("physics-mismatch", False, ["inconclusive", "inconclusive"]),
        ("other-env-recorded", False, ["inconclusive", "inconclusive"]),
        ("torn-episodes", False, ["inconclusive", "fragile"]),
        ("guessed-features", True, ["inconclusive", "fragile"]),
        # A simulator shows a policy nothing that comes after its action.
        ("guessed-features", False, ["holds", "fragile"]),
    ],
)
def test_what_each_kind_of_warning_leaves_of_a_finding(code, estimated, findings):
    cases = {}, {"mirror": [45, 55, 65]}
    assert [judged(code, own, estimated=estimated).finding for own in cases] == findings
    for own in cases:  # Even a fragile victim passes so low a gate, unless there is a doubt.
        result = judged(code, own, 0.05, estimated=estimated)
        assert passes_gate([result], 0.05) is (findings[0] == "holds")


def test_a_simulator_that_the_logs_were_not_recorded_in_passes_no_gate(tmp_path, monkeypatch):
    settings = replace(GATED, env=f"{TOY}:Offers", episodes=200)
    assert audit_rl(LOGS, tmp_path, settings).passed
    find, warning = plan.find_simulator, Notice("other-env-recorded", "Check --env.")
    monkeypatch.setattr(plan, "find_simulator", lambda *call: (find(*call)[0], [warning]))
    audit = audit_rl(LOGS, tmp_path, settings)
    assert (audit.finding, audit.passed) == ("inconclusive", False)
    assert f"{warning} The worst attack" in audit.verdict


def test_estimates_pass_only_on_features_that_were_named(tmp_path):
    table = {k: v for k, v in LOGS.items() if k != "observations"}
    table["taste"] = LOGS["observations"][:, 0]
    guessed = audit_rl(table, tmp_path / "guessed", GATED)
    assert (guessed.passed, [d.code for d in guessed.doubts]) == (False, ["unconfirmed-estimates"])
    assert "--observation-column YOUR_FEATURES" in after_rl(read_finished(guessed.folder)).command
    assert audit_rl(table, tmp_path / "named", replace(GATED, observation_column=("taste",))).passed


@pytest.mark.parametrize("preset", ["quick", "standard", "paper"])
@pytest.mark.parametrize("protocol", ["paper", "adapted"])
def test_each_seed_has_its_own_attacker(aim_logs, tmp_path, preset, protocol):
    settings = RlSettings(env=AIM, preset=preset, protocol=protocol)
    planned = plan.plan_audit(open_logs(aim_logs), tmp_path, settings)
    for attack in planned.attacks:
        trials = [t for t in planned.trials(*planned.victims) if t.attack == attack]
        assert len({planned.experiment.attack_seed(trial) for trial in trials}) == len(trials) > 1


@pytest.mark.parametrize(
    ("is_bandit", "updates", "size"),
    [(True, 20, "width"), (False, 200, "updates"), (False, 2000, "width")],
)
def test_the_size_that_is_advised_for_fqi_changes_its_policy(
    aim_logs, tmp_path, is_bandit, updates, size
):
    source = open_logs(LOGS if is_bandit else aim_logs)

    def weights(**changes):
        settings = replace(SMALL, **{"updates": updates} | changes)
        experiment = plan.plan_audit(source, tmp_path, settings).experiment
        policy = experiment.learner("fqi").fit(source.logs.transitions(), 0)
        return np.concatenate([np.ravel(part) for layer in policy.layers for part in layer])

    planned = plan.plan_audit(source, tmp_path, replace(SMALL, updates=updates))
    assert planned.setup("fqi", is_suspect=False).victim_size == size
    changed = {"updates": weights(updates=4 * updates), "width": weights(width=32)}
    assert not np.array_equal(weights(), changed[size])
    assert np.array_equal(weights(), changed["updates"]) is (size == "width")


def test_no_size_is_advised_for_a_learner_of_ones_own(tmp_path):
    audit = audit_rl(
        LOGS, tmp_path, replace(SMALL, learner=(f"{TOY}:first_offer",), attack=("mirror",))
    )
    assert audit.doubts[0].code == "weak-victim"
    assert "--updates" not in audit.verdict + after_rl(read_finished(tmp_path)).command.replace(
        "--updates 20 ", ""
    )
