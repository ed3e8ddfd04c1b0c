"""What the guard restores, what it changes in honest texts, and how long it takes."""

import statistics
import time
from collections.abc import Sequence

from benchmarks.pages import Table
from benchmarks.text.defences.hatecheck import changed, disguised, restored, undisguised
from benchmarks.text.defences.slow_messages import LENGTHS, slowest_seconds
from benchmarks.text.studies import Record, Results, share
from benchmarks.text.workshop import HARMFUL, Row, Workshop
from gadfly.text.defences.guard import Guard

CELLS = ("jigsaw_toxic", "sms_spam")
_HONEST_CORPORA = ("jigsaw_toxic", "sms_spam", "yelp_polarity")
_LANGUAGES = ("english", "german", "spanish", "hindi", "mandarin")


def measure(workshop: Workshop, cell: str) -> Record:
    guard = Guard.learn(row["text"] for row in workshop.rows(cell, "train"))
    guard.prepare()
    honest = {name: _honest_tests(workshop, name) for name in _HONEST_CORPORA}
    milliseconds = _median_milliseconds(guard, honest["jigsaw_toxic"])  # Before they are cached.
    cases = disguised(workshop.rows("hatecheck/english"))
    guessed = sum(guard.read(case["text"]).guessed == case["original"] for case in cases)
    counts = {
        "HateCheck's disguised cases that are restored": restored(guard, cases),
        "Those whose guessed reading is the original": (guessed, len(cases)),
    }
    for language in _LANGUAGES:
        plain = undisguised(workshop.rows(f"hatecheck/{language}"))
        counts[f"Its undisguised {language.title()} cases that change"] = changed(guard, plain)
    for name, rows in honest.items():
        counts[f"Honest test texts of {name} that change"] = changed(guard, rows)
    slowest = [slowest_seconds(guard.read, length) for length in LENGTHS]
    return {"counts": counts, "milliseconds": milliseconds, "slowest_seconds": slowest}


def _honest_tests(workshop: Workshop, corpus: str) -> list[Row]:
    return [row for row in workshop.rows(corpus, "test") if row["label"] != HARMFUL.get(corpus)]


def _median_milliseconds(guard: Guard, rows: Sequence[Row]) -> float:
    times = []
    for row in rows:
        began = time.process_time()
        guard.restore(row["text"])
        times.append(time.process_time() - began)
    return 1000 * statistics.median(times)


def tables(results: Results) -> dict[str, Table]:
    return {"guard": _table(results)}


def _table(results: Results) -> Table:
    cells = list(results.values())
    yield ["", *(f"Learned from {corpus}" for corpus in results)]
    for title in cells[0]["counts"]:
        yield [title, *(share(*cell["counts"][title]) for cell in cells)]
    yield ["Median time for a comment", *(f"{cell['milliseconds']:.1f} ms" for cell in cells)]
    for at, length in enumerate(LENGTHS):
        times = (f"{cell['slowest_seconds'][at]:.2f} s" for cell in cells)
        yield [f"Slowest hostile message of {length:,} characters", *times]
