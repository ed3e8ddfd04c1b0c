"""Notice when the model behind a hardened folder is not the one that it was hardened with.

The folder keeps a few made-up texts, the probes, with the model's answers. Its thresholds suit only
a model that still gives those answers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from gadfly.errors import InputError

Ask = Callable[[Sequence[str]], np.ndarray]

TOLERANCE = 0.01
"""How far a probability may move on average, as it does on another machine or in another batch."""
# A model that gives only labels may tip over on a probe near its boundary.
_PROBES_FOR_ONE_EXCUSED = 10
_TIMES_THE_NOISE = 3


@dataclass(frozen=True)
class Probes:
    texts: tuple[str, ...]
    answers: np.ndarray
    """The model's probabilities, with a row for each text."""
    noise: float
    """How far the model's answers moved on average when it was asked a second time."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any], classes: int) -> Self:
        """Rebuild the probes. A damaged record raises a KeyError, a TypeError or a ValueError."""
        texts = tuple(map(str, record["texts"]))
        answers = np.array(record["answers"], dtype=float).reshape(len(texts), classes)
        return cls(texts, answers, float(record["noise"]))

    def to_record(self) -> dict[str, Any]:
        return {"texts": self.texts, "answers": self.answers.round(4).tolist(), "noise": self.noise}

    def require_same_model(self, ask: Ask, folder: Path) -> None:
        """Send the probes to a model, and refuse it if it answers them differently."""
        answers = ask(self.texts)
        if not self._are_matched_by(answers):
            raise InputError(
                f"The model behind {folder} is not the one that was hardened: it "
                f"{self._symptom(answers)}. If it is a new version, set the thresholds again with "
                f"`gadfly text recalibrate {folder} DATA --model MODEL --out NEW`."
            )

    def _are_matched_by(self, answers: np.ndarray) -> bool:
        """Compare each class's probes by themselves, so that the loss of a rare class shows."""
        moved, classes = distances(self.answers, answers), self.answers.argmax(axis=1)
        for each in np.unique(classes):
            ranked = np.sort(moved[classes == each])
            counted = ranked[: len(ranked) - len(ranked) // _PROBES_FOR_ONE_EXCUSED]
            if not counted.mean() <= TOLERANCE + _TIMES_THE_NOISE * self.noise:
                return False
        return True

    def _symptom(self, answers: np.ndarray) -> str:
        if np.ptp(answers, axis=0).max() <= TOLERANCE:
            return "gives every text the same answer"
        order = distances(self.answers.T[:, None], answers.T[None]).argmin(axis=1)
        if self._are_matched_by(answers[:, order]):
            return "gives its classes in another order"
        changed = (distances(self.answers, answers) > TOLERANCE).sum()
        return f"answers {changed} of the folder's {len(self.texts)} probes differently"


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the largest difference within each row."""
    return np.abs(first - second).max(axis=-1)
