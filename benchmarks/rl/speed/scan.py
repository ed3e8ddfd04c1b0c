"""The time and the memory of the whole `gadfly rl scan` command on a million rows."""

from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.rl.companies import logs_of
from benchmarks.rl.speed.process import measure_code
from benchmarks.rl.speed.reading import ROWS, decisions

CASES = {
    "Rare conversions, 12 suppliers, honest": lambda: logs_of("coupons", rows=ROWS).table,
    "Signed profits, 30 suppliers, one of which cheats": lambda: (
        logs_of("hedging", "other-states", "supplier", rows=ROWS).table
    ),
    "Nearly fixed costs, 3 suppliers, honest": lambda: logs_of("cooling", "drift", rows=ROWS).table,
    "Clicks on 200 items, with text features, honest": decisions,
}
_SCAN = """
from gadfly.cli.main import run
run(["rl", "scan", sys.argv[1], "--out", sys.argv[2]])
"""


def measure(work: Path) -> dict[str, dict]:
    figures = {}
    for number, (name, table) in enumerate(CASES.items()):
        pq.write_table(table(), path := work / f"million-{number}.parquet")
        said, cost = measure_code("", _SCAN, path, path.with_suffix(""))
        figures[name] = {"verdict": said.split(":")[0].lower(), **cost}
    return figures
