"""A Python function, or a pipeline in a variable, as the model."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from gadfly.errors import InputError, TargetError, describe
from gadfly.runs.files import file_digest
from gadfly.text.targets.scikit import estimator_target
from gadfly.text.targets.target import Target


def object_target(model: Any, name: str, digest: str) -> Target:
    if not callable(model):
        return estimator_target(model, name, digest)
    # gadfly's own models, once loaded, know their classes.
    labels = getattr(model, "labels", ()) if hasattr(model, "vocabulary") else ()
    return Target(model, name, digest, labels)


def load_object(location: str, name: str) -> Target:
    module = _import(location)
    try:
        model = attrgetter(name)(module)
    except AttributeError as error:
        raise InputError(f"{location} has no {name}. Name its function after the colon.") from error
    source = getattr(module, "__file__", None)
    digest = file_digest(Path(source)) if source else location
    return object_target(model, f"{location}:{name}", f"{digest}:{name}")


def _import(location: str) -> ModuleType:
    path = Path(location)
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"There is no file {location}. Check the path in --model.")
    # As under `python file.py` or `python -m module`, the model may import its neighbours.
    folder = str(path.resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return _run_file(path) if is_file else import_module(location)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if not is_file and missing and f"{location}.".startswith(f"{missing}."):
            raise InputError(f"There is no module {location}. Check --model.") from error
        raise TargetError(
            f"Importing {location} failed with {describe(error)}. Add --debug for the traceback."
        ) from error


def _run_file(path: Path) -> ModuleType:
    name = f"_gadfly_model_{path.stem}" if path.stem in sys.modules else path.stem
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
