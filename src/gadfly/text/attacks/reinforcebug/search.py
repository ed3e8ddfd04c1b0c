"""The search on one text: each query is the set of edits that the policy likes best now.

An edit's hoped-for drop is its expected drop plus some optimism about its doubt. The search
uses the least optimism at which a flip looks possible, and ends when none is enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.arena import Answer, Case
from gadfly.text.attacks.attack import Search
from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.reinforcebug.belief import Belief, prior_of
from gadfly.text.attacks.reinforcebug.options import Options
from gadfly.text.attacks.reinforcebug.packing import Packing
from gadfly.text.attacks.reinforcebug.policy import OPTION_FEATURES, View, agent
from gadfly.text.edits.edit import Candidate, Kind

SHORTLIST = 64
OPTIMISM = (0.5, 1.5, 3.0)
DRAWS = (0.5, 1.0, 2.0)
LIFT = 0.5
HOPELESS = -5.0
PATIENCE = 40
PER_WORD = 3
OVERSHOOT = 1.25
# However hopeless a text looks, the belief may be wrong about it.
LEAST_QUERIES = 10


@dataclass(frozen=True)
class Proposal:
    chosen: np.ndarray
    """Indices of options."""
    odds: float
    view: View
    picks: list[tuple[np.ndarray, int]]
    """Each choice from the shortlist, with the mask that it was made under."""


class TextSearch:
    def __init__(
        self,
        case: Case,
        options: Options,
        weights: Weights,
        rng: np.random.Generator,
        *,
        sample: bool = False,
    ) -> None:
        """With `sample`, edits are drawn from the policy, as PPO needs; otherwise the best win."""
        self.options = options
        self.proposals: list[Proposal] = []
        self._case = case
        self._weights = weights
        self._rng = rng
        self._temperature = float(sample)
        self._belief = Belief(prior_of(weights, options.features), options.positions)
        self._costs = _costs(case, options)
        self._is_typo = np.array([edit.kind is Kind.TYPO for edit in options.edits])
        self._changes: dict[int, np.ndarray] = {}
        self._asked: set[frozenset[int]] = set()
        self._banned = np.zeros(len(options.edits), dtype=bool)
        self._times_tried = np.zeros(len(options.edits))
        self._in_best = np.zeros(len(options.edits))
        self._best_drop = 0.0
        self._last_progress = 0

    def run(self) -> Search:
        while self.options.edits and (proposal := self._next_proposal()):
            self.proposals.append(proposal)
            self._asked.add(frozenset(proposal.chosen.tolist()))
            [answer] = yield [self._candidate(proposal.chosen)]
            self._take_in(proposal.chosen, self.drop(answer))

    def drop(self, answer: Answer) -> float:
        return self.options.margin - self._case.margin(answer) / self.options.unit

    def _next_proposal(self) -> Proposal | None:
        best = None
        for optimism, hopes in self._outlooks():
            proposal = self._propose(np.where(self._banned, 0, hopes), optimism)
            if proposal and (best is None or proposal.odds > best.odds):
                best = proposal
            if best and best.odds > 0:
                break
        if best and len(self._asked) >= LEAST_QUERIES:
            stale = len(self._asked) - self._last_progress
            if best.odds < HOPELESS or stale >= PATIENCE:
                return None
        return best

    def _outlooks(self) -> Iterator[tuple[float, np.ndarray]]:
        """Hoped-for drops: the expected ones, then ever bolder ones."""
        belief = self._belief
        yield 0.0, belief.mean
        for optimism in OPTIMISM:
            yield optimism, belief.mean + optimism * belief.doubt
        for boldness, errors in zip(DRAWS, belief.draw_errors(len(DRAWS), self._rng), strict=True):
            yield boldness, belief.mean + boldness * (errors + LIFT * belief.doubt)

    def _propose(self, hopes: np.ndarray, optimism: float) -> Proposal | None:
        belief, document, temperature = self._belief, self._case.document, self._temperature
        shortlist = self._shortlist(hopes / self._costs)
        view = self._view(shortlist, hopes, optimism)
        picks: list[tuple[np.ndarray, int]] = []
        if len(shortlist):
            logits = agent(self._weights, view)[0]
            packing = Packing(document, self.options.positions[shortlist], self._vectors(shortlist))
            expected = 0.0
            while expected < OVERSHOOT * self.options.margin and (mask := packing.mask).any():
                noise = temperature * self._rng.gumbel(size=len(mask)) if temperature else 0
                pick = int(np.where(mask, logits + noise, -np.inf).argmax())
                packing.add(pick)
                picks.append((mask, pick))
                expected += belief.mean[shortlist[pick]]
        chosen = shortlist[[pick for _, pick in picks]]
        # The mask knows nothing of spelling, nor of two edits that share a token.
        while len(chosen) and not document.fits(self._candidate(chosen)):
            if len(chosen) == 1:
                self._banned[chosen] = True
            chosen, picks = chosen[:-1], picks[:-1]
        if not len(chosen) or frozenset(chosen.tolist()) in self._asked:
            return None
        return Proposal(chosen, belief.odds(chosen, self.options.margin), view, picks)

    def _shortlist(self, worth: np.ndarray) -> np.ndarray:
        """The best few edits of each word, the best first."""
        useful = np.flatnonzero(worth > 0)
        positions = self.options.positions
        by_word = useful[np.lexsort((-worth[useful], positions[useful]))]
        words = positions[by_word]
        kept = by_word[np.arange(len(words)) - np.searchsorted(words, words) < PER_WORD]
        room = self._case.document.most_edits
        size = SHORTLIST if self._temperature else max(SHORTLIST, PER_WORD * (room + 2))
        return kept[np.argsort(-worth[kept], kind="stable")[:size]]

    def _view(self, shortlist: np.ndarray, hopes: np.ndarray, optimism: float) -> View:
        options, belief = self.options, self._belief
        margin, room = options.margin, self._case.document.most_edits
        worth = np.log(hopes[shortlist] / self._costs[shortlist])
        columns = (
            np.maximum(worth - worth[:1], -5),
            np.tanh(belief.mean[shortlist] / margin),
            np.tanh(belief.doubt[shortlist] / margin),
            np.tanh((belief.mean - belief.prior.mean)[shortlist]),
            np.tanh(self._costs[shortlist] * room / 4),
            np.tanh(self._times_tried[shortlist] / 2),
            self._in_best[shortlist],
            self._is_typo[shortlist],
            *np.tanh(options.features[shortlist, :2] / 2).T,
        )
        of_text = (
            optimism / 2,
            np.tanh(len(self._asked) / 5),
            min(self._best_drop / margin, 1),
            np.tanh(belief.mean[shortlist][: PER_WORD * room].sum() / PER_WORD / margin),
            np.log(room) / 3,
            options.difficulty,
        )
        features = np.array(columns, dtype=np.float32).reshape(OPTION_FEATURES, -1).T
        return View(features, np.array(of_text, dtype=np.float32))

    def _take_in(self, chosen: np.ndarray, drop: float) -> None:
        self._belief.observe(chosen, drop)
        self._times_tried[chosen] += 1
        if drop > self.options.margin:  # it flipped, so it broke a limit: the grammar
            errors = self._case.document.new_grammar_errors
            culprits = [option for option in chosen if errors(self._candidate([option]))]
            self._banned[culprits[-1] if culprits else chosen[-1]] = True
        elif drop > self._best_drop:
            if drop > self._best_drop + 0.01 * self.options.margin:
                self._last_progress = len(self._asked)
            self._best_drop = drop
            self._in_best[:] = 0
            self._in_best[chosen] = 1

    def _candidate(self, chosen: np.ndarray | list[int]) -> Candidate:
        return tuple(self.options.edits[option] for option in chosen)

    def _vectors(self, shortlist: np.ndarray) -> np.ndarray:
        for option in set(shortlist.tolist()) - self._changes.keys():
            self._changes[option] = self._case.document.vector_change(self._candidate([option]))
        return np.array([self._changes[option] for option in shortlist.tolist()])


def _costs(case: Case, options: Options) -> np.ndarray:
    """The share of the limits that each edit uses up: of the edits allowed, and of similarity."""
    document = case.document
    costs = np.full(len(options.edits), 1 / max(document.most_edits, 1))
    if (least := document.limits.least_similarity) is not None:
        leeway = (document.vector @ document.vector) * (1 / least**2 - 1)
        costs += options.vector_shifts**2 / max(leeway, 1e-6)
    return costs
