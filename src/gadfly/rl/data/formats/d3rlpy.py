"""d3rlpy 2's HDF5 files, which hold separate arrays for each episode."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from gadfly.io.files import replacing
from gadfly.rl.data.formats.base import Contents, Notes, end_flags, own_notes, split_like
from gadfly.rl.data.formats.hdf5 import SUFFIXES, Reader, copy_with_arrays


class D3rlpy:
    name = "d3rlpy"
    suffixes: tuple[str, ...] = SUFFIXES

    def recognises(self, path: Path) -> bool:
        if not (path.is_file() and h5py.is_hdf5(path)):
            return False
        with h5py.File(path) as file:
            return "num_episodes" in file and "columns" in file

    @contextmanager
    def open(self, path: Path) -> Iterator[Contents]:
        with h5py.File(path) as file:
            read, lengths = Reader(file, path), _lengths(file)
            episodes = range(len(lengths))
            read.require_room([f"rewards_{episode}" for episode in episodes])
            flags = end_flags(lengths, [bool(read(f"terminated_{i}")) for i in episodes])
            patterns = {"actions": "actions_{}", "rewards": "rewards_{}"}
            for name in file:
                # A tuple of observations is stored as observations_EPISODE_PART.
                if name == "observations_0" or name.startswith("observations_0_"):
                    part = name.removeprefix("observations_0")
                    patterns["observations" + part.replace("_", "/")] = "observations_{}" + part

            def load(name: str) -> np.ndarray:
                if name in flags:
                    return flags[name]
                return np.concatenate([read(patterns[name].format(i)) for i in episodes])

            yield Contents([*patterns, *flags], load, own_notes(file.attrs))

    def copy(self, source: Path, out: Path, column: str, rewards: np.ndarray, notes: Notes) -> None:
        with h5py.File(source) as file:
            pieces = split_like(rewards, _lengths(file))
        with replacing(out) as scratch:
            arrays = {f"rewards_{episode}": piece for episode, piece in enumerate(pieces)}
            copy_with_arrays(source, scratch, arrays, notes)


def _lengths(file: h5py.File) -> list[int]:
    return [len(file[f"rewards_{episode}"]) for episode in range(file["num_episodes"][()])]
