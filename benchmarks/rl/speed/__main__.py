"""`python -m benchmarks.rl.speed`: measure what is missing, and rewrite the tables."""

from pathlib import Path
from typing import Literal, get_args

import cyclopts

from benchmarks import pages
from benchmarks.rl.sets import ROWS, collected, env_of
from benchmarks.rl.speed import audit, contrast, scaling, tables, updates
from gadfly.cli import display
from gadfly.core.files import read_json, write_json

TrialName = Literal["audit", "updates", "scaling", "contrast"]
_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")


def run(
    *,
    policies: Path,
    d3rlpy: Path,
    trial: tuple[TrialName, ...] = get_args(TrialName),
    work: Path = Path("out/rl-benchmark"),
    results: Path = _RESULTS,
) -> None:
    """The reward audit's speed and memory.

    Parameters
    ----------
    policies
        The folder of SAC checkpoints to roll the data out from.
    d3rlpy
        The Python of an environment that has d3rlpy.
    trial
        What to measure. By default, everything.
    work
        For the data and the trained policies.
    results
        What is already in this folder is not measured again.
    """
    with display.progress_bars() as progress:

        def data(rows: int = ROWS) -> Path:
            return collected(contrast.SET, rows, policies, work, progress)

        trials = {
            "audit": lambda: audit.measure(data(), env_of(contrast.SET), work),
            "updates": lambda: updates.measure(data(), d3rlpy),
            "scaling": lambda: scaling.measure(data(), env_of(contrast.SET), work),
            "contrast": lambda: contrast.measure(data(contrast.ROWS), work, progress),
        }
        for name in trial:
            if not (path := results / f"{name}.json").exists():
                write_json(path, trials[name]())
    stored = {path.stem: read_json(path) for path in results.glob("*.json")}
    pages.fill(_PAGE, {name: getattr(tables, name)(figures) for name, figures in stored.items()})


cyclopts.run(run)
