"""NumPy's npz files."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj

import numpy as np

from gadfly.io import limits
from gadfly.io.files import replacing
from gadfly.rl.data.formats.base import Arrays, Contents, Notes, array_size, own_notes


class Npz:
    name = "npz"
    suffixes: tuple[str, ...] = (".npz",)

    def recognises(self, path: Path) -> bool:
        if not (path.is_file() and zipfile.is_zipfile(path)):
            return False
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        with np.load(path, allow_pickle=False) as archive:
            stored = path.stat().st_size
            limits.LOGS.require(
                sum(each.file_size for each in archive.zip.infolist()), path, stored
            )

            def require_room(names: Sequence[str]) -> None:
                size = sum(_declared_size(archive.zip, f"{name}.npy") for name in names)
                limits.LOGS.require(size, path, stored)

            notes = own_notes(archive)
            yield Contents(archive.files, archive.__getitem__, notes, require_room=require_room)

    def write(self, path: Path, arrays: Arrays, notes: Notes) -> None:
        with replacing(path) as scratch:
            _save(scratch, arrays, notes)

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        with self.open(source) as contents:
            shape = contents.load(column).shape
        with replacing(out) as scratch:
            _save(scratch, {column: rewards.reshape(shape)}, notes)
            # Member by member, so that one which holds pickled objects is carried but never loaded.
            with zipfile.ZipFile(source) as old, zipfile.ZipFile(scratch, "a") as new:
                for member in old.infolist():
                    if member.filename not in new.namelist():
                        with old.open(member) as read, new.open(member, "w") as written:
                            copyfileobj(read, written)


def _declared_size(archive: zipfile.ZipFile, member: str) -> int:
    npy = np.lib.format
    with archive.open(member) as file:
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )
    return array_size(shape, kind)


def _save(path: Path, arrays: Arrays, notes: Notes) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays, **notes)
