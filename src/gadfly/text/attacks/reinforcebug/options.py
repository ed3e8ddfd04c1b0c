"""Every (word, operation, replacement) of one text, with the features that describe it."""

from collections import Counter
from functools import lru_cache

import numpy as np

from gadfly.text.attacks.arena import Case
from gadfly.text.attacks.reinforcebug.memory import DIMENSIONS, Features, Memory, Reading
from gadfly.text.edits.edit import Edit, Kind
from gadfly.text.edits.operations import OPERATION_NAMES, Repertoire
from gadfly.text.language.encoder import default_encoder, word_vector
from gadfly.text.language.wordlists import stop_words
from gadfly.text.limits.document import Document

_OPERATION_INDEX = {name: index for index, name in enumerate(OPERATION_NAMES)}
FEATURES = 18 + len(OPERATION_NAMES)
"""The first two are the margin drops that the memory's two fits predict."""
_MOST_WORDS = 400
_USUAL_VECTOR_LENGTH = 10.0


class Options:
    """Margins and their drops are in `unit`s: about what one word is worth in this text."""

    def __init__(self, case: Case, memory: Memory, repertoire: Repertoire) -> None:
        document = case.document
        self._memory = memory
        self._contest = case.contest(case.original)
        self._words = [word.text.lower() for word in document.words]
        self._reading = Reading(memory, self._words)
        margin = case.margin(case.original)
        spread = memory.spread or margin or 1.0
        self.unit = spread / np.sqrt(max(len(self._words), 1))
        self.margin = max(margin / self.unit, 1e-3)
        self.difficulty = min(margin / spread, 3.0)

        removals = {at: self._drops(self._reading.removal(at)) for at in document.editable}
        promising = sorted(removals, key=lambda at: -removals[at][0] - removals[at][1])
        self.edits: list[Edit] = []
        rows, counts = [], Counter(self._words)
        for position in promising[:_MOST_WORDS]:
            removal = removals[position]
            of_word = self._describe_word(position, removal, counts)
            for edit in document.edits_of(position, repertoire):
                is_typo = edit.kind is Kind.TYPO
                drops = removal if is_typo else self._drops(self._reading.change(edit))
                of_edit = _describe_edit(document.words[position].text, edit.replacement)
                self.edits.append(edit)
                rows.append((*drops, *of_edit, *of_word))
        self.positions = np.array([edit.position for edit in self.edits], dtype=np.intp)
        self.features = np.zeros((len(rows), FEATURES), dtype=np.float32)
        if rows:
            self.features[:, : len(rows[0])] = rows
            operations = [len(rows[0]) + _OPERATION_INDEX[edit.operation] for edit in self.edits]
            self.features[np.arange(len(rows)), operations] = 1
        self.is_typo = np.array([edit.kind is Kind.TYPO for edit in self.edits])
        self.costs = _costs(document, self.features[:, 3] * _USUAL_VECTOR_LENGTH)
        self._document = document
        self._changes: dict[int, np.ndarray] = {}

    def vector_changes(self, chosen: np.ndarray) -> np.ndarray:
        """What each edit adds to the text's vector."""
        for option in set(chosen.tolist()) - self._changes.keys():
            self._changes[option] = self._document.vector_change((self.edits[option],))
        return np.array([self._changes[option] for option in chosen.tolist()])

    def _drops(self, change: Features) -> tuple[float, float, float]:
        """By the survey, by earlier edits, and by the word vectors alone."""
        memory, (holder, challenger) = self._memory, self._contest
        predictions = (
            memory.predict(change, memory.survey),
            memory.predict(change, memory.edits),
            change.vector @ memory.survey[-DIMENSIONS:],
        )
        survey, edits, vectors = (float(p[challenger] - p[holder]) / self.unit for p in predictions)
        return survey, edits, vectors

    def _describe_word(
        self, position: int, removal: tuple[float, float, float], counts: Counter[str]
    ) -> tuple[float, ...]:
        word, memory = self._words[position], self._memory
        term = memory.ids.get(word)
        return (
            removal[0],
            abs(removal[0]),
            term is None,
            1.0 if term is None else memory.rarity[term] / 8,
            0.0 if term is None else np.log1p(memory.times_edited[term]) / 3,
            word in stop_words(),
            1 / counts[word],
            float(np.linalg.norm(self._reading.vectors[position])) / _USUAL_VECTOR_LENGTH,
            position / len(self._words),
            np.log(len(self._words)) / 3 - 1,
            self.difficulty,
        )


def _costs(document: Document, vector_shifts: np.ndarray) -> np.ndarray:
    """The share of the limits that each edit uses up: of the edits allowed, and of similarity."""
    costs = np.full(len(vector_shifts), 1 / max(document.most_edits, 1))
    if (least := document.limits.least_similarity) is not None:
        leeway = (document.vector @ document.vector) * (1 / least**2 - 1)
        costs += vector_shifts**2 / max(leeway, 1e-6)
    return costs


@lru_cache(maxsize=500_000)
def _describe_edit(word: str, replacement: str) -> tuple[float, ...]:
    """How far the word's vector moves, and what a sub-word model would be left to read."""
    encoder = default_encoder()
    tokens = encoder.token_ids(replacement)
    shift = np.linalg.norm(encoder.sum_of(tokens) - word_vector(word))
    same = [old == new for old, new in zip(word, replacement, strict=False)]
    prefix = same.index(False) if False in same else len(same)
    return (
        float(shift) / _USUAL_VECTOR_LENGTH,
        len(tokens) / 3,
        prefix / len(word),
        not replacement.isascii(),
    )
