"""The flat action space, its mask, and the state that the agent sees."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gadfly.text.constraints.document import Document
from gadfly.text.transformations.edit import Candidate, Kind
from gadfly.text.transformations.words import match_case


class Action(NamedTuple):
    word: str
    operation: str
    kind: Kind
    replacement: str

    def added_to(
        self, edits: Candidate, document: Document, positions: Iterable[int]
    ) -> Candidate | None:
        """The edits with this one wherever it is allowed; None if the limits admit it nowhere."""
        candidate = edits
        for position in positions:
            new = match_case(self.replacement, document.words[position].text)
            edit = document.edit(position, new, self.operation, self.kind)
            if document.allows(edit) and document.fits((*candidate, edit)):
                candidate = (*candidate, edit)
        return None if candidate is edits else candidate


class WordState:
    """The id of the word now in each important word's place, and the actions still valid."""

    def __init__(self, actions: Sequence[Action]) -> None:
        words = {word: slot for slot, word in enumerate(dict.fromkeys(a.word for a in actions))}
        self._slots = np.array([words[action.word] for action in actions])
        self._ids = np.arange(len(words))
        self.mask = np.ones(len(actions), dtype=bool)

    @property
    def observation(self) -> np.ndarray:
        """Ids scaled to [0, 1): raw ones would saturate the network."""
        return (self._ids / (len(self._ids) + len(self._slots))).astype(np.float32)

    def take(self, action: int) -> None:
        slot = self._slots[action]
        self._ids[slot] = len(self._ids) + action
        self.mask = self.mask & (self._slots != slot)
