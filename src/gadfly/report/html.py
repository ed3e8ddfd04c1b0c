"""A finished run's report: its page, its Markdown summary, and its top in a notebook."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gadfly.report.harden_page import harden_page, harden_synopsis
from gadfly.report.markdown import as_markdown
from gadfly.report.rendering import Context, as_fragment, render, write_text
from gadfly.report.rl_page import rl_page, rl_synopsis
from gadfly.report.runs import HardeningRun, RlRun, ScanRun, TextRun, read_finished
from gadfly.report.scan_page import scan_page, scan_synopsis
from gadfly.report.synopsis import Synopsis
from gadfly.report.text_page import text_page, text_synopsis

# For each kind of run: its synopsis, and what else the template of the kind's name needs.
_PAGES: dict[type, tuple[Callable[[Any], Synopsis], Callable[[Any], Context]]] = {
    TextRun: (text_synopsis, text_page),
    HardeningRun: (harden_synopsis, harden_page),
    RlRun: (rl_synopsis, rl_page),
    ScanRun: (scan_synopsis, scan_page),
}


def write_report(folder: str | Path, *, texts: bool = True) -> Path:
    """Write a finished run's `report.html` and `summary.md`, from its folder alone.

    Without `texts`, both names end in `-no-texts`, and neither file quotes a text or a word of one.
    Returns the path of the report.
    """
    run = read_finished(Path(folder), texts)
    synopsis_of, page_of = _PAGES[type(run)]
    synopsis, path = synopsis_of(run), run.folder / f"report{_ending(texts)}.html"
    context = {"synopsis": synopsis, "run": run, "summary": run.summary}
    write_text(path, render(run.record.kind, context | page_of(run)))
    write_text(summary_path(run.folder, texts), as_markdown(synopsis))
    return path


def summary_path(folder: Path, texts: bool = True) -> Path:
    return folder / f"summary{_ending(texts)}.md"


def _ending(texts: bool) -> str:
    return "" if texts else "-no-texts"


def summary_html(folder: str | Path) -> str:
    """A finished run's verdict, figures and warnings, for a notebook's cell."""
    run = read_finished(Path(folder))
    synopsis_of, _ = _PAGES[type(run)]
    return as_fragment(synopsis_of(run))
