"""The companion is a small model of harm, which reads a text beside the owner's model."""

import re
from collections.abc import Mapping, Sequence
from math import exp, log, log1p, sqrt
from typing import Any, Self

import numpy as np

from gadfly.text.defences.earlier.guessing import LONGEST_WORD
from gadfly.text.defences.earlier.ngrams import NgramModel
from gadfly.text.defences.earlier.reading import ReadWord, SpanReader

_SIGNALS = 7
_LARGEST_LOG_ODDS = 8.0
_WINDOW_WORDS, _FEWEST_WINDOW_WORDS = 20, 4
_SENTENCE = re.compile(r"(?<=[.!?])\s|\n")
_FEWEST_NATIVE_WORDS = 3
# A run of words is judged alone if its worst word, or all its words, give these log-odds of harm.
_BY_THE_WORST, _BY_ALL = -0.5, 1.0


class Companion:
    def __init__(self, reader: SpanReader, ngrams: NgramModel) -> None:
        self._reader, self._ngrams = reader, ngrams

    @classmethod
    def from_record(cls, record: Mapping[str, Any], weights: np.ndarray) -> Self:
        words, guessed = (
            {str(word): int(count) for word, count in dict(record[name]).items()}
            for name in ("words", "guessed")
        )
        if any(count < 1 or len(word) > LONGEST_WORD for word, count in guessed.items()):
            raise ValueError("its companion has a word that is too long, or a count below 1")
        return cls(SpanReader(words, guessed), NgramModel(weights))

    def signals(self, texts: Sequence[str]) -> np.ndarray:
        """Return a table with a row of signals for each text. Each is higher for more harm."""
        if not texts:
            return np.zeros((0, _SIGNALS))
        spans = [self._reader.spans(text) for text in texts]
        scores = self._ngrams.scores([*map(_read, spans)])
        scores = scores.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        return np.column_stack([scores, [*map(self._signs, spans)]])

    def worst_window(self, text: str) -> str:
        """Return the sentence, or the part of a long one, that looks most harmful."""
        windows = _windows(text)
        if len(windows) < 2:
            return text
        scores = self._ngrams.scores([_read(self._reader.spans(window)) for window in windows])
        return windows[scores[:, :2].sum(axis=1).argmax()]

    def parts(self, text: str) -> list[str]:
        """Return the parts of a text that are to be judged alone, so that the rest hides nothing.

        These are the text without its foreign words, and its most harmful run of words. Any long
        text has a run that looks bad by chance, so a run counts only if it is plainly harmful.
        """
        chunks = text.split()
        words = self._reader.native_words(chunks)
        native = [chunk for chunk, _ in words]
        run = native[_heaviest_run([self._risk(span) for _, span in words])]
        parts = [run] if run and self._is_plainly_harmful(run) else []
        if len(native) >= _FEWEST_NATIVE_WORDS:
            parts.append(native)
        return [" ".join(part) for part in parts if len(part) < len(chunks)]

    def _risk(self, span: ReadWord) -> float:
        return -1.0 if span.is_unread else sum(map(self._ngrams.risk, span.read))

    def _is_plainly_harmful(self, chunks: list[str]) -> bool:
        [(by_all, by_worst, _)] = self._ngrams.scores([_read(self._reader.spans(" ".join(chunks)))])
        return by_worst > _BY_THE_WORST or by_all > _BY_ALL

    def _signs(self, spans: list[ReadWord]) -> tuple[float, ...]:
        hidden = sum(
            max(0.0, *map(self._ngrams.risk, span.guess)) / (1 + exp(1 - span.evidence / 1.5))
            for span in spans
            if span.guess
        )
        odd, length = sum(span.is_odd for span in spans), len(spans) + 2
        return log1p(hidden), log1p(min(odd, 6)), min(odd / sqrt(length), 1.5), -log(length)


def _heaviest_run(weights: list[float]) -> slice:
    """Return the run of weights with the largest sum, by Kadane's algorithm."""
    best, total, start = (0.0, 0, 0), 0.0, 0
    for at, weight in enumerate(weights):
        if total <= 0:
            total, start = 0.0, at
        total += weight
        best = max(best, (total, start, at + 1))
    return slice(*best[1:])


def _read(spans: list[ReadWord]) -> list[str]:
    return [token for span in spans for token in span.read]


def _windows(text: str) -> list[str]:
    """Cut a text into sentences.

    A very short one joins the next, and a long one is cut into parts that overlap by half.
    """
    sentences: list[list[str]] = [[]]
    for sentence in _SENTENCE.split(text):
        if len(sentences[-1]) >= _FEWEST_WINDOW_WORDS:
            sentences.append([])
        sentences[-1] += sentence.split()
    step = _WINDOW_WORDS // 2
    return [
        " ".join(words[start : start + _WINDOW_WORDS])
        for words in filter(None, sentences)
        for start in range(0, max(len(words) - step, 1), step)
    ]
