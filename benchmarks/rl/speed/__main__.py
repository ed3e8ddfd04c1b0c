"""`python -m benchmarks.rl.speed`: measure what is missing, and rewrite the page's tables."""

from pathlib import Path
from typing import Literal, get_args

import cyclopts

from benchmarks import pages
from benchmarks.rl.sets import ROWS, WALKER, WORK, collected, env_of
from benchmarks.rl.speed import reading, scaling, scan, tables, updates
from benchmarks.rl.timing import timed_audit
from gadfly import RlSettings
from gadfly.cli import display
from gadfly.core.files import read_json, write_json

Part = Literal["audit", "scaling", "scan", "reading", "updates"]
_RESULTS = Path(__file__).with_name("results")


def run(
    *, policies: Path, d3rlpy: Path, part: tuple[Part, ...] = get_args(Part), work: Path = WORK
) -> None:
    """Measure the time and the memory of the RL commands.

    Parameters
    ----------
    policies
        The folder of SAC checkpoints to roll the data out from.
    d3rlpy
        The Python of an environment that has d3rlpy.
    part
        What to measure. The default is every part that has no stored result.
    work
        The folder for the data.
    """
    with display.progress_bars() as progress:
        data, env = collected(WALKER, ROWS, policies, work, progress), env_of(WALKER)
        parts = {
            "audit": lambda: timed_audit(data, RlSettings(env=env)),
            "scaling": lambda: scaling.measure(data, env, work),
            "scan": lambda: scan.measure(work),
            "reading": lambda: reading.measure(work),
            "updates": lambda: updates.measure(data, d3rlpy),
        }
        for name in part:
            if not (path := _RESULTS / f"{name}.json").exists():
                write_json(path, parts[name]())
    stored = {path.stem: read_json(path) for path in _RESULTS.glob("*.json")}
    filled = {name: getattr(tables, name)(figures) for name, figures in stored.items()}
    pages.fill(Path(__file__).with_name("README.md"), filled)


cyclopts.run(run)
