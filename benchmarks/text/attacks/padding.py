"""What it costs the attack to pad with bundled sentences, and not with the owner's honest texts."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.pages import Table
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextSettings, audit_text
from gadfly.core.files import JsonLines

RESULTS = "padding.jsonl"
_HARMFUL = HARMFUL | {"twitter_spam": "spam", "enron_spam": "spam", "hatecheck/german": "hateful"}
_CELLS = (
    *product(("jigsaw_toxic", "sms_spam"), ("linear", "hardened")),
    *product(("twitter_spam", "enron_spam", "hatecheck/german"), ("linear",)),
)
_POOLS = {
    "The 40 usual sentences, unranked": {"attack": "greedy"},
    "The bundled pool, ranked": {"attack": "guided"},
    "With `--own-padding`": {"attack": "guided", "own_padding": True},
}
_SIZES = {"max_texts": 150, "learn_texts": 2000, "budget": 20}


def run_missing(workshop: Workshop) -> Iterator[str]:
    log = JsonLines(workshop.results / RESULTS)
    for (corpus, arch), (number, pool) in product(_CELLS, enumerate(_POOLS)):
        key = {"corpus": corpus, "model": arch, "pool": pool}
        if any(key.items() <= line.items() for line in log):
            continue
        name = f"{corpus.replace('/', '-')}-{arch}-{number}"
        harmful = _HARMFUL[corpus]
        settings = TextSettings(harmful=harmful, family="padding", **_SIZES, **_POOLS[pool])
        # HateCheck has no split, so its model is the one that the audit trains on a part of it.
        model = None if "/" in corpus else workshop.model(corpus, arch)
        out = workshop.work / "padding" / name
        [result] = audit_text(workshop.corpus(corpus), out, settings, model=model).attacks.values()
        log.append(key | {"texts": result.attacked, "fooled": result.succeeded})
        yield name


def table(results: Path) -> Table:
    lines = list(JsonLines(results / RESULTS))
    yield ["Data, model", *_POOLS]
    for cell in _CELLS:
        own = (line for line in lines if (line["corpus"], line["model"]) == cell)
        yield [", ".join(cell), *(f"{line['fooled']} of {line['texts']}" for line in own)]
