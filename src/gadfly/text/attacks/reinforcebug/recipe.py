"""`reinforcebug`: its two steps, and its policy as stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.base import Attack, AttackPolicy, Case, Search, TrainingData
from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.reinforcebug.options import Options
from gadfly.text.attacks.reinforcebug.search import TextSearch
from gadfly.text.attacks.reinforcebug.surrogate import Surrogate
from gadfly.text.data.corpus import Row
from gadfly.text.transformations.operations import Transformations

# Their stored names, which start with "memory." in every policy file.
_SURROGATE_ARRAYS = ("rarity", "survey", "edits", "times_edited")


@dataclass
class ReinforceBugLearner:
    transformations: Transformations
    usual_texts: int = 5000

    def most_queries(self, rows: Sequence[Row]) -> int:
        from gadfly.text.attacks.reinforcebug import learning

        return learning.most_queries(len(rows))

    def learn(self, training_data: TrainingData) -> AttackPolicy:
        from gadfly.text.attacks.reinforcebug import learning  # Loads JAX.

        surrogate, weights, curve = learning.learn(training_data, self.transformations)
        arrays = {f"memory.{name}": getattr(surrogate, name) for name in _SURROGATE_ARRAYS}
        return AttackPolicy(
            {"terms": surrogate.terms, "spread": surrogate.spread}, weights | arrays, curve
        )

    def adopt(self, policy: AttackPolicy) -> Attack:
        arrays = {name: policy.weights[f"memory.{name}"] for name in _SURROGATE_ARRAYS}
        surrogate = Surrogate(
            policy.description["terms"], spread=policy.description["spread"], **arrays
        )
        return ReinforceBug(surrogate, policy.weights, self.transformations)


@dataclass(frozen=True)
class ReinforceBug:
    surrogate: Surrogate
    weights: Weights
    transformations: Transformations

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        options = Options(case, self.surrogate, self.transformations)
        yield from TextSearch(case, options, self.weights, rng).run()
