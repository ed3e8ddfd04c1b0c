"""HDF5 and npz files as named arrays: reading them, writing them, and copying with new rewards."""

import shutil
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

import h5py
import numpy as np

from gadfly.errors import InputError

Arrays = dict[str, np.ndarray]


class Container(Protocol):
    """A note is a string stored beside the arrays, where other readers do not trip over it."""

    suffixes: tuple[str, ...]

    def recognises(self, path: Path) -> bool: ...

    def names(self, path: Path) -> list[str]: ...

    def read(self, path: Path, names: Collection[str]) -> Arrays: ...

    def read_note(self, path: Path, name: str) -> str | None: ...

    def write(self, path: Path, arrays: Arrays, notes: Mapping[str, str]) -> None: ...

    def copy(self, source: Path, path: Path, rewards: np.ndarray, notes: Mapping[str, str]) -> None:
        """Everything but the rewards and these notes is carried over untouched."""


class Hdf5:
    suffixes: tuple[str, ...] = (".hdf5", ".h5", ".hdf")

    def recognises(self, path: Path) -> bool:
        return h5py.is_hdf5(path)

    def names(self, path: Path) -> list[str]:
        with h5py.File(path) as file:
            return list(file)

    def read(self, path: Path, names: Collection[str]) -> Arrays:
        with h5py.File(path) as file:
            for name in names:
                if not isinstance(file[name], h5py.Dataset):
                    raise InputError(f"{name} in {path} is a group. Store it as one array.")
            return {name: np.asarray(file[name]) for name in names}

    def read_note(self, path: Path, name: str) -> str | None:
        with h5py.File(path) as file:
            return file.attrs.get(name)

    def write(self, path: Path, arrays: Arrays, notes: Mapping[str, str]) -> None:
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, compression="gzip")
            file.attrs.update(notes)

    def copy(self, source: Path, path: Path, rewards: np.ndarray, notes: Mapping[str, str]) -> None:
        with h5py.File(source) as file:
            old = file["rewards"]
            data, attributes = rewards.reshape(old.shape), dict(old.attrs)
            compression = old.compression
        shutil.copyfile(source, path)
        with h5py.File(path, "r+") as file:
            # Made anew, because writing into a linked array would change the file it links to.
            del file["rewards"]
            new = file.create_dataset("rewards", data=data, compression=compression)
            new.attrs.update(attributes)
            file.attrs.update(notes)


class Npz:
    suffixes: tuple[str, ...] = (".npz",)

    def recognises(self, path: Path) -> bool:
        return zipfile.is_zipfile(path)

    def names(self, path: Path) -> list[str]:
        with np.load(path, allow_pickle=False) as archive:
            return archive.files

    def read(self, path: Path, names: Collection[str]) -> Arrays:
        with np.load(path, allow_pickle=False) as archive:
            return {name: archive[name] for name in names}

    def read_note(self, path: Path, name: str) -> str | None:
        return str(self.read(path, [name])[name]) if name in self.names(path) else None

    def write(self, path: Path, arrays: Arrays, notes: Mapping[str, str]) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays, **notes)

    def copy(self, source: Path, path: Path, rewards: np.ndarray, notes: Mapping[str, str]) -> None:
        shape = self.read(source, ["rewards"])["rewards"].shape
        self.write(path, {"rewards": rewards.reshape(shape)}, notes)
        # Member by member, so that one which holds pickled objects is carried but never loaded.
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "a") as new:
            for member in old.infolist():
                if member.filename not in new.namelist():
                    new.writestr(member, old.read(member))


CONTAINERS: tuple[Container, ...] = (Hdf5(), Npz())


def container_of(path: Path) -> Container:
    for container in CONTAINERS:
        if path.is_file() and container.recognises(path):
            return container
    raise InputError(f"{path} is not an HDF5 or npz file. Give a file of logs in D4RL's layout.")


def container_named_by(path: Path) -> Container | None:
    return next((each for each in CONTAINERS if path.suffix.lower() in each.suffixes), None)
