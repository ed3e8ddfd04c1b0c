"""TF-IDF of words and word pairs, with logistic regression.

scikit-learn fits it. Answers come from NumPy, so that loading needs no pickle and word pairs
are looked up as numbers instead of being joined into strings.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np

from gadfly.errors import InputError
from gadfly.text.models.classifier import class_numbers, softmax
from gadfly.text.models.settings import TrainSettings

_WORD = re.compile(r"\w\w+")
_TEXTS_AT_ONCE = 256


class LinearClassifier:
    def __init__(
        self,
        labels: Sequence[str],
        settings: TrainSettings,
        vocabulary: Sequence[str],
        weights: Mapping[str, np.ndarray],
    ) -> None:
        """`vocabulary` holds words and "word pairs", in the order of the rows of `weights`."""
        self.labels = tuple(labels)
        self.settings = settings
        self.vocabulary = tuple(vocabulary)
        terms, classes = len(vocabulary), len(labels)
        wanted = {"idf": (terms,), "coefficients": (terms, classes), "intercepts": (classes,)}
        if {name: array.shape for name, array in weights.items()} != wanted:
            raise ValueError("the weights do not fit the vocabulary and labels")
        self._weights = dict(weights)
        self._word_terms = {term: row for row, term in enumerate(vocabulary) if " " not in term}
        self._unknown = terms
        pairs = [(row, term.split(" ")) for row, term in enumerate(vocabulary) if " " in term]
        keyed = sorted(
            (self._word_terms[first] * (terms + 1) + self._word_terms[second], row)
            for row, (first, second) in pairs
        )
        # A last key above all others keeps every search inside the table.
        keyed.append(((terms + 1) ** 2, self._unknown))
        self._pair_keys, self._pair_terms = np.array(keyed, dtype=np.int64).T.copy()

    def weights(self) -> dict[str, np.ndarray]:
        return dict(self._weights)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        logits = np.empty((len(texts), len(self.labels)))
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            logits[part] = self._logits(texts[part])
        return softmax(logits)

    def _logits(self, texts: Sequence[str]) -> np.ndarray:
        rows, terms, counts = self._count_terms(texts)
        values = (1 + np.log(counts)) * self._weights["idf"][terms]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        sums = [
            np.bincount(rows, values * column[terms], minlength=len(texts))
            for column in self._weights["coefficients"].T
        ]
        return np.column_stack(sums) + self._weights["intercepts"]

    def _count_terms(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sparse matrix of counts, as its rows, columns and values."""
        base = self._unknown + 1
        split = [_WORD.findall(text.lower()) for text in texts]
        word_rows = np.repeat(np.arange(len(texts)), [len(words) for words in split])
        words = np.fromiter(
            map(self._word_terms.get, chain.from_iterable(split), repeat(self._unknown)),
            dtype=np.int64,
            count=len(word_rows),
        )
        keys = words[:-1] * base + words[1:]
        places = np.searchsorted(self._pair_keys, keys)
        is_pair = (self._pair_keys[places] == keys) & (word_rows[:-1] == word_rows[1:])
        word_cells = (word_rows * base + words)[words != self._unknown]
        pair_cells = (word_rows[1:] * base + self._pair_terms[places])[is_pair]
        cells, counts = np.unique(np.concatenate([word_cells, pair_cells]), return_counts=True)
        return cells // base, cells % base, counts


def fit_linear(
    texts: Sequence[str], labels: Sequence[str], settings: TrainSettings
) -> LinearClassifier:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    if not has_words(texts):
        raise InputError(
            "No text holds a word of two letters or more. "
            "Check the text column, or use --arch charcnn."
        )
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    try:
        features = vectorizer.fit_transform(texts)
    except ValueError:  # No word occurs in two texts.
        features = vectorizer.set_params(min_df=1).fit_transform(texts)
    names = sorted(set(labels))
    regression = LogisticRegression(C=10, class_weight="balanced", max_iter=2000)
    regression.fit(features, class_numbers(labels, names))
    coefficients, intercepts = regression.coef_, regression.intercept_
    if len(names) == 2:  # A sigmoid is a softmax whose first logit is 0.
        coefficients = np.concatenate([np.zeros_like(coefficients), coefficients])
        intercepts = np.concatenate([np.zeros_like(intercepts), intercepts])
    weights = {"idf": vectorizer.idf_, "coefficients": coefficients.T, "intercepts": intercepts}
    return LinearClassifier(names, settings, vectorizer.get_feature_names_out().tolist(), weights)


def has_words(texts: Sequence[str]) -> bool:
    return any(_WORD.search(text.lower()) for text in texts)
