"""`python -m benchmarks.text.defences.guarded`: harden models that have no harmful class."""

from pathlib import Path
from typing import Any

import cyclopts

from benchmarks import pages
from benchmarks.text.workshop import Workshop
from gadfly import HardenSettings, harden_text
from gadfly.cli import display
from gadfly.core.files import read_json, write_json

_RESULTS = Path(__file__).with_name("results") / "guarded.json"
_PAGE = Path(__file__).with_name("README.md")
_CORPORA = ("rt_polarity", "ag_news", "yelp_polarity")
_TEXTS = 200
_ROWS = {
    "Success of the strongest attack": "success",
    "Accuracy under all attacks": "under_attack",
    "Clean accuracy": "clean",
}


def run(
    *,
    data: Path | None = None,
    work: Path = Workshop.work,
    workers: int | None = None,
    results: Path = _RESULTS,
) -> None:
    """Harden a linear model of each corpus, and rewrite the table in the docs.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz. Without it, only the table is written.
    work
        For the run folders. The same command resumes from them.
    workers
        Processes that attack. Default: one a core.
    results
        A corpus that this file already holds is not measured again.
    """
    found = read_json(results) if results.exists() else {}
    for corpus in _CORPORA:
        if data and corpus not in found:
            found[corpus] = _measure(Workshop(data=data, work=work), corpus, workers)
            write_json(results, found)
    pages.fill(_PAGE, {"guarded": _table(found)})


def _measure(workshop: Workshop, corpus: str, workers: int | None) -> dict[str, Any]:
    settings = HardenSettings(max_texts=_TEXTS, family_texts=0, workers=workers)
    out = workshop.work / "guarded" / corpus
    with display.progress_bars() as progress:
        result = harden_text(workshop.corpus(corpus), out, settings, progress)
    both = result.before, result.after
    return {
        "success": [each.worst_success_rate for each in both],
        "under_attack": [each.accuracy_under_attack for each in both],
        "clean": [each.clean_accuracy for each in both],
        "flagged": result.alarms.false_alarms if result.alarms else 0.0,
        "defences": result.defences,
    }


def _table(found: dict[str, dict[str, Any]]) -> pages.Table:
    columns = list(found.values())
    yield ["Plain, then hardened", *found]
    for title, key in _ROWS.items():
        yield [title, *(" to ".join(f"{share:.1%}" for share in each[key]) for each in columns)]
    shares = (after / before for before, after in (each["success"] for each in columns))
    yield ["Success after, as a share of before", *(f"{share:.2f}" for share in shares)]
    yield ["Clean texts flagged", *(f"{each['flagged']:.1%}" for each in columns)]
    yield ["Defences kept", *(", ".join(each["defences"]) or "none" for each in columns)]


if __name__ == "__main__":
    cyclopts.run(run)
