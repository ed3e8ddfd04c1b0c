"""Two linear models score a text's tokens. One weighs them all, and one looks for the worst.

A token's weight comes from its spelling, its character n-grams, its wordllama vector and the
token before it. Nothing that is added to a text can lower its worst token, so that head is the
one that padding does not move.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np

from gadfly.text.language.encoder import default_encoder

_BEFORE_SIGNS = " "
_BUCKETS = 2**18
_DIMENSIONS = 256
_STRETCH, _DIGIT = re.compile(r"(\D)\1\1+"), re.compile(r"\d")
_LONGEST_TOKEN = 40
# These are the sizes of each kind of feature. A token's n-grams together have size 1.
_WORD, _CAPITALS, _PAIR, _VECTOR, _SIGN = 0.7, 0.3, 0.5, 0.8, 2.0
_USUAL_VECTOR_LENGTH = 16.0
_SHARPNESS, _RUN = 2.0, 8
_CACHED_TOKENS = 20_000


def with_signs(word: str, signs: str) -> str:
    """Return a token that weighs as the word plus each sign. The word may be empty."""
    return f"{word}{_BEFORE_SIGNS}{signs}"


class _Batch(NamedTuple):
    """A batch of texts, held as one run of tokens."""

    types: list[str]
    ids: np.ndarray
    """The index of each token in `types`."""
    pairs: np.ndarray
    """The hash bucket of each token together with the one before it."""
    owners: np.ndarray
    """The index of the text that each token belongs to."""
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> "_Batch":
        texts = [tokens or ("",) for tokens in texts]
        places: dict[str, int] = {}
        ids = np.array([places.setdefault(t, len(places)) for t in chain(*texts)], dtype=np.intp)
        lengths = np.array([len(tokens) for tokens in texts], dtype=np.intp)
        starts = np.cumsum(lengths) - lengths
        words = (token.partition(_BEFORE_SIGNS)[0].lower() for token in places)
        hashes = np.array([*map(_bucket, words)], dtype=np.int64)[ids]
        previous = np.roll(hashes, 1)
        previous[starts] = 0
        pairs = (previous * 1_000_003 + hashes * 31 + 7) % _BUCKETS
        return cls(
            [*places], ids, pairs, np.repeat(np.arange(len(texts)), lengths), starts, lengths
        )


def _whole(weights: np.ndarray, batch: _Batch) -> np.ndarray:
    return np.add.reduceat(weights, batch.starts) / np.sqrt(batch.lengths + 3)


def _worst(weights: np.ndarray, batch: _Batch) -> np.ndarray:
    """Pool each text's weights by their soft maximum."""
    return np.logaddexp.reduceat(_SHARPNESS * weights, batch.starts) / _SHARPNESS


def _worst_run(weights: np.ndarray, batch: _Batch) -> np.ndarray:
    """Return the score that `_whole` would give to each text's worst few tokens in a row."""
    ends, sums = np.arange(1, len(weights) + 1), np.append(0, np.cumsum(weights))
    starts = np.maximum(ends - _RUN, batch.starts[batch.owners])
    return np.maximum.reduceat(sums[ends] - sums[starts], batch.starts) / np.sqrt(_RUN + 3)


class NgramModel:
    def __init__(self, weights: np.ndarray) -> None:
        """`weights` has shape [buckets + dimensions + 1, 2 heads], with the intercepts last."""
        if weights.shape != (_BUCKETS + _DIMENSIONS + 1, 2):
            raise ValueError("the companion's weights have the wrong shape")
        self.weights = weights
        self._of_token = lru_cache(_CACHED_TOKENS)(self._weigh)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the weights, because the cache cannot be pickled."""
        return NgramModel, (self.weights,)

    def scores(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """Return each text's log-odds of harm by all its tokens, its worst, and its worst run."""
        batch = _Batch.of(texts)
        of_types = np.array([self._of_token(_shortened(token)) for token in batch.types])
        weights = of_types[batch.ids] + self.weights[batch.pairs] * _PAIR
        of_all, of_worst = weights.T
        pooled = [_whole(of_all, batch), _worst(of_worst, batch), _worst_run(of_all, batch)]
        return np.column_stack(pooled) + self.weights[-1, [0, 1, 0]]

    def risk(self, token: str) -> float:
        """Return how much a token adds to a text's score."""
        return self._of_token(_shortened(token))[0]

    def _weigh(self, token: str) -> tuple[float, ...]:
        buckets, sizes = _features(token)
        total = sizes @ self.weights[buckets] + _vector(token) @ self.weights[_BUCKETS:-1]
        return tuple(total.tolist())


def _shortened(token: str) -> str:
    """Return a token without the part of its word that has no features, so that it can be kept."""
    word, gap, signs = token.partition(_BEFORE_SIGNS)
    return word[:_LONGEST_TOKEN] + gap + signs


def _bucket(feature: str) -> int:
    return crc32(feature.encode(errors="surrogatepass")) % _BUCKETS


def _features(token: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash buckets and the sizes of a token's features."""
    word, _, signs = token.partition(_BEFORE_SIGNS)
    lower = word.lower()[:_LONGEST_TOKEN]
    shape = "<" + _DIGIT.sub("0", _STRETCH.sub(r"\1\1", lower)) + ">"
    grams = [shape[at : at + n] for n in (3, 4, 5) for at in range(len(shape) - n + 1)]
    marks = [signs, *signs.split()] if signs else []
    buckets = [*map(_bucket, [f" {lower}", " in capitals", *marks, *grams])]
    sizes = np.full(len(buckets), max(len(grams), 1) ** -0.5, np.float32)
    sizes[: 2 + len(marks)] = _WORD, _CAPITALS * word.isupper(), *[_SIGN] * len(marks)
    return np.array(buckets, np.int32), sizes


def _vector(token: str) -> np.ndarray:
    """Return a word's scaled wordllama vector, which stays short for a word that says little."""
    word = token.partition(_BEFORE_SIGNS)[0].lower()[:_LONGEST_TOKEN]
    vector = default_encoder().vector_sum(word) if word else np.zeros(_DIMENSIONS, np.float32)
    return vector * np.float32(_VECTOR / max(np.sqrt(vector @ vector), _USUAL_VECTOR_LENGTH))
