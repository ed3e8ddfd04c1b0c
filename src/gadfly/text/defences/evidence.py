"""Gather what the guard finds out about texts, in the same way for choosing and for serving."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from gadfly.text.defences.guard import ODDITIES, Guard

Ask = Callable[[Sequence[str]], np.ndarray]
"""A function from texts to the model's class probabilities."""


@dataclass(frozen=True)
class TextFeatures:
    """What the guard finds in some texts, without asking the model. With no guard it is blank."""

    written: list[str]
    restored: list[str]
    guessed: list[str]
    corrections: np.ndarray
    """The number of corrections that the guard made in each text."""
    oddities: np.ndarray
    """The count of each of the guard's `ODDITIES` in each text, with a row for each text."""

    @classmethod
    def of(cls, texts: list[str], guard: Guard | None) -> Self:
        restored, guessed, corrections = list(texts), list(texts), np.zeros(len(texts))
        oddities = np.zeros((len(texts), len(ODDITIES)))
        for at, reading in enumerate(map(guard.read, texts) if guard else ()):
            restored[at], guessed[at] = reading.restored, reading.guessed
            corrections[at], oddities[at] = len(reading.corrections), reading.oddities
        return cls(texts, restored, guessed, corrections, oddities)


@dataclass(frozen=True)
class Evidence:
    """The features of some texts, with the model's answers about them.

    `written` and `restored` hold the model's probabilities for that form of each text.
    """

    written: np.ndarray
    restored: np.ndarray
    corrections: np.ndarray
    oddities: np.ndarray

    @classmethod
    def of(cls, features: TextFeatures, ask: Ask, forms: Collection[str]) -> Self:
        """Ask the model about these `forms` of the texts.

        The first stands in for any other form.
        """
        texts = {"written": features.written, "restored": features.guessed}
        asked = ask([text for form in forms for text in texts[form]])
        answers = dict(zip(forms, np.split(asked, len(forms)), strict=True))
        return cls(
            **{form: answers.get(form, next(iter(answers.values()))) for form in texts},
            corrections=features.corrections,
            oddities=features.oddities,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
