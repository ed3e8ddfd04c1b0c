"""Do the successes keep their label and meaning? Draw a sample for a reader, and file its answers.

The reader labels `blind.jsonl`, which holds only edited texts, before it opens `pairs.jsonl`.
Its `answers.jsonl` has a line for each: `id`, `label`, `label_of_original`, `same_meaning`.
"""

from pathlib import Path

from benchmarks.text.attacks.efficiency import CELLS, Cell
from benchmarks.text.workshop import Workshop
from gadfly.core.files import JsonLines
from gadfly.jobs.seeds import keyed_rng
from gadfly.text.examples import read_examples
from gadfly.text.results import Example

RESULTS = "meaning.jsonl"
_SAMPLE = 100


def write_questions(workshop: Workshop) -> Path:
    folder = workshop.work / "meaning"
    sample = list(enumerate(_sample(workshop)))
    JsonLines(folder / "blind.jsonl").rewrite(
        {"id": number, "task": cell.corpus, "text": win.adversarial}
        for number, (cell, win) in sample
    )
    JsonLines(folder / "pairs.jsonl").rewrite(
        {"id": number, "original": win.original, "edited": win.adversarial}
        for number, (_, win) in sample
    )
    return folder


def file_answers(workshop: Workshop, answers: Path) -> None:
    """Texts are named by their row, as the corpora may not be passed on."""
    by_id = {line.pop("id"): line for line in JsonLines(answers)}
    JsonLines(workshop.results / RESULTS).rewrite(
        {"corpus": cell.corpus, "model": cell.model, "row": win.row, "true_label": win.label}
        | by_id[number]
        for number, (cell, win) in enumerate(_sample(workshop))
    )


def _sample(workshop: Workshop) -> list[tuple[Cell, Example]]:
    """From guided's successes at seed 0, on the linear model and WordCNN together."""
    wins = [
        (cell, example)
        for cell in CELLS
        if cell.limits == "default" and cell.model != "distilbert"
        for example in read_examples(workshop.work / "efficiency" / cell.run_name(0))
        if (example.attack, example.status) == ("guided", "success")
    ]
    return [wins[index] for index in keyed_rng(0, "meaning").choice(len(wins), _SAMPLE, False)]
