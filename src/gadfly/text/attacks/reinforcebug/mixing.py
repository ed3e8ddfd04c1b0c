"""The search over families: which move to make next, by what has paid on this model and text."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gadfly.text.attacks.base import Case, Search
from gadfly.text.attacks.network import Weights, forward, new_network
from gadfly.text.attacks.reinforcebug import moves
from gadfly.text.attacks.reinforcebug.policy import View
from gadfly.text.attacks.reinforcebug.surrogate import Surrogate
from gadfly.text.transformations.edit import SMALL, Candidate, Kind, apply_edits
from gadfly.text.transformations.operations import Operation, Transformations

SMALL_EDITS, WORD_BY_WORD, TAKE_BACK = "small edits", "word by word", "take back"
"""The moves that are not one operation's."""
MOST_MOVES = 32

_GROUPS = ("obfuscation", "unicode", "padding", "rewrite", SMALL_EDITS, WORD_BY_WORD, TAKE_BACK)
_MOVE_FEATURES, _TEXT_FEATURES, _HIDDEN = 6 + len(_GROUPS), 6, 32
_SHARPNESS = 3.0
# A move that was never tried on this model counts as two tries that paid this much.
_FIRST_REWARD, _FIRST_TRIES = 0.15, 2
_LEAST_REWARD = 0.02
# What is left of a move's promise after each query that gained nothing.
_AFTER_A_MISS = {
    SMALL_EDITS: 0.88,
    WORD_BY_WORD: 0.99,
    TAKE_BACK: 0.7,
    "instruction": 0.7,
    "rewrite": 0.9,
}
# A bare label shows no step towards a flip, so there is little to gain from going on with one move.
_AFTER_A_BARE_MISS = {"instruction": 0.6, "rewrite": 0.9}
_AFTER_A_MISS_BY_DEFAULT = 0.4
# Disguises are many and alike, so the first misses say much about the rest. Later ones do not.
_DISGUISES = ("obfuscation", "unicode")
# An answer that repeats one to another edit shows that the model cannot tell the two apart.
_AFTER_A_REPEAT = 0.5
# Users expect their own tricks to be tried, whatever they paid in practice.
_PROMISE_OF_REWRITES = 10.0


@dataclass
class Payoffs:
    """For each move, by name: its tries in practice, and their rewards added up."""

    totals: dict[str, tuple[int, float]] = field(default_factory=dict)

    def add(self, move: str, reward: float) -> None:
        tries, total = self.totals.get(move, (0, 0.0))
        self.totals[move] = tries + 1, total + reward

    def mean(self, move: str) -> float:
        tries, total = self.totals.get(move, (0, 0.0))
        return (total + _FIRST_TRIES * _FIRST_REWARD) / (tries + _FIRST_TRIES) + _LEAST_REWARD


@dataclass(eq=False)
class Move:
    name: str
    group: str
    candidates: Iterator[Candidate]
    promise: float
    tries: int = 0
    misses: int = 0
    last_gain: float = 0.0


class Choice(NamedTuple):
    """One query, as learning needs it."""

    move: str
    view: View
    action: int
    is_sampled: bool


def new_mixer_weights(rng: np.random.Generator) -> Weights:
    actor = new_network("mixer", (_MOVE_FEATURES + _TEXT_FEATURES, _HIDDEN, 1), rng)
    return actor | new_network("mixer_critic", (_TEXT_FEATURES, _HIDDEN, 1), rng)


def mixer(weights: Weights, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Untrained, it ranks the moves by their hope. PPO learns where to depart from that."""
    xp = view.options.__array_namespace__()
    text = xp.repeat(view.text[None], view.options.shape[0], axis=0)
    departure = forward(weights, "mixer", xp.concat([view.options, text], axis=-1))[:, 0]
    value = forward(weights, "mixer_critic", view.text[None])[0, 0]
    return _SHARPNESS * (view.options[:, 0] + departure), value


@dataclass(frozen=True)
class Knowledge:
    """What has been learned of a model."""

    surrogate: Surrogate
    weights: Weights
    payoffs: Payoffs


class MixedSearch:
    def __init__(
        self,
        case: Case,
        knowledge: Knowledge,
        transformations: Transformations,
        small_search: Callable[[], Search],
        rng: np.random.Generator,
    ) -> None:
        self.choices: list[Choice] = []
        self.gains: list[float] = []
        """Of each choice that did not end the search."""
        self._best = best = moves.BestSoFar(case)
        self._knowledge, self._rng = knowledge, rng
        self._misses = Counter[str]()
        self._repeats = 0
        mean, words = knowledge.payoffs.mean, moves.key_words(case, knowledge.surrogate)
        self._moves = [
            Move(own.name, own.family, _move_of(own, best, words), _promise(own, mean))
            for own in transformations.large
        ]
        if transformations.small.operations:
            series = moves.edit_slightly(best, small_search)
            self._moves.append(Move(SMALL_EDITS, SMALL_EDITS, series, mean(SMALL_EDITS)))
        if promise := {o: _promise(o, mean) for o in transformations.operations if o.is_of_words}:
            series = iter(moves.WordByWord(best, words, promise, rng))
            self._moves.append(Move(WORD_BY_WORD, WORD_BY_WORD, series, mean(WORD_BY_WORD)))
        self._wins: Mapping[str, float] = {}
        # Texts that share what they find must not all try the same moves first.
        for move in self._moves if case.wins else ():
            move.promise *= rng.uniform(0.9, 1.1)
        self._take_back: Move | None = Move(
            TAKE_BACK, TAKE_BACK, moves.take_back(best), mean(TAKE_BACK)
        )

    @property
    def names(self) -> list[str]:
        return [move.name for move in self._moves]

    def run(self, *, first: str | None = None, sample: bool = False) -> Search:
        """In practice, the `first` move is set, or moves are drawn from the policy for PPO."""
        best, asked = self._best, set[str]()
        while self._moves:
            self._wins = best.case.wins_after(len(asked))
            view = self._view()
            logits = view.options[:, 0]
            if "mixer.0.weight" in self._knowledge.weights:
                logits = mixer(self._knowledge.weights, view)[0]
            is_set = first in self.names and not self.choices
            noise = self._rng.gumbel(size=len(logits)) if sample else 0
            index = self.names.index(first or "") if is_set else int((logits + noise).argmax())
            move = self._moves[index]
            candidate = next((new for new in move.candidates if new not in best.answers), None)
            if candidate is None:
                self._moves.remove(move)
                continue
            self.choices.append(Choice(move.name, view, index, sample and not is_set))
            [answer] = yield [candidate]
            if best.case.wins:
                asked.add(apply_edits(best.case.row.text, candidate))
            self._repeats += move.name != WORD_BY_WORD and best.is_repeated(answer)
            move.last_gain = best.take_in(candidate, answer)
            self.gains.append(move.last_gain)
            if self._take_back and len(best.edits) > 1:
                self._moves.append(self._take_back)
                self._take_back = None
            move.tries += 1
            move.misses = 0 if move.last_gain else move.misses + 1
            self._misses[move.group] = 0 if move.last_gain else self._misses[move.group] + 1

    def _hope(self, move: Move) -> float:
        is_bare = self._best.case.original.is_bare
        after_a_miss = _AFTER_A_BARE_MISS if is_bare else _AFTER_A_MISS
        own = after_a_miss.get(move.group, _AFTER_A_MISS_BY_DEFAULT) ** move.misses
        alike = _DISGUISES if move.group in _DISGUISES else (move.group,)
        misses = 0 if move.group in _AFTER_A_MISS else sum(self._misses[group] for group in alike)
        if move.group in (*_DISGUISES, SMALL_EDITS):
            own *= _AFTER_A_REPEAT ** min(self._repeats, 3)
        promise = move.promise * (1 + self._wins.get(move.name, 0))
        return (promise + move.last_gain) * own / (1 + misses) ** (0.25 if is_bare else 0.6)

    def _view(self) -> View:
        best, case = self._best, self._best.case
        hopes = np.log([self._hope(move) + 1e-9 for move in self._moves])
        of_moves = [
            (
                relative,
                min(move.promise, 2),
                np.tanh(move.tries / 2),
                np.tanh(move.misses / 2),
                move.last_gain,
                np.tanh(self._misses[move.group] / 4),
                *(move.group == group for group in _GROUPS),
            )
            for move, relative in zip(self._moves, hopes - hopes.max(), strict=True)
        ]
        margin = max(best.margin_of(()), 1e-9)
        of_text = (
            np.tanh(len(self.choices) / 5),
            best.margin / margin,
            min(margin / (self._knowledge.surrogate.spread or margin), 3),
            np.log(len(case.document.words) + 1) / 3,
            any(edit.kind is Kind.PADDING for edit in best.edits),
            np.tanh(len(best.edits) / 4),
        )
        return View(np.array(of_moves, dtype=np.float32), np.array(of_text, dtype=np.float32))


def _move_of(
    operation: Operation, best: moves.BestSoFar, words: list[moves.KeyWord]
) -> Iterator[Candidate]:
    if operation.is_of_words:
        return moves.disguise_words(best, words, operation)
    adding = {Kind.PADDING: moves.pad, Kind.INSTRUCTION: moves.instruct}
    return adding.get(operation.kind, moves.rewrite)(best, operation)


def _promise(operation: Operation, mean: Callable[[str], float]) -> float:
    if operation.kind is Kind.REWRITE:
        return _PROMISE_OF_REWRITES
    return mean(SMALL_EDITS if operation.kind in SMALL else operation.name)
