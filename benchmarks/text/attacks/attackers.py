"""The default audit: its three attackers beside random tries, and the queries that it sends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly import TextAudit, TextSettings, audit_text
from gadfly.jobs.progress import silent
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.oracle import Oracle
from gadfly.text.attacks.base import AttackContext, Case
from gadfly.text.attacks.blindfold import Blindfolded
from gadfly.text.attacks.guided import moves
from gadfly.text.attacks.guided.recipe import GuidedAttack, GuidedLearner
from gadfly.text.attacks.store import load_policy, policy_folder
from gadfly.text.plan import TextPlan, make_plan
from gadfly.text.runner.chunk import ChunkContext
from gadfly.text.runner.confirmation import Confirmation
from gadfly.text.runner.example_log import ExampleLog
from gadfly.text.runner.ledger import Ledger
from gadfly.text.runner.runner import Runner
from gadfly.text.settings import LABELS_TRIES
from gadfly.text.transformations.edit import Candidate

CELLS = {
    "rt_polarity, linear": None,
    "twitter_spam, linear": None,
    "sms_spam, linear": None,
    "ag_news, linear": None,
    "rt_polarity, hardened": None,
    "jigsaw_toxic, linear, recall": "toxic",
    "sms_spam, linear, recall": "spam",
}
"""The harmful class of each audit, if it is given one."""
_TEXTS = 300


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind, *_ = cell.split(", ")
    data, model = workshop.corpus(corpus), workshop.model(corpus, kind)
    settings = TextSettings(max_texts=_TEXTS, harmful=CELLS[cell], workers=1)
    out = workshop.folder("attackers", cell)
    audit = audit_text(data, out / "audit", settings, model=model)
    plan = make_plan(data, None, model, settings)
    return {
        "untouched": audit.clean_accuracy,
        "left": {name: each.accuracy_under_attack for name, each in audit.attackers.items()},
        "random": _left_by_random_tries(plan, audit, out / "random"),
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


def _left_by_random_tries(plan: TextPlan, audit: TextAudit, out: Path) -> list[float]:
    """Return the accuracy after one random try and after ten, on the audit's own texts."""
    policy = load_policy(policy_folder(audit.folder, "blind")).policy
    attack = Blindfolded(_RandomAttacker(GuidedLearner(plan.transformations).adopt(policy)))
    settings = replace(plan.settings, budget=LABELS_TRIES)
    parser = AnswerParser(plan.target, plan.decision.labels, settings)
    oracle = Oracle(parser, out / "answers.jsonl")
    context = AttackContext(oracle, plan.decision, plan.constraints, settings, plan.target.flags)
    shared = ChunkContext({"random": attack}, context, Confirmation(oracle, plan.decision))
    taken = {example.row for example in audit.examples}
    rows = [row for row in plan.rows_to_attack if row.number in taken]
    with (
        silent("random", len(rows)) as advance,
        Runner("leading", shared, Ledger(settings, len(rows)), ExampleLog(out), advance) as runner,
    ):
        examples = runner.run(context.score(rows), LABELS_TRIES)
    costs = [example.queries for example in examples if example.status == "success"]
    right = sum(example.status != "skipped" for example in examples)
    return [
        (right - sum(cost <= tries for cost in costs)) / len(examples)
        for tries in (1, LABELS_TRIES)
    ]


def tables(results: Results) -> dict[str, Table]:
    return {"attackers": _beside_random(results), "queries": _queries(results)}


def _beside_random(results: Results) -> Table:
    yield [
        "Model",
        "Untouched",
        "One random try",
        "`blind`",
        "Ten random tries",
        "`labels`",
        "`scores`",
    ]
    for name, cell in results.items():
        left, (one, ten) = cell["left"], cell["random"]
        shares = cell["untouched"], one, left["blind"], ten, left["labels"], left["scores"]
        yield [name, *(f"{share:.1%}" for share in shares)]


def _queries(results: Results) -> Table:
    yield ["Model", "Queries", "Of those, for learning", "Worst case"]
    for name, cell in results.items():
        counts = (f"{cell[key]:,}" for key in ("queries", "learning"))
        yield [name, *counts, f"{cell['left']['scores']:.1%}"]
