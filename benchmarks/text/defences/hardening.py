"""Harden a filter, and measure it before and after: under an audit, and under unseen evasions."""

import random
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.pages import Table
from benchmarks.text.defences.fresh import EVASIONS
from benchmarks.text.defences.honest import honest_slices
from benchmarks.text.defences.slow_messages import LENGTHS, slowest_seconds
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import HardenedModel, HardenSettings, harden_text, load_hardened
from gadfly.cli import display
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.serving import Defences
from gadfly.text.examples import read_examples
from gadfly.text.loading import load_target
from gadfly.text.results import Standing

CELLS = {
    "twitter_spam, linear": {"max_texts": 300},
    "enron_spam, linear": {"max_texts": 200},
    "jigsaw_toxic, linear": {"max_texts": 300},
    "sms_spam, linear": {"max_texts": 300},
    "jigsaw_toxic, transformer": {"max_texts": 100, "learn_texts": 100, "selection_texts": 2000},
}
_TIMED_CELL = "jigsaw_toxic, linear"
_TEXTS_OF_A_SLICE = {"linear": 1000, "transformer": 250}
_SIDES = ("plain", "hardened")
_ROWS = {
    "Recall in the worst case": "under_attack",
    "Recall after one blind try": "blind",
    "Recall, untouched": "recall",
    "False positives": "false_positives",
}


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind = cell.split(", ")
    harmful, out = HARMFUL[corpus], workshop.folder("hardening", cell)
    spec = workshop.model(corpus, kind)
    settings = HardenSettings(
        harmful=harmful, family_texts=0, prune_texts=0, workers=1, **CELLS[cell]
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
    slices = {k: each[: _TEXTS_OF_A_SLICE[kind]] for k, each in honest_slices(workshop).items()}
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
    if cell == _TIMED_CELL:
        seconds = (slowest_seconds(lambda text: hardened.check([text]), n) for n in LENGTHS)
        record["slowest_seconds"] = list(seconds)
    return record


def _blocks(model: HardenedModel, harmful: str, texts: Sequence[str]) -> np.ndarray:
    return np.array([each.label == harmful for each in model.check(texts)])


def _figures(standing: Standing, blocks: dict[str, np.ndarray]) -> Record:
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


def tables(results: Results) -> dict[str, Table]:
    made = {
        "hardening": _hardening(results),
        "fresh": _fresh(results),
        "slices": _by_name(results, "slices", "Added false positives, in points", _added),
    }
    return made | ({"slow": _slow(results[_TIMED_CELL])} if _TIMED_CELL in results else {})


def _change(plain: float, hardened: float) -> str:
    return f"{plain:.1%} to {hardened:.1%}"


def _added(plain: float, hardened: float) -> str:
    return f"{100 * (hardened - plain):.1f}"


def _row(results: Results, title: str, key: str) -> list[str]:
    return [title, *(_change(*(cell[side][key] for side in _SIDES)) for cell in results.values())]


def _hardening(results: Results) -> Table:
    cells = results.values()
    yield ["Plain, then hardened", *results]
    yield ["Harmful texts in the audit", *(str(cell["texts"]) for cell in cells)]
    yield ["Proven recall", *(f"{cell['hardened']['proven']:.1%}" for cell in cells)]
    yield from (_row(results, title, key) for title, key in _ROWS.items())
    yield ["Blocks that were lost", *(f"{cell['lost']} of {cell['blocked']:,}" for cell in cells)]
    times = ([f"{cell[side]['milliseconds']:.1f}" for side in _SIDES] for cell in cells)
    yield ["Milliseconds for a text", *map(" to ".join, times)]


def _fresh(results: Results) -> Table:
    yield from _by_name(results, "evasions", "Texts that get past, plain then hardened", _change)
    yield _row(results, "Any of the ten", "fresh")


def _by_name(results: Results, key: str, title: str, shown: Callable[[float, float], str]) -> Table:
    cells = list(results.values())
    yield [title, *results]
    for name in cells[0]["plain"][key]:
        yield [name, *(shown(*(cell[side][key][name] for side in _SIDES)) for cell in cells)]


def _slow(cell: Record) -> Table:
    yield ["Characters", "Seconds for the slowest message"]
    for length, seconds in zip(LENGTHS, cell["slowest_seconds"], strict=True):
        yield [f"{length:,}", f"{seconds:.2f}"]
