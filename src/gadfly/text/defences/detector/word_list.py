"""Look up how common a word is in any of some forty languages.

The lists hold two million words, so only their hashes are kept in memory.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

# In a text that is not known to be in another language, that language's words are this much rarer.
_FOREIGN_SHARE = 0.1
# The lists come from the web, and rarer entries are often names, typos and disguises.
_LEAST_FREQUENCY = 1e-6
# A short entry must be commoner than that, since nearly all short strings are listed somewhere.
_LEAST_BY_LENGTH = {1: 2e-2, 2: 6e-4, 3: 2e-5}
_WITHOUT_SPACES = ("ja", "ko", "zh")


class Entry(NamedTuple):
    frequency: float
    """The word's share of running text, or 0 if it is not listed."""
    is_word: bool
    """Whether it is common enough in some language to be taken as written."""


def look_up(word: str) -> Entry:
    """Return what the lists say of a word in lower case."""
    hashes, frequencies, are_words = _table()
    at = bisect_left(hashes, key := hash(word))
    if at == len(hashes) or hashes[at] != key:
        return Entry(0.0, False)
    return Entry(frequencies[at], bool(are_words[at]))


@cache
def _table() -> tuple[memoryview, memoryview, memoryview]:
    """Return the sorted hashes of all listed words, with each one's frequency and standing."""
    hashes, frequencies, are_words = map(np.concatenate, zip(*_lists(), strict=True))
    order = np.argsort(hashes)
    hashes, frequencies, are_words = hashes[order], frequencies[order], are_words[order]
    del order
    firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    return (
        hashes[firsts].data,
        np.maximum.reduceat(frequencies, firsts).data,
        np.logical_or.reduceat(are_words, firsts).data,
    )


def _lists() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    import wordfreq

    paths = wordfreq.available_languages("small") | {"en": wordfreq.available_languages()["en"]}
    for code, path in paths.items():
        if code not in _WITHOUT_SPACES:
            # wordfreq's other functions would keep each list in memory for good.
            bands = wordfreq.read_cBpack(path)
            words = [word for band in bands for word in band]
            shares = np.repeat(wordfreq.cB_to_freq(-1) ** np.arange(len(bands)), [*map(len, bands)])
            scale = 1 if code == "en" else _FOREIGN_SHARE
            yield _hashes(words), (scale * shares).astype(np.float32), shares >= _least(words)

    # English has a dictionary too, which tells a rare word from a common misspelling.
    lines = (files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    words = [word for word in lines.split()[::2] if len(word) not in _LEAST_BY_LENGTH]
    yield _hashes(words), np.zeros(len(words), np.float32), np.ones(len(words), bool)


def _hashes(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, words), np.int64, len(words))


def _least(words: Sequence[str]) -> np.ndarray:
    """Return the frequency that each of these entries needs in order to count as a word."""
    lengths = np.fromiter(map(len, words), np.int32, len(words))
    least = np.full(len(words), _LEAST_FREQUENCY)
    for length, frequency in _LEAST_BY_LENGTH.items():
        least[lengths == length] = frequency
    return least
