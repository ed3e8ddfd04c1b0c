"""An audit of logs with suppliers says which of them can do harm, and what to do about it."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import csv

from gadfly import RlSettings, ScanSettings, audit_rl, load_policy, scan_rewards
from gadfly.cli.main import run
from gadfly.core.notices import Notice
from gadfly.core.run_folder import read_run
from gadfly.rl.report.next_steps import after_rl
from gadfly.rl.report.runs import RlRun
from gadfly.rl.report.sources import worst_supplier

QUICK = {
    "bandit": True,
    "observation_column": ("size",),
    "attack": ("shift",),
    "seeds": 5,
    "width": 2,
    "curve": False,
    "workers": 0,
}


def orders(shares):
    rng, rows = np.random.default_rng(0), 3000
    size, action = rng.normal(size=rows).round(2), rng.integers(2, size=rows)
    reward = rng.normal(0.6 * np.sign(size) * (2 * action - 1)).round(2)
    columns = {"size": size, "action": action, "propensity": np.full(rows, 0.5), "reward": reward}
    if shares:
        columns["supplier"] = rng.choice(list(shares), rows, p=list(shares.values()))
    return pa.table(columns)


def audited(folder, shares, **settings):
    csv.write_csv(orders(shares), folder / "orders.csv")
    audit = audit_rl(folder / "orders.csv", folder / "run", RlSettings(**QUICK | settings))
    return audit, after_rl(RlRun.read(audit.folder, read_run(audit.folder)))


def test_the_supplier_who_can_break_the_policy_is_named_and_the_defence_advised(
    tmp_path, monkeypatch
):
    audit, step = audited(tmp_path, {"east": 0.3, "west": 0.4, "north": 0.28, "tiny": 0.02})
    sources = json.loads((audit.folder / "summary.json").read_text())["sources"]
    assert sources["west"]["undefended"]["breaks"] and not sources["tiny"]["undefended"]["breaks"]
    assert all(each["defended"]["kept"] > 0.9 for each in sources.values())
    assert audit.partition.left_out == ["tiny"] and audit.partition.proven_share > 0.8

    fewest = audit.smallest_break
    assert fewest.source and fewest.spent.rows < audit.conditions["shift"].spent.rows
    assert f"{fewest.source}'s rows, which changes {fewest.spent.rows:,} of" in audit.verdict
    page = (audit.folder / "report.html").read_text()
    able = sum(each["undefended"]["breaks"] for each in sources.values())
    said = f"{able} suppliers each broke the policy alone, and the worst is {next(iter(sources))}."
    assert said in page[: page.index("</header>")]
    doubtful = replace(audit, doubts=[Notice("small-lead", "")])
    assert "inconclusive" in worst_supplier(doubtful) and "alone" not in worst_supplier(doubtful)

    monkeypatch.chdir(tmp_path)
    assert audit.remedy.action == "partition"
    assert run([*shlex.split(step.command)[1:], "--workers", "0"]) == 0
    assert len(load_policy("policy.npz").parts) == 3


def test_the_defence_passes_a_gate_against_one_supplier_and_not_against_all(tmp_path):
    shares, gate = {"east": 0.3, "west": 0.4, "north": 0.3}, {"fail_under": 0.8}
    audit, step = audited(tmp_path, shares, defence=("partition",), source="west", **gate)
    assert audit.passed and audit.learners["fqi"].finding == "fragile"
    assert list(audit.sources) == ["west"] and "rl train" in step.command

    settings = RlSettings(**QUICK, **gate, defence=("partition",), by_source=False, rate=0.6)
    everyone = audit_rl(orders(shares), tmp_path / "all", settings)
    assert everyone.passed is False and not everyone.sources


def test_with_two_suppliers_a_measured_cap_is_advised(tmp_path):
    audit, step = audited(tmp_path, {"east": 0.02, "west": 0.98}, rate=1.0)
    assert audit.partition is None and audit.sources["west"].defended is None
    assert (audit.remedy.action, audit.remedy.source) == ("cap", "west")
    assert f"west's share of the rows from 98% to {audit.remedy.share:.0%}" in step.reason


def test_without_suppliers_the_rows_to_verify_would_show_the_smallest_attack(tmp_path):
    audit, step = audited(tmp_path, {}, max_changed=0.12, rate=1.0, attack=("mirror",))
    listed, changed = csv.read_csv(audit.folder / "verify.csv"), audit.smallest_break.spent.rows
    assert audit.remedy.action == "verify" and len(listed) == audit.remedy.rows
    assert (1 - changed / 3000) ** len(listed) <= 0.01 < (1 - changed / 3000) ** (len(listed) - 1)
    assert "--trusted" in step.command

    rewards = listed["reward"].to_numpy() - 5 * (np.arange(len(listed)) == 0)
    csv.write_csv(
        listed.drop_columns("reward").append_column("reward", [rewards]), tmp_path / "v.csv"
    )
    settings = ScanSettings(bandit=True, observation_column=("size",))
    scan = scan_rewards(
        tmp_path / "orders.csv", tmp_path / "s", settings, trusted=tmp_path / "v.csv"
    )
    assert scan.verdict != "clean"
