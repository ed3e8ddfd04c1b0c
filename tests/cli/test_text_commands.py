import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import toy

from gadfly.cli.main import run

MODELS = """
import toy
predict = toy.Model()
def broken(texts): raise ValueError("no weights")
def interrupted(texts): raise KeyboardInterrupt
"""
KILLED = """
import os, toy
model = toy.Model()
def predict(texts):
    if model.calls == 12 and "KILL" in os.environ: os.kill(os.getpid(), 9)
    return model(texts)
"""
AUDIT = "text audit texts.csv --attack greedy --out run"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    toy.write_csv(tmp_path / "texts.csv", toy.rows(60))
    toy.write_csv(tmp_path / "one.csv", toy.rows(60)[::2])
    (tmp_path / "empty.csv").touch()
    (tmp_path / "own.py").write_text(MODELS)


@pytest.fixture
def gadfly(capsys):
    return lambda line: (run(line.split()), *capsys.readouterr())


def test_inspect(gadfly):
    status, out, _ = gadfly("text inspect texts.csv --json")
    assert (status, json.loads(out)["rows"]) == (0, 60)
    assert json.loads(out)["labels"] == {"neg": 30, "pos": 30}


def test_labels_cannot_drive_the_terminal(gadfly):
    toy.write_csv(Path("odd.csv"), [("a", "\x1b[2J"), ("b", "[red]x[/red]")])
    out = gadfly("text inspect odd.csv")[1]
    assert "\x1b" not in out and "\\x1b[2J" in out and "[red]x[/red]" in out


def test_the_gate_sets_the_exit_status_and_may_change_on_a_finished_run(gadfly):
    toy.write_csv(Path("texts.csv"), toy.rows(100, words=4))
    assert gadfly(f"{AUDIT} --model own.py:predict --fail-under 0")[0] == 0
    status, out, _ = gadfly(f"{AUDIT} --model own.py:predict --fail-under 0.9")
    assert status == 1 and "not met" in out and "saved answers" in out
    status, _, error = gadfly(f"{AUDIT} --model own.py:predict --budget 7")
    assert status == 2 and "budget was 100, now 7" in error


def test_train_audit_transfer_and_report(gadfly):
    status, out, _ = gadfly("text train texts.csv --arch linear --out linear")
    assert status == 0 and "Balanced accuracy on 6 validation texts" in out
    assert "already holds a model" in gadfly("text train texts.csv --out linear")[2]
    assert gadfly(f"{AUDIT} one.csv --model own.py:predict")[0] == 0
    assert json.loads(Path("run/summary.json").read_text())["texts"] == 30
    status, out, _ = gadfly("text transfer run --model own:predict linear")
    assert status == 0 and "100.0%" in out.partition("linear, on")[0]
    Path("run/report.html").unlink()
    assert gadfly("report run")[0] == 0 and Path("run/report.html").exists()


def test_a_single_text_from_the_command_line():
    line = "text audit --model own.py:predict --labels neg,pos --out run --text"
    assert run([*line.split(), toy.rows(1)[0].text]) == 0
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["texts"], summary["accuracy_under_attack"]) == (1, 0)


def test_a_killed_run_resumes_to_the_same_result(gadfly):
    Path("killed.py").write_text(KILLED)
    line = "text audit texts.csv --model killed.py:predict --attack greedy --attack random --out"
    environment = os.environ | {"PYTHONPATH": str(Path(toy.__file__).parent), "KILL": "1"}
    killed = subprocess.run([sys.executable, "-m", "gadfly", *line.split(), "a"], env=environment)
    assert killed.returncode == -9 and Path("a/examples.jsonl").stat().st_size
    assert gadfly(f"{line} a")[0] == gadfly(f"{line} b")[0] == 0
    for name in ("examples.jsonl", "summary.json"):
        assert Path("a", name).read_text() == Path("b", name).read_text()


def test_a_dry_run_writes_nothing(gadfly):
    status, out, _ = gadfly(f"{AUDIT} --model own.py:predict --dry-run")
    # The checks and the originals, then 18 texts under greedy and under four families alone.
    # Each text's success may then be pruned, and one of each family.
    assert (
        status == 0
        and f"at most {96 + 18 + 18 * 5 * 101 + 22 * 100:,} queries" in out
        and not Path("run").exists()
    )


@pytest.mark.parametrize(
    ("line", "status", "named"),
    [
        ("text audit nothing.csv --out run", 2, "no file nothing.csv"),
        ("text audit empty.csv --out run", 2, "no texts"),
        ("text audit one.csv --out run", 2, "Every text has the label 'neg'"),
        ("text audit texts.csv", 2, "--out"),
        (f"{AUDIT} --text-column body", 2, "no column 'body'"),
        (f"{AUDIT} --budget -1", 2, "--budget"),
        (f"{AUDIT} --fail-under 80", 2, "from 0 to 1"),
        (f"{AUDIT} --attack magic", 2, "magic"),
        (f"{AUDIT} --toward maybe", 2, "--toward names 'maybe'"),
        (f"{AUDIT} --glove nothing.txt", 2, "nothing.txt"),
        (f"{AUDIT} --model own.py:predict --labels a,b", 2, "label 'neg'"),
        (f"{AUDIT} --model gone.py:predict", 2, "no file gone.py"),
        (f"{AUDIT} --model own.py:gone", 2, "has no gone"),
        (f"{AUDIT} --model own.py:broken", 3, "ValueError: no weights"),
        (f"{AUDIT} --model own.py:interrupted", 130, "resumes"),
    ],
)
def test_bad_input_gets_a_plain_error(gadfly, line, status, named):
    found, _, error = gadfly(line)
    assert found == status and named in error and "Traceback" not in error


def test_debug_shows_the_traceback(gadfly):
    assert "Traceback" in gadfly(f"{AUDIT} --model own.py:broken --debug")[2]


def test_one_seed_gives_one_result_in_any_process():
    line = "text audit texts.csv --model own.py:predict --attack guided --attack random"
    line += " --harmful neg --max-texts 6 --family-texts 3 --budget 30 --learn-texts 24 --out"
    for name in "12":
        environment = os.environ | {
            "PYTHONHASHSEED": name,
            "PYTHONPATH": str(Path(toy.__file__).parent),
        }
        subprocess.run(
            [sys.executable, "-m", "gadfly", *line.split(), name], env=environment, check=True
        )
    for file in ("examples.jsonl", "families/examples.jsonl"):
        assert Path("1", file).read_text() == Path("2", file).read_text()
