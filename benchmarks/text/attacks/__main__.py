"""`python -m benchmarks.text`: run what is missing, and rewrite the tables in the docs."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from benchmarks import pages
from benchmarks.text.attacks import (
    efficiency,
    efficiency_tables,
    families,
    labels_only,
    meaning,
    padding,
    pruning,
    readability,
)
from benchmarks.text.paper import labels as paper_labels
from benchmarks.text.workshop import Workshop

app = App()
_PAGE = Path(__file__).with_name("README.md")
_AS_FLAGS = Parameter(name="*")


@app.command(name="efficiency")
def run_efficiency(
    *,
    workshop: Annotated[Workshop, _AS_FLAGS],
    model: tuple[str, ...] = ("linear", "wordcnn", "distilbert"),
) -> None:
    """guided beside the baselines and its ablations."""
    for name in efficiency.run_missing(workshop, model):
        print(f"Finished {name}.")
    pages.fill(_PAGE, efficiency_tables.tables(workshop.results))


@app.command(name="families")
def run_families(*, workshop: Annotated[Workshop, _AS_FLAGS]) -> None:
    """Measure each family's own rate."""
    for name in families.run_missing_rates(workshop):
        print(f"Finished {name}.")
    pages.fill(_PAGE, families.tables(workshop.results))


@app.command(name="padding")
def run_padding(*, workshop: Annotated[Workshop, _AS_FLAGS]) -> None:
    """Compare padding from the bundled sentences with padding from the owner's honest texts."""
    for name in padding.run_missing(workshop):
        print(f"Finished {name}.")
    pages.fill(_PAGE, {"padding": padding.table(workshop.results)})


@app.command(name="readability")
def run_readability(
    *, workshop: Annotated[Workshop, _AS_FLAGS], answers: Path | None = None
) -> None:
    """Sample each family's successes for a reader; with --answers, file its answers."""
    if answers is None:
        print(f"Wrote the questions to {readability.write_questions(workshop)}.")
    else:
        readability.file_answers(workshop, answers)
        table = readability.table(workshop.results)
        pages.fill(_PAGE, {"readability": table})


@app.command(name="labels-only")
def run_labels_only(*, workshop: Annotated[Workshop, _AS_FLAGS]) -> None:
    """The searches on a model that gives only its label."""
    labels_only.run_missing(workshop)
    pages.fill(_PAGE, {"labels-only": labels_only.table(workshop.results)})


@app.command(name="pruning")
def run_pruning(*, workshop: Annotated[Workshop, _AS_FLAGS]) -> None:
    """guided's successes with and without --prune."""
    pruning.run_missing(workshop)
    pages.fill(_PAGE, {"pruning": pruning.table(workshop.results)})


@app.command(name="paper-labels")
def run_paper_labels(sweep: Path, /, *, answers: Path | None = None) -> None:
    """Sample the paper's sweep for a blind reader; with --answers, file its labels."""
    if answers is None:
        print(f"Wrote the questions to {paper_labels.write_questions(sweep)}.")
    else:
        paper_labels.file_answers(sweep, answers)
        pages.fill(paper_labels.RESULTS / "README.md", {"labels": paper_labels.table()})


@app.command(name="meaning")
def run_meaning(*, workshop: Annotated[Workshop, _AS_FLAGS], answers: Path | None = None) -> None:
    """Sample successes from efficiency's runs for a reader; with --answers, file its answers."""
    if answers is None:
        print(f"Wrote the questions to {meaning.write_questions(workshop)}.")
    else:
        meaning.file_answers(workshop, answers)
        pages.fill(_PAGE, efficiency_tables.tables(workshop.results))


app()
