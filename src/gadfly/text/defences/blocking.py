"""Put a detector beside a filter. A text is blocked if either of them says so."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any, Self

import msgspec
import numpy as np

from gadfly.models.answers.decision import Decision
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.evidence import Ask
from gadfly.text.defences.serving import Predictions, with_harm
from gadfly.text.results import Thresholds


def model_blocks(answers: np.ndarray, decision: Decision, harmful: str) -> np.ndarray:
    """Return whether the model gives each text the harmful class."""
    return decision.scores(answers).argmax(axis=1) == decision.labels.index(harmful)


def blocks(
    thresholds: Thresholds, scores: np.ndarray, harm: np.ndarray, is_blocked: np.ndarray
) -> np.ndarray:
    """Return whether each text is blocked, from the detector's score and the model's answer."""
    if thresholds.model is not None:
        is_blocked = is_blocked & (harm > thresholds.model)
    return is_blocked | (scores > thresholds.detector)


@dataclass(frozen=True)
class Blocking:
    harmful: str
    detector: Detector
    thresholds: Thresholds
    chosen_cap: float | None = None
    """The cap on false positives that the owner gave, or None for the default."""

    names = ("detector",)
    has_flag = audits_its_flag = False

    def probabilities(self, texts: list[str], ask: Ask, decision: Decision) -> np.ndarray:
        scores = np.array([self.detector.score(text) for text in texts])
        return self._served(ask(texts), scores, decision)

    def outcome(self, texts: list[str], ask: Ask, decision: Decision) -> Predictions:
        detector, threshold = self.detector, self.thresholds.detector
        traces = [detector.reader.trace(text) for text in texts]
        answers, scores = ask(texts), np.array([detector.score_of(t.found) for t in traces])
        is_added = (scores > threshold) & ~model_blocks(answers, decision, self.harmful)
        reasons = [
            detector.reasons(text, traces[at], threshold) if is_added[at] else ()
            for at, text in enumerate(texts)
        ]
        served = self._served(answers, scores, decision)
        return Predictions(served, texts, scores, np.zeros(len(texts), bool), reasons)

    def _served(self, answers: np.ndarray, scores: np.ndarray, decision: Decision) -> np.ndarray:
        """Return the model's answers, unless the detector is surer or the decision changes."""
        at, leads = decision.labels.index(self.harmful), scores - self.thresholds.detector
        was_blocked = model_blocks(answers, decision, self.harmful)
        is_blocked = blocks(self.thresholds, scores, answers[:, at], was_blocked)
        by_detector = with_harm(answers, leads, decision, at)
        is_surer = (leads > 0) & (by_detector[:, at] > answers[:, at])
        return np.where((is_surer | (is_blocked != was_blocked))[:, None], by_detector, answers)

    def to_record(self) -> dict[str, Any]:
        return {
            "harmful": self.harmful,
            "thresholds": asdict(self.thresholds),
            "chosen_cap": self.chosen_cap,
            "detector": self.detector.to_record(),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], labels: Sequence[str]) -> Self:
        """Rebuild the defence. A damaged record raises a KeyError, a TypeError or a ValueError."""
        thresholds = msgspec.convert(record["thresholds"], Thresholds)
        if record["harmful"] not in labels:
            raise ValueError("its harmful class is not one of its labels")
        if not isfinite(thresholds.detector + (thresholds.model or 0)):
            raise ValueError("a threshold is not finite")
        cap = msgspec.convert(record["chosen_cap"], float | None)
        return cls(record["harmful"], Detector.from_record(record["detector"]), thresholds, cap)
