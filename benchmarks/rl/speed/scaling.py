"""The time and memory of an audit on few rows, and on a million."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from benchmarks.meter import measure as measure_command
from benchmarks.meter import own_share_megabytes
from gadfly.rl.data.source import open_logs

ROWS = {"few": 10_000, "million": 1_000_000}
# Trainings are cut short: their cost does not depend on the rows, and would hide what does.
_FLAGS = "--seeds 1 --no-curve --updates 100 --episodes 1 --good-policies 2 --workers 2"


def measure(data: Path, env: str, work: Path) -> dict[str, dict[str, float]]:
    arrays, figures = open_logs(data).logs.arrays(), {}
    for name, rows in ROWS.items():
        with TemporaryDirectory(dir=work) as folder:
            path, size = Path(folder, "logs.hdf5"), 0
            with h5py.File(path, "w") as file:
                for column, array in arrays.items():
                    file[column] = np.resize(array, (rows, *array.shape[1:]))
                    size += file[column].nbytes
            audit = [
                "rl",
                "audit",
                path,
                "--env",
                env,
                *_FLAGS.split(),
                "--out",
                Path(folder, "run"),
            ]
            _, figures[name] = measure_command(
                [sys.executable, "-m", "gadfly", *audit], own_share_megabytes
            )
        figures[name] |= {"rows": rows, "data_megabytes": size / 2**20}
    return figures
