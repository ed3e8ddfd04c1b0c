"""Harden models that have no harmful class, with the defences that gadfly chooses for them."""

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly import HardenSettings, harden_text
from gadfly.cli import display

CELLS = ("ag_news",)
_SETTINGS = HardenSettings(max_texts=100, family_texts=0, prune_texts=0, workers=1)


def measure(workshop: Workshop, cell: str) -> Record:
    out = workshop.folder("guarded", cell)
    with display.progress_bars() as progress:
        result = harden_text(workshop.corpus(cell), out, _SETTINGS, progress)
    both = result.before, result.after
    return {
        "changes": {
            "Accuracy in the worst case": [each.accuracy_under_attack for each in both],
            "Accuracy after one blind try": [
                each.attackers["blind"].accuracy_under_attack for each in both
            ],
            "Accuracy, untouched": [each.clean_accuracy for each in both],
        },
        "flagged": result.alarms.false_alarms if result.alarms else 0.0,
        "defences": result.defences,
    }


def tables(results: Results) -> dict[str, Table]:
    return {"guarded": _table(results)}


def _table(results: Results) -> Table:
    cells = list(results.values())
    yield ["Plain, then hardened", *results]
    for title in cells[0]["changes"]:
        yield [title, *("{:.1%} to {:.1%}".format(*cell["changes"][title]) for cell in cells)]
    yield ["Untouched texts that are flagged", *(f"{cell['flagged']:.1%}" for cell in cells)]
    yield ["Defences kept", *(", ".join(cell["defences"]) or "none" for cell in cells)]
