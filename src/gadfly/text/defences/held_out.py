"""Set aside the texts on which defences are chosen. No reported figure comes from them.

A model is too sure of texts that it was trained on, so thresholds that were set there would block
far more in service. Such a model is replaced by copies that each lack a part of the texts, or, if
it cannot be trained, gives up a part of the test texts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.models.answers.decision import Decision
from gadfly.models.target import Target
from gadfly.text.classifiers.classifier import checksums
from gadfly.text.data.corpus import Row
from gadfly.text.data.splits import plain_form
from gadfly.text.defences.evidence import Ask
from gadfly.text.plan import TextPlan
from gadfly.text.settings import HardenSettings

_FOLDS = 3
_COMPARED_TEXTS, _FEWEST_TO_RESERVE = 1000, 50
_MOST_KNOWN_SHARE = 0.2
# It costs more to miss that a model knows its texts than to suspect it wrongly.
_STANDARD_ERRORS = 1.5


class Fold(NamedTuple):
    training: list[Row]
    held: list[Row]


@dataclass(frozen=True)
class HeldOut:
    rows: list[Row]
    """The rows to learn from, each with a label and a number of its own."""
    folds: list[Fold]
    needs_copies: bool = False
    """Whether the model was trained on the folds, so that copies of it must answer for them."""
    reserved: frozenset[str] = frozenset()
    """The test texts that were given up for choosing defences."""

    def without(self, testing: list[Row]) -> list[Row]:
        return [row for row in testing if row.text not in self.reserved]

    @property
    def warnings(self) -> list[Notice]:
        text = (
            "The model seems to have been trained on the learning texts, so the defences were "
            f"chosen on {len(self.reserved):,} test texts instead. Those are in no figure."
        )
        return [Notice("test-texts-held-out", text)] if self.reserved else []


def hold_out(plan: TextPlan, ask: Ask, settings: HardenSettings, *, can_copy: bool) -> HeldOut:
    spare = _last_half(plan.parts.testing, 2 * settings.selection_texts)
    is_labelled = all(row.label for row in plan.parts.learning + spare)
    learning = plan.parts.learning[: None if is_labelled else 2 * settings.selection_texts]
    rows = _labelled(learning, ask, plan.decision, 0)
    folds = cross_folds(rows)
    if not any(fold.held for fold in folds):
        raise InputError(
            f"There are {len(rows)} texts to learn from, too few to choose defences on. "
            "Add texts, or raise --learn-share."
        )
    # Without a harmful class only the flag is set, and that hardly depends on the model.
    if not is_labelled or not (can_copy or settings.harmful):
        return HeldOut(rows, folds)
    is_known = plan.target is None or _was_trained_on(plan.target, rows)
    if not is_known and not _is_memorised(ask, plan.decision.labels, rows, spare):
        return HeldOut(rows, folds)
    if can_copy or len(spare) < _FEWEST_TO_RESERVE:
        return HeldOut(rows, folds, needs_copies=can_copy)
    fold = Fold(rows, _labelled(spare, ask, plan.decision, len(rows)))
    return HeldOut(rows, [fold], reserved=frozenset(row.text for row in spare))


def few_honest_texts(count: int, rate: float, what: str) -> list[Notice]:
    """Return a warning if a threshold was set on too few texts to keep to this rate."""
    if (count + 1) * rate >= 1:
        return []
    advice = f"too few for a false-alarm rate of {100 * rate:.2g}%. Expect more."
    return [Notice("few-honest-texts", f"The {what} was set on {count:,} texts, {advice}")]


def _labelled(rows: Sequence[Row], ask: Ask, decision: Decision, first: int) -> list[Row]:
    """Return the rows numbered from `first`, with the model's answer for any missing label."""
    decided = iter(decision.scores(ask([r.text for r in rows if not r.label])).argmax(axis=1))
    return [
        Row(number, row.text, row.label or decision.labels[next(decided)])
        for number, row in enumerate(rows, start=first)
    ]


def _was_trained_on(target: Target, rows: Sequence[Row]) -> bool:
    known = np.isin(checksums(row.text for row in rows[:_COMPARED_TEXTS]), target.trained_on)
    return bool(known.mean() > _MOST_KNOWN_SHARE)


def cross_folds(rows: Sequence[Row]) -> list[Fold]:
    """Split the rows into folds for cross-validation.

    Copies of a text share a fold, and the first text of each class is never held out.
    """
    places: dict[str, int] = {}
    counts = Counter[str]()
    for row in rows:
        if (form := plain_form(row.text)) not in places:
            places[form] = counts[row.label] % _FOLDS if counts[row.label] else -1
            counts[row.label] += 1
    row_folds = [places[plain_form(row.text)] for row in rows]
    return [
        Fold(
            [row for row, place in zip(rows, row_folds, strict=True) if place != fold],
            [row for row, place in zip(rows, row_folds, strict=True) if place == fold],
        )
        for fold in range(_FOLDS)
    ]


def _last_half(testing: list[Row], most: int) -> list[Row]:
    """Return up to half of the test texts from the end, as audits start at the front."""
    return testing[len(testing) - min(len(testing) // 2, most) :]


def _is_memorised(
    ask: Ask, labels: Sequence[str], learning: Sequence[Row], unseen: Sequence[Row]
) -> bool:
    """Return whether the model does clearly better on the learning texts than on unseen ones."""

    def errors(rows: Sequence[Row]) -> dict[str, np.ndarray]:
        rows = rows[:_COMPARED_TEXTS]
        classes = np.array([labels.index(row.label) for row in rows], dtype=int)
        right = ask([row.text for row in rows])[np.arange(len(rows)), classes]
        losses = np.sqrt(np.maximum(1 - right, 0))
        return {label: losses[classes == at] for at, label in enumerate(labels)}

    first, second = errors(learning), errors(unseen)
    gaps = [
        (b.mean() - a.mean()) / sqrt(a.var() / len(a) + b.var() / len(b) + 1e-12)
        for label in labels
        if min(len(a := first[label]), len(b := second[label])) > 1
    ]
    return sum(gaps) > _STANDARD_ERRORS * sqrt(len(gaps))
