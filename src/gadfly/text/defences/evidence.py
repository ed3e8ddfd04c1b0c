"""All that the defences find out about texts. Choosing them and serving them both go by this."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from gadfly.text.defences.companion.companion import SIGNALS, Companion
from gadfly.text.defences.guard import ODDITIES, Guard, corrected

Ask = Callable[[Sequence[str]], np.ndarray]
"""From texts to the model's probabilities."""


@dataclass(frozen=True)
class Examination:
    """What is found without the model. What no defence in use needs is left blank."""

    written: list[str]
    restored: list[str]
    windows: list[str]
    corrections: np.ndarray
    """How many the guard made."""
    oddities: np.ndarray
    """[texts, ODDITIES]."""
    signals: np.ndarray
    """[texts, SIGNALS], from the companion."""

    @classmethod
    def of(
        cls,
        texts: list[str],
        guard: Guard | None,
        companion: Companion | None,
        use: Collection[str],
    ) -> Self:
        restored, corrections = list(texts), np.zeros(len(texts))
        oddities = np.zeros((len(texts), len(ODDITIES)))
        if guard:
            for at, text in enumerate(texts):
                own = guard.corrections(text)
                restored[at], corrections[at] = corrected(text, own), len(own)
                oddities[at] = guard.oddities(text) if "flag" in use else 0
        windows, signals = restored, np.zeros((len(texts), len(SIGNALS)))
        if companion and "windows" in use:
            windows = [*map(companion.worst_window, restored)]
        if companion and "companion" in use and texts:
            signals = companion.signals(restored)
        return cls(texts, restored, windows, corrections, oddities, signals)


@dataclass(frozen=True)
class Evidence:
    """The first three are the model's probabilities for each form of the texts."""

    written: np.ndarray
    restored: np.ndarray
    window: np.ndarray
    corrections: np.ndarray
    oddities: np.ndarray
    signals: np.ndarray
    words: np.ndarray

    @classmethod
    def of(cls, examination: Examination, ask: Ask, forms: Collection[str]) -> Self:
        """The model is asked only about `forms`. The first of them stands in for any other."""
        texts = {"written": examination.written, "restored": examination.restored}
        texts["window"] = examination.windows
        asked = ask([text for form in forms for text in texts[form]])
        answers = dict(zip(forms, np.split(asked, len(forms)), strict=True))
        return cls(
            **{form: answers.get(form, next(iter(answers.values()))) for form in texts},
            corrections=examination.corrections,
            oddities=examination.oddities,
            signals=examination.signals,
            words=np.array([len(text.split()) for text in examination.restored]),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
