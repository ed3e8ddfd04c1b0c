"""Both audits on a machine with no network, no MuJoCo, or no room on its disk."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toy
from rl.support import AIM, SMALL_FLAGS, write_aim_logs, write_table

from gadfly.cli.main import run
from gadfly.core.files import JsonLines
from gadfly.demo.votes import PLANTED

# Python runs this first in every process, workers included.
OFFLINE = """
import sys
def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("there is no network")
sys.addaudithook(refuse)
"""
BRIEF_DEMOS = """
import sys
from gadfly.cli.main import run
from gadfly.demo import story
def shorten(name, **brief):
    usual = getattr(story, name)
    setattr(story, name, lambda **settings: usual(**settings | brief))
shorten("TextSettings", max_texts=40, family_texts=2, prune_texts=5)
shorten("HardenSettings", max_texts=15, prune_texts=0)
shorten("RlSettings", updates=20, attacker_updates=20, episodes=1, seeds=1, workers=1)
sys.exit(run(["demo", "--out", "demo"]))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_demo_tells_its_story_with_no_network_and_empty_caches(tmp_path):
    Path("sitecustomize.py").write_text(OFFLINE)
    empty = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HF_HOME"), str(tmp_path / "home"))
    variables = os.environ | empty | {"PYTHONPATH": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", BRIEF_DEMOS], env=variables, capture_output=True)
    assert ended.returncode == 0, ended.stderr
    text, hardened, rl, scan, votes = (
        json.loads(Path("demo", name, "summary.json").read_text())
        for name in ("text", "text-hardened", "rl", "rl-scan", "preference")
    )
    story = ended.stdout.decode()
    left = {name: each["accuracy_under_attack"] for name, each in text["attackers"].items()}
    assert text["clean_accuracy"] > left["blind"] > left["labels"] >= left["scores"]
    assert all(f"{share:.0%} against the {name} attacker" in story for name, share in left.items())
    assert hardened["proven_recall"] > 0
    assert f"For {hardened['proven_recall']:.0%} that is proven" in story
    assert (scan["suspect_sources"], votes["suspect_sources"]) == (["west"], ["south", "west"])
    plain, defended = map(int, re.findall(r"best offer to (\d+)%", story))
    assert plain < 70 < 90 < defended
    assert f"changes {rl['conditions']['contrast']['spent']['rows']:,} of the rewards" in story
    assert PLANTED in story
    assert all(Path(page).is_file() for page in re.findall(r"Report: (.*)", story))
    assert len(story.splitlines()) < 30


def test_a_part_of_the_demo_takes_the_folder_that_the_whole_demo_gives_it():
    assert run(["demo", "preference"]) == 0
    assert Path("out/demo/preference/report.html").is_file()


def test_samples_keeps_a_file_that_the_reader_has_edited():
    Path("samples").mkdir()
    for name in ("models.py", "pendulum.hdf5"):
        Path("samples", name).write_text("mine")
    assert run(["samples"]) == 0
    assert Path("samples/models.py").read_text() == "mine"
    assert Path("samples/messages.csv").read_text().startswith('"text","label","split"')


def test_a_d4rl_file_loads_without_mujoco_and_its_simulator_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    values = np.random.default_rng(0).uniform(-1, 1, (100, 15))
    table = {"observations": values[:, :11], "actions": values[:, 11:14], "rewards": values[:, 14]}
    name = str(write_table(Path("hopper_medium-v2.hdf5"), table | {"terminals": np.zeros(100)}))
    assert run(["rl", "inspect", name]) == run(["rl", "scan", name, "--out", "scan"]) == 0
    assert run(["rl", "audit", name, "--env", "Hopper-v4", "--out", "run"]) == 2
    assert "pip install '.[mujoco]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 2, "No space"),
        (KeyboardInterrupt(), 130, "resumes"),
    ],
)
@pytest.mark.parametrize("half", ["text", "rl"])
def test_a_run_stopped_in_mid_line_resumes_to_the_same_result(
    half, trouble, status, message, capsys
):
    if half == "text":
        toy.write_csv(Path("texts.csv"), toy.rows(60))
        Path("own.py").write_text("import toy\npredict = toy.Model()\n")
        line, figures = "texts.csv --model own.py:predict --attack greedy".split(), "examples.jsonl"
    else:
        write_aim_logs(Path("aim.hdf5"))
        flags = ["--env", AIM, "--attack", "mirror", "--seeds", "1", "--no-curve", *SMALL_FLAGS]
        line, figures = ["aim.hdf5", *flags], "summary.json"
    writes, extend = [], JsonLines.extend

    def failing(journal, records):
        extend(journal, records := list(records))
        writes.extend(records[:1])
        if len(writes) == 3:
            os.truncate(journal.path, journal.path.stat().st_size - 5)
            raise trouble

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JsonLines, "extend", failing)
        assert run([half, "audit", *line, "--out", "stopped"]) == status
    assert message in capsys.readouterr().err
    for out in ("stopped", "whole"):
        assert run([half, "audit", *line, "--out", out]) == 0
    assert Path("stopped", figures).read_text() == Path("whole", figures).read_text()


LOUD_MODEL = """
import os, toy
print("loading")
def predict(texts):
    os.write(1, b"from a library in C")
    return toy.Model()(texts)
"""


def test_output_and_exit_status_are_gadflys_alone(capfd):
    toy.write_csv(Path("texts.csv"), toy.rows(110, words=2))
    Path("loud.py").write_text(LOUD_MODEL)
    Path("quiet.py").write_text("import toy\npredict = toy.Model()\n")
    audit = "text audit texts.csv --model quiet.py:predict --attack random --workers 1 --out run"
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "gadfly", *audit.split(), "--fail-under", "0"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert (
        subprocess.run(command, stdout=write_end, stderr=write_end, env=variables).returncode == 0
    )
    os.close(write_end)

    assert run("text replay run --model loud.py:predict --json".split()) == 0
    assert json.loads(capfd.readouterr().out)["texts"] > 30


@pytest.mark.parametrize("status", [0, 1])
def test_a_simulator_that_exits_does_not_choose_the_exit_status(status):
    Path("leaving.py").write_text(f"import sys\ndef make(): sys.exit({status})")
    assert run("rl collect --env leaving.py:make --out logs.npz".split()) == 3


def test_help_ends_quietly_when_its_reader_has_gone():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "gadfly", "text", "audit", "--help"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, env=variables)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (0, b"")
