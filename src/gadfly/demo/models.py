"""Two small models that catch complaints. They stand in for your own.

Each takes a list of texts. For each text it returns the probabilities of the classes in sorted
order: complaint, then praise. Both learn from the `train` rows of the messages.csv beside them.
"""

import csv
import re
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline


def by_words(texts: list[str]) -> np.ndarray:
    """Weigh all the words of a text together."""
    return _word_model().predict_proba(texts)


def by_sentences(texts: list[str]) -> np.ndarray:
    """Read short runs of letters, and judge a text by its worst sentence."""
    passages = [_passages(text) for text in texts]
    scores = _letter_model().predict_proba([each for group in passages for each in group])[:, 0]
    worst = np.maximum.reduceat(scores, np.cumsum([0, *map(len, passages[:-1])]))
    return np.column_stack([worst, 1 - worst])


def _passages(text: str) -> list[str]:
    """Return the whole text, and each of its sentences."""
    return [text, *re.split(r"(?<=[.!?])\s+", text)]


@cache
def _word_model() -> Pipeline:
    return _trained(TfidfVectorizer(), _training_rows())


@cache
def _letter_model() -> Pipeline:
    # Praise has no complaint in any sentence, but a complaint may have friendly sentences.
    rows = [
        (passage, label)
        for text, label in _training_rows()
        for passage in (_passages(text) if label == "praise" else [text])
    ]
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), strip_accents="unicode")
    return _trained(letters, rows)


def _trained(vectorizer: TfidfVectorizer, rows: list[tuple[str, str]]) -> Pipeline:
    texts, labels = zip(*rows, strict=True)
    # Heavy rows weaken the penalty, which would keep a model of so few texts unsure of them all.
    model = make_pipeline(vectorizer, LogisticRegression())
    return model.fit(texts, labels, logisticregression__sample_weight=np.full(len(rows), 30))


def _training_rows() -> list[tuple[str, str]]:
    with Path(__file__).with_name("messages.csv").open(encoding="utf-8", newline="") as file:
        return [(r["text"], r["label"]) for r in csv.DictReader(file) if r["split"] == "train"]
