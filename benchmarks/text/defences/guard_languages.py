"""What a guard that has learned another language restores in that language."""

import zlib

from benchmarks.pages import Table
from benchmarks.text.defences.hatecheck import (
    changed,
    disguised,
    restored,
    second_half,
    undisguised,
)
from benchmarks.text.studies import Record, Results, share
from benchmarks.text.workshop import Row, Workshop
from gadfly.text.defences.guard import Guard

CELLS = ("German", "Spanish")


def measure(workshop: Workshop, cell: str) -> Record:
    """The guard never learns from the original of a disguised case, nor from a case that it is
    judged on. The undisguised cases are halved by the kind of statement that they make."""
    cases = workshop.rows(f"hatecheck/{cell.lower()}")
    judged: list[Row] = []
    learned: list[Row] = []
    for case in undisguised(cases):
        (learned if zlib.crc32(case["functionality"].encode()) % 2 else judged).append(case)
    originals = {case["original"] for case in cases}
    guard = Guard.learn(case["text"] for case in learned if case["text"] not in originals)
    return {
        "Disguised cases that are restored": restored(guard, disguised(cases)),
        "In their second half": restored(guard, second_half(disguised(cases))),
        "Undisguised cases that change": changed(guard, judged),
    }


def tables(results: Results) -> dict[str, Table]:
    return {"guard-languages": _table(results)}


def _table(results: Results) -> Table:
    yield ["Language", *next(iter(results.values()))]
    for language, counts in results.items():
        yield [language, *(share(*each) for each in counts.values())]
