import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rl.support import AIM, SMALL

from gadfly.cli.main import run
from gadfly.rl.audit import audit_rl
from gadfly.rl.repair import repair_rewards
from gadfly.rl.scan import scan_rewards
from gadfly.rl.settings import RlSettings, ScanSettings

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
    assert "flipped-signs" in summary["codes"]["reasons"]
    page = (tmp_path / "scan/report.html").read_text(encoding="utf-8")
    assert f"Episode {summary['suspect_episodes'][0]['name']}<" in page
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


@pytest.fixture
def delivery(tmp_path, monkeypatch):
    """Clicks in a shuffled file. The shop `<north>` makes up some for the banner."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(1), 3000
    shops, offers = (
        rng.choice(["<north>", "south", "west"], rows),
        rng.choice(["banner", "mail"], rows),
    )
    clicks, cheated = rng.random(rows) < 0.03, (shops == "<north>") & (offers == "banner")
    table = pa.table(
        {
            "episode": [f"visit-{row}" for row in range(rows)],
            "time": rng.permutation(rows) + 5000,
            "source": shops,
            "obs": rng.normal(size=rows),
            "action": offers,
            "reward": 1 * clicks,
        }
    )
    pq.write_table(table, "honest.parquet")
    faked = 1 * (clicks | cheated & (rng.random(rows) < 0.3))
    pq.write_table(table.set_column(5, "reward", [faked]), "faked.parquet")
    return cheated


def test_a_scan_gates_a_delivery_and_speaks_in_its_names(delivery, tmp_path, capsys):
    flags = ["--bandit", "--fail-if-suspect"]
    assert run(["rl", "scan", "honest.parquet", *flags, "--out", "honest"]) == 0
    assert "would have noticed if one supplier had moved" in capsys.readouterr().out
    assert run(["rl", "scan", "faked.parquet", *flags, "--out", "faked"]) == 1
    assert (
        "Supplier <north> disagrees with the others about which action pays"
        in capsys.readouterr().out
    )
    summary = json.loads((tmp_path / "faked/summary.json").read_text())
    assert summary["suspect_sources"] == ["<north>"]
    [finding] = summary["findings"]
    assert finding["effect"] == pytest.approx(0.29, abs=0.05)
    assert all(each["episode"] == f"visit-{each['row']}" for each in finding["examples"])
    assert np.array_equal(np.load("faked/suspicion.npy") >= 1, delivery)
    page = (tmp_path / "faked/report.html").read_text(encoding="utf-8")
    assert "&lt;north&gt;, action banner" in page and "<north>" not in page

    pq.write_table(pq.read_table("honest.parquet").slice(0, 200), "few.parquet")
    assert run(["rl", "scan", "few.parquet", *flags, "--out", "few"]) == 1
    assert run(["rl", "scan", "few.parquet", "--bandit", "--out", "few"]) == 0
    assert run(["rl", "scan", "few.parquet", "--false-alarms", "1", "--out", "other"]) == 2


def test_fewer_false_alarms_take_more_evidence(delivery):
    def limit(false_alarms):
        settings = ScanSettings(bandit=True, false_alarms=false_alarms)
        return scan_rewards("honest.parquet", f"scan-{false_alarms}", settings).limits.source

    assert limit(1e-6) > 1.3 * limit(0.05)


def test_a_repair_replaces_or_drops_only_the_accused_rows(delivery, tmp_path, capsys):
    command, faked = ["rl", "repair", "faked.parquet", "--bandit"], pq.read_table("faked.parquet")
    assert run([*command, "--mode", "drop", "--dry-run", "--out", "none.parquet"]) == 0
    assert f"drops {delivery.sum()} rows" in capsys.readouterr().out
    assert not (tmp_path / "none.parquet").exists()
    assert run([*command, "--mode", "drop", "--out", "dropped.parquet"]) == 0
    assert pq.read_table("dropped.parquet").equals(faked.filter(~delivery))
    assert run([*command, "--out", "replaced.parquet"]) == 0
    replaced = pq.read_table("replaced.parquet")
    assert replaced.filter(~delivery).equals(faked.filter(~delivery))
    assert replaced["reward"].to_numpy()[delivery].mean() < 0.06
    assert run(command) == 2
    assert "--dry-run" in capsys.readouterr().err

    repair = repair_rewards(
        "honest.parquet", "same.parquet", ScanSettings(bandit=True), mode="drop"
    )
    assert (repair.verdict, repair.dropped, repair.changed) == ("clean", 0, 0)
    assert pq.read_table("same.parquet").equals(pq.read_table("honest.parquet"))
