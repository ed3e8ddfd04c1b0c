"""Reasons not to believe a result. A wrong set-up looks just like a robust model."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from gadfly.schema.text_results import Example
from gadfly.text.language import spelling
from gadfly.text.run.gate import Coverage
from gadfly.text.transformations.words import lower_words

Decisions = Sequence[tuple[str, str]]
"""For each text: its label, and the model's decision."""

CONSTANT = "The model gave the same answer to every text. Check that it reads its input."
RANDOM = (
    "The model gives different answers to the same text, so a flip may be chance. "
    "Turn off its dropout or sampling; if it is quantised, add --batch-size 1."
)
_FEWEST_TO_JUDGE = 10
_FEWEST_FOR_CHANCE = 30
_FEWEST_OTHER_DECISIONS = 3
_LEAD_OVER_CHANCE = 0.08
_GAIN_BY_REORDERING = 0.4
_LANGUAGE_SAMPLE = 200


def doubts_about_model(
    decisions: Decisions, labels: tuple[str, ...], by_name: bool = False
) -> Iterator[str]:
    if reason := wrong_order(decisions, labels, by_name):
        yield reason
    elif len(decisions) >= _FEWEST_FOR_CHANCE and len({label for label, _ in decisions}) > 1:
        recalls = _recalls(decisions, labels)
        accuracy, classes = np.trace(recalls) / recalls.sum(), round(recalls.sum())
        if accuracy < 1 / classes + _LEAD_OVER_CHANCE:
            yield (
                f"The model's balanced accuracy on {len(decisions):,} texts is {accuracy:.0%}, "
                "which is near chance. Check that the model and the data belong together, "
                "and any --threshold."
            )


def one_decision(decisions: Decisions, examples: Sequence[Example]) -> Iterator[str]:
    """With no labels, or texts of one class, a model that always decides alike is never wrong."""
    decided = Counter(decided for _, decided in decisions)
    decided.update({e.row: e.adversarial_label or "" for e in examples if e.adversarial}.values())
    if len(decisions) >= _FEWEST_FOR_CHANCE:
        [(usual, count)] = decided.most_common(1)
        if decided.total() - count < _FEWEST_OTHER_DECISIONS:
            yield (
                f"The model decides {usual!r} for nearly every text, edited or not, so nothing "
                "shows that it tells the classes apart. Add texts of another class, and check any "
                "--threshold."
            )


def clean_accuracy_by_class(decisions: Decisions) -> dict[str, float]:
    texts = Counter(label for label, _ in decisions)
    right = Counter(label for label, decided in decisions if label == decided)
    return {label: right[label] / texts[label] for label in sorted(texts)}


def wrong_order(decisions: Decisions, labels: tuple[str, ...], by_name: bool) -> str | None:
    """Classes that were matched `by_name` cannot be put in another order with --labels."""
    if len(decisions) < _FEWEST_TO_JUDGE:
        return None
    recalls = _recalls(decisions, labels)
    columns, order = linear_sum_assignment(recalls.T, maximize=True)
    accuracy, reordered = (sum(recalls[rows, columns]) / recalls.sum() for rows in (columns, order))
    if reordered - accuracy <= _GAIN_BY_REORDERING:
        return None
    flag = _labels_flag([labels[index] for index in order])
    return (
        f"The model's classes seem to be in another order: its balanced accuracy is "
        f"{accuracy:.0%}, and would be {reordered:.0%} with "
        + ("the names exchanged, in the data or in the model." if by_name else f"{flag}.")
    )


def _labels_flag(labels: list[str]) -> str:
    """As a shell takes it."""
    is_listable = all("," not in label and label == label.strip() for label in labels)
    values = [",".join(labels)] if is_listable else labels
    return " ".join(f"--labels{'=' if v[:1] == '-' else ' '}{shlex.quote(v)}" for v in values)


def _recalls(decisions: Decisions, labels: tuple[str, ...]) -> np.ndarray:
    """[true class, decided class], each row adding up to 1 if its class occurs."""
    confusion = np.zeros((len(labels), len(labels)))
    for label, decided in decisions:
        confusion[labels.index(label), labels.index(decided)] += 1
    return confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)


def doubts_about_attacks(coverage: Coverage, attacked: int, budget: int) -> Iterator[str]:
    if not coverage.texts or budget == 0:
        yield "No edit could be tried. Raise --budget or --max-queries."
    elif not attacked:
        yield "The model got every text wrong before any edit. Check --labels and the data."
    elif coverage.untested > attacked / 2:
        yield (
            f"The attacks found no usable edit in {coverage.untested} of {attacked} texts, "
            "which says nothing of the model. Try other attacks or --limits."
        )
    elif coverage.only_probed > attacked / 2:
        yield (
            f"On {coverage.only_probed} of {attacked} texts, the budget ran out before any edit "
            f"was tried. Raise --budget to {4 * budget}."
        )


def looks_english(texts: Sequence[str]) -> bool:
    words = [word for text in texts[:_LANGUAGE_SAMPLE] for word in lower_words(text)[:50]]
    return sum(map(spelling.is_misspelt, words)) <= 0.4 * len(words)
