"""The plainest use of other texts: rank edits by a ridge fit to the model's scores on them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from gadfly.text.attacks.base import Case, Scored, Search
from gadfly.text.attacks.greedy import GreedySearch
from gadfly.text.transformations.edit import apply_edits
from gadfly.text.transformations.operations import Transformations

_CONTEXT = 40


class RidgeRanking:
    """Tries the edits in that order, one a query, and keeps each that helps."""

    def __init__(self, scored: Sequence[Scored], transformations: Transformations) -> None:
        self._transformations = transformations
        # Unscaled, so that an edit's effect can be read from the words around it.
        self._terms = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, norm=None)
        features = normalize(self._terms.fit_transform([item.row.text for item in scored]))
        self._weights = (
            Ridge(alpha=0.3).fit(features, [item.answer.scores for item in scored]).coef_
        )

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        document, text = case.document, case.row.text
        offered = document.edits_by_word(self._transformations)
        edits = [edit for own in offered.values() for edit in own]
        if not edits:
            return
        windows = [(max(edit.start - _CONTEXT, 0), edit.end + _CONTEXT) for edit in edits]
        old = self._terms.transform([text[start:end] for start, end in windows])
        new = self._terms.transform(
            [apply_edits(text, [edit], *span) for edit, span in zip(edits, windows, strict=True)]
        )
        holder, challenger = case.goal(case.original)
        gains = (new - old) @ (self._weights[challenger] - self._weights[holder])
        # Each word's best edit comes before any word's second, as most of a word's typos tie.
        ranked = [edits[index] for index in np.argsort(-gains, kind="stable")]
        counters = defaultdict(count)
        turns = [next(counters[edit.position]) for edit in ranked]
        search = GreedySearch(case)
        for index in np.argsort(turns, kind="stable"):
            yield from search.keep_best([ranked[index]])
            if search.is_full:
                return
