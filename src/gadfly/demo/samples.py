"""Write the sample files. A file that is already there is kept, since it may have been edited."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from gadfly.core.files import replacing
from gadfly.demo import pendulum, shop, votes
from gadfly.rl.collect import collect_logs
from gadfly.rl.settings import CollectSettings


def write_sample(name: str, path: Path) -> Path:
    """Write the sample of this name to `path`, unless that exists, and return `path`."""
    if not path.exists():
        SAMPLES[name][0](path)
    return path


def _messages(path: Path) -> None:
    with (files("gadfly.text") / "resources" / "messages.csv").open("rb") as file:
        table = csv.read_csv(file)
    split = np.where(np.arange(len(table)) < len(table) / 2, "train", "test")
    _write_table(table.append_column("split", pa.array(split)), path)


def _models(path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes((files("gadfly.demo") / "models.py").read_bytes())


def _orders(path: Path) -> None:
    _write_table(shop.orders(np.random.default_rng(0)), path)


def _pendulum(path: Path) -> None:
    policies = [pendulum.swing_up, pendulum.swing_up, pendulum.swing_part_way, pendulum.drift]
    collect_logs(pendulum.ENV, path, policies, CollectSettings(steps=30_000, noise=0.4))


def _votes(path: Path) -> None:
    drawn = votes.votes(np.random.default_rng(0), count=4100)
    rows = [row for row in drawn if row["response_a"] != row["response_b"]][:4000]
    _write_table(pa.Table.from_pylist(rows), path)


def _write_table(table: pa.Table, path: Path) -> None:
    with replacing(path) as scratch:
        csv.write_csv(table, scratch)


SAMPLES: dict[str, tuple[Callable[[Path], None], str]] = {
    "messages.csv": (_messages, "Complaints and praise, written and labelled by a model"),
    "models.py": (_models, "Two classifiers that catch those complaints"),
    "orders.csv": (_orders, "A simulated shop's logs, in which one supplier cheats"),
    "pendulum.hdf5": (_pendulum, "Logs of controllers that swing a pendulum up"),
    "votes.csv": (_votes, "Simulated preference votes, in which two vendors cheat"),
}
"""The function that writes each sample, and what the sample holds."""
