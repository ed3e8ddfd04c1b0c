"""Which format a path holds, and which one a name asks for."""

from pathlib import Path

from gadfly.errors import InputError
from gadfly.io.content import refuse_pointer
from gadfly.rl.data.formats.arrow import Parquet
from gadfly.rl.data.formats.base import Format
from gadfly.rl.data.formats.d3rlpy import D3rlpy
from gadfly.rl.data.formats.delimited import Delimited
from gadfly.rl.data.formats.hdf5 import Hdf5
from gadfly.rl.data.formats.minari import Minari, MinariFile
from gadfly.rl.data.formats.npz import ImitationNpz, Npz

# The particular kinds of HDF5 come before the plain one.
_FORMATS: tuple[Format, ...] = (
    Minari(), MinariFile(), D3rlpy(), Hdf5(), ImitationNpz(), Npz(), Parquet(), Delimited(),
)  # fmt: skip
KNOWN_SUFFIXES = {suffix for each in _FORMATS for suffix in each.suffixes}


def format_of(path: Path, encoding: str | None = None) -> Format:
    for each in _FORMATS:
        if each.recognises(path):
            return Delimited(encoding) if encoding and isinstance(each, Delimited) else each
    if path.is_file():
        with path.open("rb") as file:
            refuse_pointer(file.read(32), path)
    raise InputError(
        f"{path} is not in a format that gadfly reads, or is cut short. "
        "Give HDF5 (D4RL, d3rlpy), npz, CSV or Parquet, or a Minari folder."
    )


def writer_named_by(path: Path) -> Hdf5 | Npz:
    """The format for new logs, which are written in D4RL's layout."""
    for each in (Hdf5(), Npz()):
        if path.suffix.lower() in each.suffixes:
            return each
    raise InputError(f"Cannot tell a format from the name {path}. End it with .hdf5 or .npz.")
