"""The manual's commands run and print what it shows, and its links lead somewhere."""

import re
import shutil
from collections import Counter

import pytest
from docs.reader import ROOT, blocks_of, follow

from gadfly.cli.main import run

GUIDES = [page for page in sorted(ROOT.glob("docs/**/*.md")) if not page.name.startswith("walk-")]
EVERY_PAGE = [
    *sorted(ROOT.glob("*.md")),
    *(page for top in ("docs", "benchmarks", "src") for page in (ROOT / top).rglob("*.md")),
]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    assert run(["samples", "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", list(filter(blocks_of, GUIDES)), ids=lambda page: page.name)
def test_a_page_runs_on_the_samples(page, samples, clone, capsys):
    shutil.copytree(samples, clone / "samples")
    follow(page, capsys)


def test_no_two_pages_write_to_the_same_place():
    outs = Counter(
        out
        for page in ROOT.glob("docs/*.md")
        for out in set(re.findall(r"--out (out/\S+)", page.read_text()))
    )
    assert len(outs) > 30
    assert [out for out, pages in outs.items() if pages > 1] == []


def anchors_of(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = [
        (page.name, path, anchor)
        for page in EVERY_PAGE
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_every_file_that_the_architecture_names_exists():
    source = ROOT / "src" / "gadfly"
    files = [path.as_posix() for top in (source, ROOT / "tests") for path in top.rglob("*.py")]
    named = re.findall(
        r"[\w/]+\.py\b",
        (ROOT / "CONTRIBUTING.md").read_text().partition("## Development")[0],
    )
    assert len(named) > 20
    assert [name for name in named if not any(f"/{f}".endswith(f"/{name}") for f in files)] == []
