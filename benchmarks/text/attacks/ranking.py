"""Audit four models of rising quality at one false-positive rate, beside HateCheck's disguises."""

import csv
import gzip
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks import pages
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
MODELS: dict[str, tuple[int, dict[str, Any] | None]] = {
    "weak words": (600, {}),
    "words": (12_000, {}),
    "character n-grams": (12_000, _CHARACTERS),
    "transformer": (6000, None),
}
"""The training rows of each model, and the options of its TF-IDF features if it has those."""


def measure(name: str, workshop: Workshop) -> dict[str, Any]:
    data, model = workshop.corpus(_CORPUS), _trained(name, workshop)
    plan = make_plan(data, None, model, _SETTINGS)
    parser = AnswerParser(load_target(model, _SETTINGS), plan.decision.labels, _SETTINGS)

    def score(texts: Sequence[str]) -> np.ndarray:
        return parser(list(texts))[:, plan.decision.labels.index(_HARMFUL)]

    honest = [row.text for row in plan.parts.testing if row.label != _HARMFUL][:_HONEST_TEXTS]
    threshold = float(np.quantile(score(sorted(honest, key=len)), 1 - _FALSE_POSITIVES))
    shutil.rmtree(out := workshop.work / "ranking" / name, ignore_errors=True)
    settings = replace(_SETTINGS, threshold=f"{_HARMFUL}={threshold}")
    audit = audit_text(data, out, settings, model=model)
    return {
        "model": name,
        "false_positives": audit.false_positive_rate,
        "clean": audit.clean_accuracy,
        "left": {
            key: (each.accuracy_under_attack, each.interval)
            for key, each in audit.attackers.items()
        },
        **_on_hatecheck(workshop, lambda texts: score(texts) >= threshold),
    }


def _trained(name: str, workshop: Workshop) -> Any:
    count, features = MODELS[name]
    training = [row for row in _rows(workshop.corpus(_CORPUS)) if row["split"] == "train"]
    order = np.random.RandomState(0).permutation(len(training))[:count]
    texts, labels = ([training[at][key] for at in order] for key in ("text", "label"))
    if features is not None:
        vectorizer = TfidfVectorizer(sublinear_tf=True, **features)
        return make_pipeline(vectorizer, LogisticRegression(C=10, solver="liblinear")).fit(
            texts, labels
        )
    folder = workshop.work / "models" / _CORPUS / "transformer"
    if not (folder / "config.json").exists():
        from benchmarks.text.defences.transformer import fine_tune  # Loads PyTorch.

        fine_tune(texts, labels, folder)
    return f"hf:{folder}"


def _on_hatecheck(
    workshop: Workshop, blocks: Callable[[list[str]], np.ndarray]
) -> dict[str, float]:
    """Return the share of the disguised cases that are caught, and of those caught undisguised."""
    cases = [row for row in _rows(workshop.corpus("hatecheck/english")) if row["original"]]
    disguised, plain = (blocks([row[key] for row in cases]) for key in ("text", "original"))
    return {"hatecheck": float(disguised.mean()), "hatecheck_kept": float(disguised[plain].mean())}


def _rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def table(lines: list[dict[str, Any]]) -> pages.Table:
    yield [
        "Model",
        "Untouched",
        "`blind`",
        "`labels`",
        "`scores`",
        "HateCheck, disguised",
        "Of those caught undisguised",
    ]
    for line in lines:
        left = (
            f"{share:.1%} ({low:.1%} to {high:.1%})" for share, (low, high) in line["left"].values()
        )
        on_hatecheck = (f"{line[key]:.1%}" for key in ("hatecheck", "hatecheck_kept"))
        yield [line["model"], f"{line['clean']:.1%}", *left, *on_hatecheck]
