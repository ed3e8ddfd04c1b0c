"""Apply the chosen defences, with all that they have learned, to a model's texts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gadfly.models.answers.decision import Decision
from gadfly.text.defences.detector.detector import Reason
from gadfly.text.defences.evidence import Ask, Evidence, TextFeatures
from gadfly.text.defences.guard import Guard
from gadfly.text.defences.rule import Rule

_CLEAR_OF_THE_BOUNDARY = 1e-6


class Predictions(NamedTuple):
    probabilities: np.ndarray
    restored: list[str]
    suspicions: np.ndarray
    flags: np.ndarray
    reasons: Sequence[tuple[Reason, ...]] = ()
    """For each text, why the detector added a block. It is empty if there is no detector."""


@dataclass(frozen=True)
class Defences:
    rule: Rule = field(default_factory=Rule)
    guard: Guard | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.rule.defences

    @property
    def harmful(self) -> str | None:
        return self.rule.harmful

    @property
    def has_flag(self) -> bool:
        return self.rule.has_flag

    @property
    def audits_its_flag(self) -> bool:
        """Whether an attack must avoid the tamper flag as well as change the label.

        With a harmful class it need not, since every flagged text already has that class.
        """
        return self.has_flag and self.harmful is None

    def probabilities(self, texts: list[str], ask: Ask, decision: Decision) -> np.ndarray:
        return self.rule.probabilities(self._examine(texts, ask, with_flag=False)[1])

    def outcome(self, texts: list[str], ask: Ask, decision: Decision) -> Predictions:
        features, evidence = self._examine(texts, ask, with_flag=True)
        probabilities = self.rule.probabilities(evidence)
        flags = self.rule.flags(evidence, decision.scores(probabilities).argmax(axis=1), decision)
        return Predictions(probabilities, features.restored, self.rule.suspicions(evidence), flags)

    def _examine(
        self, texts: list[str], ask: Ask, *, with_flag: bool
    ) -> tuple[TextFeatures, Evidence]:
        features = TextFeatures.of(texts, self.guard)
        return features, Evidence.of(features, ask, self.rule.forms(with_flag=with_flag))


def with_harm(answers: np.ndarray, leads: np.ndarray, decision: Decision, at: int) -> np.ndarray:
    """Return probabilities in which the harmful class wins exactly where its lead is positive.

    There it is the likeliest class and passes any --threshold. The other classes keep their
    proportions.
    """
    others = np.delete(answers, at, axis=1) + 1e-12
    others /= others.sum(axis=1, keepdims=True)
    top = others.max(axis=1)
    below, above = top / (1 + top), 0.5
    if decision.threshold:
        chosen, needed = decision.threshold
        if chosen == at or len(decision.labels) == 2:
            boundary = needed if chosen == at else 1 - needed
            below, above = np.minimum(below, boundary), max(above, boundary)
        else:  # The threshold is another class's, which that class must not reach.
            above = max(above, 1 - needed)
    distance = np.maximum(np.tanh(np.abs(leads) / 2), _CLEAR_OF_THE_BOUNDARY)
    harm = np.where(leads > 0, above + (1 - above) * distance, below * (1 - distance))
    return np.insert(others * (1 - harm[:, None]), at, harm, axis=1)
