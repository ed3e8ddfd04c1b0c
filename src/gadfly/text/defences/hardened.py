"""A model behind its defences, as a service uses it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from gadfly.errors import InputError
from gadfly.models.answers.class_order import class_order, decision_rule
from gadfly.models.answers.decision import Decision
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.oracle import Oracle
from gadfly.models.target import Target
from gadfly.text.defences.blocking import Blocking
from gadfly.text.defences.detector.detector import Reason
from gadfly.text.defences.earlier import EarlierDefences
from gadfly.text.defences.evidence import Ask
from gadfly.text.defences.serving import Defences
from gadfly.text.settings import TextSettings

_NEED_EVERYTHING = ("Good morn1ng, nеighbour. See you tomorow.", "早上好")


@dataclass(frozen=True)
class Checked:
    label: str
    probabilities: dict[str, float]
    restored: str
    """The text as the guard reads it, or as it was written if there is no guard."""
    suspicion: float
    """With a harmful class, the detector's score.

    Otherwise it is how far restoring moved the model's probabilities, plus 0.5 for each disguise.
    """
    tampered: bool
    """Whether the guard flags the text as tampered with."""
    reasons: tuple[Reason, ...] = ()
    """Why the detector blocked a text that the model would have passed. Otherwise it is empty."""


class HardenedModel:
    """A model behind its defences.

    Call it with a list of texts to get their probabilities, in the order of `labels`.
    """

    def __init__(
        self,
        parser: AnswerParser,
        decision: Decision,
        defences: Defences | Blocking | EarlierDefences,
        trained_on: Any = (),
    ) -> None:
        self.labels = decision.labels
        self.trained_on = trained_on
        """The checksums of the texts that the model or its defences were fitted on."""
        self.harmful = defences.harmful
        """The class that the model was hardened to catch, if any."""
        self.defences = defences.names
        self.has_guard = defences.has_flag
        self.blocking = defences if isinstance(defences, Blocking) else None
        """The detector and its thresholds, if the model has one."""
        self._parser, self._decision, self._defences = parser, decision, defences

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return self._defences.probabilities(_listed(texts), self._oracle().ask, self._decision)

    def check(self, texts: Iterable[str]) -> list[Checked]:
        """Return each text's label, with the reasons for a block that the detector added.

        A text that the guard changes costs one more query.
        """
        return self.metered_check(texts)[0]

    def prepare(self) -> None:
        """Load everything that the first requests would wait for. The model is sent a few texts."""
        if not isinstance(self._defences, Blocking) and self._defences.guard:
            self._defences.guard.prepare()
        self.check(_NEED_EVERYTHING)

    def metered_check(self, texts: Iterable[str]) -> tuple[list[Checked], int]:
        """Return what `check` does, with the number of texts that the inner model was sent."""
        oracle = self._oracle()
        found = self._defences.outcome(_listed(texts), oracle.ask, self._decision)
        decided = self._decision.scores(found.probabilities).argmax(axis=1)
        rows = [dict(zip(self.labels, row, strict=True)) for row in found.probabilities.tolist()]
        labels, signs = [self.labels[at] for at in decided], found.suspicions.tolist()
        flags, reasons = found.flags.tolist(), found.reasons or repeat(())
        return [*map(Checked, labels, rows, found.restored, signs, flags, reasons)], oracle.sent

    def as_target(self, inner: Target, name: str) -> Target:
        rule = self._decision.threshold
        return replace(
            inner,
            threshold=f"{self.labels[rule[0]]}={rule[1]!r}" if rule else None,
            predict=self,
            flags=self._flags if self._defences.audits_its_flag else None,
            name=name,
            labels=self.labels,
            answers="probabilities",
            multi_label=False,
            hardened=True,
            trained_on=self.trained_on,
            moderates=False,
            takes_pairs=False,
            arguments=("--model", name, *inner.arguments[2:]),
        )

    def _flags(self, texts: list[str]) -> list[bool]:
        return [each.tampered for each in self.check(texts)]

    def _oracle(self) -> Oracle:
        """Return a fresh oracle, so that the forms of a text that are the same are sent once."""
        return Oracle(self._parser)


@dataclass(frozen=True)
class ModelWrapper:
    """This puts any version of a model, plain or retrained, behind the same defences."""

    settings: TextSettings
    """The audit's settings, whose `labels` list every class."""
    defences: Defences

    @property
    def of_audit(self) -> TextSettings:
        """The settings for auditing a wrapped model, which answers with probabilities.

        The audit is forced, because a hardened model that is broken is itself the finding.
        """
        return replace(self.settings, head=None, heads=(), answers="auto", force=True)

    def settings_for(self, inner: Target) -> TextSettings:
        """Return the settings with this model's order of classes and its threshold.

        Training a model again may change either.
        """
        labels, _ = class_order(inner, self.settings.labels, self.settings)
        threshold = decision_rule(inner, labels, self.settings)
        return replace(self.settings, labels=labels, threshold=threshold)

    def model(self, inner: Target) -> HardenedModel:
        settings = self.settings_for(inner)
        decision = Decision.parse(settings.labels, settings.threshold)
        parser = AnswerParser(inner, settings.labels, settings).failing_closed()
        return HardenedModel(parser, decision, self.defences)

    def asker(self, inner: Target) -> Ask:
        """Return a function that gives a model's answers in the order of `settings.labels`."""
        model = self.model(inner)
        order = [model.labels.index(label) for label in self.settings.labels]
        return lambda texts: model(texts)[:, order]


def _listed(texts: Iterable[str]) -> list[str]:
    listed = list(texts)
    if isinstance(texts, str) or not all(isinstance(text, str) for text in listed):
        raise InputError("A model takes a list of strings. Put a single text in a list.")
    return listed
