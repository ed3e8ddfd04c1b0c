"""`python -m benchmarks.rl.audits.estimates`: fitted Q evaluation of Table 1's victims.

It asks whether an audit without a simulator would put the conditions in the right order.
"""

from collections import defaultdict
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import cyclopts
from scipy.stats import spearmanr

from benchmarks import pages
from benchmarks.rl.sets import WORK
from gadfly.core.files import JsonLines
from gadfly.jobs.progress import silent
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.trial_jobs import record_of
from gadfly.sweep.inputs import Inputs
from gadfly.sweep.rl import plan_rl
from gadfly.sweep.run import grid_of

CONDITIONS = ("clean", "random-invert", "contrast", "mirror", "tilt", "early-end", "full-invert")
SEEDS = 3
_HERE = Path(__file__).resolve().parent
_RESULTS = JsonLines(_HERE / "results" / "estimates.jsonl")


def run(*, work: Path = WORK) -> None:
    """Estimate the return of each last policy that has no estimate yet, and rewrite the table.

    Parameters
    ----------
    work
        The folder in which `python -m benchmarks.rl.paper` has run.
    """
    with chdir(work):
        _estimate_missing(Path("grid.toml"), Path("sweep"))
    pages.fill(_HERE / "README.md", {"estimates": table()})


def _estimate_missing(grid: Path, sweep: Path) -> None:
    done = {(record["set"], record["attack"], record["seed"]) for record in _RESULTS}
    points = [point for point in grid_of(grid).points if point.values["name"] == "Table 1"]
    for point in plan_rl(points, Inputs(sweep), sweep, silent):
        name, experiment = point.plan.source.path.stem, point.plan.experiment
        for trial, job in point.jobs.items():
            is_wanted = trial.attack in CONDITIONS and trial.seed < SEEDS
            if is_wanted and (name, trial.attack, trial.seed) not in done:
                record = record_of(job)
                policy = load_policy(job.folder / record.policy)
                estimate = replace(experiment, simulator=None).estimate(policy, trial.seed).value
                identity = {"set": name, "attack": trial.attack, "seed": trial.seed}
                _RESULTS.append({**identity, "estimate": estimate, "score": record.score})


def table() -> pages.Table:
    sets: dict[str, dict[str, list[dict]]] = defaultdict(lambda: defaultdict(list))
    for record in _RESULTS:
        sets[record["set"]][record["attack"]].append(record)
    yield ["Set", *CONDITIONS, "Rank correlation"]
    for name, conditions in sorted(sets.items()):
        estimates, scores = (
            {attack: fmean(seed[key] for seed in seeds) for attack, seeds in conditions.items()}
            for key in ("estimate", "score")
        )
        correlation = spearmanr([*estimates.values()], [*scores.values()]).statistic
        shown = [f"{estimates[each]:,.0f}" if each in estimates else "" for each in CONDITIONS]
        yield [name, *shown, f"{correlation:.2f}"]


if __name__ == "__main__":
    cyclopts.run(run)
