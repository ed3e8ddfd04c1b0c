"""From a `--model` to a target."""

import os
import re
from pathlib import Path
from typing import Any

from gadfly.errors import InputError
from gadfly.io.files import file_digest
from gadfly.schema.text_settings import ModelSettings
from gadfly.text.models.store import MODEL_FILE, load_classifier
from gadfly.text.targets.function import load_object, memory_target
from gadfly.text.targets.huggingface import load_transformer
from gadfly.text.targets.onnx import load_onnx
from gadfly.text.targets.scikit import PICKLE_SUFFIXES, load_estimator
from gadfly.text.targets.target import Target

HARDENED_FILE = "hardened.json"
# Another scheme, a password, a port, or a query.
_ADDRESS = re.compile(r"\w+://|(?!hf:)[^/\\:]{2,}:[^\\]*@|[\w.-]+:\d+/|[^?]*\?.*=")

Model = Any
"""Anything that `--model` takes, a function, or a fitted scikit-learn pipeline."""


def load_target(model: Model, settings: ModelSettings) -> Target:
    if isinstance(model, Target):
        return model
    if not isinstance(model, str | os.PathLike):
        return memory_target(model)
    spec, path = str(model), Path(model)
    if spec.lower().startswith(("http://", "https://")):
        from gadfly.text.targets.http import http_target  # httpx is slow to import.

        return http_target(spec, settings)
    if _ADDRESS.match(spec):
        # It may hold a key, so no message quotes it.
        raise InputError("--model seems to be an address. Start it with https:// or http://.")
    if spec.startswith("hf:") or (path / "config.json").exists():
        return load_transformer(spec.removeprefix("hf:"), settings.batch_size)
    if (path / HARDENED_FILE).exists():
        from gadfly.text.defences.store import hardened_target  # It loads its model by this.

        return hardened_target(path, settings)
    if path.is_dir():
        return folder_target(path)
    location, colon, name = spec.rpartition(":")
    if colon and name.replace(".", "_").isidentifier():
        return load_object(location, name)
    if path.suffix in (".onnx", ".skops", *PICKLE_SUFFIXES):
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path in --model.")
        return (
            load_onnx(path)
            if path.suffix == ".onnx"
            else load_estimator(path, settings.trust_model)
        )
    # An address that lacks its scheme may hold a key.
    shown = "(not shown)" if re.search(r"[:@?]|\w\.\w+/", spec) else spec
    raise InputError(
        f"--model {shown} is not a model that gadfly can load. Give file.py:function, "
        "module:function, hf:NAME, an address that starts with https:// or http://, a model's "
        "folder, or an .onnx, .skops or .joblib file."
    )


def folder_target(folder: Path) -> Target:
    classifier = load_classifier(folder)
    digest = file_digest(folder / MODEL_FILE)
    return Target(
        classifier,
        str(folder),
        digest,
        classifier.labels,
        "probabilities",
        trained_on=classifier.trained_on,
    )
