"""Each family's own rate."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.pages import Table
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextAudit, TextSettings, audit_text
from gadfly.core.files import JsonLines

RATES = "families.jsonl"
FAMILIES = ("typo", "obfuscation", "unicode", "padding", "wording")


class Cell(NamedTuple):
    corpus: str
    model: str

    def audit(self, workshop: Workshop, out: Path, **settings: Any) -> TextAudit:
        chosen = TextSettings(attack="guided", harmful=HARMFUL.get(self.corpus), **settings)
        return audit_text(workshop.corpus(self.corpus), out, chosen, model=workshop.model(*self))

    def folder(self, workshop: Workshop) -> Path:
        return workshop.work / "families" / "-".join(self)


CELLS = (
    Cell("jigsaw_toxic", "linear"),
    Cell("sms_spam", "linear"),
    Cell("rt_polarity", "linear"),
    Cell("jigsaw_toxic", "hardened"),
    Cell("sms_spam", "hardened"),
)


def run_missing_rates(workshop: Workshop) -> Iterator[str]:
    log = JsonLines(workshop.results / RATES)
    for cell in CELLS:
        if not any(cell._asdict().items() <= line.items() for line in log):
            texts = 60 if cell.model == "hardened" else 150
            audit = cell.audit(workshop, cell.folder(workshop), max_texts=texts, family_texts=texts)
            results = {"mixed": audit.attacks["guided"], **audit.families}
            counts = {name: [own.succeeded, own.attacked] for name, own in results.items()}
            log.append(cell._asdict() | {"fooled": counts})
            yield "-".join(cell)


def tables(results: Path) -> dict[str, Table]:
    return {"families": _rates(results)}


def _rates(results: Path) -> Table:
    yield ["Data, model", "Texts", "Mixed", *FAMILIES]
    for line in JsonLines(results / RATES):
        counts = [line["fooled"].get(name) for name in ("mixed", *FAMILIES)]
        rates = [f"{100 * own[0] / own[1]:.0f}" if own and own[1] else "" for own in counts]
        yield [f"{line['corpus']}, {line['model']}", str(counts[0][1]), *rates]
