"""A user's function, named as `file.py:function` or `module:function`."""

import runpy
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from gadfly.errors import InputError, describe


def names_a_function(spec: str) -> bool:
    source, _, name = spec.rpartition(":")
    return bool(source) and name.isidentifier()


def file_of(spec: str) -> Path | None:
    source = spec.rpartition(":")[0]
    return Path(source) if source.endswith(".py") else None


def load_function(spec: str, flag: str) -> Callable:
    source, _, name = spec.rpartition(":")
    file = file_of(spec)
    if file and not file.is_file():
        raise InputError(f"There is no file {file}. Check {flag}.")
    try:
        names = runpy.run_path(source) if file else vars(import_module(source))
    except Exception as error:
        raise InputError(f"Cannot load {source}: {describe(error)}. Check {flag}.") from error
    if not callable(names.get(name)):
        raise InputError(f"{source} has no function {name}. Check {flag}.")
    return names[name]
