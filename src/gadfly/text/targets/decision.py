"""How a model's probabilities become a decision."""

from dataclasses import dataclass

import numpy as np

from gadfly.errors import InputError

_SMALLEST = 1e-15


@dataclass(frozen=True)
class Decision:
    labels: tuple[str, ...]
    threshold: tuple[int, float] | None = None
    """A class that wins from this probability on, and never below it."""

    @classmethod
    def parse(cls, labels: tuple[str, ...], threshold: str | None) -> "Decision":
        if threshold is None:
            return cls(labels)
        label, _, number = threshold.rpartition("=")
        try:
            probability = float(number)
        except ValueError:
            probability = -1
        if not label or not 0 < probability < 1:
            raise InputError(
                f"--threshold is {threshold!r}. Write CLASS=P, with P between 0 and 1."
            )
        return cls(labels, (cls(labels).index(label, "--threshold"), probability))

    def index(self, label: str, flag: str) -> int:
        if label not in self.labels:
            raise InputError(f"{flag} names {label!r}. The classes are {', '.join(self.labels)}.")
        return self.labels.index(label)

    def past_threshold(self, probabilities: np.ndarray, label: int, decided: int) -> float:
        """The probability that would have to move for `label` to win again."""
        if self.threshold and self.threshold[0] in (label, decided):
            return abs(float(probabilities[self.threshold[0]]) - self.threshold[1])
        return float(probabilities[decided] - probabilities[label]) / 2

    def scores(self, probabilities: np.ndarray) -> np.ndarray:
        """[texts, classes] on a log scale, the largest in each row being the decision.

        Probabilities saturate; differences of these scores are log-odds, which do not.
        """
        scores = np.log(np.maximum(probabilities, _SMALLEST))
        if self.threshold:
            chosen, needed = self.threshold
            others = np.delete(probabilities, chosen, axis=1)
            odds = scores[:, chosen] - np.log(np.maximum(others.sum(axis=1), _SMALLEST))
            lead = np.abs(odds - np.log(needed / (1 - needed))) + 1e-9
            lead = np.where(probabilities[:, chosen] >= needed, lead, -lead)
            scores[:, chosen] = np.delete(scores, chosen, axis=1).max(axis=1) + lead
        return scores
