"""`python -m benchmarks.text.attackers`: what the three attackers tell, and what an audit costs."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cyclopts
import numpy as np

from benchmarks import pages
from benchmarks.text.attacks import ranking
from benchmarks.text.workshop import Rerun, Workshop
from gadfly import HardenSettings, TextAudit, TextSettings, audit_text, harden_text
from gadfly.core.files import JsonLines
from gadfly.text.attacks.base import Case
from gadfly.text.attacks.blindfold import Blindfolded
from gadfly.text.attacks.guided import moves
from gadfly.text.attacks.guided.recipe import GuidedAttack, GuidedLearner
from gadfly.text.attacks.store import load_policy, policy_folder
from gadfly.text.settings import LABELS_TRIES
from gadfly.text.transformations.edit import Candidate

Record = dict[str, Any]

_RESULTS = JsonLines(Path(__file__).with_name("results") / "attackers.jsonl")
_TEXTS = 300
_AUDITS = (
    ("rt_polarity", "linear", None),
    ("twitter_spam", "linear", None),
    ("sms_spam", "linear", None),
    ("ag_news", "linear", None),
    ("rt_polarity", "guarded", None),
    ("jigsaw_toxic", "linear", "toxic"),
    ("sms_spam", "linear", "spam"),
)
_GATES = (("twitter_spam", "linear", 0.9), ("rt_polarity", "guarded", 0.8))
_SEEDS = range(3)


def run(*, data: Path | None = None, work: Path = Path("out/benchmarks"), only: str = "") -> None:
    """Measure what the results lack, and rewrite the tables.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz. Without it, only the tables are written.
    work
        For the models and the run folders.
    only
        Measure only the cells whose name holds this.
    """
    cells: dict[str, Callable[[Workshop], Record]] = {
        **{f"audit {' '.join(filter(None, cell))}": partial(_audit, *cell) for cell in _AUDITS},
        **{f"gate {cell[0]} {cell[1]}": partial(_gate, *cell) for cell in _GATES},
        **{f"ranking {name}": partial(ranking.measure, name) for name in ranking.MODELS},
    }
    for name, measure in cells.items():
        if data and only in name and all(line["cell"] != name for line in _RESULTS):
            _RESULTS.append({"cell": name} | measure(Workshop(data=data, work=work)))

    def of(kind: str) -> list[Record]:
        lines = (line for line in _RESULTS if line["cell"].startswith(kind))
        return sorted(lines, key=lambda line: list(cells).index(line["cell"]))

    tables = {
        "ranking": ranking.table(of("ranking")),
        "random": _beside_random(of("audit")),
        "queries": _queries(of("audit")),
        "gates": _gates(of("gate")),
    }
    pages.fill(Path(__file__).with_name("README.md"), tables)


def _model(workshop: Workshop, corpus: str, model: str) -> str:
    linear, folder = workshop.model(corpus, "linear"), workshop.work / "models" / corpus / model
    if model == "guarded" and not (folder / "summary.json").exists():
        brief = HardenSettings(defence="guard", attack="random", max_texts=1, family_texts=0)
        harden_text(workshop.corpus(corpus), folder, brief, model=linear)
    return str(folder)


def _fresh_audit(workshop: Workshop, corpus: str, model: str, settings: TextSettings) -> TextAudit:
    shutil.rmtree(out := workshop.work / "attackers" / corpus, ignore_errors=True)
    return audit_text(workshop.corpus(corpus), out, settings, model=_model(workshop, corpus, model))


def _audit(corpus: str, model: str, harmful: str | None, workshop: Workshop) -> Record:
    settings = TextSettings(max_texts=_TEXTS, harmful=harmful, workers=1)
    audit = _fresh_audit(workshop, corpus, model, settings)
    rerun = Rerun(workshop.corpus(corpus), _model(workshop, corpus, model), settings, audit.folder)
    return {
        "title": f"{corpus}, {model}" + (f", `--harmful {harmful}`" if harmful else ""),
        "clean": audit.clean_accuracy,
        "left": {name: each.accuracy_under_attack for name, each in audit.attackers.items()},
        "random": _left_by_random_tries(rerun, audit),
        "queries": audit.queries_total,
        "learning": sum(each.learning_queries for each in audit.attackers.values()),
    }


@dataclass(frozen=True)
class _RandomAttacker:
    """A baseline whose every try is one random operation, on the words that a surrogate blames."""

    search: GuidedAttack

    def tries(self, case: Case, rng: np.random.Generator) -> Iterator[Candidate]:
        words = moves.key_words(case, self.search.knowledge.surrogate)
        blamed, document = [word for word in words if word.worth > 0], case.document
        operations = self.search.transformations.operations
        for operation in (operations[at] for at in rng.permutation(len(operations))):
            if operation.is_of_words:
                edits = moves.disguised(case, blamed, operation, 0, np.inf)
            else:
                edits = tuple([e for e in document.edits_by(operation) if document.fits((e,))][-1:])
            if document.admits(edits):
                yield edits


def _left_by_random_tries(rerun: Rerun, audit: TextAudit) -> list[float]:
    """Return the accuracy after one random try and after ten, on the audit's own texts."""
    policy = load_policy(policy_folder(audit.folder, "blind")).policy
    attacker = _RandomAttacker(GuidedLearner(rerun.plan.transformations).adopt(policy))
    shutil.rmtree(audit.folder.with_name(f"{audit.folder.name}-random"), ignore_errors=True)
    attacks = {"random": Blindfolded(attacker)}
    examples = rerun.attack(attacks, rerun.plan.rows_to_attack, LABELS_TRIES, "random")
    costs = [example.queries for example in examples if example.status == "success"]
    right = sum(example.status != "skipped" for example in examples)
    return [
        (right - sum(cost <= tries for cost in costs)) / len(examples)
        for tries in (1, LABELS_TRIES)
    ]


def _gate(corpus: str, model: str, gate: float, workshop: Workshop) -> Record:
    audits = [
        _fresh_audit(workshop, corpus, model, TextSettings(fail_under=gate, seed=seed, workers=1))
        for seed in _SEEDS
    ]
    return {
        "title": f"{corpus}, {model}",
        "gate": gate,
        "failed": sum(audit.passed is False and not audit.inconclusive for audit in audits),
        "texts": [audit.texts for audit in audits],
        "queries": [audit.queries_total for audit in audits],
    }


def _beside_random(lines: list[Record]) -> pages.Table:
    yield ["Model", "Untouched", "One random try", "`blind`", "Ten random tries", "`labels`"]
    for line in lines:
        left, random = line["left"], line["random"]
        shares = line["clean"], random[0], left["blind"], random[-1], left["labels"]
        yield [line["title"], *(f"{share:.1%}" for share in shares)]


def _queries(lines: list[Record]) -> pages.Table:
    yield ["Model", "Queries", "Of them, learning", "Worst case"]
    for line in lines:
        counts = (f"{line[name]:,}" for name in ("queries", "learning"))
        yield [line["title"], *counts, f"{line['left']['scores']:.1%}"]


def _gates(lines: list[Record]) -> pages.Table:
    yield ["Model", "`--fail-under`", "Runs that failed", "Median texts", "Queries of each run"]
    for line in lines:
        yield [
            line["title"],
            str(line["gate"]),
            f"{line['failed']} of {len(line['texts'])}",
            f"{median(line['texts']):g}",
            "; ".join(f"{queries:,}" for queries in line["queries"]),
        ]


if __name__ == "__main__":
    cyclopts.run(run)
