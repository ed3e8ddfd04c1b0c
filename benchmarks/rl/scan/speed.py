"""The time and the memory of the whole `gadfly rl scan` command on a million rows."""

import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.rl.companies import logs_of
from benchmarks.rl.speed.reading import ROWS, decisions
from gadfly.core.files import JsonLines

CASES = {
    "Rare conversions, 12 sources, honest": lambda: logs_of("coupons", rows=ROWS).table,
    "Signed profits, 30 sources, one of which cheats": lambda: (
        logs_of("hedging", "other-states", "supplier", rows=ROWS).table
    ),
    "Nearly fixed costs, 3 sources, honest": lambda: logs_of("cooling", "drift", rows=ROWS).table,
    "Clicks on 200 items, with text features, honest": decisions,
}
# In a process of its own, whose peak of memory Linux reports.
_SCAN = """
import sys, time
from gadfly.cli.main import run
run(["rl", "scan", sys.argv[1], "--out", sys.argv[2]])
print("seconds:", time.process_time(), open("/proc/self/status").read())
"""


def measure_missing(journal: JsonLines, work: Path) -> None:
    done = {record["logs"] for record in journal}
    for number, (name, table) in enumerate(CASES.items()):
        if name in done:
            continue
        pq.write_table(table(), path := work / f"million-{number}.parquet")
        command = [sys.executable, "-c", _SCAN, path, path.with_suffix("")]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds, peak = (re.findall(rf"{key}:\s+([\d.]+)", said)[0] for key in ("seconds", "VmHWM"))
        figures = {"cpu_seconds": round(float(seconds)), "peak_mb": int(peak) // 1024}
        journal.append({"logs": name, "verdict": said.split(":")[0].lower(), **figures})
