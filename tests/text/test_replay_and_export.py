import csv
import json

import pytest
import toy
from pyarrow import parquet

import gadfly
from gadfly.cli.main import run
from gadfly.errors import InputError


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    data = [("=1+1 " * (r.number % 2) + r.text, r.label) for r in toy.rows(30, words=8)]
    data += [("superb lovely charming superb lovely", "pos"), ("dreadful", "pos")]
    settings = gadfly.TextSettings(attack=("greedy", "random"), learn_share=0)
    return gadfly.audit_text(data, tmp_path_factory.mktemp("run"), settings, model=toy.Model())


def distinct_examples(audit):
    return {(e.adversarial, e.label) for e in audit.examples if e.adversarial}


def test_the_audited_model_replays_to_the_audits_figures(audit):
    files = {path: path.stat().st_mtime_ns for path in audit.folder.rglob("*")}
    replay = gadfly.replay_examples(audit.folder, toy.Model())
    assert replay.fooled == replay.examples == len(distinct_examples(audit))
    assert replay.accuracy_under_replay == audit.accuracy_under_attack == 1 / 32
    assert replay.clean_accuracy == 31 / 32 and replay.regressions == []
    assert files == {path: path.stat().st_mtime_ns for path in audit.folder.rglob("*")}


def test_a_model_that_resists_the_examples_passes_and_its_new_errors_are_named(audit):
    # The weak word, which no attack edits, gives the class away. Row 30 has none.
    replay = gadfly.replay_examples(
        audit.folder, toy.Model({"slow": 1, "decent": -1}), fail_under=0.75
    )
    assert (replay.fooled, replay.accuracy_under_replay) == (0, 30 / 32)
    assert replay.passed and replay.regressions == [30]


def test_the_command_is_a_gate(audit, tmp_path, capsys):
    (tmp_path / "same_model.py").write_text("import toy\npredict = toy.Model()\n")
    command = ["text", "replay", str(audit.folder), "--model", f"{tmp_path}/same_model.py:predict"]
    assert run([*command, "--fail-under", "0.5", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["passed"] is False
    assert run([*command, "--fail-under", "0.005"]) == 0
    assert run([*command, "--fail-under", "50"]) == 2


def test_json_lines_and_parquet_are_exact(audit, tmp_path):
    for name in ("out.jsonl", "out.parquet"):
        assert gadfly.export_examples(audit.folder, tmp_path / name).warnings == []
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert sorted((r["text"], r["label"]) for r in records) == sorted(distinct_examples(audit))
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist() == records
    assert gadfly.inspect_texts(tmp_path / "out.jsonl").text_column == "text"


def test_csv_holds_no_formula_and_says_so(audit, tmp_path):
    export = gadfly.export_examples(audit.folder, tmp_path / "out.csv")
    with export.path.open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(cell.startswith("'=") for cell in cells) and "apostrophe" in export.warnings[0]
    assert not any(cell.startswith("=") for cell in cells)


def test_export_overwrites_nothing(audit, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    for name, message in (("mine.csv", "already exists"), ("out.xls", ".jsonl")):
        with pytest.raises(InputError, match=message):
            gadfly.export_examples(audit.folder, tmp_path / name)
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_a_replay_keeps_the_audits_threshold(tmp_path):
    # Without either strong word, the text is still likelier pos than neg.
    settings = gadfly.TextSettings(attack="greedy", threshold="pos=0.99", labels="neg,pos")
    gadfly.audit_text([("a superb and lovely film", "pos")], tmp_path, settings, model=toy.Model())
    assert gadfly.replay_examples(tmp_path, toy.Model()).fooled == 1
    even = gadfly.ModelSettings(threshold="pos=0.5")
    assert gadfly.replay_examples(tmp_path, toy.Model(), even).fooled == 0
