"""Release 0.2's rule, which weighs the model's answers, the guard's signs and the companion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gadfly.core.weights import load_weights
from gadfly.models.answers.decision import Decision
from gadfly.text.defences.earlier.companion import Companion
from gadfly.text.defences.guard import ODDITIES, Guard
from gadfly.text.defences.serving import Predictions, with_harm

Ask = Callable[[Sequence[str]], np.ndarray]

_LAST_FORMAT = 2
_NAMES = ("guard", "flag", "as-written", "companion", "windows", "retrain")
_FOR_A_DISGUISE, _FOR_A_TYPO = 0.5, 1e-4
_SMALLEST = 1e-4


def has_earlier_rule(record: Mapping[str, Any]) -> bool:
    """Return whether a stored `hardened.json` decides by release 0.2's rule."""
    return record["format"] <= _LAST_FORMAT and bool(record.get("scorer"))


class _Evidence(NamedTuple):
    """What the guard and the model make of some texts, with a row for each text."""

    restored: list[str]
    corrections: np.ndarray
    oddities: np.ndarray
    of_written: np.ndarray
    of_restored: np.ndarray


@dataclass(frozen=True)
class EarlierDefences:
    names: tuple[str, ...]
    harmful: str
    weights: np.ndarray
    """The weights of a few linear detectors, with shape [signals + 1, detectors]."""
    threshold: float
    alarm: float
    guard: Guard | None
    companion: Companion | None

    audits_its_flag = False

    @classmethod
    def from_record(cls, record: Mapping[str, Any], labels: tuple[str, ...], folder: Path) -> Self:
        """Rebuild the defences. A damaged record raises a KeyError, a TypeError or a ValueError."""
        names, threshold = tuple(record["defences"]), float(record["threshold"])
        weights = np.array(record["scorer"], dtype=float)
        if unknown := set(names) - set(_NAMES):
            raise ValueError(f"it names the defence {min(unknown)!r}")
        if record["harmful"] not in labels:
            raise ValueError("its harmful class is not one of its labels")
        if not (np.isfinite(weights).all() and isfinite(threshold)):
            raise ValueError("some of its weights are not finite")
        guard = Guard.from_record(record["guard"]) if set(names) - {"retrain"} else None
        companion = None
        if "companion" in names or "windows" in names:
            stored = load_weights(folder, record["companion"]["weights_sha256"])
            companion = Companion.from_record(record["companion"], stored["companion"])
        alarm = inf if record["alarm"] is None else float(record["alarm"])
        defences = cls(names, record["harmful"], weights, threshold, alarm, guard, companion)
        # Weights of the wrong shape fail here, and not at the first text.
        defences.probabilities([], lambda _: np.zeros((0, len(labels))), Decision(labels))
        return defences

    @property
    def has_flag(self) -> bool:
        return "guard" in self.names or "flag" in self.names

    def probabilities(self, texts: list[str], ask: Ask, decision: Decision) -> np.ndarray:
        return self.outcome(texts, ask, decision).probabilities

    def outcome(self, texts: list[str], ask: Ask, decision: Decision) -> Predictions:
        harmful = decision.labels.index(self.harmful)
        evidence = self._examine(texts, ask)
        leads = self._leads(evidence, ask, harmful)
        leads = self._with_parts(leads, evidence.restored, ask, harmful)
        answers = evidence.of_restored if "guard" in self.names else evidence.of_written
        probabilities = with_harm(answers, leads, decision, harmful)
        suspicions = _suspicions(evidence) * self.has_flag
        flags = (suspicions > self.alarm) & (leads > 0)
        return Predictions(probabilities, evidence.restored, suspicions, flags)

    def _examine(self, texts: list[str], ask: Ask) -> _Evidence:
        restored, corrections = list(texts), np.zeros(len(texts))
        oddities = np.zeros((len(texts), len(ODDITIES)))
        for at, reading in enumerate(map(self.guard.read, texts) if self.guard else ()):
            restored[at], oddities[at] = reading.restored, reading.oddities
            corrections[at] = len(reading.corrections)
        answers = np.split(ask([*texts, *(restored if self.has_flag else texts)]), 2)
        return _Evidence(restored, corrections, oddities, *answers)

    def _with_parts(
        self, leads: np.ndarray, texts: list[str], ask: Ask, harmful: int
    ) -> np.ndarray:
        """Return the leads after blocking each text that has a part which would be blocked alone.

        Release 0.2 passed a whole sentence if enough of it was in another language.
        """
        if not self.companion:
            return leads
        passed = np.flatnonzero(leads <= 0)
        parts = [(at, part) for at in passed for part in self.companion.parts(texts[at])]
        evidence = self._examine([part for _, part in parts], ask)
        raised = leads.copy()
        for (at, _), lead in zip(parts, self._leads(evidence, ask, harmful), strict=True):
            if lead > 0:
                raised[at] = max(raised[at], lead)
        return raised

    def _leads(self, evidence: _Evidence, ask: Ask, harmful: int) -> np.ndarray:
        """Return how far each text's score is above the threshold."""
        written = _log_odds(evidence.of_written[:, harmful])
        restored = _log_odds(evidence.of_restored[:, harmful])
        signals = [restored if "guard" in self.names else written]
        if "as-written" in self.names:
            signals += [np.maximum(written, restored), np.maximum(restored - written, 0)]
        if self.companion and "windows" in self.names:
            windows = ask([*map(self.companion.worst_window, evidence.restored)])
            words = np.array([len(text.split()) for text in evidence.restored])
            signals += [_log_odds(windows[:, harmful]), -np.log(words + 2)]
        if self.has_flag:
            signals += [*np.log1p(np.minimum(evidence.oddities, 4)).T]
        if self.companion and "companion" in self.names:
            signals += [*self.companion.signals(evidence.restored).T]
        scores = np.column_stack(signals) @ self.weights[:-1] + self.weights[-1]
        return np.logaddexp.reduce(scores, axis=1) - self.threshold


def _suspicions(evidence: _Evidence) -> np.ndarray:
    moved = np.abs(evidence.of_written - evidence.of_restored).sum(axis=1) / 2
    signs = evidence.oddities.max(axis=1)
    return moved + _FOR_A_DISGUISE * signs + _FOR_A_TYPO * evidence.corrections


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.log((probabilities + _SMALLEST) / (1 - probabilities + _SMALLEST))
