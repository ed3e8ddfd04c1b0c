"""A synopsis as a piece of HTML for a notebook's cell."""

from pathlib import Path

from gadfly.report.evidence import Run
from gadfly.report.kinds import synopsis_of
from gadfly.report.rendering import render
from gadfly.report.synopsis import Synopsis


def summary_html(folder: str | Path) -> str:
    """A finished run's verdict, figures and warnings, with no script and no style sheet."""
    return as_fragment(synopsis_of(Run.read(Path(folder))))


def as_fragment(synopsis: Synopsis) -> str:
    return render("notebook", {"synopsis": synopsis})
