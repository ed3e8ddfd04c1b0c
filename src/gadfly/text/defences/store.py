"""A hardened model as a folder: `hardened.json`, and the model behind it or where to find it."""

import os
import sys
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gadfly.errors import InputError, describe
from gadfly.io.files import read_json, require_format, write_json
from gadfly.schema.text_settings import ModelSettings
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.targets.target import Model

HARDENED_FILE = "hardened.json"
FORMAT = 1
# How the inner model's answers are read. Headers and requests may hold keys, so they are not kept.
_KEPT_SETTINGS = ("labels", "threshold", "answers", "head", "shape", "reply")


@dataclass(frozen=True)
class HardenedFolder:
    settings: ModelSettings
    guard: Format1Guard | None
    alarm: float
    model: Model
    """The one that was given, or else the path or address that the folder names."""


def read_hardened(folder: Path, given: ModelSettings, model: Model | None) -> HardenedFolder:
    """It loads no model, and so runs nothing."""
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
        model = _find(stored["model"], folder) if model is None else model
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}). Copy it again.") from error
    return HardenedFolder(settings, guard, alarm, model)


def save_hardened(
    folder: Path,
    model: Model,
    settings: ModelSettings,
    guard: Format1Guard | None,
    alarm: float | None,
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


def saved_guard(folder: Path) -> Format1Guard | None:
    """So that a resumed hardening keeps the guard that its audits were made with."""
    path = folder / HARDENED_FILE
    stored = read_json(path).get("guard") if path.exists() else None
    return _guard_of(stored)[0] if stored else None


def _guard_of(stored: dict[str, Any]) -> tuple[Format1Guard, float]:
    words = {word: int(count) for word, count in stored["words"].items()}
    return Format1Guard(words, stored["protect"]), float(stored["alarm"])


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
