"""Write a finished run's page, its summary in Markdown, and its summary for a notebook."""

from pathlib import Path

from gadfly.core.codec import NOTEBOOK_FILE
from gadfly.core.run_folder import read_run
from gadfly.report.kind import RunKind
from gadfly.report.markdown import as_markdown
from gadfly.report.rendering import as_fragment, write_text
from gadfly.report.runs import Run


def write_pages(kind: RunKind, folder: Path) -> Path:
    """Write the report of the run in `folder`, from that folder alone, and return its path."""
    return write_pages_of(kind, kind.read(folder, read_run(folder)))


def write_pages_of(kind: RunKind, run: Run) -> Path:
    """Write the report of a run that has been read, and return its path."""
    folder, texts = run.folder, run.shows_texts
    synopsis, path = kind.synopsis(run), page_path(folder, texts)
    context = {"synopsis": synopsis, "run": run, "summary": run.summary}
    write_text(path, kind.template.render(context | kind.page(run)))
    write_text(summary_path(folder, texts), as_markdown(synopsis))
    write_text(folder / NOTEBOOK_FILE, as_fragment(synopsis))
    return path


def page_path(folder: Path, texts: bool = True) -> Path:
    return folder / f"report{_ending(texts)}.html"


def summary_path(folder: Path, texts: bool = True) -> Path:
    return folder / f"summary{_ending(texts)}.md"


def _ending(texts: bool) -> str:
    return "" if texts else "-no-texts"
