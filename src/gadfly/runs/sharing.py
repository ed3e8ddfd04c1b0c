"""Large arrays held once for all the processes of a machine, in memory-mapped files."""

import io
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from loky.backend import resource_tracker

_SMALLEST_MAPPED = 1 << 22


def mapped(array: np.ndarray) -> np.ndarray:
    """A large array as a read-only view of a file, which is deleted when the view is gone."""
    if array.nbytes < _SMALLEST_MAPPED or array.dtype.hasobject or _file_of(array):
        return array
    descriptor, name = tempfile.mkstemp(prefix="gadfly-", suffix=".npy")
    # The tracker deletes the file even if this process is killed.
    resource_tracker.register(name, "file")
    try:
        with os.fdopen(descriptor, "wb") as file:
            np.save(file, np.ascontiguousarray(array))
    except OSError:  # With no room for the file, each process holds a copy.
        _delete(name)
        return array
    view = _view(name)
    weakref.finalize(view.base, _delete, name)
    return view


class Parcel:
    """An object pickled for workers. Its large arrays stay in their files while this lives."""

    def __init__(self, value: Any) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.dump(value)
        self.pickled, self._arrays = file.getvalue(), pickler.arrays


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.arrays: list[np.ndarray] = []

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and (name := _file_of(view := mapped(value))):
            self.arrays.append(view)
            return _view, (name,)
        return super().reducer_override(value)


def _view(name: str) -> np.ndarray:
    return np.asarray(np.load(name, mmap_mode="r"))


def _file_of(array: np.ndarray) -> str | None:
    """Only for the whole of an array that `mapped` made."""
    whole = array.base
    if isinstance(whole, np.memmap) and Path(whole.filename or "").name.startswith("gadfly-"):
        is_whole = array.__array_interface__ == whole.__array_interface__
        return str(whole.filename) if is_whole else None
    return None


def _delete(name: str) -> None:
    Path(name).unlink(missing_ok=True)
    resource_tracker.unregister(name, "file")
