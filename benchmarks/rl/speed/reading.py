"""The time and memory that a million rows take to read."""

from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.rl.speed.process import measure_code

ROWS = 1_000_000


def decisions() -> pa.Table:
    rng = np.random.default_rng(0)

    def names(prefix: str, count: int) -> pa.Array:
        return pa.array([f"{prefix}{n}" for n in range(count)]).take(rng.integers(count, size=ROWS))

    return pa.table(
        {
            "timestamp": (np.datetime64("2030-01-01", "s") + np.arange(ROWS)).astype(str),
            "user_id": names("user", ROWS),
            "supplier": names("supplier", 10),
            "country": names("country", 20),
            "city": names("city", 5000),
            "age": rng.integers(18, 80, ROWS),
            "spend": rng.exponential(size=ROWS).round(2),
            "item_id": rng.integers(200, size=ROWS),
            "click": rng.binomial(1, 0.05, ROWS),
            "propensity": np.full(ROWS, 1 / 200),
        }
    )


def write_json_lines(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        for batch in table.to_batches(10_000):
            file.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


def measure(work: Path) -> dict[str, dict[str, float]]:
    table, figures = decisions(), {}
    for name, suffix, write in (
        ("Parquet", "parquet", pq.write_table),
        ("CSV", "csv", pyarrow.csv.write_csv),
        ("JSON Lines", "jsonl", write_json_lines),
    ):
        write(table, path := work / f"million.{suffix}")
        setup = "from gadfly.rl.data.source import open_logs"
        _, figures[name] = measure_code(setup, "open_logs(sys.argv[1])", path)
    return figures
