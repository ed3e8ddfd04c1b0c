"""The two places that reach into another package, each to spare a worker a slow import."""

import runpy
import sys
from functools import cache
from importlib.metadata import distribution
from types import ModuleType
from typing import Any


class _NoSpacy:
    @staticmethod
    def find_spec(name: str, *details: Any) -> None:
        if name == "spacy":
            raise ModuleNotFoundError(name)


@cache
def lemminflect_alone() -> ModuleType:
    """Left to itself it imports any spaCy that is installed, and with that PyTorch."""
    finder: Any = _NoSpacy()
    sys.meta_path.insert(0, finder)
    try:
        import lemminflect
    finally:
        sys.meta_path.remove(finder)
    return lemminflect


@cache
def stop_words() -> frozenset[str]:
    """scikit-learn's. Its file is read alone, as importing the package takes a second."""
    path = distribution("scikit-learn").locate_file("sklearn/feature_extraction/_stop_words.py")
    try:
        return runpy.run_path(str(path))["ENGLISH_STOP_WORDS"]
    except (OSError, ImportError, KeyError):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return ENGLISH_STOP_WORDS
