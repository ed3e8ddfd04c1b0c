"""Reads a saved policy of either kind."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gadfly.core.files import require_format
from gadfly.errors import InputError, describe
from gadfly.rl.data.encoding import Encoding
from gadfly.rl.learners.median import MEDIAN_FORMAT, MedianPolicy
from gadfly.rl.learners.policy import Arrays, NetworkPolicy, StoredPolicy


def load_policy(path: str | Path) -> StoredPolicy:
    """Load a saved policy, as a function from a batch of observations to a batch of actions."""
    arrays = read_arrays(Path(path))
    require_format({"format": arrays.get("format")}, MEDIAN_FORMAT, Path(path))
    kind = MedianPolicy if arrays["format"] == MEDIAN_FORMAT else NetworkPolicy
    try:
        policy = kind.of_arrays(arrays)
    except KeyError as error:
        raise InputError(
            f"{path} is not a whole policy: it lacks {error}. Give a file from `gadfly rl train`."
        ) from error
    return replace(
        policy,
        action_names=tuple(map(str, arrays.get("action_names", ()))),
        encoding=Encoding.from_json(str(arrays["encoding"])) if "encoding" in arrays else None,
    )


def read_arrays(path: Path) -> Arrays:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except Exception as error:
        raise InputError(f"Cannot read a policy from {path}: {describe(error)}.") from error
