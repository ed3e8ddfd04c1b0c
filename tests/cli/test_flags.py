"""The help, and `--config`."""

import json
import re
from pathlib import Path

import pytest
import toy

from gadfly.cli.main import app, run

COMMANDS = [
    [group, name]
    for group in ("text", "rl", "preference")
    for name in app[group]
    if not name.startswith("-")
]


def help_of(command, capsys):
    assert run([*command, "--help"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_help_opens_with_a_few_flags_and_prints_no_empty_default(command, capsys):
    printed = help_of(command, capsys)
    first = printed.split("╭")[1]
    assert "Daily use" in first and len(re.findall(r"^│ [* ]* \S* ?--\w", first, re.M)) <= 18
    assert not re.search(r"default: (\(\)|None|False|\[\])?\]", printed)


def test_harden_lists_no_flag_that_it_refuses(capsys):
    printed = help_of(["text", "harden"], capsys)
    assert "--rounds" in printed and not re.search("--policy|--judge|--pair-column", printed)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gates").mkdir()
    toy.write_csv(Path("gates/reviews.csv"), toy.rows(8, words=4))
    Path("gates/mine.py").write_text("import toy\npredict = toy.Model()\n")

    def audit(config, *flags):
        Path("gates/gadfly.toml").write_text(config)
        return run(["text", "audit", "--config", "gates/gadfly.toml", *flags])

    return audit


SHARED = 'data = "reviews.csv"\nmodel = "mine.py:predict"\nout = "run"\nworkers = 1\n'


@pytest.mark.parametrize("table", ["", "[text]\n", "[text.audit]\n"])
def test_the_file_holds_the_flags_and_a_flag_overrides_it(project, table):
    config = (
        f'{table}{SHARED}attack = ["random", "greedy"]\nbudget = 3\nprune = true\nmax-texts = 1\n'
    )
    assert project(f"{config}fail_under = 0.9\n", "--attack", "greedy") == 1
    stored = json.loads(Path("gates/run/run.json").read_text())["settings"]
    assert (stored["attack"], stored["budget"], stored["prune"]) == (["greedy"], 3, True)


def test_one_file_serves_several_commands(project):
    config = (
        f'[text]\n{SHARED}budget = 1\nrounds = 1\n[text.audit]\nbudget = 2\nattack = "random"\n'
    )
    assert project(f"{config}[rl.scan]\nbandit = true\n") == 0
    assert json.loads(Path("gates/run/run.json").read_text())["settings"]["budget"] == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (f"{SHARED}fail_undr = 0.9", "Did you mean `fail_under`?"),
        (f"{SHARED}[txet]\nfail_under = 0.9", "`txet`"),
        (f"{SHARED}[text.audti]\nfail_under = 0.9", "`audti`"),
        (f"{SHARED}budget = -1", "--budget is -1"),
        (f"{SHARED}budget = [1, 2]", "--budget"),
        ("[rl]\nbandit = true", "no key for this command"),
        ("[text", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(project, capsys, config, message):
    assert project(config) == 2
    assert message in capsys.readouterr().err and not Path("gates/run").exists()
