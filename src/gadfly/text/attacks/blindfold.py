"""Keep a model's scores from the attackers that may not see them, in learning and in attack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gadfly.models.answers.decision import Decision
from gadfly.models.oracle import Answers
from gadfly.text.attacks.base import Answer, Case, Search
from gadfly.text.transformations.edit import Candidate


class LimitedAttacker(Protocol):
    def tries(self, case: Case, rng: np.random.Generator) -> Iterator[Candidate]:
        """Yield one try after another. It is asked for a further one only if the last failed."""


@dataclass(frozen=True)
class Blindfolded:
    """An attack that passes no answer on, so that its attacker knows only that a try failed."""

    attacker: LimitedAttacker

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        only_label = np.eye(len(case.original.scores))[case.label]
        hidden = replace(case, original=Answer(only_label, only_label), wins=())
        for candidate in self.attacker.tries(hidden, rng):
            yield [candidate]


@dataclass(frozen=True)
class DecisionsOnly:
    """An oracle that reduces each of the model's answers to the class that it decides."""

    oracle: Answers
    decision: Decision

    def ask(self, texts: Sequence[str]) -> np.ndarray:
        answers = self.oracle.ask(texts)
        decided = self.decision.scores(answers).argmax(axis=1)
        return np.eye(answers.shape[1])[decided] * answers.any(axis=1, keepdims=True)
