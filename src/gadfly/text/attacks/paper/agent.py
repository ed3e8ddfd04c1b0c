"""The paper's attack: an agent for each class learns on the corpus, and then plays unseen texts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import ceil, inf
from statistics import fmean

import numpy as np

from gadfly.models.oracle import OutOfQueries
from gadfly.text.attacks.base import Attack, AttackPolicy, Case, Search, TrainingData
from gadfly.text.attacks.paper.environment import Action, Episode
from gadfly.text.attacks.paper.network import ActionIds, outputs
from gadfly.text.attacks.paper.word_selector import (
    MOST_HOLDERS,
    commonest_words,
    measure_importance,
    word_map,
    word_places,
)
from gadfly.text.constraints.limits import Constraints
from gadfly.text.constraints.meaning import REWORDINGS
from gadfly.text.data.corpus import Row
from gadfly.text.language.words import lower_words
from gadfly.text.transformations.edit import Candidate, Kind
from gadfly.text.transformations.operations import Transformations

# These shares of the learning queries go to scoring the texts, and to the word selector.
_TEXTS_SHARE, _SELECTOR_SHARE = 0.05, 0.15
_WORDS_AN_EPISODE = 1000
# A word gets this many times more rewordings than typos, since its typos all have much the same
# effect on a model, while each rewording has an effect of its own.
_MORE_REWORDINGS = 15
_EPISODES_A_TEXT = 30
_MOST_CURVE_POINTS = 30


@dataclass
class PaperLearner:
    """Finds the words that matter to the model, and trains each class's agent to edit them."""

    transformations: Transformations
    passes: int
    """The most times that training goes over the learning texts."""
    most_words: int
    phi: float
    """An episode ends once this share of its texts has flipped."""
    queries: float = inf
    share_edited: float = 1.0
    """The largest share of a text's words that the trained attack may edit."""
    usual_texts: int = 5000

    def most_queries(self, rows: Sequence[Row]) -> int:
        words = sum(len(set(lower_words(row.text))) for row in rows)
        selecting = min(words, MOST_HOLDERS * self.most_words)
        return int(min(len(rows) + selecting + self.passes * words, self.queries))

    def learn(self, training_data: TrainingData) -> AttackPolicy:
        context, meter = training_data.context, training_data.meter
        meter.limit(self.queries)
        rows = [row for row in training_data.rows if context.concerns(row)]
        rows = rows[: int(min(len(rows), _TEXTS_SHARE * meter.left))]
        scored = [item for item in context.score(rows) if context.concerns(item.row)]
        cases = [context.case(item) for item in scored if context.is_correct(item)]

        places = word_map(cases)
        offers = (
            (word, self._actions(word, context.constraints)) for word in commonest_words(places)
        )
        offered = dict(islice((pair for pair in offers if pair[1]), self.most_words))
        measured = measure_importance(
            list(offered), places, cases, context, _SELECTOR_SHARE * meter.left
        )
        importance = {word: value for word, value in measured.items() if value > 0}
        actions = [offered[word] for word in importance]
        learns = actions and self.passes
        logits, curve = self._train(actions, cases, training_data) if learns else ({}, [])
        description = {
            "importance": importance,
            "kinds": {
                action.operation: action.kind.value for of_word in actions for action in of_word
            },
            "replacements": [
                [(a.operation, a.replacement) for a in of_word] for of_word in actions
            ],
        }
        return AttackPolicy(description, logits, curve)

    def adopt(self, policy: AttackPolicy) -> Attack:
        description = policy.description
        kinds = {name: Kind(kind) for name, kind in description["kinds"].items()}
        listed = zip(description["importance"], description["replacements"], strict=True)
        actions = [
            [Action(word, name, kinds[name], new) for name, new in of_word]
            for word, of_word in listed
        ]
        return PolicyAttack(actions, policy.weights, self.share_edited)

    def _actions(self, word: str, constraints: Constraints) -> list[Action]:
        return [
            Action(word, operation.name, operation.kind, replacement)
            for transformations in self._rewordings_and_others
            for replacement, operation in constraints.replacements(word, transformations)
        ]

    @cached_property
    def _rewordings_and_others(self) -> tuple[Transformations, Transformations]:
        """The rewordings and the other operations, which may offer different numbers of edits."""
        offered = self.transformations
        rewordings = offered.only(lambda operation: operation.kind in REWORDINGS)
        return (
            replace(rewordings, replacements=_MORE_REWORDINGS * offered.replacements),
            offered.only(lambda operation: operation.kind not in REWORDINGS),
        )

    def _train(
        self, actions: list[list[Action]], cases: list[Case], data: TrainingData
    ) -> tuple[dict[str, np.ndarray], list[dict[str, float]]]:
        """Train an agent for each class, and return their logits and the learning curve."""
        from gadfly.text.attacks.paper.training import Agent  # Loads JAX.

        ids, meter, played = ActionIds.of(actions), data.meter, list[tuple[int, Episode]]()
        agents = {n: Agent(actions, ids, data, self.phi) for n in sorted({c.label for c in cases})}
        queries = self.most_queries([case.row for case in cases])
        with data.progress("Learning (reinforcebug-paper)", queries) as advance:
            for sample in (s for _ in range(self.passes) for s in _samples(cases, data.rng)):
                used = meter.used
                try:
                    episode = agents[sample[0].label].practise(sample)
                except OutOfQueries:
                    break
                played.append((meter.used, episode))
                advance(meter.used - used)
        logits = {}
        for label, agent in agents.items():
            logits[f"{label}.words"], logits[f"{label}.actions"], _ = outputs(agent.weights, ids)
        return logits, _curve(played)


def _samples(cases: Sequence[Case], rng: np.random.Generator) -> Iterator[list[Case]]:
    """Yield the corpus once, in samples that each hold a few texts of one class."""
    waiting: dict[int, list[Case]] = defaultdict(list)
    for index in rng.permutation(len(cases)):
        waiting[label := cases[index].label].append(cases[index])
        if sum(len(case.document.words) for case in waiting[label]) >= _WORDS_AN_EPISODE:
            yield waiting.pop(label)
    yield from waiting.values()


def _curve(played: Sequence[tuple[int, Episode]]) -> list[dict[str, float]]:
    """Return the learning curve. `played` has each episode with the queries used up to its end."""
    size = ceil(len(played) / _MOST_CURVE_POINTS) or 1
    return [
        {
            "queries": part[-1][0],
            "success_rate": fmean(episode.success_rate for _, episode in part),
            "reward": fmean([r for _, episode in part for r in episode.rewards] or [0]),
        }
        for part in (played[start : start + size] for start in range(0, len(played), size))
    ]


@dataclass(frozen=True)
class PolicyAttack:
    """Play a text in episodes, each of which gives every word its likeliest untried action.

    An episode starts from the text that the last one left, so a word's new edit replaces its old
    one if it lowers the score. Each episode may edit a few more words than the last, so that the
    best words are improved before others are added.
    """

    actions: Sequence[Sequence[Action]]
    logits: Mapping[str, np.ndarray]
    share_edited: float
    """The share of a text's words that the last episode may edit."""

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {of_word[0].word: row for row, of_word in enumerate(self.actions)}

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        places, document = word_places(case), case.document
        untried = self._ranked([word for word in places if word in self._rows], case.label, rng)
        edits: Candidate = ()
        score = case.confidence(case.original)
        for episode in range(1, _EPISODES_A_TEXT + 1):
            room = max(self.share_edited * len(document.words) * episode / _EPISODES_A_TEXT, 1)
            for word, actions in untried.items():
                others = tuple(edit for edit in edits if edit.position not in places[word])
                if len(others) + len(places[word]) > room or not (action := next(actions, None)):
                    continue
                if candidate := action.added_to(others, document, places[word]):
                    [answer] = yield [candidate]
                    helps = case.confidence(answer) < score or answer.is_bare
                    if helps and case.margin(answer) >= 0:
                        edits, score = candidate, case.confidence(answer)

    def _ranked(
        self, words: list[str], label: int, rng: np.random.Generator
    ) -> Mapping[str, Iterator[Action]]:
        """Order the words and their actions by the policy, or at random if it is untrained."""
        rows = [self._rows[word] for word in words]
        if f"{label}.words" in self.logits:
            of_words, of_actions = (self.logits[f"{label}.{n}"][rows] for n in ("words", "actions"))
        else:
            of_words = rng.random(len(rows))
            of_actions = rng.random((len(rows), max(map(len, self.actions), default=0)))
        ranked = {}
        for at in np.argsort(-of_words, kind="stable").tolist():
            actions = self.actions[rows[at]]
            order = np.argsort(-of_actions[at, : len(actions)], kind="stable")
            ranked[words[at]] = map(actions.__getitem__, order.tolist())
        return ranked
