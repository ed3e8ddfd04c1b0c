"""A model under test, however it was loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.text.settings import AnswerKind

Predict = Callable[[list[str]], Any]
"""From a list of texts to an answer for each, in any form that `answers.py` reads."""


@dataclass(frozen=True)
class Target:
    predict: Predict
    name: str
    digest: str
    """Changes when the model does, as far as gadfly can see."""
    labels: tuple[str, ...] = ()
    """Its own names for its outputs, in order, if it has any."""
    answers: AnswerKind = "auto"
    multi_label: bool = False
    """Whether each output is a probability of its own."""
    batch_size: int | None = None
    """Texts in one call, where that differs from the setting."""
    hardened: bool = False
    threshold: str | None = None
    """The decision rule that it was hardened with, unless the settings give another."""
    files: tuple[Path, ...] = ()
    """All that was read to load it, which another machine would need."""
    former_digest: str | None = None
    """What format 1 stored as `digest`, where that covered less."""
    arguments: tuple[str, ...] = ()
    """The flags that name it again, with each secret as ${NAME}. Empty if `name` is enough."""
    trained_on: Any = ()
    """For gadfly's own models, the checksums of their training texts."""
