"""Call a model, and accept only answers that are probabilities."""

import numpy as np

from gadfly.errors import TargetError, describe
from gadfly.text.targets.target import Predict

_SUM_TOLERANCE = 0.02
_RULE = "It should return one row of class probabilities for each text."


def probabilities_of(predict: Predict, texts: list[str], classes: int) -> np.ndarray:
    """[texts, classes]. For two classes, a single column is the second class's probability."""
    try:
        reply = predict(list(texts))
    except (Exception, SystemExit) as error:
        raise TargetError(
            f"The model raised {describe(error)}. Its answers so far are saved, "
            "and the same command resumes."
        ) from error
    try:
        rows = np.asarray(reply, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TargetError(f"The model's answer is not a table of numbers. {_RULE}") from error
    if rows.ndim == 0 or len(rows) != len(texts):
        count = len(rows) if rows.ndim else 0
        raise TargetError(f"The model returned {count} rows for {len(texts)} texts. {_RULE}")
    rows = rows.reshape(len(texts), -1)
    if not np.isfinite(rows).all():
        text = texts[int(np.isfinite(rows).all(axis=1).argmin())]
        raise TargetError(f"The model returned NaN or infinity for {text[:60]!r}. {_RULE}")
    if rows.shape[1] == 1 and classes == 2:
        rows = np.hstack([1 - rows, rows])
    if rows.shape[1] != classes:
        raise TargetError(
            f"The model returned {rows.shape[1]} numbers a text, for {classes} classes. "
            "Name its classes, in order, with --labels."
        )
    if rows.min() < -1e-6 or np.abs(rows.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        raise TargetError(f"The model's answers are negative or do not add up to 1. {_RULE}")
    return rows
