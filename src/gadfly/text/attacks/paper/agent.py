"""The PPO agent: learn on the corpus, then replay its plan on unseen texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from gadfly.text.attacks.base import Attack, AttackPolicy, Case, Search, TrainingData
from gadfly.text.attacks.network import Weights, forward, new_network
from gadfly.text.attacks.paper.environment import Action, Episode, WordState
from gadfly.text.attacks.paper.word_selector import (
    Places,
    commonest_words,
    measure_importance,
    word_map,
)
from gadfly.text.data.corpus import Row
from gadfly.text.language.shortcuts import stop_words
from gadfly.text.language.words import lower_words
from gadfly.text.transformations.edit import Candidate, Kind
from gadfly.text.transformations.operations import Transformations

_HIDDEN = (64, 64)
# Under a cap on queries: the share for scoring the texts, then for Equation 1.
_TEXTS_SHARE, _SELECTOR_SHARE = 0.05, 0.2


def agent(weights: Weights, observation: Any) -> tuple[Any, Any]:
    inputs = observation[None]
    return forward(weights, "actor", inputs)[0], forward(weights, "critic", inputs)[0, 0]


@dataclass
class PaperLearner:
    transformations: Transformations
    episodes: int
    most_words: int
    phi: float
    usual_texts: int = 500

    def most_queries(self, rows: Sequence[Row]) -> int:
        holders = Counter(word for row in rows for word in set(lower_words(row.text)))
        counts = [count for word, count in holders.most_common() if word not in stop_words()]
        return len(rows) + (1 + self.episodes) * sum(counts[: self.most_words])

    def learn(self, training_data: TrainingData) -> AttackPolicy:
        from gadfly.text.attacks.paper.training import train  # Loads JAX.

        context, rng = training_data.context, training_data.rng
        rows = [row for row in training_data.rows if context.concerns(row)]
        rows = rows[: int(min(len(rows), _TEXTS_SHARE * training_data.meter.left))]
        scored = [item for item in context.score(rows) if context.concerns(item.row)]
        cases = [context.case(item) for item in scored if context.is_correct(item)]
        places = word_map(cases)
        importance = self._select_words(places, cases, training_data)
        actions = [
            Action(word, operation.name, operation.kind, replacement)
            for word in importance
            for replacement, operation in context.constraints.replacements(
                word, self.transformations
            )
        ]
        description = {
            "importance": importance,
            "actions": [(a.word, a.operation, a.kind.value, a.replacement) for a in actions],
        }
        if not actions:
            return AttackPolicy(description, {}, [])

        weights = new_network("actor", (len(importance), *_HIDDEN, len(actions)), rng)
        weights |= new_network("critic", (len(importance), *_HIDDEN, 1), rng)
        new_episode = partial(Episode, cases, places, actions, context, self.phi)
        return AttackPolicy(
            description, *train(agent, weights, new_episode, self.episodes, training_data)
        )

    def adopt(self, policy: AttackPolicy) -> Attack:
        stored = policy.description["actions"]
        actions = [Action(word, name, Kind(kind), new) for word, name, kind, new in stored]
        # The state holds only word ids, so the policy's choices are the same on any corpus.
        words, plan = WordState(actions), []
        while words.mask.any():
            logits, _ = agent(policy.weights, words.observation)
            index = int(np.where(words.mask, logits, -np.inf).argmax())
            words.take(index)
            plan.append(actions[index])
        return PlannedAttack(plan)

    def _select_words(
        self, places: dict[str, Places], cases: list[Case], training_data: TrainingData
    ) -> dict[str, float]:
        offered = training_data.context.constraints.replacements
        words = [word for word in commonest_words(places) if offered(word, self.transformations)]
        costs = accumulate(len(places[word]) for word in words[: self.most_words])
        affordable = sum(cost <= _SELECTOR_SHARE * training_data.meter.left for cost in costs)
        measured = measure_importance(words[:affordable], places, cases, training_data.context)
        return {word: importance for word, importance in measured.items() if importance > 0}


@dataclass(frozen=True)
class PlannedAttack:
    plan: Sequence[Action]

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        places = word_map([case])
        edits: Candidate = ()
        score = case.confidence(case.original)
        for action in self.plan:
            if action.word not in places:
                continue
            if candidate := action.added_to(edits, case.document, places[action.word][0]):
                [answer] = yield [candidate]
                helps = case.confidence(answer) < score or answer.is_bare
                if helps and case.margin(answer) >= 0:
                    edits, score = candidate, case.confidence(answer)
