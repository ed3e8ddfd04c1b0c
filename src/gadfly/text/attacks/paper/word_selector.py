"""The word selector: which words the agent may edit, and where they stand."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gadfly.text.attacks.base import AttackContext, Case
from gadfly.text.attacks.greedy import deletion
from gadfly.text.language.shortcuts import stop_words
from gadfly.text.transformations.edit import apply_edits

Places = dict[int, list[int]]
"""For one word: the index of each text that holds it, and its editable positions there."""


def word_map(cases: Sequence[Case]) -> dict[str, Places]:
    """The paper's C_map, from each lower-case word to its places."""
    places: dict[str, Places] = defaultdict(dict)
    for index, case in enumerate(cases):
        for position, word in case.document.editable.items():
            places[word.lower()].setdefault(index, []).append(position)
    return dict(places)


def commonest_words(places: dict[str, Places]) -> list[str]:
    content = [word for word in places if word not in stop_words()]
    return sorted(content, key=lambda word: (-len(places[word]), word))


def importance(with_word: np.ndarray, without_word: np.ndarray) -> float:
    """Equation 1: the mean, over the texts that hold the word, of |F(E) - F(E - w)| / F(E)."""
    return float(np.mean(np.abs(with_word - without_word) / with_word))


def measure_importance(
    words: Sequence[str], places: dict[str, Places], cases: Sequence[Case], context: AttackContext
) -> dict[str, float]:
    texts = [
        (case := cases[index], apply_edits(case.row.text, deletion(case.document, positions)))
        for word in words
        for index, positions in places[word].items()
    ]
    answers = iter(context.ask(texts))
    measured = {}
    for word in words:
        holders = [cases[index] for index in places[word]]
        measured[word] = importance(
            np.array([case.confidence(case.original) for case in holders]),
            np.array([case.confidence(next(answers)) for case in holders]),
        )
    return measured
