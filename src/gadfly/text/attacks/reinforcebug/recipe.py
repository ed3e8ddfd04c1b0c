"""`reinforcebug`: its two steps, and its policy as stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.arena import Case
from gadfly.text.attacks.attack import Attack, Lessons, Policy, Search
from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.reinforcebug.memory import Memory
from gadfly.text.attacks.reinforcebug.options import Options
from gadfly.text.attacks.reinforcebug.search import TextSearch
from gadfly.text.data.corpus import Row
from gadfly.text.transformations.operations import Repertoire

_MEMORY_ARRAYS = ("rarity", "survey", "edits", "times_edited")


@dataclass
class ReinforceBugLearner:
    repertoire: Repertoire
    usual_texts: int = 5000

    def most_queries(self, rows: Sequence[Row]) -> int:
        from gadfly.text.attacks.reinforcebug import learning

        return learning.most_queries(len(rows))

    def learn(self, lessons: Lessons) -> Policy:
        from gadfly.text.attacks.reinforcebug import learning  # Loads JAX.

        memory, weights, curve = learning.learn(lessons, self.repertoire)
        arrays = {f"memory.{name}": getattr(memory, name) for name in _MEMORY_ARRAYS}
        return Policy({"terms": memory.terms, "spread": memory.spread}, weights | arrays, curve)

    def adopt(self, policy: Policy) -> Attack:
        arrays = {name: policy.weights[f"memory.{name}"] for name in _MEMORY_ARRAYS}
        memory = Memory(policy.description["terms"], spread=policy.description["spread"], **arrays)
        return ReinforceBug(memory, policy.weights, self.repertoire)


@dataclass(frozen=True)
class ReinforceBug:
    memory: Memory
    weights: Weights
    repertoire: Repertoire

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        return TextSearch(
            case, Options(case, self.memory, self.repertoire), self.weights, rng
        ).run()
