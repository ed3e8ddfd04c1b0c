"""Do the successes keep their label? Draw a sample for a blind reader, and count its answers.

`questions.jsonl` shuffles successes with edited honest texts and with unedited ones, and shows
only each text and its task. The reader writes `answers.jsonl` beside it, with an `id` and a
`label` on each line. The results name texts by their row, as the corpora may not be passed on.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.pages import Table
from benchmarks.text.attacks import languages
from benchmarks.text.attacks.families import FAMILIES
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextSettings
from gadfly.core.files import JsonLines
from gadfly.jobs.seeds import keyed_rng
from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.examples import read_examples
from gadfly.text.plan import make_plan
from gadfly.text.results import FAMILIES_FOLDER, Example

CELLS = ("sample",)
_ENGLISH = ("jigsaw_toxic", "sms_spam", "rt_polarity")
_SUCCESSES, _UNEDITED, _HONEST = 36, 10, 15
_MIXED = "guided"


class Question(NamedTuple):
    task: str
    kind: str
    """The attack or the family that made a success, or else `unedited` or `honest`."""
    row: int
    true_label: str
    text: str


def measure(workshop: Workshop, cell: str) -> Record:
    folder, sample = workshop.folder("labels", cell), _sample(workshop)
    JsonLines(folder / "questions.jsonl").rewrite(
        {"id": number, "task": each.task, "text": each.text} for number, each in enumerate(sample)
    )
    if not (path := folder / "answers.jsonl").exists():
        sys.exit(f"Label the questions in {folder}, write {path.name} there, and run this again.")
    given = {line["id"]: line["label"] for line in JsonLines(path)}
    record: Record = defaultdict(lambda: defaultdict(lambda: {"kept": [], "changed": []}))
    for number, each in enumerate(sample):
        outcome = "kept" if given[number] == each.true_label else "changed"
        record[each.task][each.kind][outcome].append(each.row)
    return record


def _sample(workshop: Workshop) -> list[Question]:
    rng, sample = keyed_rng(0, "labels"), list[Question]()
    for task in (*_ENGLISH, *languages.CELLS):
        if task in _ENGLISH:
            corpus, harmful = task, HARMFUL.get(task)
            runs = [workshop.folder("families", f"{task}, {k}") for k in ("linear", "hardened")]
        else:
            corpus, harmful = f"hatecheck/{task.lower()}", languages.SETTINGS.harmful
            runs = [workshop.folder("languages", task)]
        wins = _successes(runs, rng)
        own = [
            Question(task, win.attack, win.row, win.label, win.adversarial)
            for win in islice(wins, _SUCCESSES)
        ]
        own += [
            Question(task, "unedited", win.row, win.label, win.original)
            for win in islice(wins, _UNEDITED)
        ]
        own += _honest(task, workshop.corpus(corpus), harmful, rng) if harmful else []
        sample += [own[at] for at in rng.permutation(len(own))]
    return sample


def _successes(runs: list[Path], rng: np.random.Generator) -> Iterator[Example]:
    """Yield random successes of the mix and of each family in turn, and no text twice."""
    by_kind: dict[str, list[Example]] = {name: [] for name in (_MIXED, *FAMILIES)}
    for run in runs:
        for example in (*read_examples(run), *read_examples(run / FAMILIES_FOLDER)):
            if example.status == "success" and example.attack in by_kind:
                by_kind[example.attack].append(example)
    taken = set()

    def fresh(wins: list[Example]) -> Iterator[Example]:
        for win in (wins[at] for at in rng.permutation(len(wins))):
            if win.row not in taken:
                taken.add(win.row)
                yield win

    return filter(None, chain.from_iterable(zip_longest(*map(fresh, by_kind.values()))))


def _honest(task: str, data: Path, harmful: str, rng: np.random.Generator) -> list[Question]:
    """Edit honest texts at random, so that an edit does not give a text's label away."""
    plan = make_plan(data, None, None, TextSettings(harmful=harmful))
    evasions = RandomEvasions(plan.constraints, plan.transformations)
    rows = [row for row in plan.parts.testing if row.label != harmful][:_HONEST]
    return [Question(task, "honest", r.number, r.label, evasions.of(r.text, rng)) for r in rows]


def tables(results: Results) -> dict[str, Table]:
    [tasks] = results.values()
    return {"labels": _by_task(tasks), "labels-by-family": _by_family(tasks)}


def _kept(tasks: list[Record], *kinds: str) -> str:
    groups = [task[kind] for task in tasks for kind in kinds if kind in task]
    kept, changed = (sum(len(group[key]) for group in groups) for key in ("kept", "changed"))
    return f"{kept} of {kept + changed}" if groups else ""


def _by_task(tasks: Record) -> Table:
    yield ["Labelled as in the corpus", "Successes", "Unedited texts", "Edited honest texts"]
    for name, own in (
        {name: [task] for name, task in tasks.items()} | {"All": [*tasks.values()]}
    ).items():
        yield [name, _kept(own, _MIXED, *FAMILIES), _kept(own, "unedited"), _kept(own, "honest")]


def _by_family(tasks: Record) -> Table:
    yield ["All families together", *(f"`{name}`" for name in FAMILIES)]
    yield [_kept(list(tasks.values()), kind) for kind in (_MIXED, *FAMILIES)]
