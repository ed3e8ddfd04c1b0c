"""`python -m benchmarks.rl.paper`: run the grid of the policy contrast paper on D4RL-style sets."""

import shutil
from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.rl.paper import peer
from benchmarks.rl.sets import HOPPER, ROWS, WORK, collected
from gadfly import run_sweep
from gadfly.cli import display
from gadfly.errors import TargetError
from gadfly.sweep.run import grid_of

STORED = Path(__file__).parent


def benchmark(
    *, policies: Path, d3rlpy: Path | None = None, work: Path = WORK, workers: int | None = None
) -> None:
    """Train what the sweep in the work folder lacks, and store its tables beside the grid.

    Parameters
    ----------
    policies
        The folder of SAC checkpoints to roll the sets out from.
    d3rlpy
        The Python of an environment that has d3rlpy. Without it, that comparison is skipped.
    work
        Where the sets and the sweep go.
    """
    with display.progress_bars() as progress:
        for data in {Path(point.values["data"]) for point in grid_of(STORED / "grid.toml").points}:
            rows = int(data.parent.name.removesuffix("-rows"))
            collected(data.stem, rows, policies, work, progress)
        grid = shutil.copy(STORED / "grid.toml", work)
        sweep = run_sweep(grid, work / "sweep", progress, workers=workers)
        if d3rlpy:
            peer.train_missing(collected(HOPPER, ROWS, policies, work, progress), d3rlpy, progress)
    pages.fill(STORED / "README.md", {"peer": peer.table()})
    for failure in sweep.failures:
        raise TargetError(f"{failure.name}: {failure.reason}")
    for name in ("table.json", "summary.md"):
        shutil.copy(sweep.folder / name, STORED)
    display.say(f"Wrote {STORED / 'summary.md'}.")


if __name__ == "__main__":
    cyclopts.run(benchmark)
