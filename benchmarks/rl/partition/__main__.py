"""`python -m benchmarks.rl.partition`: measure what is missing, and rewrite the tables."""

from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.rl.partition import tasks, walker
from benchmarks.rl.sets import WORK
from gadfly.core.files import JsonLines

_HERE = Path(__file__).parent
_TASKS, _WALKER = (JsonLines(_HERE / "results" / f"{name}.jsonl") for name in ("tasks", "walker2d"))
_DRAWS = {"five": 2, "own": 1}
_EMAIL_DRAWS = 3
_WALKER_SEEDS = 1


def run(
    *,
    data: Path | None = None,
    policies: Path | None = None,
    work: Path = WORK,
) -> None:
    """Measure the share of the clean lead that the partition defence keeps.

    Parameters
    ----------
    data
        The folder that holds rl/experiments. Without it, the e-mail logs are skipped.
    policies
        The folder of SAC checkpoints to roll Walker2d out from. Without it, Walker2d is skipped.
    work
        The folder for Walker2d's data and trained policies.
    """
    draws = (
        tasks.Draw(task, suppliers, seed)
        for seed in range(_EMAIL_DRAWS)
        for suppliers, count in _DRAWS.items()
        for task in tasks.EMAIL * bool(data) + tasks.SIMULATED * (seed < count)
    )
    tasks.measure_missing(draws, data, _TASKS)
    if policies:
        walker.train_missing(policies, work, _WALKER, _WALKER_SEEDS)
    filled = {suppliers: tasks.table(_TASKS, suppliers) for suppliers in _DRAWS}
    pages.fill(_HERE / "README.md", filled | {"walker": walker.table(_WALKER)})


cyclopts.run(run)
