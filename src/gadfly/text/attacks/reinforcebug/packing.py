"""Fill candidates with edits, the best first, under the action mask of what still fits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gadfly.text.limits.document import Document


class Packed(NamedTuple):
    picks: np.ndarray
    """Indices into the shortlist, in the order chosen."""
    masks: np.ndarray
    """[picks, shortlist]: what each was chosen from."""


class Packing:
    def __init__(
        self, document: Document, positions: np.ndarray, changes: Callable[[], np.ndarray]
    ) -> None:
        """`changes` gives what each edit adds to the text's vector, [edits, dimensions]."""
        self._room = document.most_edits
        self._least = document.limits.least_similarity
        self._other_word = positions[:, None] != positions[None, :]
        if self._least is not None:
            scaled = changes() / max(float(np.linalg.norm(document.vector)), 1e-12)
            self._twice_products = 2 * (products := scaled @ scaled.T)
            along = scaled @ document.direction
            self._squares = 1 + 2 * along + products.diagonal()
            self._along = along.astype(np.float64)

    def pack(self, logits: np.ndarray, drops: np.ndarray, enough: float) -> list[Packed]:
        """A candidate for each row of `logits`, ended when its `drops` add up to `enough`.

        An edit whose logit is minus infinity is never chosen.
        """
        rows, least = np.arange(len(logits)), self._least
        free = np.isfinite(logits)
        going = np.ones(len(rows), dtype=bool)
        expected, sizes = np.zeros(len(rows)), np.zeros(len(rows), dtype=np.intp)
        if least is not None:
            # With the original at length 1: each candidate's product with the original, its
            # squared length, and what that would be with one more edit.
            along, own = np.ones((len(rows), 1)), np.ones(len(rows))
            squares = np.tile(self._squares, (len(rows), 1))
        picks, masks = [], []
        for _ in range(self._room):
            mask = free
            if least is not None:
                needed = (least * np.sqrt(np.abs(squares))).astype(np.float64)
                mask = free & (along + self._along >= needed)
            pick = np.where(mask, logits, -np.inf).argmax(axis=1)
            going &= mask[rows, pick] & (expected < enough)
            if not np.count_nonzero(going):
                break
            sizes += going
            picks.append(pick)
            masks.append(mask)
            free = free & self._other_word.take(pick, axis=0)
            expected += drops[pick]
            if least is not None:
                along += self._along[pick][:, None]
                grown = squares[rows, pick]
                squares += (grown - own)[:, None] + self._twice_products.take(pick, axis=0)
                own = grown
        by_row = np.array(picks, dtype=np.intp).reshape(-1, len(rows)).T
        stacked = np.array(masks, dtype=bool).reshape(-1, *logits.shape)
        return [
            Packed(by_row[row, :size], stacked[:size, row])
            for row, size in enumerate(sizes.tolist())
        ]
