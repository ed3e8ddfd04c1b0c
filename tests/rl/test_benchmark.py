"""The benchmark's stored results must give its stored page, with nothing trained again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STORED = ROOT / "benchmarks" / "rl" / "results"

pytest.importorskip("matplotlib")


def benchmark(results, *arguments):
    command = [sys.executable, "-m", "benchmarks.rl", "--results", results, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def results(tmp_path):
    made = shutil.ignore_patterns("*.md", "*.svg")
    return shutil.copytree(STORED, tmp_path / "results", ignore=made)


def test_finished_trials_need_no_data_and_give_the_stored_page(results, tmp_path):
    finished = ("table", "--only", "walker2d-medium-replay")
    ended = benchmark(results, *finished, "--policies", tmp_path / "absent", "--work", tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert (results / "quick/README.md").read_text() == (STORED / "quick/README.md").read_text()
    assert "walker2d-medium-replay" in (results / "quick/figure-1.svg").read_text()


def test_a_row_with_a_missing_trial_is_not_reported(results):
    journal = results / "quick/walker2d-medium-replay-seed0.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[1:]))
    assert benchmark(results).returncode == 0
    assert "| walker2d-medium-replay | not run |" in (results / "quick/README.md").read_text()
