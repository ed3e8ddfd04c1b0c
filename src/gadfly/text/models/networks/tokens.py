"""Texts as token numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from gadfly.text.models.networks.recipe import Unit

PADDING, UNKNOWN = 0, 1
RESERVED = 2
"""The number of the first token in a vocabulary."""

_WORD_OR_MARK = re.compile(r"\w+|[^\w\s]")
_VOCABULARY_SIZE = {"word": 20_000, "character": 2_000}


def split_text(text: str, unit: Unit, max_length: int) -> Sequence[str]:
    if unit == "character":
        return text.lower()[:max_length]
    # Each run between spaces holds a token or more, so the rest of a long text can go unread.
    head = " ".join(text.split(maxsplit=max_length)[:max_length])
    return _WORD_OR_MARK.findall(head.lower())[:max_length]


def build_vocabulary(texts: Sequence[str], unit: Unit, max_length: int) -> list[str]:
    counts = Counter(chain.from_iterable(split_text(text, unit, max_length) for text in texts))
    return [token for token, _ in counts.most_common(_VOCABULARY_SIZE[unit])]


class Tokenizer:
    def __init__(self, vocabulary: Sequence[str], unit: Unit, max_length: int) -> None:
        self._numbers = {token: number for number, token in enumerate(vocabulary, RESERVED)}
        self._unit = unit
        self._max_length = max_length

    def __call__(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self._encode(text) for text in texts]

    def _encode(self, text: str) -> np.ndarray:
        tokens = split_text(text, self._unit, self._max_length)
        numbers = map(self._numbers.get, tokens, repeat(UNKNOWN))
        return np.fromiter(numbers, dtype=np.int32, count=len(tokens))
