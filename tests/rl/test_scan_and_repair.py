import json
from dataclasses import replace

import numpy as np
import pytest
from rl.support import AIM, SMALL

from gadfly.cli.main import run
from gadfly.rl.audit import audit_rl
from gadfly.schema.rl_settings import RlSettings

RNG = np.random.default_rng(0)
ROWS = 1200
SEEN, ACTIONS = RNG.normal(size=(2, ROWS))
TRUE = 4 + SEEN + 0.5 * ACTIONS


@pytest.fixture
def write(tmp_path, monkeypatch):
    """CSV files whose episodes are interleaved, so that the file's order is not the logs'."""
    monkeypatch.chdir(tmp_path)

    def write(name, rewards, rows=slice(None), seen=SEEN):
        table = np.column_stack([np.arange(ROWS) % 12, seen, ACTIONS, rewards])[rows]
        np.savetxt(name, table, delimiter=",", header="episode,obs,action,reward", comments="")

    return write


def test_scan_scores_each_row_of_the_file_and_repair_restores_them(write, tmp_path, capsys):
    flipped = np.arange(ROWS) % 7 == 3
    write("logs.csv", np.where(flipped, -TRUE, TRUE))
    assert run(["rl", "scan", "logs.csv", "--out", "scan"]) == 0
    assert "wrong sign" in capsys.readouterr().out
    assert np.array_equal(np.load("scan/suspicion.npy") >= 1, flipped)
    summary = json.loads((tmp_path / "scan/summary.json").read_text())
    assert (summary["verdict"], summary["flagged"]) == ("suspect", flipped.sum())
    assert "smooth change" in summary["warnings"][-1]
    assert "flipped-signs" in summary["codes"]["reasons"]
    assert summary["codes"]["warnings"][-1] == "no-trusted-rows"
    page = (tmp_path / "scan/report.html").read_text(encoding="utf-8")
    assert f"Episode {summary['suspect_episodes'][0]['episode']}<" in page
    assert run(["rl", "repair", "logs.csv", "--out", "repaired.csv"]) == 0
    assert np.array_equal(np.loadtxt("repaired.csv", delimiter=",", skiprows=1)[:, 3], TRUE)


def test_trusted_rows_come_from_a_file_of_the_same_steps(write, capsys):
    write("logs.csv", 8 - TRUE)
    write("checked.csv", TRUE, slice(None, None, 41))
    write("other.csv", TRUE, slice(None, None, 41), SEEN + 1)
    write("few.csv", TRUE, slice(5))
    assert (
        run(["rl", "repair", "logs.csv", "--trusted", "checked.csv", "--out", "repaired.csv"]) == 0
    )
    assert np.loadtxt("repaired.csv", delimiter=",", skiprows=1)[:, 3] == pytest.approx(
        TRUE, abs=1e-3
    )
    for name, message in {"other.csv": "is not in the logs", "few.csv": "too few"}.items():
        assert run(["rl", "scan", "logs.csv", "--trusted", name, "--out", "scan"]) == 2
        assert message in capsys.readouterr().err


def test_an_audit_attacks_the_defended_victim_again_and_gates_on_it(aim_logs, tmp_path):
    plain = RlSettings(env=AIM, attack=("mirror",), rate=1, seeds=2, curve=False, **SMALL)
    settings = replace(plain, defence=("repair",), trusted_share=0.02, fail_under=0.8)
    audit = audit_rl(aim_logs, tmp_path, settings)
    before, after = audit.learners["td3bc"], audit.learners["td3bc+repair"]
    assert (audit.learner, before.kept < 0.75, after.kept > 0.9) == ("td3bc+repair", True, True)
    assert after.conditions["full-invert"] == before.conditions["full-invert"]
    assert audit.defences["td3bc+repair"].won_back["mirror"] == pytest.approx(1, abs=0.1)
    assert "What td3bc+repair wins back" in (tmp_path / "report.html").read_text(encoding="utf-8")
