"""Simulated votes, and ways to save and to scan them."""

import csv
import json
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gadfly import VoteColumns
from gadfly.demo import votes as demo
from gadfly.preference.checks.screening import screen
from gadfly.preference.data.ballots import Ballots
from gadfly.preference.words import Vocabulary

OTHER = {"a": "b", "b": "a"}


@cache
def _simulated(count, seed, flipped, planted):
    return list(demo.votes(np.random.default_rng(seed), count, flipped, planted))


def simulated(count=2500, seed=0, flipped=0, planted=0, without=()):
    rows = _simulated(count, seed, flipped, planted)
    return [{name: row[name] for name in row if name not in without} for row in rows]


def flip(rows, is_cheat):
    return [row | {"winner": OTHER[row["winner"]]} if is_cheat(row) else row for row in rows]


def read(data, **columns):
    return Ballots(data, VoteColumns(**columns)).votes


def screened(rows, model=None, **columns):
    return screen(read(rows, **columns), Vocabulary(), 0.01, 0, model)


def saved(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return path


def listed(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def true_reward(pairs):
    """The quality by which the simulated annotators vote."""
    parts = [
        (wording.split("{}")[0], at) for part in demo._PARTS for at, wording in enumerate(part)
    ]
    return [sum(at for wording, at in parts if wording in answer) for _, answer in pairs]
