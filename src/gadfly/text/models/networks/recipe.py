"""What sets one architecture apart from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from jax import Array

Unit = Literal["word", "character"]


class Body(Protocol):
    """The layers between the embeddings and the output."""

    @property
    def features(self) -> int: ...

    def __call__(self, vectors: Array, present: Array) -> Array:
        """[texts, length, size] and its mask [texts, length] -> [texts, features].

        `vectors` is zero in the padding, and the amount of padding must not change the result.
        """


@dataclass(frozen=True, kw_only=True)
class Recipe:
    body: Callable[[int, int, np.random.Generator], Body]
    """Called with the embedding size, the width and the source of its first weights."""
    unit: Unit
    embedding_size: int
    width: int
    max_length: int
    dropout: float
    """On the body's features."""
    token_dropout: float
    """The share of training tokens shown as unknown, which is how that embedding is learned."""
    learning_rate: float
    batch_tokens: int
    """A larger step would get fresh memory from the system each time, which doubles its cost."""
    most_epochs: int
    token_budget: int
    """The default number of epochs reads about this many tokens, which bounds the time."""
