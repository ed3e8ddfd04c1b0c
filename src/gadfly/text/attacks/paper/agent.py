"""The PPO agent: learn on the corpus, then replay its plan on unseen texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from gadfly.text.attacks.arena import Case
from gadfly.text.attacks.attack import Attack, Lessons, Policy, Search
from gadfly.text.attacks.network import Weights, forward, new_network
from gadfly.text.attacks.paper.actions import Action, WordState
from gadfly.text.attacks.paper.environment import Episode
from gadfly.text.attacks.paper.words import Places, commonest_words, measure_importance, word_map
from gadfly.text.attacks.ppo import Ppo, PpoSettings, Step, advantages, masked_log_probabilities
from gadfly.text.corpus.corpus import Row
from gadfly.text.edits.edit import Candidate, Kind
from gadfly.text.edits.operations import Repertoire
from gadfly.text.edits.words import lower_words
from gadfly.text.language.wordlists import stop_words
from gadfly.text.targets.oracle import OutOfQueries

_HIDDEN = (64, 64)
_PPO = PpoSettings()
# Under a cap on queries: the share for scoring the texts, then for Equation 1.
_TEXTS_SHARE, _SELECTOR_SHARE = 0.05, 0.2


def agent(weights: Weights, observation: Any) -> tuple[Any, Any]:
    inputs = observation[None]
    return forward(weights, "actor", inputs)[0], forward(weights, "critic", inputs)[0, 0]


@dataclass
class PaperLearner:
    repertoire: Repertoire
    episodes: int
    most_words: int
    phi: float
    usual_texts: int = 500

    def most_queries(self, rows: Sequence[Row]) -> int:
        holders = Counter(word for row in rows for word in set(lower_words(row.text)))
        counts = [count for word, count in holders.most_common() if word not in stop_words()]
        return len(rows) + (1 + self.episodes) * sum(counts[: self.most_words])

    def learn(self, lessons: Lessons) -> Policy:
        arena, rng = lessons.arena, lessons.rng
        rows = [row for row in lessons.rows if arena.concerns(row)]
        rows = rows[: int(min(len(rows), _TEXTS_SHARE * lessons.meter.left))]
        scored = [item for item in arena.score(rows) if arena.concerns(item.row)]
        cases = [arena.case(item) for item in scored if arena.is_correct(item)]
        places = word_map(cases)
        importance = self._select_words(places, cases, lessons)
        actions = [
            Action(word, operation.name, operation.kind, replacement)
            for word in importance
            for replacement, operation in arena.rulebook.offers(word, self.repertoire)
        ]
        description = {
            "importance": importance,
            "actions": [(a.word, a.operation, a.kind.value, a.replacement) for a in actions],
        }
        if not actions:
            return Policy(description, {}, [])

        weights = new_network("actor", (len(importance), *_HIDDEN, len(actions)), rng)
        weights |= new_network("critic", (len(importance), *_HIDDEN, 1), rng)
        ppo, curve = Ppo(agent, weights, _PPO), []
        with lessons.progress("Learning (reinforcebug-paper)", self.episodes) as advance:
            for _ in range(self.episodes):
                episode = Episode(cases, places, actions, arena, self.phi)
                try:
                    steps, reward = _play(episode, ppo.weights, rng)
                except OutOfQueries:
                    break
                ppo.update(steps, rng)
                rate = episode.success_rate
                curve.append(
                    {"queries": lessons.meter.used, "success_rate": rate, "reward": reward}
                )
                advance(1)
        return Policy(description, ppo.weights, curve)

    def adopt(self, policy: Policy) -> Attack:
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
        self, places: dict[str, Places], cases: list[Case], lessons: Lessons
    ) -> dict[str, float]:
        offers = lessons.arena.rulebook.offers
        words = [word for word in commonest_words(places) if offers(word, self.repertoire)]
        costs = accumulate(len(places[word]) for word in words[: self.most_words])
        affordable = sum(cost <= _SELECTOR_SHARE * lessons.meter.left for cost in costs)
        measured = measure_importance(words[:affordable], places, cases, lessons.arena)
        return {word: importance for word, importance in measured.items() if importance > 0}


def _play(episode: Episode, weights: Weights, rng: np.random.Generator) -> tuple[list[Step], float]:
    """One episode's steps, and its mean reward."""
    choices, rewards, values = [], [], []
    while not episode.is_over:
        observation, mask = episode.words.observation, episode.words.mask
        logits, value = agent(weights, observation)
        log_probabilities = masked_log_probabilities(logits, mask)
        action = int((log_probabilities + rng.gumbel(size=len(mask))).argmax())
        choices.append((observation, mask, action, log_probabilities[action]))
        rewards.append(episode.step(action))
        values.append(value)
    judged = zip(choices, advantages(rewards, values, _PPO), values, strict=True)
    steps = [Step(*choice, advantage, advantage + value) for choice, advantage, value in judged]
    return steps, sum(rewards) / max(len(rewards), 1)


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
