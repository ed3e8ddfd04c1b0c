"""Minari data sets: a folder with `data/metadata.json`, and episodes in HDF5, Arrow or Parquet."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gadfly.errors import InputError
from gadfly.io.files import read_json, replacing
from gadfly.rl.data.formats.base import Contents, Declared, Notes, own_notes
from gadfly.rl.data.formats.hdf5 import SUFFIXES
from gadfly.rl.data.formats.minari_storage import (
    MAIN_FILE,
    copy_arrow,
    copy_hdf5,
    open_arrow,
    open_hdf5,
)

_METADATA = "metadata.json"
_SMALLEST_IMAGE = 32


class Minari:
    name = "Minari"
    suffixes: tuple[str, ...] = ()

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and (_data_folder(path) / _METADATA).is_file()

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        data = _data_folder(path)
        metadata = read_json(data / _METADATA)
        is_hdf5 = (data / MAIN_FILE).exists()
        with open_hdf5(data / MAIN_FILE) if is_hdf5 else open_arrow(data) as contents:
            yield _described(contents, metadata)

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        data = _data_folder(source)
        with replacing(out) as scratch:
            copied = scratch / data.relative_to(source)
            # Contents only: the copy of a read-only data set has to be written to.
            for file in filter(Path.is_file, source.rglob("*")):
                target = scratch / file.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
            if (data / MAIN_FILE).exists():
                copy_hdf5(data / MAIN_FILE, copied / MAIN_FILE, rewards, {})
            else:
                copy_arrow(data, copied, rewards)
            metadata = read_json(data / _METADATA) | dict(notes)
            (copied / _METADATA).write_text(json.dumps(metadata), encoding="utf-8")


class MinariFile:
    """A `main_data.hdf5` that is given by itself."""

    name = "Minari HDF5"
    suffixes: tuple[str, ...] = SUFFIXES

    def recognises(self, path: Path) -> bool:
        if not (path.is_file() and h5py.is_hdf5(path)):
            return False
        with h5py.File(path) as file:
            return "episode_0/terminations" in file

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        beside = path.with_name(_METADATA)
        metadata = read_json(beside) if path.name == MAIN_FILE and beside.is_file() else {}
        with open_hdf5(path) as contents:
            yield _described(contents, metadata)

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        with replacing(out) as scratch:
            copy_hdf5(source, scratch, rewards, notes)


def local_dataset(name: str) -> Path | None:
    """The folder of a data set that Minari has on this machine, such as D4RL/door/human-v2."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()
    return root / name if Minari().recognises(root / name) else None


def _data_folder(path: Path) -> Path:
    return path / "data" if (path / "data").is_dir() else path


def _described(contents: Contents, metadata: dict[str, Any]) -> Contents:
    actions, observations, env = (
        json.loads(metadata.get(name) or "{}")
        for name in ("action_space", "observation_space", "env_spec")
    )
    is_discrete = (
        actions["type"] in ("Discrete", "MultiDiscrete", "MultiBinary") if actions else None
    )
    low, high = (float(metadata.get(f"ref_{end}_score") or 0) for end in ("min", "max"))
    references = (low, high) if low < high and metadata.get("ref_min_score") is not None else None
    images = set(_images(observations)) if metadata.get("jpeg_encoding", True) else set()

    def load(name: str) -> np.ndarray:
        if name.removeprefix("next_") in images:
            raise InputError(
                f"{name} holds JPEG images, and gadfly's learners take vectors. "
                "Name other parts with --observation-column."
            )
        return contents.load(name)

    return replace(
        contents,
        load=load,
        notes={**contents.notes, **own_notes(metadata)},
        declared=Declared(is_discrete, env.get("id"), references, env),
    )


def _images(space: dict[str, Any], name: str = "observations") -> Iterator[str]:
    parts = space.get("subspaces", {})
    for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
        yield from _images(part, f"{name}/{key}")
    shape = space.get("shape", ())
    if space.get("dtype") == "uint8" and len(shape) > 1 and min(shape[:2]) >= _SMALLEST_IMAGE:
        yield name
