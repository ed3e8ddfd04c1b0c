"""`python -m benchmarks.rl.scan`: measure what is missing, and rewrite the docs' tables."""

from functools import partial
from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.rl.companies import held_out, tuning
from benchmarks.rl.scan import business, experiments, recovery, speed, tables
from benchmarks.rl.scan.scans import scan_missing
from benchmarks.rl.sets import ROWS, collected
from gadfly.cli import display
from gadfly.core.files import JsonLines

_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")


def run(
    *,
    data: Path | None = None,
    policies: Path | None = None,
    logs: Path | None = None,
    work: Path = Path("out/rl-benchmark"),
    workers: int | None = None,
    results: Path = _RESULTS,
) -> None:
    """The scan against every attack and on honest logs, and the score that a defence wins back.

    Parameters
    ----------
    data
        The folder that holds rl/experiments, rl/d4rl-samples and rl/formats/minari. Without it,
        those are skipped.
    policies
        The folder of SAC checkpoints to roll the data out from. Without it, nothing is trained.
    logs
        Only scan this folder's NAME.honest.parquet and NAME.TAMPERING.parquet, and print a table.
    work
        For the data and the trained policies.
    workers
        Processes that train. Default: one a core.
    results
        What is already in this folder is not measured again.
    """
    if logs:
        header, *rows = tables.business({logs.name: list(business.scan_folder(logs))})
        print(pages.markdown(header, rows))
        return
    (work / "policies").mkdir(parents=True, exist_ok=True)
    groups = {}
    for name, tasks in {"tuning": tuning.TASKS, "held-out": held_out.TASKS}.items():
        business.scan_tasks(list(tasks), journal := JsonLines(results / f"{name}-tasks.jsonl"))
        groups[f"{len(tasks)} {name} tasks"] = list(journal)
    speed.measure_missing(timings := JsonLines(results / "speed.jsonl"), work)
    scans = JsonLines(results / "scans.jsonl")
    real = {name: JsonLines(results / f"{name}-experiments.jsonl") for name in experiments.GROUPS}
    if data:
        scan_missing(data, scans, work / "policies")
        for name, (names, draws) in experiments.GROUPS.items():
            experiments.scan_missing(data, real[name], names, draws)
    if policies:
        with display.progress_bars() as progress:
            data_of = partial(collected, rows=ROWS, policies=policies, work=work, progress=progress)
            recovery.train_missing(data_of, results, work, workers, progress)
    filled = {
        "experiments": tables.experiments({name: list(each) for name, each in real.items()}),
        "business": tables.business(groups),
        "speed": tables.speed(list(timings)),
        "honest": tables.honest(list(scans)),
        "attacked": tables.attacked(list(scans)),
        "recovery": tables.recovery(results),
    }
    pages.fill(_PAGE, filled)


cyclopts.run(run)
