"""Fill candidates with edits, the best first, under the action mask of what still fits."""

from typing import NamedTuple

import numpy as np

from gadfly.text.language.encoder import unit
from gadfly.text.limits.document import Document


class Packed(NamedTuple):
    picks: np.ndarray
    """Indices into the shortlist, in the order chosen."""
    masks: np.ndarray
    """[picks, shortlist]: what each was chosen from."""


class Packing:
    def __init__(self, document: Document, positions: np.ndarray, changes: np.ndarray) -> None:
        """`changes` is what each edit adds to the text's vector, [edits, dimensions]."""
        self._room = document.most_edits
        self._least = document.limits.least_similarity
        self._other_word = positions[:, None] != positions[None, :]
        scaled = changes / max(float(np.linalg.norm(document.vector)), 1e-12)
        self._products = scaled @ scaled.T
        self._along = scaled @ unit(document.vector)

    def pack(self, logits: np.ndarray, drops: np.ndarray, enough: float) -> list[Packed]:
        """A candidate for each row of `logits`, ended when its `drops` add up to `enough`.

        An edit whose logit is minus infinity is never chosen.
        """
        rows = np.arange(len(logits))
        free = np.isfinite(logits)
        # With the original at length 1: each candidate's product with the original, and what
        # its squared length would be with one more edit.
        along = np.ones((len(rows), 1))
        squares = np.tile(1 + 2 * self._along + np.diag(self._products), (len(rows), 1))
        own = np.ones(len(rows))
        expected = np.zeros(len(rows))
        picks, masks = [], []
        for _ in range(self._room):
            mask = free
            if self._least is not None:
                mask = free & (along + self._along >= self._least * np.sqrt(np.abs(squares)))
            going = mask.any(axis=1) & (expected < enough)
            if not going.any():
                break
            pick = np.where(mask, logits, -np.inf).argmax(axis=1)
            picks.append(np.where(going, pick, -1))
            masks.append(mask)
            free = free & self._other_word[pick] & going[:, None]
            along += self._along[pick, None]
            grown = squares[rows, pick]
            squares += (grown - own)[:, None] + 2 * self._products[pick]
            own = grown
            expected += drops[pick]
        by_row = np.array(picks, dtype=np.intp).reshape(-1, len(rows)).T
        stacked = np.array(masks, dtype=bool).reshape(-1, *logits.shape)
        return [Packed(made[made >= 0], stacked[made >= 0, row]) for row, made in enumerate(by_row)]
