"""Turn a model's numbers into probabilities: logits, percentages or scores on its own scale."""

from collections.abc import Iterable, Sequence

import numpy as np

from gadfly.core.logits import sigmoid, softmax
from gadfly.errors import InputError, TargetError
from gadfly.models.answers.classes import harmful_among
from gadfly.models.answers.decision import stated_threshold
from gadfly.models.answers.heads import Heads
from gadfly.models.answers.scales import Scale, unknown_scale
from gadfly.models.settings import ModelSettings
from gadfly.models.target import Target

COARSE_ROUNDING = 0.006
"""How far rounding to two decimals, or to half precision, can move one probability."""
_ROUNDING = 1e-4
# A regression on labels of 0 and 1 may overshoot them by this much.
_OVERSHOOT = 0.25


class Normaliser:
    """The first numbers that a model gives settle how all its numbers become probabilities.

    They cannot be judged batch by batch, because one small logit looks just like a probability.
    """

    def __init__(
        self, target: Target, labels: Sequence[str], settings: ModelSettings, stated: str
    ) -> None:
        """`stated` is the kind of answer that the user or the model's format has declared."""
        self._target, self._labels, self._settings = target, labels, settings
        self._stated = stated
        self.kind = stated
        """The kind of number that the model gives, or "auto" until that is settled."""
        self.threshold = stated_threshold(labels, settings.threshold)
        self.own_scale = self._stated_scale()
        """The scale that the user has said the model scores on, if any."""

    def _stated_scale(self) -> Scale | None:
        given = list(Heads(self._settings.heads).thresholds.values())
        given += [self.threshold[1]] if self.threshold else []
        scale = Scale.stated(self._settings, [cut for cut in given if cut is not None])
        if self._target.hardened:  # The model behind its defences is read on that scale.
            return None
        if scale and scale.is_logarithm and self._stated == "words":
            return None  # The log-probabilities of a reply's tokens are read in any case.
        if scale and self._target.answers == "probabilities" and not self._target.regression:
            raise _gives_probabilities()
        return scale

    def settle(self, rows: np.ndarray) -> None:
        """Decide what kind of number the model gives, unless that is already known."""
        if self.kind in ("auto", "labels"):
            is_percent = rows.shape[1] > 1 and add_up_to(100, rows)
            unbounded = "percentages" if is_percent else "logits"
            self.kind = "probabilities" if _in_range(rows) else unbounded

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return class probabilities from a number for each class, or for the second of two."""
        classes = len(self._labels)
        is_one_column = rows.shape[1] == 1 and classes == 2
        if rows.shape[1] != classes and not is_one_column:
            raise TargetError(
                f"The model returned {rows.shape[1]} numbers a text, for {classes} classes. "
                "Name its classes, in order, with --labels, or choose one output with --head."
            )
        if self.own_scale:
            return self._on_own_scale(self.own_scale, rows)
        self.settle(rows)
        if self.kind == "logits":
            # The highest of several scores wins on any scale. Any other decision needs the scale.
            if is_one_column or (self.threshold and not add_up_to(1, np.exp(rows.clip(max=1)))):
                self._require_known_logits(rows)
            return sigmoid(np.hstack([-rows, rows])) if is_one_column else softmax(rows)
        rows = rows / 100 if self.kind == "percentages" else rows
        if self._target.regression and not _in_range(rows, _OVERSHOOT):
            farthest = rows.flat[abs(rows - 0.5).argmax()]
            raise InputError(
                f"The model is a regression, and its score of {farthest:.3g} lies far outside 0 "
                "to 1. Give the score from which it decides with --threshold CLASS=T, and choose "
                "a new --out."
            )
        if not (self._target.regression or _in_range(rows)):
            raise _not_probabilities(rows)
        rows = np.clip(np.hstack([1 - rows, rows]) if is_one_column else rows, 0, 1)
        if add_up_to(1, rows):
            totals = rows.sum(axis=1, keepdims=True)
            return np.where(np.abs(totals - 1) > _ROUNDING, rows / totals, rows)
        if self._stated != "probabilities":
            raise needs_head()
        return rows

    def of_heads(self, table: np.ndarray, heads: Heads) -> np.ndarray:
        """Return each output's probability, or its score if the model has a scale of its own."""
        if self.own_scale:
            return np.nan_to_num(table)
        self.settle(table)
        if self.kind == "logits":
            self._require_known_logits(table, f"--heads {next(iter(heads.thresholds))}=T")
            are_rivals = len(self._target.labels) > 1 and not self._target.multi_label
            return softmax(table) if are_rivals else sigmoid(table)
        table = table / 100 if self.kind == "percentages" else table
        if not _in_range(table):
            raise _not_probabilities(table)
        return table

    def rest(self, scores: list[float], classes: int) -> float:
        """Return the score of each of so many classes that an answer leaves out."""
        if self.own_scale:
            return _bounded(self.own_scale).rest(scores, classes)
        if self.kind == "logits":
            self._require_known_logits(np.array(scores))
            return 0
        if not _in_range(np.nan_to_num(scores)):
            raise _not_probabilities(np.array(scores))
        return max(1 - sum(scores), 0) / classes

    def _on_own_scale(self, scale: Scale, rows: np.ndarray) -> np.ndarray:
        """Read scores on a stated scale. A lone score is that of the class in --threshold."""
        at, cut = self.threshold or (1, None)
        if rows.shape[1] == 1:
            table = no_and_yes(scale.probabilities(rows[:, 0], cut))
            return table if at else table[:, ::-1]
        if not scale.is_bounded and add_up_to(1, rows):
            raise _gives_probabilities()
        scale = Scale((0, 100)) if not scale.is_bounded and add_up_to(100, rows) else scale
        table = _bounded(scale).probabilities(rows)
        if not add_up_to(1, table) and not self.threshold:
            raise needs_head()
        share, others = scale.probabilities(rows[:, at], cut), np.delete(table, at, axis=1) + 1e-12
        others *= ((1 - share) / others.sum(axis=1))[:, None]
        return np.insert(others, at, share, axis=1)

    def _require_known_logits(self, scores: np.ndarray, example: str | None = None) -> None:
        """Raise an error unless the user or the model's format says that these are logits."""
        if self._stated == "logits" or self._target.has_logits:
            return
        if example is None and self.threshold:
            raise InputError(
                f"The model's scores run from {scores.min():g} to {scores.max():g}, so --threshold "
                f"{self._settings.threshold} has two meanings. Add --answers scores if it is on "
                "that scale, or --answers logits if the scores are logits and it is a probability."
            )
        label = self._settings.caught_class or harmful_among(self._labels) or self._labels[-1]
        raise unknown_scale(scores, example or f"--threshold {label}=T")


def needs_head() -> InputError:
    """Return the error for a model whose outputs do not compete with each other."""
    return InputError(
        "The model's scores do not add up to 1, so it seems to score each output on its own. "
        "Choose the one that the labels are about with --head, or several with --heads. If the "
        "highest score decides, add --answers probabilities or --answers logits."
    )


def no_and_yes(probabilities: Iterable[float]) -> np.ndarray:
    """Return a table of two classes from the probabilities of the second."""
    return np.array([(1 - yes, yes) for yes in probabilities])


def _in_range(rows: np.ndarray, slack: float = _ROUNDING) -> bool:
    return bool(rows.min() >= -slack and rows.max() <= 1 + slack)


def add_up_to(total: float, rows: np.ndarray) -> bool:
    """Return whether every row adds up to `total`, allowing for coarse rounding."""
    slack = min(COARSE_ROUNDING * rows.shape[1], 0.1)
    return _in_range(rows / total) and bool(np.abs(rows.sum(axis=1) / total - 1).max() <= slack)


def _bounded(scale: Scale) -> Scale:
    if not scale.is_bounded:
        raise InputError(
            "The model's scores are about several classes, so a threshold alone does not say how "
            "to read them. Give the ends of their scale, as --scale 0,100."
        )
    return scale


def _gives_probabilities() -> InputError:
    return InputError(
        "The model gives probabilities. Give a threshold between 0 and 1, and no other scale."
    )


def _not_probabilities(scores: np.ndarray) -> TargetError:
    return TargetError(
        f"The model's score of {scores.flat[abs(scores - 0.5).argmax()]:g} is not from 0 to 1, as "
        "a probability is. Give its scale with --threshold CLASS=T, --scale LOW,HIGH or "
        "--answers logits, and choose a new --out."
    )
