"""Save and read a hardened folder, with `hardened.json` and its model or where to find it."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from gadfly.core.files import read_json, replacing, require_format, write_json
from gadfly.core.run_folder import EARLIER_FOLDER
from gadfly.errors import InputError, describe
from gadfly.migrations.hardened import hardened_folder
from gadfly.models.answers.decision import require_same_cut
from gadfly.models.servers.chat import read_prompt
from gadfly.models.servers.credentials import is_address, masked_address
from gadfly.models.settings import ModelSettings
from gadfly.models.target import Model
from gadfly.text.classifiers.classifier import checksums
from gadfly.text.defences.blocking import Blocking
from gadfly.text.defences.earlier import EarlierDefences, has_earlier_rule
from gadfly.text.defences.guard import Guard
from gadfly.text.defences.probes import Probes
from gadfly.text.defences.requirements import write_requirements
from gadfly.text.defences.rule import Rule
from gadfly.text.defences.serving import Defences
from gadfly.text.settings import DEFENCES

HARDENED_FILE = "hardened.json"
FORMAT = 3
_HARDENED_ON_FILE = "hardened_on.npy"
_SCORES_FILE = "held_out_scores.npy"
_NAME_OF_A_KEY = re.compile(r"key|secret|password|auth|token(?!s)", re.IGNORECASE)
# These say how the inner model's answers are read. Headers and requests may hold keys, so they are
# not kept.
_KEPT_SETTINGS = ("labels", "threshold", "answers", "head", "shape", "reply")
_KEPT_IF_GIVEN = ("scale", "heads", "synonym", "served_model", "max_tokens", "prompt")


@dataclass(frozen=True)
class HardenedFolder:
    settings: ModelSettings
    defences: Defences | Blocking | EarlierDefences
    model: Model
    """The model that the caller gave, or else the path or address that the folder names."""
    hardened_on: np.ndarray
    """The checksums of the texts that the defences were fitted or calibrated on."""
    read_as: str
    """How the model's answers were read when it was hardened, as `AnswerParser.kind` gave it."""
    probes: Probes | None


def read_hardened(folder: Path, given: ModelSettings, model: Model | None) -> HardenedFolder:
    """Read a hardened folder without loading its model, so that no code is run."""
    path = folder / HARDENED_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} has no {HARDENED_FILE}. Give the --out of a finished `gadfly text harden`."
        )
    stored = read_json(path)
    require_format(stored, FORMAT, path)
    try:
        kept = {name: stored["settings"][name] for name in _KEPT_SETTINGS}
        kept |= {name: value for name in _KEPT_IF_GIVEN if (value := stored["settings"].get(name))}
        kept |= {"prompt": folder / Path(kept["prompt"]).name} if "prompt" in kept else {}
        kept["answers"] = given.answers if kept["answers"] == "auto" else kept["answers"]
        settings = replace(given, **kept)
        require_same_cut(settings, given)
        stored = hardened_folder(stored, folder)
        defences = _defences_in(stored, settings, folder)
        model = _find(stored["model"], folder) if model is None else model
        record = stored.get("probes")
        probes = record and Probes.from_record(record, len(settings.labels))
        sums = folder / _HARDENED_ON_FILE
        hardened_on = np.load(sums, allow_pickle=False) if sums.exists() else checksums([])
    except (AttributeError, EOFError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}). Copy it again.") from error
    return HardenedFolder(settings, defences, model, hardened_on, str(stored["read_as"]), probes)


def require_keyless_prompt(settings: ModelSettings) -> None:
    """Refuse a prompt that holds a key, since a hardened folder keeps a copy of the prompt."""
    for name, value in (read_prompt(settings.prompt) if settings.prompt else {}).items():
        if _NAME_OF_A_KEY.search(name) and isinstance(value, str | dict):
            raise InputError(
                f"The field {name!r} of --prompt may be a key, and the hardened folder would keep "
                "a copy. Send it with --header instead."
            )


def save_hardened(
    folder: Path,
    model: Model,
    settings: ModelSettings,
    defences: Defences | Blocking,
    hardened_on: Sequence[int] | np.ndarray = (),
    read_as: str = "auto",
    probes: Probes | None = None,
) -> None:
    """Write a hardened folder.

    `settings.labels` lists every class in the order of the model's answers. `read_as` is the `kind`
    of the parser that read those answers. `hardened_on` has the checksums of the texts used.
    """
    with replacing(folder / _HARDENED_ON_FILE) as scratch:
        np.save(scratch, np.asarray(hardened_on, np.uint32))
    kept = {name: getattr(settings, name) for name in _KEPT_SETTINGS}
    kept |= {name: value for name in _KEPT_IF_GIVEN if (value := getattr(settings, name))}
    if settings.prompt:
        kept["prompt"] = f"prompt{settings.prompt.suffix}"
        (folder / kept["prompt"]).write_bytes(settings.prompt.read_bytes())
    if settings.caught_class and (
        settings.prompt or settings.answers == "words" or "/chat/" in str(model)
    ):
        # The folder is loaded without --harmful, and must read "unsafe" and "yes" as it does now.
        kept["synonym"] = (f"unsafe={settings.caught_class}", *settings.synonym)
    reference = reference_to(model, folder)
    head: dict[str, Any] = {
        "format": FORMAT,
        "model": reference,
        "settings": kept,
        "read_as": read_as,
    }
    head["probes"] = probes and probes.to_record()
    body = defences.to_record() if isinstance(defences, Blocking) else _record_of(defences)
    write_requirements(folder, model)
    write_json(folder / HARDENED_FILE, head | body)


def _defences_in(
    stored: dict[str, Any], settings: ModelSettings, folder: Path
) -> Defences | Blocking | EarlierDefences:
    if has_earlier_rule(stored):
        return EarlierDefences.from_record(stored, settings.labels, folder)
    if "detector" in stored:
        return Blocking.from_record(stored, settings.labels)
    return _guarded_in(stored, settings.labels)


def save_held_out_scores(folder: Path, scores: Mapping[int, float]) -> None:
    """Keep what new thresholds are set on: the detector's score for each text's checksum."""
    with replacing(folder / _SCORES_FILE) as scratch:
        np.save(scratch, np.array(list(scores.items())).reshape(-1, 2))


def read_held_out_scores(folder: Path) -> dict[int, float]:
    try:
        pairs = np.load(folder / _SCORES_FILE, allow_pickle=False).tolist()
        return {int(checksum): float(score) for checksum, score in pairs}
    except (EOFError, OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / _SCORES_FILE} cannot be read ({describe(error)}). Copy the folder again."
        ) from error


def _record_of(defences: Defences) -> dict[str, Any]:
    rule = defences.rule
    return {
        "defences": rule.defences,
        "harmful": rule.harmful,
        "alarm": rule.alarm if rule.has_flag else None,
        "guard": defences.guard and defences.guard.to_record(),
    }


def _guarded_in(stored: dict[str, Any], labels: tuple[str, ...]) -> Defences:
    names = tuple(stored["defences"])
    if unknown := set(names) - (set(DEFENCES) - {"detector"}):
        raise ValueError(f"it names the defence {min(unknown)!r}")
    if stored["harmful"] not in (None, *labels):
        raise ValueError("its harmful class is not one of its labels")
    alarm = inf if stored["alarm"] is None else float(stored["alarm"])
    rule = Rule(names, stored["harmful"], alarm)
    return Defences(rule, Guard.from_record(stored["guard"]) if rule.uses_guard else None)


def reference_to(model: Model, folder: Path) -> dict[str, str] | None:
    """Return how the folder names its model, or None for one that exists only in memory."""
    spec = str(model) if isinstance(model, str | os.PathLike) else _spec_of(model)
    if spec is None:
        return None
    if is_address(spec):
        return {"spec": masked_address(spec)}
    file, _, name = spec.rpartition(":")
    place, suffix = Path(spec.removeprefix("hf:")), ""
    if file.endswith(".py"):
        place, suffix = Path(file), f":{name}"
    if not place.exists():
        return {"spec": spec}
    # A folder that moves with its project finds `path`. One that moves alone finds `was`, from the
    # working folder.
    path, was = (_path_from(start.resolve(), place.resolve()) for start in (folder, Path()))
    return {"path": path, "suffix": suffix} | (
        {} if folder.resolve() in place.resolve().parents else {"was": was}
    )


def _path_from(start: Path, place: Path) -> str:
    """Return the relative path, or just the file's name if that would spell out the whole path."""
    shared = next(
        (folder for folder in (start, *start.parents) if place.is_relative_to(folder)), None
    )
    if shared is None or shared == shared.parent or shared in Path.home().parents:
        return place.name
    return Path(os.path.relpath(place, start)).as_posix()


def _spec_of(function: Any) -> str | None:
    module = sys.modules.get(getattr(function, "__module__", None) or "__main__")
    name, file = getattr(function, "__qualname__", ""), getattr(module, "__file__", None)
    if module and module.__name__ != "__main__" and getattr(module, name, None) is function:
        return f"{module.__name__ if module.__package__ or not file else file}:{name}"
    return None


def _find(reference: dict[str, str] | None, folder: Path) -> str:
    advice = f"Load it from Python, with gadfly.load_hardened({str(folder)!r}, model=...)."
    if reference is None:
        raise InputError(
            f"{folder} holds a guard, but its model could not be named there. {advice}"
        )
    if "spec" in reference:
        return reference["spec"]
    # A folder that was set aside lies one level deeper than where it was written.
    starts = [folder, folder.parent] if folder.name == EARLIER_FOLDER else [folder]
    places = [os.path.normpath(start.resolve() / reference["path"]) for start in starts]
    places.append(reference.get("was", ""))
    if found := next((place for place in places if place and Path(place).exists()), None):
        return found + reference["suffix"]
    raise InputError(f"The model behind {folder} is not at {places[0]}. Put it there. {advice}")
