"""Deals the suppliers into the parts that the partition defence learns from.

A supplier is never in two parts. Which parts there are depends on the suppliers' names and on their
numbers of rows, and on nothing that the rows hold.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.data.logs import Transitions, choices_among

Part = tuple[str, ...]
"""The names of the suppliers whose rows one policy is learned from."""

FEWEST_PARTS, MOST_PARTS = 3, 7
FEWEST_ROWS = 30
_SMALLER_BY = 8
"""A group is very small if the third largest has more than this many times its rows."""


def rows_by_supplier(sources: np.ndarray | None) -> dict[str, int]:
    """Return each supplier's number of rows, from the largest supplier to the smallest."""
    if sources is None:
        return {}
    labels, counts = np.unique(sources, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return dict(zip(map(str, labels[order].tolist()), counts[order].tolist(), strict=True))


def parts_of(rows: Mapping[str, int]) -> list[Part]:
    """Return the parts for suppliers with these numbers of rows.

    The very small groups are pooled into one part. If even that is very small, it is left out,
    since its guesses would count as much as another part's knowledge.
    """
    sizes = _group_sizes(rows)
    third_largest = sorted(sizes.values())[-FEWEST_PARTS:][0]
    least = max(FEWEST_ROWS, third_largest / _SMALLER_BY)
    parts = [group for group, size in sizes.items() if size >= least]
    pool = sorted(name for group in sizes if group not in parts for name in group)
    return [*parts, tuple(pool)] if sum(rows[name] for name in pool) >= least else parts


def require_parts(steps: Transitions) -> list[Part]:
    """Return the parts of these transitions, or raise an error if there are too few."""
    if not (rows := rows_by_supplier(steps.sources)):
        raise InputError(
            "The partition defence learns from each supplier apart, but the logs do not say who "
            "supplied each row. Name that column with --source-column."
        )
    if len(parts := parts_of(rows)) < FEWEST_PARTS:
        raise InputError(
            f"The partition defence needs {FEWEST_PARTS} suppliers, or groups of small ones, with "
            f"at least {FEWEST_ROWS} rows each, so that two can outvote one. These logs have "
            f"{len(parts)}: add another supplier's logs, or leave out the defence."
        )
    if steps.choices and not _share_an_action(parts, steps):
        raise InputError(
            "The partition defence takes only actions that two suppliers have tried, and here each "
            "supplier took actions of its own. Leave out the defence."
        )
    return parts


def parts_beside(supplier: str, rows: Mapping[str, int]) -> set[tuple[Part, ...]]:
    """Return every set of other parts that a supplier could bring about by its number of rows."""
    found = set()
    for count in _telling_counts(supplier, rows):
        if len(parts := parts_of({**rows, supplier: count})) >= FEWEST_PARTS:
            found.add(tuple(part for part in parts if supplier not in part))
    return found


def transitions_of(part: Part, steps: Transitions) -> Transitions:
    """Return a part's transitions, with nothing in them that depends on the other parts.

    The episodes are numbered afresh, and the discrete actions are those that the part took.
    """
    kept = steps.subset(rows_of(part, steps))
    return replace(
        kept,
        episodes=np.unique(kept.episodes, return_inverse=True)[1],
        choices=choices_among(kept.actions, kept.discrete),
    )


def rows_of(part: Part, steps: Transitions) -> np.ndarray:
    """Return a mask of the transitions that a part's suppliers gave."""
    assert steps.sources is not None
    labels = np.unique(steps.sources)
    return np.isin(steps.sources, labels[[str(label) in part for label in labels.tolist()]])


def _share_an_action(parts: list[Part], steps: Transitions) -> bool:
    assert steps.choices
    numbers = steps.choices.apply(steps.actions)
    taken = np.concatenate([np.unique(numbers[rows_of(part, steps)]) for part in parts])
    return len(np.unique(taken)) < len(taken)


def _group_sizes(rows: Mapping[str, int]) -> dict[Part, int]:
    """Deal the suppliers into groups in the order of their names, and count each group's rows."""
    names = sorted(rows)
    groups = (tuple(names[first::MOST_PARTS]) for first in range(min(len(names), MOST_PARTS)))
    return {group: sum(rows[name] for name in group) for group in groups}


def _telling_counts(supplier: str, rows: Mapping[str, int]) -> Iterator[int]:
    """Yield one row, and each larger number of the supplier's rows at which the parts may change.

    They change only where its group, or the pool, becomes large enough to be a part, or where its
    group becomes so large that another group, or the pool, is very small beside it.
    """
    sizes = _group_sizes({**rows, supplier: 0})
    companions = next(size for group, size in sizes.items() if supplier in group)
    others = sorted(size for group, size in sizes.items() if supplier not in group)
    pools = [0, *np.cumsum(others).tolist()]
    floors = [FEWEST_ROWS, *(-(-size // _SMALLER_BY) for size in others)]
    totals = [floor - pool for floor in floors for pool in pools]
    totals += [_SMALLER_BY * size + 1 for size in (*others, *pools)]
    yield from {max(1, total - companions) for total in totals}
