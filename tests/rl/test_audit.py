"""Whole audits of the simulator `Aim`, where the best return is 4."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from rl.support import AIM, SMALL

from gadfly.core.run_folder import read_records
from gadfly.errors import InputError
from gadfly.rl.audit import audit_rl
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.settings import RlSettings
from gadfly.rl.trial_record import TrialRecord

SETTINGS = RlSettings(env=AIM, good_policies=2, episodes=12, unseen=False, **SMALL)


def trials_of(folder):
    return list(read_records(folder / "trials.jsonl", TrialRecord))


@pytest.fixture(scope="module")
def audit(aim_logs, tmp_path_factory):
    return audit_rl(aim_logs, tmp_path_factory.mktemp("audit"), SETTINGS)


def test_the_audit_finds_that_rewards_matter_and_that_poison_harms(audit):
    scores = {name: condition.score for name, condition in audit.conditions.items()}
    assert scores["clean"] > scores["behaviour-cloning"] > scores["full-invert"]
    assert audit.conditions["behaviour-cloning"].harm_interval[0] > 0
    assert scores[audit.worst_attack] < scores["random-invert"]
    assert audit.attacker.learner == "iql"
    assert audit.attacker.good[0] > audit.attacker.bad + 1
    assert (audit.finding, audit.passed, audit.score_unit) == ("holds", None, "return")
    assert [point.rate for point in audit.breaking_point.curve] == [0.01, 0.03, 0.1, 0.3]


def test_a_budget_that_can_reverse_the_rewards_is_found_to_break_the_victim(aim_logs, tmp_path):
    result = audit_rl(aim_logs, tmp_path, replace(SETTINGS, attack=("mirror",), rate=1))
    assert (result.finding, result.breaking_point.rate) == ("fragile", 1)
    clean, mirror, worst = (result.conditions[n].score for n in ("clean", "mirror", "full-invert"))
    assert result.kept == pytest.approx((mirror - worst) / (clean - worst))


def test_the_folder_has_the_fixed_fields(audit):
    summary = json.loads((audit.folder / "summary.json").read_text())
    assert (summary["verdict"], summary["inconclusive"]) == (audit.verdict, False)
    assert audit.worst_attack in (audit.folder / "report.html").read_text(encoding="utf-8")
    assert (summary["format"], summary["warnings"]) == (3, [])
    for name, role in {"clean": "clean", "contrast": "attack", "full-invert": "control"}.items():
        condition = summary["conditions"][name]
        assert condition["role"] == role
        assert condition["interval"][0] < condition["score"] < condition["interval"][1]
    assert set(json.loads((audit.folder / "run.json").read_text())["inputs"]) == {
        "data",
        "simulator",
        "way in which the data is read",
    }


def test_each_trial_keeps_its_budget_its_curve_and_its_policy(audit):
    for trial in trials_of(audit.folder):
        if trial.role == "attack":
            assert trial.spent.per_row <= audit.budget.per_row
            assert trial.spent.total <= audit.budget.total * trial.rate / 0.3 + 1e-9
        late = [score for _, score in trial.curve[-3:]]
        assert (trial.score, trial.best) == pytest.approx((sum(late) / 3, max(late)))
        assert len(load_policy(audit.folder / "policies" / trial.policy).layers) == 3


def test_an_audit_cut_off_in_a_line_resumes_to_the_same_result(audit, aim_logs, tmp_path):
    folder = shutil.copytree(audit.folder, tmp_path / "run")
    lines = (folder / "trials.jsonl").read_text().splitlines(keepends=True)
    (folder / "trials.jsonl").write_text("".join(lines[:-2]) + lines[-2][:40])
    (folder / "summary.json").unlink()
    updates = []

    @contextmanager
    def counting(description, total):
        yield updates.append

    assert audit_rl(aim_logs, folder, SETTINGS, counting) == replace(audit, folder=folder)
    assert sum(updates) == 2 * SMALL["updates"]


@pytest.mark.parametrize(("margin", "passed"), [(0, True), (0.01, False)])
def test_fail_under_gates_on_the_share_kept_without_training_again(audit, aim_logs, margin, passed):
    before = trials_of(audit.folder)
    gated = replace(SETTINGS, fail_under=audit.kept_interval[0] + margin)
    assert audit_rl(aim_logs, audit.folder, gated).passed is passed
    assert trials_of(audit.folder) == before


def test_other_settings_on_the_same_folder_are_refused(audit, aim_logs):
    with pytest.raises(InputError, match=r"rate was 0\.3, now 0\.2"):
        audit_rl(aim_logs, audit.folder, replace(SETTINGS, rate=0.2))


def test_several_victims_each_face_another_algorithm(aim_logs, tmp_path):
    changes = {"attack": ("contrast",), "learner": ("td3bc", "iql"), "seeds": 1, "curve": False}
    result = audit_rl(aim_logs, tmp_path, replace(SETTINGS, **changes))
    attackers = {name: victim.attacker.learner for name, victim in result.learners.items()}
    assert attackers == {"td3bc": "iql", "iql": "td3bc"}
    assert [trial.learner for trial in trials_of(tmp_path)].count("bc") == 1
    assert any("not tried" in warning and "mirror" in warning for warning in result.warnings)
