"""The judge says how likely each vote's winner was to win, without having seen that vote.

It works with margins, which are log-odds for the winner. `support` turns one into 2p - 1, which is
positive where the judge agrees with the vote.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from gadfly.jobs.seeds import keyed_rng
from gadfly.preference.bradley_terry import Features, contests, fit
from gadfly.preference.data.votes import Votes, numbered
from gadfly.preference.words import TfIdf, Vocabulary, presence

_FOLDS = 5
_LEAST_WEIGHT = 0.02
"""No signal gets less, so that two camps of equal size cannot cancel out and hide each other."""
_MOST_MATCHED, _POOL_A_MEMBER, _STRATA = 4000, 20, 5


class Judge:
    """Weighs a model of the texts, other people's votes on the same pair, and any user's model.

    Each method takes `among`, which says of every vote whether it is still believed.
    """

    def __init__(
        self, votes: Votes, vocabulary: Vocabulary, seed: int, model: np.ndarray | None = None
    ) -> None:
        """`votes` has no ties. `model` holds the user's model's margin for each of them."""
        self.votes, self._seed = votes, seed
        self.model = None if model is None else model / (np.abs(model).mean() or 1)
        self.answer_words = vocabulary.words_of(votes.answers.values)
        self.prompt_words = vocabulary.words_of(votes.prompts.values)
        self._features = Features(self.answer_words).known
        self._wins = contests(votes.ranked, len(self.answer_words))
        self._plain_columns = [self._features.shape[1] - 1]
        if votes.models:
            # An answer's reward has a further term for the model that wrote it.
            count = len(votes.models.values)
            by_model = contests(votes.models.codes, count) * votes.outcomes[:, None]
            self._wins = sparse.hstack([self._wins, by_model], format="csr")
            names = sparse.eye_array(count, dtype=np.float32, format="csr")
            self._features = _diagonal(self._features, names)
            self._plain_columns = list(range(self._plain_columns[0], self._features.shape[1]))
        voters = votes.annotators or votes.vendors
        self._voters = voters.codes if voters else np.arange(len(votes))
        self._voter_pairs = numbered(self._voters, votes.pairs)
        self.weights = 1 / np.bincount(self._voter_pairs)[self._voter_pairs]
        """The votes that one annotator casts on one pair share a weight of 1."""

    def support(self, among: np.ndarray) -> np.ndarray:
        """Return how far the judge agrees with each vote, without having seen its annotator."""
        units = self.votes.annotators.codes if self.votes.annotators else self.votes.pairs
        signals = [self.cross_fitted(among, units), self._by_peers(among)]
        signals += [] if self.model is None else [self.model]
        margins = np.column_stack(signals)
        return support(margins @ stacking_weights(margins[among]))

    def model_disagrees(self, among: np.ndarray) -> bool:
        """Return whether there is a user's model, and it does no better than chance."""
        return self.model is not None and np.sign(self.model[among]).sum() < np.sqrt(among.sum())

    def from_outside(self, group: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return each vote's support by the user's model, or else by the votes outside a group."""
        if self.model is not None:
            return support(self.model)
        return support(self.by_texts(among & ~group) + self._by_peers(among & ~group))

    def by_texts(self, among: np.ndarray) -> np.ndarray:
        """Return every vote's margin under a model of the texts that learns from some votes."""
        return self._wins @ (self._features @ fit(self._features, self._wins[among]))

    def without_words(self, among: np.ndarray) -> np.ndarray:
        """Return the margins of a model that knows only lengths and the names of models."""
        features = self._features[:, self._plain_columns]
        return self._wins @ (features @ fit(features, self._wins[among]))

    def cross_fitted(self, among: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return each vote's margin under a model of the texts that has not seen its unit."""
        sizes = np.bincount(units) + keyed_rng(self._seed, "folds").random(units.max() + 1)
        folds = (np.argsort(np.argsort(-sizes)) % _FOLDS)[units]
        margins = np.zeros(len(units))
        for fold in np.unique(folds):
            margins[folds == fold] = self.by_texts(among & (folds != fold))[folds == fold]
        return margins

    def matched(
        self, group: np.ndarray, among: np.ndarray, *, prompts: bool = True, winners: bool = True
    ) -> np.ndarray:
        """Return the votes of a group that have look-alikes outside it, and those look-alikes.

        A group that serves a subject of its own may honestly vote by other standards. So a model
        learns to tell its texts from the rest, and votes are matched on that model's score. The
        prompts or the winning answers can be kept from it.
        """
        rng = keyed_rng(self._seed, "matching")
        inside = rng.permutation(np.flatnonzero(group & among))[:_MOST_MATCHED]
        pool = min(_POOL_A_MEMBER * len(inside), 5 * _MOST_MATCHED)
        outside = rng.permutation(np.flatnonzero(~group & among))[:pool]
        kept = np.zeros(len(group), bool)
        if min(len(inside), len(outside)) < _STRATA:
            return kept
        rows = np.append(inside, outside)
        ranked = self.votes.ranked[rows]
        texts = self._features[ranked[:, 1]] + winners * self._features[ranked[:, 0]]
        if prompts:
            texts = sparse.hstack([texts, self._prompts[self.votes.prompts.codes[rows]]], "csr")
        rivals = np.column_stack(
            [np.arange(len(outside)) % len(inside), range(len(inside), len(rows))]
        )
        folds, scores = numbered(self.votes.pairs[rows]) % 3, np.zeros(len(rows))
        for fold in range(3):
            known = contests(rivals[(folds[rivals] != fold).all(axis=1)], len(rows))
            scores[folds == fold] = (texts @ fit(texts, known))[folds == fold]
        edges = np.quantile(scores[: len(inside)], np.arange(_STRATA) / _STRATA + 0.02)
        own, others = np.split(np.searchsorted(edges, scores, "right"), [len(inside)])
        for stratum in range(1, _STRATA + 1):
            members, alike = inside[own == stratum], outside[others == stratum]
            if len(alike) >= len(members) * min(len(outside) / len(inside), 1) / 3:
                kept[members] = kept[alike[: 4 * len(members)]] = True
        return kept

    @cached_property
    def _prompts(self) -> sparse.csr_array:
        present = presence(self.prompt_words)
        return TfIdf(present)(present)

    def _by_peers(self, among: np.ndarray) -> np.ndarray:
        """Return the log-odds of each vote's winner among other people's votes on its pair."""
        side = np.sign(np.subtract(*self.votes.ranked.T))

        def of_others(values: np.ndarray) -> np.ndarray:
            values, pairs, own = values * among * self.weights, self.votes.pairs, self._voter_pairs
            return np.bincount(pairs, values)[pairs] - np.bincount(own, values)[own]

        return side * (np.log1p(of_others(side > 0)) - np.log1p(of_others(side < 0)))


def support(margins: np.ndarray) -> np.ndarray:
    return np.tanh(margins / 2)


def stacking_weights(known: np.ndarray) -> np.ndarray:
    """Return the weights by which the sum of some columns of margins fits the votes best."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = known @ weights
        return weights @ weights / 2 - log_expit(margins).sum(), weights - expit(-margins) @ known

    bounds = [(_LEAST_WEIGHT, None)] * known.shape[1]
    return minimize(loss, np.full(len(bounds), 0.5), jac=True, bounds=bounds).x


def _diagonal(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """Return `sparse.block_diag` of two matrices, without its several copies of the first."""
    shape = first.shape[0], first.shape[1] + second.shape[1]
    upper = sparse.csr_array((first.data, first.indices, first.indptr), shape)
    blank = sparse.csr_array((second.shape[0], first.shape[1]), dtype=second.dtype)
    return sparse.vstack([upper, sparse.hstack([blank, second], "csr")], "csr")
