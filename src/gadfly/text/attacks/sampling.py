"""Make evasions by chance and without a query, for a defence to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gadfly.text.constraints.document import Document
from gadfly.text.constraints.limits import Constraints
from gadfly.text.transformations.edit import Candidate, apply_edits, beside
from gadfly.text.transformations.operations import Operation, Transformations

_MOST_WORDS = 40


@dataclass(frozen=True)
class RandomEvasions:
    constraints: Constraints
    transformations: Transformations

    @property
    def operations(self) -> tuple[Operation, ...]:
        return self.transformations.operations

    def of(
        self,
        text: str,
        rng: np.random.Generator,
        operations: Sequence[Operation] = (),
        key_words: frozenset[str] | None = None,
    ) -> str:
        """Apply each operation to the text in turn, or a random one. It may come back unchanged.

        An operation on words goes to the lower-case `key_words`, or to a random half of the words.
        """
        document, usable = Document(text, self.constraints), self.operations
        candidate: Candidate = ()
        for operation in operations or [usable[rng.integers(len(usable))]]:
            chosen = [
                at
                for at, word in document.editable.items()
                if (rng.random() < 0.5 if key_words is None else word.lower() in key_words)
            ]
            places = (
                rng.permutation(chosen)[:_MOST_WORDS].tolist() if operation.is_of_words else [0]
            )
            for position in places:
                if edits := list(document.edits_by(operation, position)):
                    new = (edits[rng.integers(len(edits))],)
                    if document.fits(grown := new + beside(new, candidate)):
                        candidate = grown
        return apply_edits(text, candidate)
