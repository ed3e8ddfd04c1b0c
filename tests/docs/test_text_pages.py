"""The `sh` and `python` blocks of the text pages run, in a folder with a corpus and two models."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import toy

from gadfly.cli.main import run

DOCS = Path(__file__).parents[2] / "docs"
MODEL = "import toy\npredict = toy.Model()\n"


@pytest.mark.parametrize("page", ["text-audit.md", "text-models.md"])
def test_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    toy.write_csv(tmp_path / "reviews.csv", toy.rows(30, words=4))
    for name in ("my_model.py", "other_model.py"):
        Path(name).write_text(MODEL)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            assert run(shlex.split(line)[1:]) in ((0, 1) if "--fail-under" in line else (0,)), line


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
