"""What the policy remembers of a model: the weight of each word, word pair and word vector.

Two ridge fits share one set of features. `survey` explains the scores of whole texts;
`edits` explains what real edits did beyond that.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from gadfly.text.attacks.arena import Scored
from gadfly.text.edits.edit import Candidate, Edit, Kind
from gadfly.text.edits.words import lower_words
from gadfly.text.language.encoder import word_vector

DIMENSIONS = 256
_SURVEY_DAMPING = 0.5
_EDITS_DAMPING = 0.3


def terms_of(words: Sequence[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


@dataclass(frozen=True)
class Features:
    """A text, or a change to one: amounts of terms, and a share of a word-vector sum."""

    terms: np.ndarray
    amounts: np.ndarray
    vector: np.ndarray


@dataclass(frozen=True)
class Memory:
    terms: list[str]
    rarity: np.ndarray
    """Inverse document frequency, [terms]."""
    survey: np.ndarray
    """[terms + dimensions, classes]."""
    edits: np.ndarray
    """[terms + dimensions, classes]."""
    times_edited: np.ndarray
    """[terms]."""
    spread: float
    """The usual size of a margin; 0 when no text was surveyed."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}

    @classmethod
    def from_survey(cls, scored: Sequence[Scored], classes: int) -> "Memory":
        texts = [lower_words(item.row.text) for item in scored]
        holders = Counter(term for words in texts for term in dict.fromkeys(terms_of(words)))
        terms = [term for term, count in holders.items() if count > 1 or " " not in term]
        rarity = 1 + np.log((1 + len(texts)) / (1 + np.array([holders[term] for term in terms])))
        blank = np.zeros((len(terms) + DIMENSIONS, classes), dtype=np.float32)
        memory = cls(terms, rarity.astype(np.float32), blank, blank, np.zeros_like(rarity), 0.0)
        if not scored:
            return memory
        scores = np.array([item.answer.scores for item in scored])
        ranked = np.sort(scores, axis=1)
        features = [Reading(memory, words).whole for words in texts]
        return replace(
            memory,
            survey=memory._ridge(features, scores - scores.mean(axis=0), _SURVEY_DAMPING),
            spread=float(np.sqrt(np.mean((ranked[:, -1] - ranked[:, -2]) ** 2))),
        )

    def after_edits(self, changes: Sequence[Features], effects: np.ndarray) -> "Memory":
        """Refit on every change tried so far and its effect on the scores, [changes, classes]."""
        expected = np.array([self.predict(change, self.survey) for change in changes])
        touched = np.concatenate([change.terms for change in changes])
        return replace(
            self,
            edits=self._ridge(changes, effects - expected, _EDITS_DAMPING),
            times_edited=np.bincount(touched, minlength=len(self.terms)).astype(np.float32),
        )

    def predict(self, features: Features, weights: np.ndarray) -> np.ndarray:
        return features.amounts @ weights[features.terms] + features.vector @ weights[-DIMENSIONS:]

    def _ridge(self, rows: Sequence[Features], targets: np.ndarray, damping: float) -> np.ndarray:
        counts = sparse.csr_array(
            (
                np.concatenate([row.amounts for row in rows]),
                np.concatenate([row.terms for row in rows]),
                np.cumsum([0, *(len(row.terms) for row in rows)]),
            ),
            shape=(len(rows), len(self.terms)),
        )
        vectors = np.array([row.vector for row in rows], dtype=np.float64)
        design = LinearOperator(
            (len(rows), len(self.terms) + DIMENSIONS),
            matvec=lambda w: counts @ w[:-DIMENSIONS] + vectors @ w[-DIMENSIONS:],
            rmatvec=lambda r: np.concatenate([r @ counts, r @ vectors]),
        )
        # Only differences between classes matter, so the first class is the zero point.
        relative = targets[:, 1:] - targets[:, :1]
        fits = [lsqr(design, column, damping, atol=1e-4, btol=1e-4)[0] for column in relative.T]
        return np.column_stack([np.zeros(design.shape[1]), *fits]).astype(np.float32)


class Reading:
    """One text in a memory's features, scaled so that long and short texts compare."""

    def __init__(self, memory: Memory, words: list[str]) -> None:
        self._memory = memory
        self._words = words
        self.vectors = np.array([word_vector(word) for word in words]).reshape(-1, DIMENSIONS)
        ids, counts = np.unique(self._known(terms_of(words)), return_counts=True)
        amounts = (1 + np.log(counts)) * memory.rarity[ids]
        total = self.vectors.sum(axis=0)
        self._term_scale = 1 / max(float(np.linalg.norm(amounts)), 1.0)
        self._vector_scale = 1 / max(float(np.linalg.norm(total)), 1.0)
        self.whole = Features(ids, amounts * self._term_scale, total * self._vector_scale)

    def removal(self, position: int) -> Features:
        return self._replacement(position, [])

    def change(self, edit: Edit) -> Features:
        """A typo counts as the loss of its word."""
        new = [] if edit.kind is Kind.TYPO else lower_words(edit.replacement)
        return self._replacement(edit.position, new)

    def total_change(self, candidate: Candidate) -> Features:
        changes = [self.change(edit) for edit in candidate]
        return Features(
            np.concatenate([change.terms for change in changes]),
            np.concatenate([change.amounts for change in changes]),
            np.sum([change.vector for change in changes], axis=0),
        )

    def _replacement(self, position: int, new: list[str]) -> Features:
        before = self._words[max(position - 1, 0) : position]
        after = self._words[position + 1 : position + 2]
        old = [self._words[position]]
        lost = self._known([*old, *map(" ".join, pairwise(before + old + after))])
        gained = self._known([*new, *map(" ".join, pairwise(before + new + after))] if new else [])
        rarity = self._memory.rarity
        return Features(
            np.concatenate([lost, gained]),
            np.concatenate([-rarity[lost], rarity[gained]]) * self._term_scale,
            (sum(map(word_vector, new)) - self.vectors[position]) * self._vector_scale,
        )

    def _known(self, terms: list[str]) -> np.ndarray:
        ids = self._memory.ids
        return np.array([ids[term] for term in terms if term in ids], dtype=np.intp)
