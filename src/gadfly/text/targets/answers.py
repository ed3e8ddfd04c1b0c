"""Call a model, and turn whatever it answers into class probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gadfly.errors import GadflyError, InputError, TargetError, describe
from gadfly.text.settings import ModelSettings
from gadfly.text.targets.classes import find_class, find_class_or_number
from gadfly.text.targets.target import Target

_ROUNDING = 1e-4
_RULE = "It should return probabilities, logits or a label for each text."


class Caller:
    """`kind` is settled by the first answers: one small logit looks just like a probability."""

    def __init__(self, target: Target, labels: Sequence[str], settings: ModelSettings) -> None:
        self.classes = len(labels)
        self.kind: str = target.answers if settings.answers == "auto" else settings.answers
        self.batch_size = target.batch_size or settings.batch_size or 256
        self._target = target
        self._labels = labels
        self._head = settings.head

    def __call__(self, texts: list[str]) -> np.ndarray:
        """[texts, classes]."""
        rows = self._ask(texts)
        if isinstance(rows[0], Mapping) or _holds_mappings(rows[0]):
            return self._from_numbers(self._by_name(rows), texts)
        try:
            array = np.array(rows).reshape(len(texts), -1)
            if array.shape[1] == 1 and self._are_labels(array):
                return self._from_labels([str(value) for value in array[:, 0].tolist()])
            numbers = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TargetError(f"The model's answer is not a table of numbers. {_RULE}") from error
        return self._from_numbers(self._chosen_head(numbers), texts)

    def _ask(self, texts: list[str]) -> list[Any]:
        try:
            reply = self._target.predict(list(texts))
        except GadflyError:
            raise
        except (Exception, SystemExit) as error:
            raise TargetError(
                f"The model raised {describe(error)}. Its answers so far are saved, "
                "and the same command resumes."
            ) from error
        reply = reply.to_numpy() if hasattr(reply, "to_numpy") else reply
        reply = reply.tolist() if hasattr(reply, "tolist") else reply
        is_rows = hasattr(reply, "__iter__") and not isinstance(reply, str | Mapping)
        rows = list(reply) if is_rows else []
        if len(rows) != len(texts):
            raise TargetError(
                f"The model returned {len(rows)} rows for {len(texts)} texts. {_RULE}"
            )
        return rows

    def _are_labels(self, column: np.ndarray) -> bool:
        if self.kind == "auto":
            return column.dtype.kind in "Ub" or (
                column.dtype.kind in "iu" and self._label_numbering(column.ravel()) is not None
            )
        return self.kind in ("labels", "class numbers")

    def _label_numbering(self, values: Any) -> str | None:
        names = {str(value) for value in values}
        for kind, classes in self._numberings().items():
            if all(find_class(name, classes) is not None for name in names):
                return kind
        return None

    def _numberings(self) -> dict[str, Sequence[str]]:
        own = self._target.labels or self._labels
        return {"labels": own, "class numbers": [str(at) for at in range(self.classes)]}

    def _from_labels(self, names: list[str]) -> np.ndarray:
        if set(names) <= {"True", "False"} and self._label_numbering(names) is None:
            names = [str(int(name == "True")) for name in names]
        if self.kind != "class numbers":
            is_open = self.kind == "auto" or not any(map(str.isdigit, self._labels))
            self.kind = (is_open and self._label_numbering(names)) or "labels"
        places = {name: find_class(name, self._numberings()[self.kind]) for name in set(names)}
        if unknown := sorted(name for name, place in places.items() if place is None):
            raise self._unknown_class(unknown[0])
        return np.eye(self.classes)[[places[name] or 0 for name in names]]

    def _by_name(self, rows: list[Any]) -> np.ndarray:
        """From {class: score}, or from one or several of {"label": class, "score": score}."""
        table = np.zeros((len(rows), 1 if self._head else self.classes))
        places: dict[str, int | None] = {}
        for index, row in enumerate(rows):
            scores = _scores_by_name(row)
            if self._head:
                table[index] = list(scores.values())[self._head_among(list(scores))]
                continue
            if len(scores) < self.classes:  # Only the top classes: the others share the rest.
                table[index] = max(1 - sum(scores.values()), 0) / (self.classes - len(scores))
            for name, score in scores.items():
                if name not in places:
                    places[name] = find_class_or_number(name, self._target.labels or self._labels)
                if places[name] is None:
                    raise self._unknown_class(name)
                table[index, places[name]] = score
        return table

    def _chosen_head(self, numbers: np.ndarray) -> np.ndarray:
        if self._head is None:
            return numbers
        names = self._target.labels or [str(at) for at in range(numbers.shape[1])]
        return numbers[:, [self._head_among(names)]]

    def _head_among(self, names: Sequence[str]) -> int:
        found = find_class_or_number(self._head or "", names)
        if found is None:
            raise InputError(f"--head is {self._head!r}. The model's are {', '.join(names)}.")
        return found

    def _from_numbers(self, rows: np.ndarray, texts: list[str]) -> np.ndarray:
        # Minus infinity is the logarithm of a probability of zero.
        if (bad := (np.isnan(rows) | np.isposinf(rows)).any(1) | np.isneginf(rows).all(1)).any():
            text = texts[int(bad.argmax())]
            raise TargetError(f"The model returned NaN or infinity for {text[:60]!r}. {_RULE}")
        is_one_column = rows.shape[1] == 1 and self.classes == 2
        if rows.shape[1] != self.classes and not is_one_column:
            raise TargetError(
                f"The model returned {rows.shape[1]} numbers a text, for {self.classes} classes. "
                "Name its classes, in order, with --labels, or choose one output with --head."
            )
        in_range = rows.min() >= -_ROUNDING and rows.max() <= 1 + _ROUNDING
        if self.kind == "auto":
            self.kind = "probabilities" if in_range else "logits"
        if self.kind == "logits":
            from scipy.special import expit, softmax  # Slow to import.

            return expit(np.hstack([-rows, rows])) if is_one_column else softmax(rows, axis=1)
        if not in_range:
            raise TargetError(
                "The model's answers were read as probabilities, but one is not from 0 to 1. "
                "If they are logits, add --answers logits and choose a new --out."
            )
        rows = np.clip(np.hstack([1 - rows, rows]) if is_one_column else rows, 0, 1)
        totals = rows.sum(axis=1, keepdims=True)
        return np.where(np.abs(totals - 1) > _ROUNDING, rows / np.maximum(totals, 1e-300), rows)

    def _unknown_class(self, name: str) -> TargetError:
        return TargetError(
            f"The model answered {name[:60]!r}, which is none of {', '.join(self._labels)}. "
            "Name its classes with --labels, or say what it returns with --answers."
        )


def _holds_mappings(row: Any) -> bool:
    return isinstance(row, list | tuple) and bool(row) and isinstance(row[0], Mapping)


def _scores_by_name(row: Any) -> dict[str, float]:
    try:
        if isinstance(row, Mapping) and "label" not in row:
            return {str(name): float(score) for name, score in row.items()}
        entries = [row] if isinstance(row, Mapping) else row
        return {str(entry["label"]): float(entry.get("score", 1)) for entry in entries}
    except (KeyError, TypeError, ValueError) as error:
        raise TargetError(f"The model's answer has no score for each class. {_RULE}") from error
