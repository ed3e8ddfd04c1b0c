"""Write a page, and its Markdown summary beside it."""

from pathlib import Path

from gadfly.io.files import replacing
from gadfly.report.evidence import Run, blaming
from gadfly.report.kinds import kind_of, synopsis_of
from gadfly.report.markdown import as_markdown
from gadfly.report.rendering import render

SUMMARY_FILE = "summary.md"


def write_report(folder: str | Path) -> Path:
    """Write a finished run's `report.html` and `summary.md`, from its folder alone.

    Returns the path of the report.
    """
    run = Run.read(Path(folder))
    synopsis, path = synopsis_of(run), run.folder / "report.html"
    with blaming(run):
        context = {"synopsis": synopsis, "setup": run.setup, "summary": run.summary}
        page = render(run.kind, context | kind_of(run).page(run))
    write_text(path, page)
    write_text(run.folder / SUMMARY_FILE, as_markdown(synopsis))
    return path


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        # A lone surrogate in a label or a path has no UTF-8 form.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
