"""A logistic regression on the TF-IDF of words and pairs of words.

scikit-learn fits it. Answers come from NumPy, so that loading needs no pickle and word pairs
are looked up as numbers instead of being joined into strings.
"""

import re
import string
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gadfly.core.logits import softmax
from gadfly.errors import InputError
from gadfly.text.classifiers.classifier import checksums, class_numbers
from gadfly.text.language.privacy import storable_terms
from gadfly.text.language.words import has_complex_script, lower_words
from gadfly.text.settings import TrainSettings

_WORD = re.compile(r"\w\w+")
_TEXTS_AT_ONCE = 256
# Splitting an ASCII text is much quicker than the pattern, but leaves words of one letter in.
_LETTERS = string.ascii_letters + string.digits + "_"
_LOWER_OR_SPACE = {code: chr(code).lower() if chr(code) in _LETTERS else " " for code in range(128)}
_TOO_SHORT = -1


class LinearClassifier:
    trained_on = checksums([])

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
        self._word_terms |= dict.fromkeys(_LETTERS, _TOO_SHORT)
        self._unknown = terms
        # These are generators, as a list of all the pairs would take ten times the table's memory.
        pairs = (term.split(" ") for term in vocabulary if " " in term)
        number = self._word_terms
        keys = np.fromiter((number[a] * (terms + 1) + number[b] for a, b in pairs), np.int64)
        rows = np.flatnonzero([" " in term for term in vocabulary])
        order = np.argsort(keys)
        # A last key above all others keeps every search inside the table.
        self._pair_keys = np.append(keys[order], (terms + 1) ** 2)
        self._pair_terms = np.append(rows[order], self._unknown)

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
        """Return the sparse matrix of each text's term counts, as its rows, columns and values."""
        base = self._unknown + 1
        split = [
            text.translate(_LOWER_OR_SPACE).split()
            if text.isascii()
            else _words(text.lower(), self.settings.word_breaks)
            for text in texts
        ]
        word_rows = np.repeat(np.arange(len(texts)), [len(words) for words in split])
        words = np.fromiter(
            map(self._word_terms.get, chain.from_iterable(split), repeat(self._unknown)),
            dtype=np.int64,
            count=len(word_rows),
        )
        word_rows, words = word_rows[words != _TOO_SHORT], words[words != _TOO_SHORT]
        keys = words[:-1] * base + words[1:]
        places = np.searchsorted(self._pair_keys, keys)
        is_pair = (self._pair_keys[places] == keys) & (word_rows[:-1] == word_rows[1:])
        word_cells = (word_rows * base + words)[words != self._unknown]
        pair_cells = (word_rows[1:] * base + self._pair_terms[places])[is_pair]
        cells, counts = np.unique(np.concatenate([word_cells, pair_cells]), return_counts=True)
        return cells // base, cells % base, counts


def fit_linear(
    texts: Sequence[str], labels: Sequence[str], settings: TrainSettings, harmful: str | None = None
) -> LinearClassifier:
    """Fit the model. With a `harmful` class, its vocabulary gives no honest text away."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    if not has_words(texts):
        raise InputError(
            "No text holds a word of two letters or more. "
            "Check the text column, or use --arch charcnn."
        )
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    if settings.word_breaks:
        vectorizer.set_params(tokenizer=partial(_words, word_breaks=True), token_pattern=None)
    if harmful is not None:
        vectorizer.set_params(vocabulary=_storable(texts, labels, harmful, vectorizer))
    try:
        features = vectorizer.fit_transform(texts)
    except ValueError:  # No word occurs in two texts.
        features = vectorizer.set_params(min_df=1).fit_transform(texts)
    names = sorted(set(labels))
    regression = LogisticRegression(class_weight="balanced", max_iter=2000)
    # scikit-learn 1.10 replaced C by its inverse.
    regression.set_params(**{"alpha": 0.1} if "alpha" in regression.get_params() else {"C": 10})
    with threadpool_limits(1):  # More threads would only spin.
        regression.fit(features, class_numbers(labels, names))
    coefficients, intercepts = regression.coef_, regression.intercept_
    if len(names) == 2:  # A sigmoid is a softmax whose first logit is 0.
        coefficients = np.concatenate([np.zeros_like(coefficients), coefficients])
        intercepts = np.concatenate([np.zeros_like(intercepts), intercepts])
    weights = {"idf": vectorizer.idf_, "coefficients": coefficients.T, "intercepts": intercepts}
    return LinearClassifier(names, settings, vectorizer.get_feature_names_out().tolist(), weights)


def _storable(
    texts: Sequence[str], labels: Sequence[str], harmful: str, vectorizer: Any
) -> list[str]:
    is_harmful = [label == harmful for label in labels]
    terms = storable_terms(texts, is_harmful, vectorizer.build_analyzer())
    # The classifier finds a pair by its two words, so both must have a place.
    if vocabulary := sorted(term for term in terms if terms.issuperset(term.split(" "))):
        return vocabulary
    raise InputError("These texts share too few words to train on. Add texts, or give a --model.")


def _words(lower: str, word_breaks: bool) -> list[str]:
    """Split a lower-case text into words. Outside ASCII, one character may be a word."""
    if word_breaks and has_complex_script(lower):
        return [word for word in lower_words(lower) if len(word) > 1 or not word.isascii()]
    return _WORD.findall(lower)


def has_words(texts: Sequence[str]) -> bool:
    return any(_WORD.search(text.lower()) or has_complex_script(text) for text in texts)
