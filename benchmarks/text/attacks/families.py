"""How many texts each family of edits fools by itself, before and after hardening."""

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextAudit, TextSettings, audit_text

CELLS = tuple(
    f"{corpus}, {kind}"
    for corpus in ("jigsaw_toxic", "sms_spam", "twitter_spam", "rt_polarity")
    for kind in ("linear", "hardened")
)
FAMILIES = ("typo", "obfuscation", "unicode", "padding", "wording")
_TEXTS = 100


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind = cell.split(", ")
    settings = TextSettings(
        attack="guided",
        harmful=HARMFUL.get(corpus),
        max_texts=_TEXTS,
        family_texts=_TEXTS,
        prune_texts=0,
        workers=1,
    )
    out, model = workshop.folder("families", cell), workshop.model(corpus, kind)
    audit = audit_text(workshop.corpus(corpus), out, settings, model=model)
    mixed = audit.attacks["guided"]
    return {"All together": (mixed.succeeded, mixed.attacked)} | fooled_by_each(audit)


def fooled_by_each(audit: TextAudit) -> Record:
    return {name: (own.succeeded, own.attacked) for name, own in audit.families.items()}


def shown(counts: Record, name: str) -> str:
    return "{} of {}".format(*counts[name]) if name in counts else ""


def tables(results: Results) -> dict[str, Table]:
    return {"families": _table(results)}


def _table(results: Results) -> Table:
    yield ["Model", "All together", *(f"`{name}`" for name in FAMILIES)]
    for cell, counts in results.items():
        yield [cell, *(shown(counts, name) for name in ("All together", *FAMILIES))]
