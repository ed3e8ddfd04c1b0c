"""HDF5 files that hold one table of steps, as D4RL's and d3rlpy's older ones do."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from gadfly.rl.datasets.formats.base import (
    Arrays,
    Contents,
    Declared,
    Notes,
    own_notes,
    require_size,
)
from gadfly.runs.files import replacing

SUFFIXES = (".hdf5", ".h5", ".hdf")
_DEEPEST_GROUP = 8


class Hdf5:
    name = "HDF5"
    suffixes: tuple[str, ...] = SUFFIXES

    def recognises(self, path: Path) -> bool:
        return path.is_file() and h5py.is_hdf5(path)

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        with h5py.File(path) as file:
            discrete = bool(file["discrete_action"][()]) if "discrete_action" in file else None
            reader = Reader(file, path)
            yield Contents(array_names(file), reader, own_notes(file.attrs), Declared(discrete))

    def write(self, path: Path, arrays: Arrays, notes: Notes) -> None:
        with replacing(path) as scratch, h5py.File(scratch, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, compression="gzip")
            file.attrs.update(notes)

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        with replacing(out) as scratch:
            copy_with_arrays(source, scratch, {column: rewards}, notes)


class Reader:
    """Reads arrays, and refuses by their declared size before anything is unpacked."""

    def __init__(self, file: h5py.File, path: Path) -> None:
        self._file, self._path, self._size = file, path, 0

    def __call__(self, name: str) -> np.ndarray:
        array = self._file[name]
        self._size += array.nbytes
        require_size(self._size, self._path)
        return np.asarray(array)


def array_names(group: h5py.Group, prefix: str = "") -> list[str]:
    """Unlike h5py's own walk, this follows links."""
    names = []
    for name, member in group.items():
        if isinstance(member, h5py.Dataset):
            names.append(prefix + name)
        elif isinstance(member, h5py.Group) and prefix.count("/") < _DEEPEST_GROUP:
            names += array_names(member, f"{prefix}{name}/")
    return names


def copy_with_arrays(source: Path, out: Path, arrays: Arrays, notes: Notes) -> None:
    shutil.copyfile(source, out)
    with h5py.File(source) as old_file, h5py.File(out, "r+") as file:
        for name, array in arrays.items():
            old = old_file[name]
            _own_the_way_to(name, old_file, file)
            # Made anew, because writing into a linked array would change the file it links to.
            del file[name]
            layout = {"compression": old.compression}
            if old.chunks:
                layout |= {"chunks": old.chunks, "maxshape": old.maxshape}
            new = file.create_dataset(name, data=array.reshape(old.shape), **layout)
            new.attrs.update(old.attrs)
        file.attrs.update(notes)


def _own_the_way_to(name: str, old_file: h5py.File, file: h5py.File) -> None:
    """A group that lives in another file is brought in before anything in it changes."""
    steps = name.split("/")
    for group in ("/".join(steps[:depth]) for depth in range(1, len(steps))):
        if not isinstance(file.get(group, getlink=True), h5py.HardLink):
            del file[group]
            file.copy(old_file[group], group)
