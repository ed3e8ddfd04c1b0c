"""Join embeddings, one of the four bodies and an output layer into a network and a classifier."""

from collections.abc import Iterable, Mapping, Sequence

import equinox as eqx
import jax
import numpy as np
from jax import Array

from gadfly.core.logits import softmax
from gadfly.jobs.compilation import cache_compilations
from gadfly.text.classifiers.classifier import checksums
from gadfly.text.classifiers.networks import bilstm, charcnn, rcnn, wordcnn
from gadfly.text.classifiers.networks.batches import (
    PADDING,
    RESERVED,
    TokenBatch,
    Tokenizer,
    answering_batches,
)
from gadfly.text.classifiers.networks.layers import Body, Dense, masked
from gadfly.text.settings import TrainSettings

RECIPES = {
    "wordcnn": wordcnn.RECIPE,
    "charcnn": charcnn.RECIPE,
    "bilstm": bilstm.RECIPE,
    "rcnn": rcnn.RECIPE,
}


class Network(eqx.Module):
    embeddings: Array
    body: Body
    output: Dense

    def __init__(
        self,
        embeddings: np.ndarray,
        classes: int,
        settings: TrainSettings,
        rng: np.random.Generator,
    ) -> None:
        cache_compilations()
        recipe = RECIPES[settings.arch]
        self.embeddings = jax.device_put(embeddings.astype("f4"))
        self.body = recipe.body(embeddings.shape[1], settings.width or recipe.width, rng)
        self.output = Dense(self.body.features, classes, rng)

    def features(self, tokens: Array) -> Array:
        present = tokens != PADDING
        return self.body(masked(self.embeddings[tokens], present), present)


@jax.jit
def _logits(network: Network, tokens: Array) -> Array:
    return network.output(network.features(tokens))


def predict(network: Network, batches: Iterable[TokenBatch]) -> np.ndarray:
    # Reading no answer until all are asked for lets JAX work while the next batch is padded.
    answers = [(batch.rows, _logits(network, batch.tokens)) for batch in batches]
    logits = np.empty((sum(len(rows) for rows, _ in answers), network.output.outputs))
    for rows, answer in answers:
        logits[rows] = np.asarray(answer)[: len(rows)]
    return softmax(logits)


class NetworkClassifier:
    trained_on = checksums([])

    def __init__(
        self,
        labels: Sequence[str],
        settings: TrainSettings,
        vocabulary: Sequence[str],
        network: Network,
    ) -> None:
        self.labels = tuple(labels)
        self.settings = settings
        self.vocabulary = tuple(vocabulary)
        self._network = network
        recipe = RECIPES[settings.arch]
        self._tokenize = Tokenizer(
            vocabulary, recipe.unit, settings.max_length or recipe.max_length, settings.word_breaks
        )

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return predict(self._network, answering_batches(self._tokenize(texts)))

    def weights(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(array) for name, array in _named_arrays(self._network).items()}


def restore_network(
    labels: Sequence[str],
    settings: TrainSettings,
    vocabulary: Sequence[str],
    weights: Mapping[str, np.ndarray],
) -> NetworkClassifier:
    embeddings = np.zeros((RESERVED + len(vocabulary), weights["embeddings"].shape[-1]))
    blank = Network(embeddings, len(labels), settings, np.random.default_rng(0))
    wanted = {name: array.shape for name, array in _named_arrays(blank).items()}
    if {name: array.shape for name, array in weights.items()} != wanted:
        raise ValueError("the weights do not fit the settings, vocabulary and labels")
    arrays = [jax.device_put(weights[name]) for name in wanted]
    network = jax.tree.unflatten(jax.tree.structure(blank), arrays)
    return NetworkClassifier(labels, settings, vocabulary, network)


def _named_arrays(network: Network) -> dict[str, Array]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): array
        for path, array in jax.tree.leaves_with_path(network)
    }
