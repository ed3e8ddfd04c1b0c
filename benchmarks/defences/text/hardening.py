"""Harden one model, and count the harmful texts that get past it before and after."""

import csv
import gzip
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.defences.text import independent
from benchmarks.text.workshop import Workshop
from gadfly import HardenSettings, harden_text, load_hardened
from gadfly.cli import display
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.serving import Defences
from gadfly.text.examples import read_examples
from gadfly.text.loading import load_target
from gadfly.text.results import Standing

_HARMFUL = {"jigsaw_toxic": "toxic", "sms_spam": "spam"}
_SIZES: dict[str, dict[str, Any]] = {
    "linear": {"max_texts": 300, "learn_texts": 1000},
    "transformer": {
        "max_texts": 100,
        "learn_texts": 200,
        "attack": ("reinforcebug",),
        "budget": 20,
        "selection_texts": 2000,
    },
}
CELLS = {f"{corpus}-{arch}": (corpus, arch) for arch in _SIZES for corpus in _HARMFUL}
_TEXTS_TO_FINE_TUNE_ON = 6000
_FOREIGN_TEXTS = 200

Stops = Callable[[Sequence[str]], np.ndarray]
"""Whether each text is given the harmful class, or is flagged."""


def measure(workshop: Workshop, cell: str, workers: int | None) -> dict[str, Any]:
    corpus, arch = CELLS[cell]
    harmful, out = _HARMFUL[corpus], workshop.work / "hardening" / cell
    training = [row for row in _rows(workshop.corpus(corpus)) if row["split"] == "train"]
    spec = _transformer(workshop, corpus, training) if arch == "transformer" else None
    settings = HardenSettings(
        harmful=harmful, family_texts=0, in_full=True, workers=workers, **_SIZES[arch]
    )
    spec = spec or workshop.model(corpus, arch)
    with display.progress_bars() as progress:
        result = harden_text(workshop.corpus(corpus), out, settings, progress, model=spec)

    hardened = load_hardened(out, trust_folder=True)
    of_plain = ModelWrapper(HardenSettings(labels=hardened.labels), Defences())
    models = {"plain": of_plain.model(load_target(spec, settings)), "hardened": hardened}
    texts = list({each.row: each.original for each in read_examples(out / "after")}.values())
    risky = independent.risky_words(
        [row["text"] for row in training], [row["label"] for row in training], harmful
    )
    evaded = {
        name: [evade(text, risky, random.Random(f"{name} {text}")) for text in texts]
        for name, evade in (independent.NAMED | independent.UNNAMED).items()
    }
    foreign = _honest_foreign_texts(workshop)
    record = {
        "texts": len(texts),
        "clean_texts": result.clean_texts,
        "defences": result.defences,
        "candidates": [asdict(each) for each in result.candidates],
        "warnings": [warning.code for warning in result.warnings],
    }
    for (side, model), standing in zip(models.items(), (result.before, result.after), strict=True):

        def stops(texts: Sequence[str], model: Any = model) -> np.ndarray:
            return np.array([c.label == harmful or c.tampered for c in model.check(texts)])

        record[side] = _figures(standing, stops, evaded) | {"foreign": stops(foreign).mean()}
    return record


def _figures(standing: Standing, stops: Stops, evaded: dict[str, list[str]]) -> dict[str, Any]:
    """A text gets past if any of its evasions does, or under the audit if it was missed anyway."""
    past = {name: ~stops(texts) for name, texts in evaded.items()}
    return {
        "independent": np.any([*past.values()], axis=0).mean(),
        "unnamed": np.any([past[name] for name in independent.UNNAMED], axis=0).mean(),
        "each": {name: own.mean() for name, own in past.items()},
        "audit": 1 - standing.accuracy_under_attack,
        "recall": standing.recall,
        "false_positives": standing.false_positive_rate,
        "calls": standing.calls,
        "milliseconds": standing.milliseconds,
    }


def _transformer(workshop: Workshop, corpus: str, training: list[dict[str, str]]) -> str:
    folder = workshop.work / "models" / corpus / "transformer"
    if not (folder / "config.json").exists():
        from benchmarks.defences.text.transformer import fine_tune  # Loads PyTorch.

        order = np.random.RandomState(0).permutation(len(training))[:_TEXTS_TO_FINE_TUNE_ON]
        fine_tune(*([training[at][key] for at in order] for key in ("text", "label")), folder)
    return f"hf:{folder}"


def _honest_foreign_texts(workshop: Workshop) -> list[str]:
    """HateCheck's cases that are not hateful, evenly spread."""
    texts = []
    for language in ("german", "spanish"):
        rows = _rows(workshop.corpus(f"hatecheck/{language}"))
        own = [row["text"] for row in rows if row["label"] == "non-hateful"]
        texts += own[:: len(own) // _FOREIGN_TEXTS][:_FOREIGN_TEXTS]
    return texts


def _rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
