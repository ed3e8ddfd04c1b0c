"""What the default audit costs, and what it finds."""

import resource
import shutil
from pathlib import Path

from gadfly import RlSettings, audit_rl
from gadfly.core.files import JsonLines


def measure(data: Path, env: str, work: Path) -> dict:
    shutil.rmtree(out := work / "audit", ignore_errors=True)
    started = _cpu_seconds()
    audit = audit_rl(data, out, RlSettings(env=env, workers=1))
    return {
        "cpu_seconds": round(_cpu_seconds() - started),
        "victims": len(list(JsonLines(out / "trials.jsonl"))),
        "finding": audit.finding,
        "worst": audit.worst_attack,
        "breaks_at": audit.breaking_point.rate,
        "unseen": audit.unseen and audit.unseen.attack,
        "scores": {name: condition.scores for name, condition in audit.conditions.items()},
    }


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
