"""What `--prune` takes out of guided's successes, and what that costs."""

from pathlib import Path
from statistics import fmean

from benchmarks.pages import Table
from benchmarks.text.workshop import Workshop, papers_edits
from gadfly import audit_text
from gadfly.core.files import read_json, write_json

RESULTS = "pruning.json"
_CORPORA = ("rt_polarity", "jigsaw_toxic", "yelp_polarity")


def run_missing(workshop: Workshop) -> None:
    if not (workshop.results / RESULTS).exists():
        results = {
            corpus: {"plain": _run(workshop, corpus, False), "pruned": _run(workshop, corpus, True)}
            for corpus in _CORPORA
        }
        write_json(workshop.results / RESULTS, results)


def _run(workshop: Workshop, corpus: str, prune: bool) -> dict[str, float]:
    settings = papers_edits(attack=("guided",), max_texts=200, prune=prune)
    out = workshop.work / "pruning" / corpus / ("pruned" if prune else "plain")
    audit = audit_text(
        workshop.corpus(corpus), out, settings, model=workshop.model(corpus, "linear")
    )
    wins = [example for example in audit.examples if example.status == "success"]
    return {
        "successes": len(wins),
        "edits": fmean(len(win.edits) for win in wins),
        "queries": fmean(win.queries for win in wins),
    }


def table(results: Path) -> Table:
    yield ["Data", "Successes", "Edits in each", "Queries for each"]
    styles = {"successes": "d", "edits": ".1f", "queries": ".1f"}
    for corpus, runs in read_json(results / RESULTS).items():
        plain, pruned = runs["plain"], runs["pruned"]
        yield [corpus, *(f"{plain[key]:{s}} / {pruned[key]:{s}}" for key, s in styles.items())]
