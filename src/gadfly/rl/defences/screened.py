"""The result of screening logs for tampering."""

from dataclasses import dataclass, field, replace

import numpy as np

from gadfly.core.notices import Notice
from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.correction import RewardCorrection
from gadfly.rl.results import Basis, DetectionLimits
from gadfly.scanning.verdict import Verdict


@dataclass(frozen=True)
class Screening:
    verdict: Verdict
    suspicion: np.ndarray
    """A score for each row, which is 1 or more where the row is accused."""
    expected: np.ndarray
    repaired_rewards: np.ndarray
    """The logged rewards, with those of the accused rows corrected."""
    findings: list[tuple[Accusation, RewardCorrection | None]] = field(default_factory=list)
    """Each accusation with its correction. Without a correction, the rows keep their rewards."""
    doubts: list[Notice] = field(default_factory=list)
    """The reasons why the logs cannot be called clean, or why a correction is in doubt."""
    limits: DetectionLimits | None = None
    """The size of tampering that the checks would have seen, if they found none."""
    differences: list[Difference] = field(default_factory=list)
    bases: list[Basis] = field(default_factory=list)
    """The comparisons that had enough rows to show anything."""
    to_verify: dict[str, np.ndarray] = field(default_factory=dict)
    """The rows that are worth checking, under the reason for each set of them."""
    wrong_at_most: float | None = None
    """The bound on the share of wrong rows that checked rows give."""

    @property
    def flagged(self) -> np.ndarray:
        return self.suspicion >= 1

    def of_first(self, count: int) -> "Screening":
        """Return the screening of the first rows alone, which leaves out a baseline."""
        return replace(
            self,
            suspicion=self.suspicion[:count],
            expected=self.expected[:count],
            repaired_rewards=self.repaired_rewards[:count],
            findings=[(replace(each, rows=each.rows[:count]), to) for each, to in self.findings],
        )
