"""The papers' grids, on small stand-ins for their data."""

import csv
import re
import runpy
import shutil
from pathlib import Path

import pytest
import toy

from gadfly import CollectSettings, collect_logs, run_sweep
from gadfly.cli import display
from gadfly.cli.main import run
from gadfly.core.files import file_digest
from gadfly.rl.data import d4rl
from gadfly.sweep.results import read_table
from gadfly.sweep.run import grid_of

ROOT = Path(__file__).parents[2]
GRIDS = ROOT / "examples" / "grids"


def counts(sweep):
    return sweep.trials.total, sweep.policies.total, sweep.models.total


@pytest.fixture
def d4rl_stand_ins(tmp_path, monkeypatch):
    pytest.importorskip("mujoco")
    monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path))
    robots = {"hopper": "Hopper-v4", "walker2d": "Walker2d-v4", "halfcheetah": "HalfCheetah-v4"}
    for name in {point.values["data"] for point in grid_of(GRIDS / "policy-contrast.toml").points}:
        path = tmp_path / f"{name.replace('-', '_').removesuffix('_v2')}-v2.hdf5"
        collect_logs(robots[name.split("-")[0]], path, settings=CollectSettings(steps=20))
        monkeypatch.setitem(d4rl.SHA256, name.removesuffix("-v2"), file_digest(path))


def test_the_policy_contrast_grids(d4rl_stand_ins, tmp_path):
    grid = GRIDS / "policy-contrast.toml"
    sweep = run_sweep(grid, tmp_path / "out", dry_run=True)
    # For each seed: six sets with four conditions, and ten ablations of contrast.
    trials = 6 * 4 + 10
    # Six for each set. Each other B or C and good-only need four, and K = 10 five.
    policies = 6 * 6 + (4 + 2 + 1) * 4 + 5
    assert counts(sweep) == (5 * trials, 5 * policies, 0)
    assert f"{5 * trials} victims and {5 * policies} attackers' policies" in grid.read_text()
    assert f"{round(sweep.cpu_hours, -1):,.0f} CPU hours" in grid.read_text()
    assert not (tmp_path / "out").exists()

    small = run_sweep(GRIDS / "policy-contrast-small.toml", tmp_path / "out", dry_run=True)
    assert small.layout.published == sweep.layout.published
    assert small.cpu_hours < 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [("reinforcebug.toml", (12, 4, 16)), ("reinforcebug-small.toml", (20, 8, 16))],
)
def test_the_reinforcebug_grids_run_on_what_their_script_writes(name, expected, tmp_path):
    columns = {"twitter": ("Tweet", "Type"), "jigsaw": ("comment_text", "toxic")}
    sources = {}
    for seed, task in enumerate(("twitter", "jigsaw", "enron", "yelp")):
        sources[task] = str(tmp_path / f"{task}.csv")
        with Path(sources[task]).open("w", newline="") as file:
            rows = [(row.text, row.label) for row in toy.rows(20, seed)]
            csv.writer(file).writerows([columns.get(task, ("text", "label")), *rows])
    (tmp_path / "data").mkdir()
    for vectors in (glove := tmp_path / "glove.txt", tmp_path / "data/counter-fitted-vectors.txt"):
        vectors.write_text("superb 1 0\nlovely 1 0.1\nslow 0 1\n")
    write_data = runpy.run_path(str(GRIDS / "reinforcebug_data.py"))["main"]
    write_data(
        sources.pop("twitter"), sources.pop("jigsaw"), glove, **sources, out=tmp_path / "data"
    )
    grid = shutil.copy(GRIDS / name, tmp_path)
    assert counts(run_sweep(grid, tmp_path / "out", dry_run=True)) == expected


def test_a_wide_table_breaks_no_word_or_figure_on_a_narrow_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(display._out, "width", 80)
    shutil.copy(ROOT / "benchmarks" / "text" / "paper" / "table.json", tmp_path)
    assert run(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert set(re.findall(r"Reinf\w*", printed)) == {"ReinforceBug"}
    assert not re.search(r"\([^)\n]*$", printed, re.MULTILINE)


def test_the_reinforcebug_benchmark_is_what_the_small_grid_and_the_report_give(tmp_path):
    stored = ROOT / "benchmarks" / "text" / "paper"
    shutil.copy(stored / "table.json", tmp_path)
    assert read_table(tmp_path).layout == grid_of(GRIDS / "reinforcebug-small.toml").layout
    assert run(["report", str(tmp_path)]) == 0
    assert (tmp_path / "summary.md").read_text() == (stored / "summary.md").read_text()
