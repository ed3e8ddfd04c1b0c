"""A Python function, or a pipeline in a variable, as the model."""

from pathlib import Path
from typing import Any

from gadfly.runs.files import file_digest
from gadfly.runs.user_code import import_code, member
from gadfly.text.targets.scikit import estimator_target
from gadfly.text.targets.target import Target


def object_target(model: Any, name: str, digest: str) -> Target:
    if not callable(model):
        return estimator_target(model, name, digest)
    # gadfly's own models, once loaded, know their classes.
    is_own = type(model).__module__.startswith("gadfly.")
    return Target(model, name, digest, getattr(model, "labels", ()) if is_own else ())


def load_object(location: str, name: str) -> Target:
    module = import_code(location, "--model")
    model = member(module, location, name, "--model")
    source = getattr(module, "__file__", None)
    digest = file_digest(Path(source)) if source else location
    return object_target(model, f"{location}:{name}", f"{digest}:{name}")
