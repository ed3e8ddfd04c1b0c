"""What an attack is."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gadfly.jobs.progress import Progress, silent
from gadfly.text.attacks.arena import Answer, AttackContext, Case
from gadfly.text.data.corpus import Row
from gadfly.text.targets.oracle import Meter
from gadfly.text.transformations.edit import Candidate

Search = Generator[Iterable[Candidate], list[Answer], None]
"""Yields candidates and is sent an answer for each. Those past the budget are never read.

The harness ends the search at the first success, so a candidate that comes back with a
negative margin broke a limit.
"""


class Attack(Protocol):
    def attack(self, case: Case, rng: np.random.Generator) -> Search: ...


@dataclass(frozen=True)
class TrainingData:
    """What an attack may learn from. The context's oracle is the meter."""

    rows: Sequence[Row]
    context: AttackContext
    meter: Meter
    rng: np.random.Generator
    progress: Progress = silent


@dataclass(frozen=True)
class AttackPolicy:
    """What an attack has learned, in a form that can be stored."""

    description: dict[str, Any]
    weights: dict[str, np.ndarray]
    curve: list[dict[str, float]]
    """For each round of learning: `queries` so far, `success_rate` and mean `reward`."""


@runtime_checkable
class LearningAttack(Protocol):
    """An attack in two steps."""

    usual_texts: int

    def most_queries(self, rows: Sequence[Row]) -> int:
        """What learning on these rows can cost at most."""

    def learn(self, training_data: TrainingData) -> AttackPolicy: ...

    def adopt(self, policy: AttackPolicy) -> Attack: ...
