"""A model under test, however it was loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Predict = Callable[[list[str]], Any]
"""From a list of texts to one row of class probabilities each."""


@dataclass(frozen=True)
class Target:
    predict: Predict
    name: str
    digest: str
    """Changes when the model does, as far as gadfly can see."""
    labels: tuple[str, ...] = ()
    """The classes in the order of its answers, if it knows them."""
