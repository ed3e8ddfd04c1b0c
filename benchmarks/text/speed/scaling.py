"""How the default audit's cost grows with the number of texts, and with their length."""

import csv

from benchmarks.pages import Table
from benchmarks.text.speed.timing import audits_table, timed_audit
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop

CELLS = {
    "Single sentences": (150, 1),
    "Ten times as many": (1500, 1),
    "Ten times as long": (150, 10),
}
"""How many texts are attacked, and how many sentences of one class are joined in each."""
_CORPUS = "rt_polarity"


def measure(workshop: Workshop, cell: str) -> Record:
    count, length = CELLS[cell]
    rows, tests = workshop.rows(_CORPUS, "train"), workshop.rows(_CORPUS, "test")
    labels = sorted({row["label"] for row in tests})
    for label in labels:
        own = [row["text"] for row in tests if row["label"] == label]
        starts = range(0, length * count // len(labels), length)
        texts = (" ".join(own[at : at + length]) for at in starts)
        rows += [{"text": text, "label": label, "split": "test"} for text in texts]
    folder = workshop.folder("speed", cell)
    folder.mkdir(parents=True, exist_ok=True)
    with (data := folder / "texts.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ("text", "label", "split"))
        writer.writeheader()
        writer.writerows(rows)
    return timed_audit(data, workshop.model(_CORPUS, "linear"), folder / "run")


def tables(results: Results) -> dict[str, Table]:
    return {"scaling": audits_table(results)}
