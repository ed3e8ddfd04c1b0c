"""Divide and order rows so that every part, and every prefix, holds all classes."""

from collections import defaultdict
from collections.abc import Sequence

from gadfly.jobs.seeds import keyed_rng
from gadfly.text.data.corpus import Row


def interleaved(rows: Sequence[Row], seed: int, purpose: str) -> list[Row]:
    """Shuffled: one row of each class first, then the classes in their proportions."""
    keyed = [
        (index / len(members), row)
        for members in _shuffled_classes(rows, seed, purpose)
        for index, row in enumerate(members)
    ]
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def divide(
    rows: Sequence[Row], share: float, seed: int, purpose: str
) -> tuple[list[Row], list[Row]]:
    """`share` of each class, rounded down, and the rest."""
    first: list[Row] = []
    rest: list[Row] = []
    for members in _shuffled_classes(rows, seed, purpose):
        count = int(share * len(members) + 1e-9)
        first += members[:count]
        rest += members[count:]
    return sorted(first), sorted(rest)


def _shuffled_classes(rows: Sequence[Row], seed: int, purpose: str) -> list[list[Row]]:
    classes = defaultdict(list)
    for row in rows:
        classes[row.label].append(row)
    return [
        [members[index] for index in keyed_rng(seed, purpose, label).permutation(len(members))]
        for label, members in sorted(classes.items())
    ]
