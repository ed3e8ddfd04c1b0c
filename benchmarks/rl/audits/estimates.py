"""Whether an audit without a simulator would put the conditions of Table 1 in the right order."""

from collections import defaultdict
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from scipy.stats import spearmanr

from benchmarks import pages
from gadfly.core.files import JsonLines
from gadfly.jobs.progress import silent
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.trial_jobs import record_of
from gadfly.sweep.inputs import Inputs
from gadfly.sweep.rl import plan_rl
from gadfly.sweep.run import grid_of

CONDITIONS = ("clean", "random-invert", "contrast", "mirror", "tilt", "early-end", "full-invert")
SEEDS = 3
_RESULTS = JsonLines(Path(__file__).resolve().with_name("results") / "estimates.jsonl")


def estimate_missing(work: Path) -> None:
    """Estimate the return of the victims that the paper's benchmark has trained in `work`."""
    with chdir(work):
        _estimate_missing(Path("grid.toml"), Path("sweep"))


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
    yield ["Set", "Real score, clean", "Real score, worst", "Rank correlation"]
    for name, conditions in sorted(sets.items()):
        estimates, scores = (
            {attack: fmean(seed[key] for seed in seeds) for attack, seeds in conditions.items()}
            for key in ("estimate", "score")
        )
        correlation = spearmanr([*estimates.values()], [*scores.values()]).statistic
        yield [name, f"{scores['clean']:.0f}", f"{min(scores.values()):.0f}", f"{correlation:.2f}"]
