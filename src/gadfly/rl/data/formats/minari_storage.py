"""Minari's episodes on disk. Each has one observation more than it has steps."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from gadfly.errors import InputError
from gadfly.io import limits
from gadfly.io.arrow import read_arrow
from gadfly.io.files import read_json
from gadfly.rl.data.formats.arrow import (
    contents_of_table,
    read_parquet,
    with_column,
    write_parquet,
)
from gadfly.rl.data.formats.base import Contents, Notes, own_notes
from gadfly.rl.data.formats.episodes import end_flags, split_like
from gadfly.rl.data.formats.hdf5 import Reader, array_names, copy_with_arrays, writing

MAIN_FILE = "main_data.hdf5"
_FIGURES: dict[str, Callable] = {
    "sum": np.sum,
    "mean": np.mean,
    "std": np.std,
    "min": np.min,
    "max": np.max,
}


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    with h5py.File(path) as file:
        read, groups = Reader(file, path), _groups(file)
        # Tuples are groups of _index_0, _index_1 and so on.
        stored = {
            name.replace("_index_", ""): name for name in array_names(file["episode_0"], path)[0]
        }
        read.require_room([f"{group}/rewards" for group in groups])
        contents = _joined(
            list(stored),
            [len(file[group]["rewards"]) for group in groups],
            lambda episode, name: read(f"{groups[episode]}/{stored[name]}"),
        )
        yield replace(contents, notes=own_notes(file.attrs))


def copy_hdf5(source: Path, out: Path, rewards: np.ndarray, notes: Notes) -> None:
    with h5py.File(source) as file:
        groups = _groups(file)
        pieces = split_like(rewards, [len(file[group]["rewards"]) for group in groups])
    episodes = dict(zip(groups, pieces, strict=True))
    copy_with_arrays(source, out, {f"{k}/rewards": piece for k, piece in episodes.items()}, notes)
    with writing(out) as file:
        for group, piece in episodes.items():
            file[group].attrs.update(_fresh_figures(list(file[group].attrs), piece))
            # Older versions keep them on the array, without the prefix.
            attributes = file[group]["rewards"].attrs
            attributes.update({k: f(piece) for k, f in _FIGURES.items() if k in attributes})


@contextmanager
def open_arrow(data: Path) -> Iterator[Contents]:
    tables, size, stored = [], 0, 0
    for file in _episode_files(data):
        tables.append(_read_table(file))
        size, stored = size + tables[-1].nbytes, stored + file.stat().st_size
        limits.LOGS.require(size, data, stored)
    episodes = [contents_of_table(table) for table in tables]
    lengths = [len(table) - 1 for table in tables]

    def load(episode: int, name: str) -> np.ndarray:
        # All but the observations are padded to their length.
        column = episodes[episode].load(name)
        return column if name.startswith("observations") else column[:-1]

    yield _joined(episodes[0].names, lengths, load)


def copy_arrow(data: Path, out: Path, rewards: np.ndarray) -> None:
    start = 0
    for file in _episode_files(data):
        table, target = _read_table(file), out / file.relative_to(data)
        piece = rewards[start : (start := start + len(table) - 1)]
        table = with_column(table, "rewards", np.pad(piece, (0, 1)))
        if file.suffix == ".parquet":
            write_parquet(table, target)
        else:
            with target.open("wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
                writer.write_table(table)
        if (described := target.with_name("metadata.json")).exists():
            metadata = read_json(described)
            described.write_text(json.dumps(metadata | _fresh_figures(list(metadata), piece)))


def _joined(
    stored: list[str], lengths: Sequence[int], read: Callable[[int, str], np.ndarray]
) -> Contents:
    """The episodes as one table of steps, with their next observations."""
    episodes = range(len(lengths))
    terminations = [np.ravel(read(episode, "terminations")) for episode in episodes]
    flags = end_flags(lengths, [bool(flag[-1:].any()) for flag in terminations])
    observed = [name for name in stored if name.split("/")[0] == "observations"]
    others = [name for name in stored if name.split("/")[0] in ("actions", "rewards")]

    def piece(episode: int, name: str) -> np.ndarray:
        stored_name = name.removeprefix("next_")
        column, extra = read(episode, stored_name), stored_name in observed
        if len(column) != lengths[episode] + extra:
            raise InputError(
                f"Episode {episode} has {lengths[episode]} rewards and {len(column)} "
                f"{stored_name}. The data set is damaged: fetch it again."
            )
        return column[1:] if name != stored_name else column[: lengths[episode]]

    def load(name: str) -> np.ndarray:
        return flags[name] if name in flags else np.concatenate([piece(i, name) for i in episodes])

    warnings = []
    if early := [episode for episode in episodes if terminations[episode][:-1].any()]:
        warnings.append(
            f"Episode {early[0]} goes on after a termination ({len(early):,} such episodes). "
            "Only the flag on an episode's last step counts."
        )
    names = [*observed, *(f"next_{name}" for name in observed), *others, *flags]
    return Contents(names, load, warnings=warnings)


def _groups(file: h5py.File) -> list[str]:
    numbers = [int(name.removeprefix("episode_")) for name in file if name.startswith("episode_")]
    return [f"episode_{number}" for number in sorted(numbers)]


def _episode_files(data: Path) -> list[Path]:
    folders = sorted((f for f in data.iterdir() if f.name.isdigit()), key=lambda f: int(f.name))
    files = [file for folder in folders for file in folder.glob("part-0.*")]
    if not files or len(files) != len(folders):
        raise InputError(f"{data} lacks some or all of its episodes. Fetch the data set again.")
    return files


def _read_table(file: Path) -> pa.Table:
    if file.suffix == ".parquet":
        return read_parquet(file)
    limits.LOGS.require(file.stat().st_size, file)
    return read_arrow(pa.py_buffer(file.read_bytes()), limits.LOGS, file)


def _fresh_figures(names: list[str], rewards: np.ndarray) -> dict[str, float]:
    """Minari stores figures such as `rewards_sum`, which would go stale."""
    figures = {f"rewards_{name}": figure for name, figure in _FIGURES.items()}
    return {name: float(figures[name](rewards)) for name in names if name in figures}
