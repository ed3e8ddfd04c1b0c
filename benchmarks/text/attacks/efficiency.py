"""What learning buys in queries: guided beside the baselines and its own ablations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.text.attacks.ridge import RidgeRanking
from benchmarks.text.workshop import NO_BUDGET, Rerun, Workshop, papers_edits
from gadfly import TextSettings, audit_text
from gadfly.core.files import JsonLines
from gadfly.models.oracle import Meter
from gadfly.text.attacks.base import Attack, TrainingData
from gadfly.text.results import Example

RESULTS = "efficiency.jsonl"
SMALL_BUDGET = 10
SEEDS = (0, 1, 2)
BASELINES = ("greedy", "random", "textfooler", "textbugger")


class Cell(NamedTuple):
    corpus: str
    model: str
    limits: str = "default"

    def settings(self, seed: int) -> TextSettings:
        usual = papers_edits(
            attack=("guided", *BASELINES),
            budget=NO_BUDGET,
            max_texts=300,
            limits=self.limits,
            seed=seed,
        )
        if self.model != "distilbert":
            return usual
        return replace(
            usual, attack=usual.attack[:3], budget=SMALL_BUDGET, max_texts=100, learn_texts=2000
        )

    def run_name(self, seed: int) -> str:
        return "-".join([*self, str(seed)])


CELLS = (
    *(
        Cell(corpus, model)
        for corpus in ("rt_polarity", "jigsaw_toxic", "yelp_polarity")
        for model in ("linear", "wordcnn")
    ),
    Cell("rt_polarity", "linear", "open"),
    Cell("rt_polarity", "distilbert"),
)


def run_missing(workshop: Workshop, models: tuple[str, ...]) -> Iterator[str]:
    log = JsonLines(workshop.results / RESULTS)
    for seed in SEEDS:
        for cell in CELLS:
            key = {**cell._asdict(), "seed": seed}
            if cell.model in models and not any(key.items() <= line.items() for line in log):
                log.append(key | _measure(cell, seed, workshop))
                yield cell.run_name(seed)


def _measure(cell: Cell, seed: int, workshop: Workshop) -> dict[str, Any]:
    data, model = workshop.corpus(cell.corpus), workshop.model(cell.corpus, cell.model)
    settings, run = cell.settings(seed), workshop.work / "efficiency" / cell.run_name(seed)
    audit = audit_text(data, run, settings, model=model)

    rerun = Rerun(data, model, settings, run)
    learner = rerun.plan.learners["guided"]
    no_training_data = TrainingData(
        [], rerun.context, Meter(rerun.context.oracle), np.random.default_rng(seed)
    )
    others: dict[str, Attack] = {
        "ridge": RidgeRanking(
            rerun.context.score(rerun.plan.training_rows(learner)), learner.transformations
        ),
        "no learning": learner.adopt(learner.learn(no_training_data)),
    }
    examples = audit.examples
    examples += rerun.attack(others, rerun.plan.parts.testing, SMALL_BUDGET, "others")
    return {
        "texts": audit.attacks["guided"].attacked,
        "learning_queries": audit.attacks["guided"].learning_queries,
        "attacks": {
            name: _counts([example for example in examples if example.attack == name])
            for name in (*settings.attacks, *others)
        },
    }


def _counts(examples: list[Example]) -> dict[str, int]:
    """A search does not know its budget, so a small budget gives a prefix of a large one."""
    wins = [example for example in examples if example.status == "success"]
    return {
        "succeeded": len(wins),
        "queries": sum(example.queries for example in examples),
        "succeeded_at_once": sum(win.queries == 1 for win in wins),
        "succeeded_soon": sum(win.queries <= SMALL_BUDGET for win in wins),
        "queries_soon": sum(min(example.queries, SMALL_BUDGET) for example in examples),
    }
