"""A hardened model as a folder: `hardened.json`, and the model behind it or where to find it."""

import os
import sys
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gadfly.errors import InputError, describe
from gadfly.io.files import file_digest, read_json, require_format, write_json
from gadfly.schema.text_settings import ModelSettings
from gadfly.text.defences.guard import Guard
from gadfly.text.defences.hardened import HardenedModel
from gadfly.text.models.store import MODEL_FILE
from gadfly.text.targets.answers import AnswerParser
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.loading import HARDENED_FILE, Model, folder_target, load_target
from gadfly.text.targets.scikit import load_estimator
from gadfly.text.targets.target import Target

FORMAT = 1
# How the inner model's answers are read. Headers and requests may hold keys, so they are not kept.
_KEPT_SETTINGS = ("labels", "threshold", "answers", "head", "shape", "reply")


def save_hardened(
    folder: Path, model: Model, settings: ModelSettings, guard: Guard | None, alarm: float | None
) -> None:
    """`settings` has every class in `labels`, in the order of the model's answers."""
    words = guard.speller.words if guard else {}
    write_json(
        folder / HARDENED_FILE,
        {
            "format": FORMAT,
            "model": reference_to(model, folder),
            "settings": {name: getattr(settings, name) for name in _KEPT_SETTINGS},
            "guard": guard and {"alarm": alarm, "protect": guard.protect, "words": words},
        },
    )


def reference_to(model: Model, folder: Path) -> dict[str, str] | None:
    """None for a model that exists only in memory, or an address that may hold a key."""
    spec = str(model) if isinstance(model, str | os.PathLike) else _spec_of(model)
    if spec is None:
        return None
    if spec.lower().startswith(("http://", "https://")):
        address = urlsplit(spec)
        values = [part.partition("=")[2] for part in address.query.split("&") if part]
        is_open = "@" not in address.netloc and all(value.startswith("${") for value in values)
        return {"spec": spec} if is_open else None
    file, _, name = spec.rpartition(":")
    place, suffix = Path(spec.removeprefix("hf:")), ""
    if file.endswith(".py"):
        place, suffix = Path(file), f":{name}"
    if not place.exists():
        return {"spec": spec}
    nearby = Path(os.path.relpath(place.resolve(), folder.resolve())).as_posix()
    # A folder that moves with its project finds `path`, and one that moves alone finds `was`.
    was = {"was": str(place.resolve())} if nearby.startswith("..") else {}
    return {"path": nearby, "suffix": suffix} | was


def _spec_of(function: Any) -> str | None:
    module = sys.modules.get(getattr(function, "__module__", None) or "__main__")
    name, file = getattr(function, "__qualname__", ""), getattr(module, "__file__", None)
    if module and module.__name__ != "__main__" and getattr(module, name, None) is function:
        return f"{module.__name__ if module.__package__ or not file else file}:{name}"
    return None


def load_hardened(
    folder: str | Path,
    settings: ModelSettings | None = None,
    *,
    model: Model | None = None,
    trust_folder: bool = True,
) -> HardenedModel:
    """The folder that `harden_text` wrote. `model` takes the place of the one that it names.

    A folder may name code to run or an address to call, so it is as trusted as code. With
    `trust_folder=False` it may name only a model that is plain data.
    """
    return _load(Path(folder), settings or ModelSettings(), model, trust_folder)[0]


def saved_guard(folder: Path) -> Guard | None:
    """So that a resumed hardening keeps the guard that its audits were made with."""
    path = folder / HARDENED_FILE
    stored = read_json(path).get("guard") if path.exists() else None
    return _guard_of(stored)[0] if stored else None


def hardened_target(folder: Path, settings: ModelSettings) -> Target:
    hardened, inner = _load(folder, settings, None)
    own = file_digest(folder / HARDENED_FILE)
    return replace(
        hardened.as_target(inner, str(folder)),
        digest=f"{own}:{inner.digest}",
        former_digest=f"{own}:{inner.former_digest or inner.digest}",
    )


def _load(
    folder: Path, given: ModelSettings, model: Model | None, trust_folder: bool = True
) -> tuple[HardenedModel, Target]:
    """With the model behind it."""
    path = folder / HARDENED_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} has no {HARDENED_FILE}. Give the --out of a finished `gadfly text harden`."
        )
    stored = read_json(path)
    require_format(stored, FORMAT, path)
    try:
        settings = replace(given, **{name: stored["settings"][name] for name in _KEPT_SETTINGS})
        guard, alarm = _guard_of(stored["guard"]) if stored["guard"] else (None, inf)
        if model is None:
            model = _find(stored["model"], folder)
            model = model if trust_folder else _plain_data(model, folder)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}). Copy it again.") from error
    inner = replace(load_target(model, settings), threshold=settings.threshold)
    decision = Decision.parse(settings.labels, given.threshold or settings.threshold)
    return HardenedModel(
        AnswerParser(inner, decision.labels, settings), decision, guard, alarm
    ), inner


def _plain_data(spec: str, folder: Path) -> Target:
    path = Path(spec)
    if (path / MODEL_FILE).is_file():
        return folder_target(path)
    if path.suffix == ".skops" and path.is_file():
        return load_estimator(path, False)
    raise InputError(
        f"{folder} names a model that would run code or send texts. "
        "Give load_hardened your own model=..., or trust the folder."
    )


def _guard_of(stored: dict[str, Any]) -> tuple[Guard, float]:
    words = {word: int(count) for word, count in stored["words"].items()}
    return Guard(words, stored["protect"]), float(stored["alarm"])


def _find(reference: dict[str, str] | None, folder: Path) -> str:
    advice = f"Load it from Python, with gadfly.load_hardened({str(folder)!r}, model=...)."
    if reference is None:
        raise InputError(
            f"{folder} holds a guard, but its model could not be named there. {advice}"
        )
    if "spec" in reference:
        return reference["spec"]
    places = [os.path.normpath(folder.resolve() / reference["path"]), reference.get("was")]
    if found := next((place for place in places if place and Path(place).exists()), None):
        return found + reference["suffix"]
    raise InputError(
        f"The model behind {folder} is no longer at {places[0]}. Put it back. {advice}"
    )
