"""A scikit-learn pipeline that takes texts, in memory or in a file."""

from pathlib import Path
from typing import Any

from gadfly.errors import InputError, describe
from gadfly.runs.files import file_digest
from gadfly.text.settings import AnswerKind
from gadfly.text.targets.target import Target

PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle", ".sav")
_METHODS: dict[str, AnswerKind] = {
    "predict_proba": "probabilities",
    "decision_function": "logits",
    "predict": "labels",
}


def estimator_target(estimator: Any, name: str, digest: str) -> Target:
    method = next((method for method in _METHODS if hasattr(estimator, method)), None)
    if method is None:
        raise InputError(
            f"{name} is a {type(estimator).__name__}, not a classifier. "
            "Give a function, or a fitted pipeline that starts with its vectoriser."
        )
    labels = tuple(str(label) for label in getattr(estimator, "classes_", ()))
    return Target(getattr(estimator, method), name, digest, labels, _METHODS[method])


def load_estimator(path: Path, trusted: bool) -> Target:
    try:
        estimator = (
            _load_skops(path, trusted) if path.suffix == ".skops" else _unpickle(path, trusted)
        )
    except InputError:
        raise
    except Exception as error:  # Loading can raise anything that the stored classes do.
        raise InputError(f"Cannot load {path}: {describe(error)}") from error
    return estimator_target(estimator, str(path), file_digest(path))


def _load_skops(path: Path, trusted: bool) -> Any:
    import skops.io

    unknown = skops.io.get_untrusted_types(file=path)
    if unknown and not trusted:
        raise InputError(
            f"{path} uses {', '.join(unknown[:5])}, which skops does not know to be safe. "
            "If you trust the file, add --trust-model."
        )
    return skops.io.load(path, trusted=unknown)


def _unpickle(path: Path, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            f"{path} is a pickle, which can run any code when it is loaded. "
            "If you trust the file, add --trust-model."
        )
    import joblib

    return joblib.load(path)
