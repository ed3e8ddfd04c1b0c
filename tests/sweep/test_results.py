import csv
import json

import pytest

from gadfly.sweep.results import Estimate, SweepRow, write_table


def written(label, folder):
    score = Estimate(-2.0, (-3.0, -1.0), [-1.5, -2.5])
    rows = [
        SweepRow("rl", {"data": label}, 2, 0, {"score": score}, False, ["audits/a"]),
        SweepRow("text", {"data": "d", "budget": 5}, 0, 1, {}, None, []),
    ]
    write_table(rows, folder, 1)
    with (folder / "table.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("label", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1", "＝1"])
def test_no_cell_can_be_read_as_a_formula(label, tmp_path):
    assert written(label, tmp_path)[0]["data"] == f"'{label}"
    assert json.loads((tmp_path / "table.json").read_text())["rows"][0]["cell"]["data"] == label


def test_text_is_quoted_and_numbers_are_not(tmp_path):
    first, second = written('007, "é"\nnext', tmp_path)
    assert first["data"] == '007, "é"\nnext'
    assert ",2,0,-2.0,-3.0,-1.0," in (tmp_path / "table.csv").read_text(encoding="utf-8")
    assert (first["score_low"], first["budget"], first["audits"]) == ("-3.0", "", "audits/a")
    assert (second["score"], second["budget"], second["missing"]) == ("", "5", "1")
