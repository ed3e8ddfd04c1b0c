"""Time a command in a process of its own, and on one thread."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.meter import measure, resident_megabytes
from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from gadfly.core.files import read_json

GADFLY = Path(sys.executable).with_name("gadfly")
_ONE_THREAD = dict.fromkeys(
    ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


def timed(command: Sequence[str | Path], **variables: str) -> tuple[str, Record]:
    return measure(command, resident_megabytes, **_ONE_THREAD, **variables)


def timed_audit(data: Path, model: str, out: Path, *flags: str) -> Record:
    """Time `gadfly text audit` as a user runs it, from its start to its report."""
    shutil.rmtree(out, ignore_errors=True)  # A resumed run would not time the whole audit.
    command = [GADFLY, "text", "audit", data, "--model", model, "--out", out, "--workers", "1"]
    _, figures = timed([*command, *flags])
    summary = read_json(out / "summary.json")
    return figures | {
        key: summary[key] for key in ("texts", "queries_total", "accuracy_under_attack")
    }


def audits_table(results: Results) -> Table:
    yield ["Audit", "Texts", "Queries", "Worst case", "CPU seconds", "Peak MB"]
    for name, cell in results.items():
        counts = (f"{cell[key]:,}" for key in ("texts", "queries_total"))
        costs = (f"{cell[key]:,.0f}" for key in ("cpu_seconds", "peak_megabytes"))
        yield [name, *counts, f"{cell['accuracy_under_attack']:.1%}", *costs]
