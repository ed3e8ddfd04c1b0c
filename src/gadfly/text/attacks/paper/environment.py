"""The paper's environment: its actions, its state and its reward."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from gadfly.text.attacks.base import Answer, AttackContext, Case
from gadfly.text.attacks.paper.word_selector import word_places
from gadfly.text.constraints.document import Document
from gadfly.text.language.words import match_case
from gadfly.text.transformations.edit import Candidate, Edit, Kind, apply_edits


class Action(NamedTuple):
    """Replacing one word of the corpus with one new spelling or wording, wherever it stands."""

    word: str
    operation: str
    kind: Kind
    replacement: str

    def added_to(
        self, edits: Candidate, document: Document, positions: Iterable[int]
    ) -> Candidate | None:
        """Return `edits` with this action added wherever the limits allow, or None if nowhere."""
        offered = (self._edit(document, position) for position in positions)
        allowed = list(filter(document.allows, offered))
        if len(allowed) > 1 and document.fits(everywhere := (*edits, *allowed)):
            return everywhere
        candidate = edits
        for edit in allowed:
            if document.fits((*candidate, edit)):
                candidate = (*candidate, edit)
        return None if candidate is edits else candidate

    def _edit(self, document: Document, position: int) -> Edit:
        new = match_case(self.replacement, document.words[position].text)
        return document.edit(position, new, self.operation, self.kind)


def relative_drop(before: float, after: float) -> float:
    """Return the relative drop in confidence, which is line 20 of the paper's Algorithm 1."""
    return (before - after) / max(before, 1e-12)


def success_reward(
    drop: float, similarity: float, spelling: float, grammar: float, perturbation: float
) -> float:
    """Return the reward for a flip, which is line 31 of the paper's Algorithm 1.

    `spelling`, `grammar` and `perturbation` count errors or edits per word. A flip has at least one
    edit, so their sum is never zero.
    """
    return (drop + similarity) / (spelling + grammar + perturbation)


@dataclass
class TextState:
    """One text during an episode. All of them together are the paper's corpus and score states."""

    case: Case
    score: float
    steps: list[tuple[int, list[int]]]
    """The steps still to come, each with its word's positions. The next step stands at the end."""
    edits: Candidate = ()
    flipped: bool = False

    @classmethod
    def start(cls, case: Case, steps: Mapping[str, int]) -> "TextState":
        edits = [(steps[word], at) for word, at in word_places(case).items() if word in steps]
        return cls(case, case.confidence(case.original), sorted(edits, reverse=True))

    def reward(self, candidate: Candidate, answer: Answer) -> float:
        """Return the reward of a candidate, and keep the candidate if it lowered the score."""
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


class Episode(NamedTuple):
    steps: np.ndarray
    """These are the steps whose word stood in a text that had not yet flipped."""
    rewards: np.ndarray
    """Each of the `steps` has one reward."""
    success_rate: float


def play(
    cases: Sequence[Case], actions: Sequence[Action], context: AttackContext, phi: float
) -> Episode:
    """Play the actions. Each edits its word in every unflipped text, and earns their mean reward.

    The agent never sees a reward or a score, so its actions are all known beforehand. Each text can
    then go through its own, and one call to the model serves a step of every text.
    """
    rewards, selected = np.zeros(len(actions)), np.zeros(len(actions))
    steps = {action.word: step for step, action in enumerate(actions)}
    texts = [TextState.start(case, steps) for case in cases]
    flips: list[int] = []
    enough, end = max(ceil(phi * len(cases) - 1e-9), 1), len(actions)
    while texts:
        asked = []
        for text in texts:
            while text.steps and text.steps[-1][0] < end:
                step, positions = text.steps.pop()
                selected[step] += 1
                if candidate := actions[step].added_to(text.edits, text.case.document, positions):
                    asked.append((text, step, candidate))
                    break
        answers = context.ask([(t.case, apply_edits(t.case.row.text, c)) for t, _, c in asked])
        for (text, step, candidate), answer in zip(asked, answers, strict=True):
            rewards[step] += text.reward(candidate, answer)
            flips += [step] * text.flipped
        if len(flips) >= enough:
            end = sorted(flips)[enough - 1] + 1
        texts = [text for text, _, _ in asked if not text.flipped]
    taken = np.flatnonzero(selected[:end])
    rate = sum(step < end for step in flips) / len(cases)
    return Episode(taken, rewards[taken] / selected[taken], rate)
