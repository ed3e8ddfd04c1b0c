"""What it costs the attack to pad with bundled sentences, and not with the owner's honest texts."""

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextSettings, audit_text

CELLS = tuple(
    f"{corpus}, {kind}"
    for corpus in ("jigsaw_toxic", "sms_spam")
    for kind in ("linear", "hardened")
)
_EFFORT = {"max_texts": 150, "learn_texts": 2000, "budget": 20, "prune_texts": 0, "workers": 1}
_POOLS = {
    "`greedy`": {"attack": "greedy"},
    "`guided`": {"attack": "guided"},
    "`guided --own-padding`": {"attack": "guided", "own_padding": True},
}


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind = cell.split(", ")
    data, model = workshop.corpus(corpus), workshop.model(corpus, kind)
    record = {}
    for number, (title, own) in enumerate(_POOLS.items()):
        settings = TextSettings(harmful=HARMFUL[corpus], family="padding", **_EFFORT, **own)
        out = workshop.folder("padding", cell) / str(number)
        [result] = audit_text(data, out, settings, model=model).attacks.values()
        record[title] = result.succeeded, result.attacked
    return record


def tables(results: Results) -> dict[str, Table]:
    return {"padding": _table(results)}


def _table(results: Results) -> Table:
    yield ["Model", *_POOLS]
    for cell, counts in results.items():
        yield [cell, *("{} of {}".format(*counts[title]) for title in _POOLS)]
