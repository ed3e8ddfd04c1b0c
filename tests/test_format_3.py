"""What release 0.3 wrote must open in every later version. The fixtures are never written again.

`expected.json` has the commands that made them, and what they must give.
"""

import csv
import json
import shutil
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from pyarrow import csv as arrow_csv

import gadfly
from gadfly.cli.main import run
from gadfly.core.codec import encode
from gadfly.core.run_folder import read_summary

FIXTURES = Path(__file__).parent / "fixtures" / "format-3"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text(encoding="utf-8"))
RESULTS = {
    "text-run": gadfly.TextAudit,
    "paper-run": gadfly.TextAudit,
    "filter": gadfly.Hardening,
    "guarded": gadfly.Hardening,
    "rl-run": gadfly.RlAudit,
    "scan": gadfly.Scan,
    "vote-scan": gadfly.VoteScan,
    "vote-audit": gadfly.VoteAudit,
}
LOGS = gadfly.ScanSettings(bandit=True, observation_column="visits")


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    yield
    sys.modules.pop("reward", None)


def stored(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_holds(now, then, place=""):
    """Check that nothing in `then` is lost or changed. A later version may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value, f"{place}.{name}")
    elif isinstance(then, list):
        for at, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{at}]")
    else:
        assert now == (pytest.approx(then, abs=1e-4) if type(then) is float else then), place


def figures_of(name):
    summary = stored(f"{name}/summary.json")
    return {path: reduce(dict.get, path.split("."), summary) for path in EXPECTED["figures"][name]}


def paid_for(folder):
    """Return the files of answers and trainings, which cost the user time or money."""
    names = ("answers.jsonl", "trials.jsonl", "done.json")
    return {path: path.read_bytes() for name in names for path in Path(folder).rglob(name)}


@pytest.mark.parametrize("name", RESULTS)
def test_a_run_opens_whole_and_gives_a_report(name):
    summary = stored(f"{name}/summary.json")
    assert summary.pop("format") == 3
    assert_holds(encode(read_summary(Path(name), RESULTS[name])), summary)
    assert run(["report", name, "--junit", "gates.xml"]) == 0
    headline = Path(name, "summary.md").read_text(encoding="utf-8").splitlines()[0]
    assert summary["verdict"].lower().startswith(headline.lower().strip("# ").replace("`", ""))
    assert Path(name, "report.html").stat().st_size and Path("gates.xml").stat().st_size


@pytest.mark.parametrize("name", EXPECTED["commands"])
def test_a_run_resumes_to_the_same_figures_and_pays_for_nothing_again(name):
    before = paid_for(name)
    Path(name, "summary.json").unlink()
    assert run(EXPECTED["commands"][name].split()) == EXPECTED["statuses"][name]
    assert_holds(figures_of(name), EXPECTED["figures"][name])
    assert paid_for(name) == before


def test_a_sweep_gives_its_report_and_runs_nothing_again():
    table, before = stored("sweep/table.json"), paid_for("sweep")
    assert {row["half"] for row in table["rows"]} == {"text", "rl"}
    assert table["layout"]["title"] in gadfly.write_report("sweep").read_text(encoding="utf-8")
    sweep = gadfly.run_sweep("grid.toml", "sweep", workers=0)
    assert sweep.trials.done == sweep.trials.total and paid_for("sweep") == before
    assert_holds(stored("sweep/table.json")["rows"], table["rows"])


def test_a_text_run_keeps_its_slice_its_transfer_and_its_examples():
    page = gadfly.write_report("text-run").read_text(encoding="utf-8")
    assert 'id="slices"' in page and 'id="transfer"' in page
    replay = gadfly.replay_examples("text-run", "linear")
    assert replay.fooled == replay.examples > 0
    assert gadfly.export_examples("text-run", "examples.jsonl").examples > 0


@pytest.mark.parametrize("name", EXPECTED["probabilities"])
def test_models_give_the_same_answers(name):
    load = gadfly.load_hardened if name in EXPECTED["checked"] else gadfly.load_classifier
    assert_holds(load(name)(EXPECTED["texts"]).tolist(), EXPECTED["probabilities"][name])


@pytest.mark.parametrize("name", EXPECTED["checked"])
def test_defences_read_the_texts_in_the_same_way(name):
    checked = gadfly.load_hardened(name).check(EXPECTED["texts"])
    now = [vars(each) | {"reasons": [r.read_as for r in each.reasons]} for each in checked]
    assert_holds(now, EXPECTED["checked"][name])


def test_a_filter_can_be_recalibrated():
    few = {"attack": "greedy", "budget": 5, "max_texts": 3, "family_texts": 0, "workers": 1}
    settings = gadfly.RecalibrateSettings(**few)
    again = gadfly.recalibrate_text("filter", "texts.csv", "again", settings, model="linear")
    assert again.defences == ("detector",)
    labels = [each.label for each in gadfly.load_hardened("again").check(EXPECTED["texts"])]
    assert labels == [each["label"] for each in EXPECTED["checked"]["filter"]]


@pytest.mark.parametrize(
    ("folder", "attack", "options"),
    [
        ("text-run", "guided", {"harmful": "complaint"}),
        ("paper-run", "reinforcebug-paper", {"limits": "paper"}),
    ],
)
def test_attack_policies_are_reused_without_learning(folder, attack, options):
    few = {"max_texts": 6, "family_texts": 0, "workers": 1}
    settings = gadfly.TextSettings(attack=attack, policy=folder, **few, **options)
    result = gadfly.audit_text("texts.csv", "again", settings, model="linear").attacks[attack]
    assert result.learning_queries == 0 < result.succeeded


@pytest.mark.parametrize("name", EXPECTED["decisions"])
def test_a_bandits_policy_makes_the_same_decisions(name):
    rows = arrow_csv.read_csv("orders.csv").slice(0, len(EXPECTED["decisions"][name]))
    assert list(gadfly.load_policy(name).decide(rows)) == EXPECTED["decisions"][name]


def test_a_controller_takes_the_same_actions():
    observations = np.load("pendulum.npz")["observations"][::100]
    actions = gadfly.load_policy("pendulum-policy.npz")(observations)
    assert_holds(actions.tolist(), EXPECTED["actions"])


def test_repaired_and_poisoned_files_open_as_what_they_are():
    scan = gadfly.scan_rewards("repaired.csv", "again", LOGS)
    assert (scan.rows, scan.findings) == (stored("scan/summary.json")["rows"], [])
    assert "poisoned this file with mirror" in " ".join(
        gadfly.inspect_logs("poisoned.csv", LOGS).warnings
    )
    votes, before = (
        gadfly.scan_votes("repaired-votes.csv", "votes"),
        stored("vote-scan/summary.json"),
    )
    assert (votes.rows, votes.findings) == (before["rows"] - before["flagged"], [])


def test_a_scans_rows_to_verify_can_be_handed_back():
    with Path("scan/verify.csv").open(newline="", encoding="utf-8") as file:
        rows = len(list(csv.DictReader(file)))
    scan = gadfly.scan_rewards("orders.csv", "again", LOGS, trusted="scan/verify.csv")
    assert scan.trusted_rows == rows and "verified rows" in scan.compared


def test_no_fixture_holds_a_pickle():
    for path in Path().rglob("*.np[yz]"):
        arrays = np.load(path, allow_pickle=False)
        assert len(dict(arrays)) if path.suffix == ".npz" else arrays.size
