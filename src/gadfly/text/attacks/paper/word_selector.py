"""The word selector: which words the agent may edit, and where they stand."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice
from math import inf

import numpy as np

from gadfly.core.strings import stop_words
from gadfly.text.attacks.base import AttackContext, Case
from gadfly.text.attacks.greedy import deletion
from gadfly.text.transformations.edit import apply_edits

MOST_HOLDERS = 3
"""A word's importance is measured on at most this many of the texts that hold it."""

Places = dict[int, list[int]]
"""The positions at which a word may be edited, by the index of each text that holds it."""


def word_places(case: Case) -> dict[str, list[int]]:
    places = defaultdict(list)
    for position, word in case.document.editable.items():
        places[word.lower()].append(position)
    return places


def word_map(cases: Sequence[Case]) -> dict[str, Places]:
    """Return the paper's C_map, which gives the places of each lower-case word."""
    places: dict[str, Places] = defaultdict(dict)
    for index, case in enumerate(cases):
        for word, positions in word_places(case).items():
            places[word][index] = positions
    return dict(places)


def commonest_words(places: dict[str, Places]) -> list[str]:
    content = [word for word in places if word not in stop_words()]
    return sorted(content, key=lambda word: (-len(places[word]), word))


def importance(with_word: np.ndarray, without_word: np.ndarray) -> float:
    """Return Equation 1, the mean of |F(E) - F(E - w)| / F(E) over the texts that hold a word."""
    return float(np.mean(np.abs(with_word - without_word) / with_word))


def measure_importance(
    words: Sequence[str],
    places: dict[str, Places],
    cases: Sequence[Case],
    context: AttackContext,
    queries: float = inf,
) -> dict[str, float]:
    """Measure as many of the words as the queries pay for, each on a few of its texts."""
    holders = [list(islice(places[word], MOST_HOLDERS)) for word in words]
    affordable = sum(cost <= queries for cost in accumulate(map(len, holders)))
    chosen = dict(zip(words[:affordable], holders, strict=False))
    texts = [
        (case := cases[at], apply_edits(case.row.text, deletion(case.document, places[word][at])))
        for word, uses in chosen.items()
        for at in uses
    ]
    answers = iter(context.ask(texts))
    return {
        word: importance(
            np.array([cases[at].confidence(cases[at].original) for at in uses]),
            np.array([cases[at].confidence(next(answers)) for at in uses]),
        )
        for word, uses in chosen.items()
    }
