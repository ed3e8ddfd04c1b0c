"""The one way to the model: it batches, caches, counts and keeps a journal."""

from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Protocol

import numpy as np

from gadfly.runs.files import JsonLines
from gadfly.text.corpus.corpus import text_key
from gadfly.text.targets.answers import Caller

_AGAIN = "+"


class Answers(Protocol):
    def ask(self, texts: Sequence[str]) -> np.ndarray:
        """Class probabilities, [texts, classes]."""


class Oracle:
    """No text is sent twice, across attacks or restarts, except once more to check an answer."""

    def __init__(self, caller: Caller, journal: Path | None = None) -> None:
        self._caller = caller
        self._journal = JsonLines(journal) if journal else None
        self._known: dict[str, bytes] = {}
        for batch in self._journal or ():
            caller.kind = batch["kind"]
            self._remember(batch["keys"], np.array(batch["answers"], dtype=np.float64))
        self.replayed = len(self._known)

    @property
    def sent(self) -> int:
        """Texts that the model has answered, those from the journal included."""
        return len(self._known)

    @property
    def is_constant(self) -> bool:
        """Whether several different texts were asked about, and all got one answer."""
        answers = [answer for key, answer in self._known.items() if not key.endswith(_AGAIN)]
        return len(answers) > 1 and len(set(answers)) == 1

    def ask(self, texts: Sequence[str]) -> np.ndarray:
        return self._look_up([text_key(text) for text in texts], texts)

    def ask_again(self, texts: Sequence[str]) -> np.ndarray:
        """A second answer, independent of the first."""
        return self._look_up([text_key(text) + _AGAIN for text in texts], texts)

    def _look_up(self, keys: list[str], texts: Sequence[str]) -> np.ndarray:
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}
        # Texts of like length waste the least padding in a neural model.
        waiting = sorted(new, key=lambda key: len(new[key]))
        for start in range(0, len(waiting), self._caller.batch_size):
            batch = waiting[start : start + self._caller.batch_size]
            answers = self._caller([new[key] for key in batch])
            if self._journal:
                self._journal.append(
                    {"kind": self._caller.kind, "keys": batch, "answers": answers.tolist()}
                )
            self._remember(batch, answers)
        packed = b"".join(self._known[key] for key in keys)
        return np.frombuffer(packed, dtype=np.float64).reshape(len(keys), self._caller.classes)

    def _remember(self, keys: list[str], answers: np.ndarray) -> None:
        self._known.update(zip(keys, (row.tobytes() for row in answers), strict=True))


class OutOfQueries(Exception):
    """A meter was asked for more than it had left. Nothing was sent."""


class Meter:
    """Counts the distinct texts that one user of the oracle asks about, cached or not."""

    def __init__(self, oracle: Answers, allowance: float = inf) -> None:
        self._oracle = oracle
        self._allowance = allowance
        self._asked: set[str] = set()

    @property
    def used(self) -> int:
        return len(self._asked)

    @property
    def left(self) -> float:
        return self._allowance - self.used

    def ask(self, texts: Sequence[str]) -> np.ndarray:
        new = {text_key(text) for text in texts} - self._asked
        if len(new) > self.left:
            raise OutOfQueries
        self._asked |= new
        return self._oracle.ask(texts)
