"""The default audit by the clock, and then the trainings that `--in-full` adds to it."""

import shutil
import time
from pathlib import Path

from gadfly import RlSettings
from gadfly.io.files import JsonLines
from gadfly.rl.audit import carry_out
from gadfly.rl.data.source import open_logs
from gadfly.rl.plan import plan_audit


def measure(data: Path, env: str, work: Path) -> dict[str, dict]:
    """The second audit takes over the first one's trials, and is charged the time of both."""
    figures, seconds, earlier = {}, 0.0, None
    for name, in_full in (("default", False), ("in_full", True)):
        shutil.rmtree(out := work / f"audit-{name}", ignore_errors=True)
        started = time.perf_counter()
        plan = plan_audit(open_logs(data), out, RlSettings(env=env, in_full=in_full))
        if earlier:
            with plan.open_folder() as journal:
                journal.rewrite(JsonLines(earlier / "trials.jsonl"))
                shutil.copytree(earlier / "policies", out / "policies", dirs_exist_ok=True)
        audit = carry_out(plan)
        seconds, earlier = seconds + time.perf_counter() - started, out
        figures[name] = {
            "seconds": seconds,
            "victims": len(list(JsonLines(out / "trials.jsonl"))),
            "finding": audit.finding,
            "worst": [audit.worst_attack, audit.conditions[audit.worst_attack].score],
            "breaks_at": audit.breaking_point.rate,
            "unseen": audit.unseen and [audit.unseen.attack, audit.unseen.score],
        }
    return figures
