"""The interface of a trained classifier, and the measures of its accuracy."""

from collections.abc import Iterable, Sequence
from typing import Protocol
from zlib import crc32

import numpy as np

from gadfly.errors import InputError
from gadfly.text.data.splits import plain_form
from gadfly.text.settings import TrainSettings


class Classifier(Protocol):
    labels: tuple[str, ...]
    """The sorted names of the classes, which is also the order of the probabilities."""
    settings: TrainSettings
    """The settings that would train the same kind of model again on other texts."""
    vocabulary: tuple[str, ...]
    trained_on: np.ndarray
    """The `checksums` of the training texts, or an empty array if they are not known."""

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row of class probabilities for each text."""

    def weights(self) -> dict[str, np.ndarray]:
        """Return every learned array by name."""


def balanced_accuracy(classifier: Classifier, texts: Sequence[str], labels: Sequence[str]) -> float:
    """Return the mean recall of the classes that occur in `labels`."""
    require_label_per_text(texts, labels)
    if unknown := sorted(set(labels) - set(classifier.labels)):
        raise InputError(
            f"The model knows the labels {', '.join(classifier.labels)}, but not {unknown[0]!r}. "
            "Check that the data is labelled as its training data was."
        )
    return mean_recall(classifier(texts), class_numbers(labels, classifier.labels))


def mean_recall(probabilities: np.ndarray, classes: np.ndarray) -> float:
    correct = probabilities.argmax(axis=1) == classes
    return float(np.mean([correct[classes == number].mean() for number in np.unique(classes)]))


def class_numbers(labels: Sequence[str], names: Sequence[str]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[label] for label in labels], dtype=np.int32)


def require_label_per_text(texts: Sequence[str], labels: Sequence[str]) -> None:
    if len(texts) != len(labels):
        raise InputError(f"There are {len(texts)} texts but {len(labels)} labels. Give one each.")
    if len(texts) == 0:
        raise InputError("There are no texts. Give at least one, with its label.")
    for kind, values in (("text", texts), ("label", labels)):
        for row, value in enumerate(values):
            if not isinstance(value, str):
                raise InputError(f"The {kind} of row {row} is {value!r}. Give a string.")


def checksums(texts: Iterable[str]) -> np.ndarray:
    """Return a checksum of each text, which can recognise it but is too short to reveal it."""
    sums = [crc32(plain_form(text).encode(errors="surrogatepass")) for text in texts]
    return np.array(sums, dtype=np.uint32)
