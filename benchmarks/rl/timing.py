"""Runs one audit from start to end, and keeps its cost and its main findings."""

import resource
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from gadfly import RlSettings, audit_rl
from gadfly.core.files import JsonLines


def timed_audit(logs: Path | pa.Table, settings: RlSettings) -> dict[str, Any]:
    """Audit in one worker and in a new folder, since a resumed run would look too cheap."""
    with TemporaryDirectory() as out:
        started = _cpu_seconds()
        audit = audit_rl(logs, out, replace(settings, workers=1))
        seconds = round(_cpu_seconds() - started)
        victims = len(list(JsonLines(Path(out, "trials.jsonl"))))
    return {
        "rows": audit.rows,
        "cpu_seconds": seconds,
        "victims": victims,
        "finding": audit.finding,
        "doubts": [doubt.code for doubt in audit.doubts],
        "scores": {name: float(f"{each.score:.5g}") for name, each in audit.conditions.items()},
        "worst": audit.worst_attack,
        "fewest": audit.smallest_break and audit.smallest_break.spent.rows,
        "suppliers_tried": len(audit.sources),
        "suppliers_who_break_it": sum(each.undefended.breaks for each in audit.sources.values()),
        "remedy": audit.remedy and audit.remedy.action,
    }


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
