"""Reasons not to believe a result. A wrong set-up looks just like a robust model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from gadfly.text.edits.words import lower_words
from gadfly.text.language import spelling
from gadfly.text.run.examples import Example

Decisions = Sequence[tuple[str, str]]
"""For each text: its label, and the model's decision."""

CONSTANT = "The model gave the same answer to every text. Check that it reads its input."
RANDOM = (
    "The model gives different answers to the same text, so a flip may be chance. "
    "Turn off its dropout or sampling."
)
_FEWEST_TO_JUDGE = 10
_FEWEST_FOR_CHANCE = 30
_LEAD_OVER_CHANCE = 0.08
_GAIN_BY_REORDERING = 0.4
_LANGUAGE_SAMPLE = 200


def doubts_about_model(decisions: Decisions, labels: tuple[str, ...]) -> Iterator[str]:
    if reason := wrong_order(decisions, labels):
        yield reason
    elif len(decisions) >= _FEWEST_FOR_CHANCE and len({label for label, _ in decisions}) > 1:
        recalls = _recalls(decisions, labels)
        accuracy = np.trace(recalls) / recalls.sum()
        if accuracy < 1 / len(labels) + _LEAD_OVER_CHANCE:
            yield (
                f"The model's balanced accuracy on {len(decisions):,} texts is {accuracy:.0%}, "
                "which is near chance. Check that the model and the data belong together."
            )


def wrong_order(decisions: Decisions, labels: tuple[str, ...]) -> str | None:
    if len(decisions) < _FEWEST_TO_JUDGE:
        return None
    recalls = _recalls(decisions, labels)
    columns, order = linear_sum_assignment(recalls.T, maximize=True)
    accuracy, reordered = (sum(recalls[rows, columns]) / recalls.sum() for rows in (columns, order))
    if reordered - accuracy <= _GAIN_BY_REORDERING:
        return None
    return (
        f"The model's classes seem to be in another order: its balanced accuracy is "
        f"{accuracy:.0%}, and would be {reordered:.0%} with "
        f"--labels {','.join(labels[index] for index in order)}."
    )


def _recalls(decisions: Decisions, labels: tuple[str, ...]) -> np.ndarray:
    """[true class, decided class], each row adding up to 1 if its class occurs."""
    confusion = np.zeros((len(labels), len(labels)))
    for label, decided in decisions:
        confusion[labels.index(label), labels.index(decided)] += 1
    return confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)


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
