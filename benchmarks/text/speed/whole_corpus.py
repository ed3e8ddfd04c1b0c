"""The default audit of every test text of a corpus."""

from benchmarks.pages import Table
from benchmarks.text.speed.timing import audits_table, timed_audit
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop

CELLS = ("rt_polarity", "enron_spam")


def measure(workshop: Workshop, cell: str) -> Record:
    data, model = workshop.corpus(cell), workshop.model(cell, "linear")
    flags = ("--harmful", HARMFUL[cell]) if cell in HARMFUL else ()
    return timed_audit(data, model, workshop.folder("speed", cell), *flags)


def tables(results: Results) -> dict[str, Table]:
    return {"whole-corpus": audits_table(results)}
