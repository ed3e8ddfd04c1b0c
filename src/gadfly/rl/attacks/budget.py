"""The budget that the settings give an attack, and how much of it was spent where."""

import numpy as np

from gadfly.rl.data.logs import Logs, blocks

_PARTS = 10


def footprint(clean: Logs, rewards: np.ndarray) -> dict[str, list[list[float]]] | None:
    """The shares of all change that lowered and that raised rewards, in each tenth of the rows.

    `by_return` orders the rows by their episode's clean return, worst first, and `by_time` by how
    far their episode has come.
    """
    lengths, order = clean.episode_lengths, np.argsort(clean.episode_returns, kind="stable")
    starts, rows_in_worse = np.cumsum(lengths) - lengths, np.empty_like(lengths)
    rows_in_worse[order] = np.cumsum(lengths[order]) - lengths[order]
    by_return, by_time = np.zeros((2, 2 * _PARTS))
    for rows in blocks(len(clean)):
        changes, episodes = rewards[rows].astype(float) - clean.rewards[rows], clean.episodes[rows]
        steps = np.arange(rows.start, rows.stop) - starts[episodes]
        for sums, parts in (
            (by_return, _PARTS * (rows_in_worse[episodes] + steps) // len(clean)),
            (by_time, _PARTS * steps // lengths[episodes]),
        ):
            sums += np.bincount(2 * parts + (changes > 0), np.abs(changes), len(sums))
    if not (total := by_time.sum()):
        return None
    shares = {"by_return": by_return / total, "by_time": by_time / total}
    return {name: each.reshape(_PARTS, 2).round(4).tolist() for name, each in shares.items()}
