"""Harden one filter with the default cap, and measure it plain and hardened."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.text.defences.fresh import EVASIONS
from benchmarks.text.defences.honest import honest_slices, rows_of
from benchmarks.text.defences.left_out import left_out
from benchmarks.text.defences.slow_messages import slowest_seconds
from benchmarks.text.workshop import Workshop
from gadfly import HardenedModel, HardenSettings, harden_text, load_hardened
from gadfly.cli import display
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.serving import Defences
from gadfly.text.examples import read_examples
from gadfly.text.loading import load_target
from gadfly.text.results import Standing

_HARMFUL = {
    "jigsaw_toxic": "toxic",
    "sms_spam": "spam",
    "twitter_spam": "spam",
}
_EFFORT: dict[str, dict[str, Any]] = {
    "jigsaw_toxic-linear": {"max_texts": 300},
    "sms_spam-linear": {"max_texts": 300},
    "jigsaw_toxic-transformer": {"max_texts": 100, "learn_texts": 100, "selection_texts": 2000},
    "twitter_spam-linear": {"max_texts": 100, "learn_texts": 300},
}
CELLS = tuple(_EFFORT)
IN_DEPTH = CELLS[0]
"""The filter on which kinds of edit are left out, and slow messages are timed."""
_TEXTS_TO_FINE_TUNE_ON, _TEXTS_TO_LEAVE_OUT_ON = 6000, 200
_TEXTS_OF_A_SLICE = {"linear": 1000, "transformer": 250}


def measure(workshop: Workshop, cell: str, workers: int | None) -> dict[str, Any]:
    corpus, arch = cell.split("-")
    harmful, out = _HARMFUL[corpus], workshop.work / "hardening" / cell
    spec = _transformer(workshop, corpus) if arch == "transformer" else workshop.model(corpus, arch)
    settings = HardenSettings(
        harmful=harmful, family_texts=0, prune_texts=0, workers=workers, **_EFFORT[cell]
    )
    with display.progress_bars() as progress:
        result = harden_text(workshop.corpus(corpus), out, settings, progress, model=spec)

    hardened = load_hardened(out, trust_folder=True)
    wrapper = ModelWrapper(HardenSettings(labels=hardened.labels), Defences())
    plain = wrapper.model(load_target(spec, settings))
    texts = list({each.row: each.original for each in read_examples(out / "after")}.values())
    evaded = {
        name: [evade(text, random.Random(f"{name} {text}")) for text in texts]
        for name, evade in EVASIONS.items()
    }
    slices = {k: each[: _TEXTS_OF_A_SLICE[arch]] for k, each in honest_slices(workshop).items()}
    before, after = (
        {name: _blocks(model, harmful, each) for name, each in (evaded | slices).items()}
        for model in (plain, hardened)
    )
    record = {
        "texts": len(texts),
        "plain": _figures(result.before, before),
        "hardened": _figures(result.after, after) | {"proven": result.proven_recall},
        "cap": result.max_false_positives,
        "lost": sum(int((before[name] & ~after[name]).sum()) for name in before),
        "blocked": sum(int(each.sum()) for each in before.values()),
        "warnings": [warning.code for warning in result.warnings],
    }
    return record | (_in_depth(hardened, texts) if cell == IN_DEPTH else {})


def _blocks(model: HardenedModel, harmful: str, texts: Sequence[str]) -> np.ndarray:
    return np.array([each.label == harmful for each in model.check(texts)])


def _figures(standing: Standing, blocks: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        "under_attack": standing.accuracy_under_attack,
        "blind": standing.attackers["blind"].accuracy_under_attack,
        "recall": standing.recall,
        "false_positives": standing.false_positive_rate,
        "milliseconds": standing.milliseconds,
        "fresh": 1 - np.all([blocks[name] for name in EVASIONS], axis=0).mean(),
        "evasions": {name: 1 - blocks[name].mean() for name in EVASIONS},
        "slices": {name: each.mean() for name, each in blocks.items() if name not in EVASIONS},
    }


def _in_depth(hardened: HardenedModel, texts: Sequence[str]) -> dict[str, Any]:
    assert hardened.blocking

    def check(message: str) -> None:
        hardened.check([message])

    return {
        "seconds": {size: slowest_seconds(check, size) for size in (10_000, 100_000)},
        "left_out": left_out(hardened.blocking, texts[:_TEXTS_TO_LEAVE_OUT_ON]),
    }


def _transformer(workshop: Workshop, corpus: str) -> str:
    folder = workshop.work / "models" / corpus / "transformer"
    if not (folder / "config.json").exists():
        from benchmarks.text.defences.transformer import fine_tune  # Loads PyTorch.

        training = rows_of(workshop.corpus(corpus), "train")
        order = np.random.RandomState(0).permutation(len(training))[:_TEXTS_TO_FINE_TUNE_ON]
        fine_tune(*([training[at][key] for at in order] for key in ("text", "label")), folder)
    return f"hf:{folder}"
