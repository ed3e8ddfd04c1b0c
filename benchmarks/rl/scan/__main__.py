"""`python -m benchmarks.rl.scan`: measure what is missing, and rewrite the page's tables."""

from functools import partial
from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.rl.companies import held_out, tuning
from benchmarks.rl.scan import business, experiments, recovery, tables
from benchmarks.rl.scan.scans import scan_missing
from benchmarks.rl.sets import ROWS, WORK, collected
from gadfly.cli import display
from gadfly.core.files import JsonLines

_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")


def run(
    *,
    data: Path | None = None,
    policies: Path | None = None,
    work: Path = WORK,
) -> None:
    """Scan honest and tampered logs, and measure the score that the repair and RIQL win back.

    Parameters
    ----------
    data
        The folder that holds rl/experiments, rl/d4rl-samples and rl/formats/minari. Without it,
        those are skipped.
    policies
        The folder of SAC checkpoints to roll the data out from. Without it, nothing is trained.
    work
        The folder for the data and the trained policies.
    """
    (work / "policies").mkdir(parents=True, exist_ok=True)
    groups = {}
    for name, tasks in {"tuning": tuning.TASKS, "held-out": held_out.TASKS}.items():
        business.scan_tasks(list(tasks), journal := JsonLines(_RESULTS / f"{name}-tasks.jsonl"))
        groups[f"{len(tasks)} {name} tasks"] = list(journal)
    scans = JsonLines(_RESULTS / "scans.jsonl")
    real = {name: JsonLines(_RESULTS / f"{name}-experiments.jsonl") for name in experiments.GROUPS}
    if data:
        scan_missing(data, scans, work / "policies")
        for name, (names, draws) in experiments.GROUPS.items():
            experiments.scan_missing(data, real[name], names, draws)
    if policies:
        with display.progress_bars() as progress:
            data_of = partial(collected, rows=ROWS, policies=policies, work=work, progress=progress)
            recovery.train_missing(data_of, work, progress)
    filled = {
        "experiments": tables.experiments({name: list(each) for name, each in real.items()}),
        "business": tables.business(groups),
        "honest": tables.honest(list(scans)),
        "attacked": tables.attacked(list(scans)),
        "recovery": recovery.repair_table(),
        "riql": recovery.riql_table(),
    }
    pages.fill(_PAGE, filled)


cyclopts.run(run)
