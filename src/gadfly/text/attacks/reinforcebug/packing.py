"""The action mask: which edits still fit beside those already in a candidate."""

import numpy as np

from gadfly.text.limits.document import Document


class Packing:
    def __init__(self, document: Document, positions: np.ndarray, changes: np.ndarray) -> None:
        """`changes` is what each edit adds to the text's vector, [edits, dimensions]."""
        self._positions = positions
        self._changes = changes
        self._least = document.limits.least_similarity
        self._room = document.most_edits
        self._free = np.ones(len(positions), dtype=bool)
        self._original = document.vector
        self._vector = document.vector
        self._length = np.linalg.norm(document.vector)
        self._along_original = changes @ document.vector
        self._squares = (changes**2).sum(axis=1)

    @property
    def mask(self) -> np.ndarray:
        if self._room <= 0 or self._least is None:
            return self._free & (self._room > 0)
        vector = self._vector
        lengths = np.sqrt(np.abs(vector @ vector + 2 * (self._changes @ vector) + self._squares))
        products = vector @ self._original + self._along_original
        return self._free & (products >= self._least * self._length * lengths)

    def add(self, index: int) -> None:
        self._room -= 1
        self._free = self._free & (self._positions != self._positions[index])
        self._vector = self._vector + self._changes[index]
