"""A user's word vectors: GloVe or counter-fitted."""

import gzip
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gadfly.errors import InputError, describe
from gadfly.text.language.encoder import unit

# GloVe's files list common words first, and the tail is mostly noise.
_MOST_WORDS = 100_000


class WordVectors:
    def __init__(self, words: Sequence[str], vectors: np.ndarray) -> None:
        kept = [i for i, word in enumerate(words) if word.isalpha() and word.islower()]
        self._words = [words[i] for i in kept]
        self._index = {word: i for i, word in enumerate(self._words)}
        self._vectors = unit(vectors[kept].astype(np.float32))

    def neighbours(self, word: str, count: int, least_cosine: float = 0.0) -> list[str]:
        """The nearest other words, nearest first."""
        if word not in self._index:
            return []
        cosines = self._vectors @ self._vectors[self._index[word]]
        cosines[self._index[word]] = -np.inf
        nearest = np.argpartition(-cosines, min(count, len(cosines) - 1))[:count]
        nearest = nearest[np.argsort(-cosines[nearest], kind="stable")]
        return [self._words[i] for i in nearest if cosines[i] >= least_cosine]


def load_vectors(path: Path) -> WordVectors:
    """Read `word x1 x2 ...` lines (gzip too), or an npz of a word list and a matrix."""
    if not path.is_file():
        raise InputError(f"There is no word-vector file {path}.")
    try:
        words, vectors = _read_npz(path) if path.suffix == ".npz" else _read_lines(path)
        if not words or vectors.shape[0] != len(words) or not np.isfinite(vectors).all():
            raise ValueError("it holds no finite vector for each word")
    except (ValueError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a word-vector file ({describe(error)}). "
            "Each line should be a word and its numbers, as in GloVe's files."
        ) from error
    return WordVectors(words, vectors)


def _read_npz(path: Path) -> tuple[list[str], np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        arrays = list(archive.values())
    words = [array for array in arrays if array.dtype.kind == "U" and array.ndim == 1]
    matrices = [array for array in arrays if array.dtype.kind == "f" and array.ndim == 2]
    if len(words) != 1 or len(matrices) != 1:
        raise ValueError("an npz needs one array of words and one matrix")
    return words[0].tolist(), matrices[0]


def _read_lines(path: Path) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    rows: list[np.ndarray] = []
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            fields = line.rstrip().split(" ")
            is_word2vec_header = number == 1 and len(fields) == 2 and fields[0].isdigit()
            if is_word2vec_header or not line.strip():
                continue
            width = len(rows[0]) if rows else len(fields) - 1
            if not 0 < width < len(fields):
                raise ValueError(f"line {number} has too few numbers")
            # Some of GloVe's "words" contain spaces.
            words.append(" ".join(fields[:-width]))
            rows.append(np.array(fields[-width:], dtype=np.float32))
            if len(words) == _MOST_WORDS:
                break
    return words, np.array(rows)
