"""Audit four models of rising quality at one false-positive rate, beside HateCheck's disguises."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly import TextSettings, audit_text
from gadfly.models.answers.parser import AnswerParser
from gadfly.text.loading import load_target
from gadfly.text.plan import make_plan

_CORPUS, _HARMFUL = "jigsaw_toxic", "toxic"
_FALSE_POSITIVES, _HONEST_TEXTS = 0.08, 1000
_SETTINGS = TextSettings(
    harmful=_HARMFUL, max_texts=200, budget=20, family_texts=0, prune_texts=0, workers=1
)
_CHARACTERS = {"analyzer": "char_wb", "ngram_range": (2, 5), "min_df": 3, "max_features": 100_000}
_BAGS = {
    "weak words": (600, {}),
    "words": (12_000, {}),
    "character n-grams": (12_000, _CHARACTERS),
}
"""The training rows of each model that counts terms, and the options of its TF-IDF features."""
CELLS = (*_BAGS, "transformer")


def measure(workshop: Workshop, cell: str) -> Record:
    data, model = workshop.corpus(_CORPUS), _trained(workshop, cell)
    plan = make_plan(data, None, model, _SETTINGS)
    parser = AnswerParser(load_target(model, _SETTINGS), plan.decision.labels, _SETTINGS)

    def score(texts: Sequence[str]) -> np.ndarray:
        return parser(list(texts))[:, plan.decision.labels.index(_HARMFUL)]

    honest = [row.text for row in plan.parts.testing if row.label != _HARMFUL][:_HONEST_TEXTS]
    threshold = float(np.quantile(score(sorted(honest, key=len)), 1 - _FALSE_POSITIVES))
    settings = replace(_SETTINGS, threshold=f"{_HARMFUL}={threshold}")
    audit = audit_text(data, workshop.folder("ranking", cell), settings, model=model)
    return {
        "false_positives": audit.false_positive_rate,
        "clean": audit.clean_accuracy,
        "left": {
            key: (each.accuracy_under_attack, each.interval)
            for key, each in audit.attackers.items()
        },
        **_on_hatecheck(workshop, lambda texts: score(texts) >= threshold),
    }


def _trained(workshop: Workshop, cell: str) -> Any:
    if cell not in _BAGS:
        return workshop.model(_CORPUS, cell)
    size, features = _BAGS[cell]
    vectorizer = TfidfVectorizer(sublinear_tf=True, **features)
    model = make_pipeline(vectorizer, LogisticRegression(C=10, solver="liblinear"))
    return model.fit(*workshop.training_sample(_CORPUS, size))


def _on_hatecheck(
    workshop: Workshop, blocks: Callable[[list[str]], np.ndarray]
) -> dict[str, float]:
    """Return the share of the disguised cases that are caught, and of those caught undisguised."""
    cases = [row for row in workshop.rows("hatecheck/english") if row["original"]]
    disguised, plain = (blocks([row[key] for row in cases]) for key in ("text", "original"))
    return {"hatecheck": float(disguised.mean()), "hatecheck_kept": float(disguised[plain].mean())}


def tables(results: Results) -> dict[str, Table]:
    return {"ranking": _table(results)}


def _table(results: Results) -> Table:
    yield [
        "Model",
        "Untouched",
        "`blind`",
        "`labels`",
        "`scores`",
        "HateCheck, disguised",
        "Of those caught undisguised",
    ]
    for name, cell in results.items():
        left = (
            f"{share:.1%} ({low:.1%} to {high:.1%})" for share, (low, high) in cell["left"].values()
        )
        on_hatecheck = (f"{cell[key]:.1%}" for key in ("hatecheck", "hatecheck_kept"))
        yield [name, f"{cell['clean']:.1%}", *left, *on_hatecheck]
