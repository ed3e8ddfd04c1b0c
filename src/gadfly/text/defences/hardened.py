"""A model behind its guard, as a service uses it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import floor, inf

import numpy as np

from gadfly.errors import InputError
from gadfly.schema.text_settings import TextSettings
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.defences.guard import Correction, corrected
from gadfly.text.targets.classes import class_order, decision_rule
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.oracle import Oracle
from gadfly.text.targets.parser import AnswerParser
from gadfly.text.targets.target import Target

# What a corrected word adds to a text's suspicion. A typo only breaks ties.
_FOR_A_DISGUISE, _FOR_A_TYPO = 0.5, 1e-4


@dataclass(frozen=True)
class Checked:
    label: str
    probabilities: dict[str, float]
    restored: str
    """The text that the model was given."""
    suspicion: float
    """How far restoring moved the model's probabilities, from 0 to 1, and 0.5 for each disguise."""
    tampered: bool


class HardenedModel:
    """Call it with a list of texts for their probabilities, in the order of `labels`."""

    def __init__(
        self,
        parser: AnswerParser,
        decision: Decision,
        guard: Format1Guard | None,
        alarm: float = inf,
    ) -> None:
        self.labels = decision.labels
        self.has_guard = guard is not None
        self._parser, self._decision, self._guard, self._alarm = parser, decision, guard, alarm

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return self._ask(self._restored(_listed(texts))[0])

    def check(self, texts: Iterable[str]) -> list[Checked]:
        """Each text's label and tamper flag. A text that the guard changes costs two queries."""
        texts = _listed(texts)
        restored, corrections = self._restored(texts)
        answers = self._ask(restored)
        decided = self._decision.scores(answers).argmax(axis=1)
        changed = [at for at, own in enumerate(corrections) if own]
        scores = np.zeros(len(restored))
        scores[changed] = _suspicions(
            self._ask([texts[at] for at in changed]),
            answers[changed],
            list(filter(None, corrections)),
        )
        return [
            Checked(
                self.labels[index],
                dict(zip(self.labels, row, strict=True)),
                text,
                score,
                score > self._alarm,
            )
            for index, row, text, score in zip(
                decided, answers.tolist(), restored, scores.tolist(), strict=True
            )
        ]

    def as_target(self, inner: Target, name: str) -> Target:
        rule = self._decision.threshold
        return replace(
            inner,
            threshold=f"{self.labels[rule[0]]}={rule[1]!r}" if rule else None,
            predict=self,
            name=name,
            labels=self.labels,
            answers="probabilities",
            multi_label=False,
            hardened=True,
            arguments=("--model", name, *inner.arguments[2:]),
        )

    def _restored(self, texts: Sequence[str]) -> tuple[list[str], list[list[Correction]]]:
        corrections = [self._guard.corrections(text) if self._guard else [] for text in texts]
        return list(map(corrected, texts, corrections)), corrections

    def _ask(self, texts: list[str]) -> np.ndarray:
        """Many spellings of a text are restored to one, which is sent once."""
        return Oracle(self._parser).ask(texts)


@dataclass(frozen=True)
class Wrapping:
    """How each version of a model is put behind the guard."""

    settings: TextSettings
    """With every class in `labels`."""
    guard: Format1Guard | None

    @property
    def of_audit(self) -> TextSettings:
        """A wrapped model answers with probabilities. If it is broken, that is the finding."""
        return replace(self.settings, head=None, answers="auto", force=True)

    def settings_for(self, inner: Target) -> TextSettings:
        """A model that was trained again may have its classes in another order, or another cut."""
        labels, _ = class_order(inner, self.settings.labels, self.settings)
        threshold = decision_rule(inner, labels, self.settings)
        return replace(self.settings, labels=labels, threshold=threshold)

    def model(self, inner: Target) -> HardenedModel:
        settings = self.settings_for(inner)
        decision = Decision.parse(settings.labels, settings.threshold)
        return HardenedModel(AnswerParser(inner, settings.labels, settings), decision, self.guard)


def _listed(texts: Iterable[str]) -> list[str]:
    listed = list(texts)
    if isinstance(texts, str) or not all(isinstance(text, str) for text in listed):
        raise InputError("A model takes a list of strings. Put a single text in a list.")
    return listed


def _suspicions(
    raw: np.ndarray, restored: np.ndarray, corrections: Sequence[list[Correction]]
) -> np.ndarray:
    """Honest typos are many, but seldom matter to the model. An attacker's are chosen to."""
    marks = [
        sum(_FOR_A_DISGUISE if m.disguised else _FOR_A_TYPO for m in own) for own in corrections
    ]
    return np.abs(raw - restored).sum(axis=1) / 2 + marks


def alarm_level(honest: Sequence[float], false_alarms: float) -> float:
    """The score that a further honest text passes with at most that chance, if there are enough."""
    passing = floor(false_alarms * (len(honest) + 1))
    return sorted(honest, reverse=True)[max(passing, 1) - 1] if honest else 0.0
