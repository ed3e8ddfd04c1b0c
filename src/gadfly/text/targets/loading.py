"""From a `--model` to a target."""

from pathlib import Path

from gadfly.errors import InputError
from gadfly.runs.files import file_digest
from gadfly.text.models.store import MODEL_FILE, load_classifier
from gadfly.text.targets.function import function_target, load_function
from gadfly.text.targets.target import Predict, Target

Model = str | Path | Predict


def load_target(model: Model) -> Target:
    if callable(model):
        return function_target(model)
    if Path(model).is_dir():
        return folder_target(Path(model))
    location, colon, name = str(model).rpartition(":")
    if colon and name.replace(".", "_").isidentifier():
        return load_function(location, name)
    raise InputError(
        f"--model {model} is not a model that gadfly can load. "
        "Give file.py:function, module:function or a folder from `gadfly text train`."
    )


def folder_target(folder: Path) -> Target:
    classifier = load_classifier(folder)
    return Target(classifier, str(folder), file_digest(folder / MODEL_FILE), classifier.labels)
