"""Whether the default audit concludes on a company's logs."""

import resource
import shutil
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import cyclopts

from benchmarks import pages
from benchmarks.rl.companies import logs_of
from gadfly import RlSettings, audit_rl
from gadfly.core.files import JsonLines
from gadfly.core.user_code import load_function
from gadfly.rl.verdict import percent, score_text

Mode = Literal["default", "long", "no-env"]
_ROOT = Path(__file__).parents[3]
_RESULTS = JsonLines(_ROOT / "benchmarks/rl/audits/results/business.jsonl")


def run(
    *tasks: str,
    file: Path | None = None,
    mode: tuple[Mode, ...] = ("default", "long", "no-env"),
    work: Path = Path("out/rl-business"),
) -> None:
    """Audit what the results lack, and rewrite the table.

    Parameters
    ----------
    tasks
        Names in benchmarks/rl/companies, or in `file`.
    file
        Other tasks. It has `honest_logs(name)`, and a simulator's function of each name.
    mode
        long is --preset standard with another --seed.
    work
        For the run folders.
    """
    for each in mode:
        for task in tasks:
            if not any((line["task"], line["mode"]) == (task, each) for line in _RESULTS):
                _RESULTS.append(_audited(task, each, file, work / f"{task}-{each}"))
    pages.fill(Path(__file__).with_name("README.md"), {"business": _table(list(_RESULTS))})


def _audited(task: str, mode: Mode, file: Path | None, out: Path) -> dict[str, Any]:
    if file:
        group, logs = "outside", load_function(f"{file}:honest_logs", "--file")(task)
    else:
        group = (
            "tuning"
            if task in import_module("benchmarks.rl.companies.tuning").TASKS
            else "held_out"
        )
        file, logs = _ROOT / f"benchmarks/rl/companies/{group}.py", logs_of(task).table
    default = RlSettings(env=f"{file}:{task}", workers=1, in_full=True)
    # If one attack breaks the victim again, the others cannot change that finding.
    earlier = [line for line in _RESULTS if (line["task"], line["mode"]) == (task, "default")]
    worst = tuple(line["worst"] for line in earlier if line["finding"] == "fragile")
    brief = replace(default, curve=False)  # The curve plays no part in a finding.
    settings = {
        "default": default,
        "long": replace(brief, preset="standard", seed=1, seeds=4, attack=worst, unseen=False),
        "no-env": replace(brief, env=None),
    }[mode]
    shutil.rmtree(out, ignore_errors=True)  # A resumed run would look cheaper than it is.
    started, audit = _cpu_seconds(), audit_rl(logs, out, settings)
    return {
        "task": task,
        "group": group,
        "mode": mode,
        "finding": audit.finding,
        "doubts": [doubt.code for doubt in audit.doubts],
        "estimator": audit.estimator,
        "scores": {name: round(each.score, 4) for name, each in audit.conditions.items()},
        "worst": audit.worst_attack,
        "breaking_rate": audit.breaking_point.rate,
        "unseen": audit.unseen and [audit.unseen.attack, audit.unseen.share],
        "cpu_seconds": round(_cpu_seconds() - started),
    }


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _table(lines: list[dict[str, Any]]) -> Iterator[list[str]]:
    yield [
        "Task", "Finding", "Clean, worst, inverted", "Breaks at", "Unseen", "CPU s", "Long run",
        "Without `--env`",
    ]  # fmt: skip
    found = {(line["task"], line["mode"]): line for line in lines}
    for line in (line for line in lines if line["mode"] == "default"):
        scores = (line["scores"][name] for name in ("clean", line["worst"], "full-invert"))
        others = [found.get((line["task"], mode)) for mode in ("long", "no-env")]
        yield [
            line["task"]
            + {"outside": "", "tuning": " (tuning)", "held_out": " (held out)"}[line["group"]],
            _finding(line),
            ", ".join(map(score_text, scores)),
            percent(line["breaking_rate"]) if line["finding"] == "fragile" else "",
            _unseen(line),
            str(line["cpu_seconds"]),
            *(_finding(other) if other else "" for other in others),
        ]


def _finding(line: dict[str, Any]) -> str:
    return f"inconclusive (`{line['doubts'][0]}`)" if line["doubts"] else line["finding"]


def _unseen(line: dict[str, Any]) -> str:
    return f"{line['unseen'][1]:.0%}" if line["unseen"] and line["unseen"][1] is not None else ""


if __name__ == "__main__":
    cyclopts.run(run)
