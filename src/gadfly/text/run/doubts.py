"""Reasons not to believe a result. A wrong set-up looks just like a robust model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from gadfly.text.edits.words import lower_words
from gadfly.text.language import spelling
from gadfly.text.run.examples import Example
from gadfly.text.targets.oracle import Oracle

_SAME_ANSWER = 1e-3
_FEWEST_TO_JUDGE = 10
_FEWEST_FOR_CHANCE = 30
_LEAD_OVER_CHANCE = 0.08
_GAIN_BY_REORDERING = 0.25
_LANGUAGE_SAMPLE = 200


def answers_vary(oracle: Oracle, texts: Sequence[str]) -> bool:
    """Costs two queries a text."""
    return bool((np.abs(oracle.ask(texts) - oracle.ask_again(texts)) > _SAME_ANSWER).any())


def doubts_about_model(examples: Sequence[Example], labels: tuple[str, ...]) -> Iterator[str]:
    """From one attack's examples, which hold the model's decision on every original."""
    confusion = np.zeros((len(labels), len(labels)))
    for example in examples:
        confusion[labels.index(example.label), labels.index(example.original_label)] += 1
    present = confusion.sum(axis=1) > 0
    if len(examples) < _FEWEST_TO_JUDGE:
        return
    recalls = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    accuracy = np.diag(recalls)[present].mean()
    columns, order = linear_sum_assignment(recalls.T, maximize=True)
    reordered = recalls[order, columns].sum() / present.sum()
    if reordered - accuracy > _GAIN_BY_REORDERING:
        yield (
            f"The model's classes seem to be in another order: its balanced accuracy is "
            f"{accuracy:.0%}, and would be {reordered:.0%} with "
            f"--labels {','.join(labels[index] for index in order)}."
        )
    elif len(examples) >= _FEWEST_FOR_CHANCE and accuracy < 1 / len(labels) + _LEAD_OVER_CHANCE:
        yield (
            f"The model's balanced accuracy is {accuracy:.0%}, which is near chance. "
            "Check that the model and the data belong together."
        )


def doubts_about_attacks(examples: Sequence[Example], budget: int) -> Iterator[str]:
    queries: dict[int, int] = defaultdict(int)
    for example in examples:
        if example.status != "skipped":
            queries[example.row] += example.queries
    untouched = sum(count == 0 for count in queries.values())
    if not examples or budget == 0:
        yield "No edit could be tried. Raise --budget or --max-queries."
    elif not queries:
        yield "The model got every text wrong before any edit. Check --labels and the data."
    elif untouched > len(queries) / 2:
        yield (
            f"The attacks found no usable edit in {untouched} of {len(queries)} texts, "
            "which says nothing of the model. Try other attacks or --limits."
        )


def looks_english(texts: Sequence[str]) -> bool:
    words = [word for text in texts[:_LANGUAGE_SAMPLE] for word in lower_words(text)[:50]]
    return sum(map(spelling.is_misspelt, words)) <= 0.4 * len(words)
