"""Turn the evidence on a text into the probabilities and the tamper flag that are served."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, inf

import numpy as np

from gadfly.models.answers.decision import Decision
from gadfly.text.defences.evidence import Evidence

# These are what each sign adds to a text's suspicion. A typo only breaks ties.
FOR_A_DISGUISE, FOR_A_TYPO = 0.5, 1e-4


@dataclass(frozen=True)
class Rule:
    defences: tuple[str, ...] = ()
    harmful: str | None = None
    alarm: float = inf
    """The suspicion above which a text is flagged."""

    @property
    def has_flag(self) -> bool:
        return "guard" in self.defences or "flag" in self.defences

    @property
    def uses_guard(self) -> bool:
        return bool(set(self.defences) - {"retrain"})

    def forms(self, *, with_flag: bool) -> list[str]:
        """Return the forms of a text that the model must be asked about."""
        forms = ["restored" if "guard" in self.defences else "written"]
        forms += ["written"] if "as-written" in self.defences else []
        forms += ["written", "restored"] if with_flag and self.has_flag else []
        return list(dict.fromkeys(forms))

    def probabilities(self, evidence: Evidence) -> np.ndarray:
        answers = evidence.restored if "guard" in self.defences else evidence.written
        return (answers + evidence.written) / 2 if "as-written" in self.defences else answers

    def suspicions(self, evidence: Evidence) -> np.ndarray:
        """Return how strongly each text looks tampered with.

        This is mostly how far the guard's corrections move the model's answer. Honest typos are
        many but seldom matter to the model, whereas an attacker's are chosen to matter.
        """
        if not self.has_flag:
            return np.zeros(len(evidence.written))
        moved = np.abs(evidence.written - evidence.restored).sum(axis=1) / 2
        signs = evidence.oddities.max(axis=1)  # One word may be odd in several ways.
        return moved + FOR_A_DISGUISE * signs + FOR_A_TYPO * evidence.corrections

    def flags(self, evidence: Evidence, decided: np.ndarray, decision: Decision) -> np.ndarray:
        """Return whether each text is flagged as tampered with.

        With a harmful class, only a text that is given that class is flagged. Any other is merely
        odd.
        """
        flags = self.suspicions(evidence) > self.alarm
        return flags & (decided == decision.labels.index(self.harmful)) if self.harmful else flags


def alarm_level(honest: Sequence[float], false_alarms: float) -> float:
    """Return the score that a new honest text exceeds with a chance of at most `false_alarms`.

    That bound holds only if there are enough honest scores.
    """
    passing = floor(false_alarms * (len(honest) + 1))
    return sorted(honest, reverse=True)[max(passing, 1) - 1] if honest else 0.0
