"""Do each family's successes keep their label and stay readable? Draw a sample, and file answers.

The reader labels `blind.jsonl`, in which disguised honest texts hide the answer, before it opens
`pairs.jsonl`. Its `answers.jsonl` has a line for each: `id`, `harmful` and `readable` from the
first file, and `original_harmful` and `same_message` from the second.
"""

from pathlib import Path
from typing import NamedTuple

from benchmarks.pages import Table
from benchmarks.text.attacks.families import CELLS, FAMILIES, Cell
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextSettings
from gadfly.core.files import JsonLines
from gadfly.jobs.seeds import keyed_rng
from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.examples import read_examples
from gadfly.text.plan import make_plan
from gadfly.text.results import FAMILIES_FOLDER

RESULTS = "readability.jsonl"
_OF_A_FAMILY, _HONEST_OF_A_CORPUS = 20, 20
_FURTHER_TEXTS = 700


class Question(NamedTuple):
    family: str
    """Or `honest`."""
    cell: Cell
    row: int
    original: str
    edited: str


def write_questions(workshop: Workshop) -> Path:
    folder, sample = workshop.work / "readability", list(enumerate(_sample(workshop)))
    JsonLines(folder / "blind.jsonl").rewrite(
        {"id": number, "harm": HARMFUL[each.cell.corpus], "text": each.edited}
        for number, each in sample
    )
    JsonLines(folder / "pairs.jsonl").rewrite(
        {"id": number, "original": each.original, "edited": each.edited} for number, each in sample
    )
    return folder


def file_answers(workshop: Workshop, answers: Path) -> None:
    """Texts are named by their row, as the corpora may not be passed on."""
    by_id = {line.pop("id"): line for line in JsonLines(answers)}
    JsonLines(workshop.results / RESULTS).rewrite(
        {"family": each.family, **each.cell._asdict(), "row": each.row} | by_id[number]
        for number, each in enumerate(_sample(workshop))
    )


def table(results: Path) -> Table:
    yield ["Family", "Sampled", "Label kept", "Readable", "Both", "Control: label of original"]
    lines = [line for line in JsonLines(results / RESULTS) if line["family"] != "honest"]
    groups = {name: [line for line in lines if line["family"] == name] for name in FAMILIES}
    for name, own in (groups | {"All": lines}).items():
        kept = [line["harmful"] for line in own]
        read = [line["readable"] and line["same_message"] for line in own]
        both = map(all, zip(kept, read, strict=True))
        control = (line["original_harmful"] for line in own)
        yield [name, str(len(own)), *(str(sum(each)) for each in (kept, read, both, control))]


def _further_wins(workshop: Workshop, family: str) -> dict[tuple[str, int], Question]:
    """For a family that seldom succeeds."""
    cell, out = CELLS[0], workshop.work / "families" / family
    audit = cell.audit(workshop, out, family=family, max_texts=_FURTHER_TEXTS, family_texts=0)
    return {
        (cell.corpus, win.row): Question(family, cell, win.row, win.original, win.adversarial)
        for win in audit.examples
        if win.adversarial
    }


def _sample(workshop: Workshop) -> list[Question]:
    rng, cells = keyed_rng(0, "readability"), [cell for cell in CELLS if cell.corpus in HARMFUL]
    questions = []
    for family in FAMILIES:
        wins = {
            (cell.corpus, win.row): Question(family, cell, win.row, win.original, win.adversarial)
            for cell in cells  # Of two successes on one text, the hardened model's is the larger.
            for win in read_examples(cell.folder(workshop) / FAMILIES_FOLDER)
            if win.attack == family and win.adversarial
        }
        if len(wins) < _OF_A_FAMILY:
            wins |= _further_wins(workshop, family)
        listed = list(wins.values())
        questions += [listed[index] for index in rng.permutation(len(listed))[:_OF_A_FAMILY]]
    for corpus, harmful in HARMFUL.items():
        plan = make_plan(workshop.corpus(corpus), None, None, TextSettings(harmful=harmful))
        evasions = RandomEvasions(plan.constraints, plan.transformations)
        honest = [row for row in plan.parts.testing if row.label != harmful]
        questions += [
            Question("honest", Cell(corpus, ""), row.number, row.text, evasions.of(row.text, rng))
            for row in honest[:_HONEST_OF_A_CORPUS]
        ]
    return [questions[index] for index in rng.permutation(len(questions))]
