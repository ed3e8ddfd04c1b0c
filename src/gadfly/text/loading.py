"""Add gadfly's own classifier folders and hardened folders to the models that can be loaded."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gadfly.core.files import file_digest
from gadfly.errors import InputError
from gadfly.models.answers.decision import Decision
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.loading import load_model
from gadfly.models.local.onnx import load_onnx
from gadfly.models.local.scikit import load_estimator
from gadfly.models.oracle import Oracle
from gadfly.models.servers.credentials import is_address
from gadfly.models.settings import ModelSettings
from gadfly.models.spec import ModelSpec
from gadfly.models.target import Model, Target
from gadfly.text.classifiers.store import MODEL_FILE, load_classifier
from gadfly.text.defences.hardened import HardenedModel
from gadfly.text.defences.store import HARDENED_FILE, read_hardened


def load_target(model: Model, settings: ModelSettings) -> Target:
    """Load any model that a text audit's `--model` takes."""
    return load_model(ModelSpec(model, settings), [_hardened_folder, _classifier_folder])


def _hardened_folder(spec: ModelSpec) -> Target | None:
    folder = Path(spec.model)
    if not (folder / HARDENED_FILE).exists():
        return None
    hardened, inner = _load(folder, spec.settings, None, spec.settings.trust_model)
    digest = f"{file_digest(folder / HARDENED_FILE)}:{inner.digest}"
    return replace(hardened.as_target(inner, str(folder)), digest=digest)


def _classifier_folder(spec: ModelSpec) -> Target | None:
    folder = Path(spec.model)
    return folder_target(folder) if folder.is_dir() else None


def folder_target(folder: Path) -> Target:
    """Load a classifier that gadfly has trained."""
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


def load_hardened(
    folder: str | Path,
    settings: ModelSettings | None = None,
    *,
    model: Model | None = None,
    trust_folder: bool | None = None,
) -> HardenedModel:
    """Load the folder that `harden_text` wrote. `model` takes the place of the one that it names.

    A folder that names a function or an address is refused, unless you pass the model yourself or
    set `trust_folder`, which defaults to the settings' `trust_model`. The model is sent a few
    made-up texts, and is refused if it does not answer them as it did when it was hardened.
    """
    settings = settings or ModelSettings()
    is_trusted = settings.trust_model if trust_folder is None else trust_folder
    return _load(Path(folder), settings, model, is_trusted)[0]


def _load(
    folder: Path, given: ModelSettings, model: Model | None, trust_folder: bool
) -> tuple[HardenedModel, Target]:
    """Return the hardened model, and the model behind it."""
    stored = read_hardened(folder, given, model)
    settings = stored.settings
    is_trusted = trust_folder or model is not None
    inner = load_target(stored.model, settings) if is_trusted else _plain_data(stored.model, folder)
    gives_logits = stored.read_as.startswith("logits")
    has_logits = inner.has_logits or gives_logits
    inner = replace(inner, threshold=settings.threshold, has_logits=has_logits)
    decision = Decision.parse(settings.labels, given.threshold or settings.threshold)
    parser = AnswerParser(inner, decision.labels, settings).failing_closed(stored.defences.harmful)
    if gives_logits and parser.kind == "auto":
        # A service may be sent one text first, whose small logits would pass for probabilities.
        parser.kind = stored.read_as
    if stored.probes:
        stored.probes.require_same_model(Oracle(parser).ask, folder)
    trained_on = np.union1d(np.asarray(inner.trained_on, np.uint32), stored.hardened_on)
    return HardenedModel(parser, decision, stored.defences, trained_on), inner


def _plain_data(spec: str, folder: Path) -> Target:
    """Load a model that runs no code of its own and sends nothing, and refuse any other."""
    path = Path(spec)
    if not is_address(spec):
        if (path / MODEL_FILE).is_file():
            return folder_target(path)
        if path.suffix == ".skops" and path.is_file():
            return load_estimator(path, False)
        if path.suffix == ".onnx" and path.is_file():
            return load_onnx(path)
    risk = "an address to send your texts to" if is_address(spec) else "a model that may run code"
    raise InputError(
        f"{folder / HARDENED_FILE} names {risk}. If you trust the folder, add --trust-model. "
        "In Python, give load_hardened your own model=..., or trust_folder=True."
    )
