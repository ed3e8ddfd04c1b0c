"""`python -m benchmarks.defences.text`: measure what is missing, and rewrite the docs' tables."""

from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.text.workshop import NO_BUDGET, Workshop
from gadfly import HardenSettings, TextSettings, audit_text, harden_text
from gadfly.cli import display
from gadfly.io.files import JsonLines, read_json, write_json

_RESULTS = Path(__file__).with_name("results") / "hardening.jsonl"
_PAGE = Path(__file__).parents[3] / "docs" / "text-defences.md"
_ATTACKS = ("reinforcebug", "greedy", "random", "textbugger")
_CORPORA = ("jigsaw_toxic", "yelp_polarity", "sms_spam")
_SIZES = {"sms_spam": {"max_texts": 800}, "rt_polarity": {"max_texts": 100, "learn_texts": 1000}}
CELLS = [
    *((corpus, "linear", ("guard", "retrain")) for corpus in _CORPORA),
    ("rt_polarity", "distilbert", ("guard",)),
    *(("jigsaw_toxic", "linear", (alone,)) for alone in ("guard", "retrain")),
]


def run(
    *,
    data: Path | None = None,
    work: Path = Workshop.work,
    workers: int | None = None,
    results: Path = _RESULTS,
) -> None:
    """Each defence, judged by attacks that learn anew.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz. Without it, only the tables are written.
    work
        For models and run folders. The same command resumes from them.
    workers
        Processes that attack. Default: one a core.
    results
        What is already in this file is not measured again.
    """
    journal = JsonLines(results)
    for corpus, arch, defences in CELLS if data else ():
        if not _find(journal, corpus, arch, defences):
            journal.append(_harden(Workshop(data=data, work=work), corpus, arch, defences, workers))
    unbounded = results.with_name("unbounded.json")
    if data and not unbounded.exists():
        write_json(unbounded, _unbounded(Workshop(data=data, work=work), workers))
    tables = {"hardening": _table(journal), "unbounded": _unbounded_table(read_json(unbounded))}
    pages.fill(_PAGE, tables)


def _harden(
    workshop: Workshop, corpus: str, arch: str, defences: tuple[str, ...], workers: int | None
) -> dict:
    place = workshop.work / "hardening" / corpus
    out = place / "+".join(defences)
    size = _SIZES.get(corpus, {"max_texts": 300})
    settings = HardenSettings(attack=_ATTACKS, defence=defences, workers=workers, **size)
    with display.progress_bars() as progress:
        model = workshop.model(corpus, arch)
        harden_text(workshop.corpus(corpus), out, settings, progress, model=model)
    summary = read_json(out / "summary.json")
    kept = {key: value for key, value in summary.items() if key not in ("data", "model")}
    return {"corpus": corpus, "arch": arch, **kept}


def _unbounded(workshop: Workshop, workers: int | None) -> dict[str, dict[str, float]]:
    """A guard might only hide the weak spots among edits that it undoes. This tries them all."""
    corpus, arch, defences = CELLS[0]
    place = workshop.work / "hardening" / corpus
    models = {"original": workshop.model(corpus, arch), "hardened": place / "+".join(defences)}
    settings = TextSettings(attack=("greedy",), budget=NO_BUDGET, max_texts=300, workers=workers)
    figures = {}
    for name, model in models.items():
        audit = audit_text(
            workshop.corpus(corpus), place / f"unbounded-{name}", settings, model=model
        )
        greedy = audit.attacks["greedy"]
        figures[name] = {"success_rate": greedy.success_rate, "queries": greedy.mean_queries}
    return figures


def _unbounded_table(figures: dict[str, dict[str, float]]) -> pages.Table:
    yield ["Model", "Success", "Queries a text"]
    for name, own in figures.items():
        yield [name, f"{own['success_rate']:.1%}", f"{own['queries']:.0f}"]


def _find(journal: JsonLines, corpus: str, arch: str, defences: tuple[str, ...]) -> dict | None:
    wanted = (corpus, arch, list(defences))
    return next((r for r in journal if (r["corpus"], r["arch"], r["defences"]) == wanted), None)


def _table(journal: JsonLines) -> pages.Table:
    yield [
        "Corpus, model",
        "Defence",
        "Worst attack's success",
        "Clean accuracy, points (95%)",
        "False alarms",
        "Old examples flagged",
        "New ones",
        "Added ms",
    ]
    for cell in sorted(CELLS, key=lambda cell: (cell[1] != "linear", cell[0], len(cell[2]))):
        if record := _find(journal, *cell):
            before, after, alarms = record["before"], record["after"], record["alarms"] or {}
            change = 100 * (after["clean_accuracy"] - before["clean_accuracy"])
            low, high = (100 * end for end in record["clean_change_interval"])
            shares = (alarms.get(key) for key in ("false_alarms", "caught_before", "caught_after"))
            yield [
                f"{cell[0]}, {cell[1]}",
                " and ".join(cell[2]),
                f"{before['worst_success_rate']:.1%} to {after['worst_success_rate']:.1%}",
                f"{change:+.1f} ({low:+.1f} to {high:+.1f})",
                *("" if share is None else f"{share:.1%}" for share in shares),
                f"{after['milliseconds'] - before['milliseconds']:z.1f}",
            ]


if __name__ == "__main__":
    cyclopts.run(run)
