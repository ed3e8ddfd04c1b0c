"""Audits of Multilingual HateCheck."""

from benchmarks.pages import Table
from benchmarks.text.attacks.families import FAMILIES, fooled_by_each, shown
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly import TextSettings, audit_text

CELLS = ("German", "Spanish", "Hindi", "Mandarin")
SETTINGS = TextSettings(harmful="hateful", max_texts=300, family_texts=50, workers=1)
_FAMILIES = [name for name in FAMILIES if name != "wording"]


def measure(workshop: Workshop, cell: str) -> Record:
    data = workshop.corpus(f"hatecheck/{cell.lower()}")
    audit = audit_text(data, workshop.folder("languages", cell), SETTINGS)
    return {
        "shares": {
            "False positives": audit.false_positive_rate,
            "Recall, untouched": audit.recall,
            "After `blind`": audit.attackers["blind"].accuracy_under_attack,
            "Worst case": audit.recall_under_attack,
        },
        "families": fooled_by_each(audit),
    }


def tables(results: Results) -> dict[str, Table]:
    return {"languages": _table(results)}


def _table(results: Results) -> Table:
    titles = next(iter(results.values()))["shares"]
    yield ["Language", *titles, *(f"`{name}` alone" for name in _FAMILIES)]
    for language, cell in results.items():
        shares = (f"{share:.0%}" for share in cell["shares"].values())
        yield [language, *shares, *(shown(cell["families"], name) for name in _FAMILIES)]
