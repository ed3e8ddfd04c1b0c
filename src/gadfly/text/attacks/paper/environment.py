"""The paper's environment: its actions, its state and its reward. An episode covers the corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gadfly.text.attacks.base import Answer, AttackContext, Case
from gadfly.text.attacks.paper.word_selector import Places
from gadfly.text.constraints.document import Document
from gadfly.text.language.words import match_case
from gadfly.text.transformations.edit import Candidate, Kind, apply_edits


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


def relative_drop(before: float, after: float) -> float:
    """Line 20."""
    return (before - after) / max(before, 1e-12)


def success_reward(
    drop: float, similarity: float, spelling: float, grammar: float, perturbation: float
) -> float:
    """Line 31. The last three are rates a word, and the last is never zero."""
    return (drop + similarity) / (spelling + grammar + perturbation)


@dataclass
class TextState:
    """One text's share of the corpus state and the score state."""

    case: Case
    score: float
    edits: Candidate = ()
    flipped: bool = False

    @classmethod
    def start(cls, case: Case) -> "TextState":
        return cls(case, case.confidence(case.original))

    def reward(self, candidate: Candidate, answer: Answer) -> float:
        """Judge a candidate that passed the quick limits, and keep it if it lowered the score."""
        case, document = self.case, self.case.document
        score, flips = case.confidence(answer), case.margin(answer) < 0
        change = relative_drop(self.score, score)
        if flips and not document.is_grammatical(candidate):
            return 0.0
        if change > 0 or flips:
            self.edits, self.score, self.flipped = candidate, score, flips
        if not flips:
            return change
        return success_reward(
            relative_drop(case.confidence(case.original), score),
            document.similarity(candidate),
            document.spelling_rate(candidate),
            document.grammar_rate(candidate),
            len(candidate) / len(document.words),
        )


class Episode:
    def __init__(
        self,
        cases: Sequence[Case],
        places: dict[str, Places],
        actions: Sequence[Action],
        context: AttackContext,
        phi: float,
    ) -> None:
        self.words = WordState(actions)
        self.texts = [TextState.start(case) for case in cases]
        self._places = places
        self._actions = actions
        self._context = context
        self._phi = phi

    @property
    def success_rate(self) -> float:
        return sum(text.flipped for text in self.texts) / len(self.texts)

    @property
    def is_over(self) -> bool:
        return self.success_rate >= self._phi or not self.words.mask.any()

    def step(self, index: int) -> float:
        """Edit one word in every text that has not flipped. The reward is the mean over them."""
        action = self._actions[index]
        self.words.take(index)
        selected = [
            (text, action.added_to(text.edits, text.case.document, positions))
            for holder, positions in self._places[action.word].items()
            if not (text := self.texts[holder]).flipped
        ]
        passed = [(text, candidate) for text, candidate in selected if candidate]
        edited = [(text.case, apply_edits(text.case.row.text, c)) for text, c in passed]
        answers = self._context.ask(edited)
        rewards = (
            text.reward(c, answer) for (text, c), answer in zip(passed, answers, strict=True)
        )
        return sum(rewards) / max(len(selected), 1)
