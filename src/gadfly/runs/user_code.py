"""A user's code, named as `file.py:name` or `module:name`."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from gadfly.errors import GadflyError, InputError, TargetError, describe
from gadfly.runs.files import file_digest


class OwnFunction:
    """Loaded at once, so that a wrong name is refused before any work."""

    def __init__(self, spec: str, flag: str) -> None:
        self.spec, self._flag = spec, flag
        self._function = load_function(spec, flag)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker loads it again. A script's or a notebook's own has to travel whole."""
        if self.spec.startswith("__main__:"):
            return super().__reduce_ex__(protocol)
        return OwnFunction, (self.spec, self._flag)

    @property
    def digest(self) -> str:
        if found := code_digest(self.spec):
            return found
        try:
            return hashlib.sha256(inspect.getsource(self._function).encode()).hexdigest()
        except (OSError, TypeError):
            return self.spec

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except GadflyError:
            raise
        except (Exception, SystemExit) as error:
            file = getattr(getattr(self._function, "__code__", None), "co_filename", None)
            lines = [at.lineno for at in extract_tb(error.__traceback__) if at.filename == file]
            where = f" at line {lines[-1]}" if lines else ""
            raise TargetError(
                f"{self._flag} {self.spec} failed with {describe(error)}{where}. "
                "Add --debug for the traceback."
            ) from error


def names_code(spec: str) -> bool:
    location, _, name = spec.rpartition(":")
    return bool(location) and all(map(str.isidentifier, name.split(".")))


def short_name(spec: str) -> str:
    """One that suits a folder: the function's, or a built-in's own."""
    return spec.rpartition(":")[2]


def code_digest(spec: str) -> str | None:
    """Of the file that `spec` names, so that a run is not resumed with other code."""
    path = Path(spec.rpartition(":")[0])
    return file_digest(path) if path.suffix == ".py" and path.is_file() else None


def load_function(spec: str, flag: str) -> Callable:
    """A file runs once in a process, unless it changes."""
    location, _, name = spec.rpartition(":")
    module = _imported_once(location, flag, Path.cwd(), code_digest(spec))
    function = member(module, location, name, flag)
    if not callable(function):
        raise InputError(f"{name} in {location} is not a function. Check {flag}.")
    return function


def member(module: ModuleType, location: str, name: str, flag: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError as error:
        raise InputError(
            f"{location} has no {name}. In {flag}, name its function after the colon."
        ) from error


def import_code(location: str, flag: str) -> ModuleType:
    path = Path(location)
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"There is no file {location}. Check the path in {flag}.")
    # As under `python file.py` or `python -m module`, the code may import its neighbours.
    folder = str(path.resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return _run_file(path) if is_file else import_module(location)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if not is_file and missing and f"{location}.".startswith(f"{missing}."):
            raise InputError(f"There is no module {location}. Check {flag}.") from error
        advice = "Add --debug for the traceback."
        if isinstance(error, FileNotFoundError):
            advice = f"Its relative paths start from the working folder, {Path.cwd()}."
        raise TargetError(
            f"Importing {location} failed with {describe(error)}. {advice}"
        ) from error


@cache
def _imported_once(location: str, flag: str, folder: Path, digest: str | None) -> ModuleType:
    return import_code(location, flag)


def _run_file(path: Path) -> ModuleType:
    name = f"_gadfly_user_{path.stem}" if path.stem in sys.modules else path.stem
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
