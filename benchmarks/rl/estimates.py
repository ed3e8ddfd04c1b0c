"""Fitted Q evaluation of the portfolio's victims, to set beside their real roll-outs."""

from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

from benchmarks.rl.protocol import Batch, Row, portfolio_batch
from benchmarks.rl.results import Journal, Results
from gadfly.core.files import JsonLines
from gadfly.jobs.progress import Progress
from gadfly.rl.data.source import open_logs
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.victim import run_trial

_FILE = "estimates.jsonl"


def by_condition(results: Results, row: Row) -> dict[str, float] | None:
    """The mean estimate over the seeds, or None while one is missing."""
    batch = portfolio_batch(row)
    records = [r for r in JsonLines(results.folder / _FILE) if r["set"] == row.name]
    found = {n: [r["estimate"] for r in records if r["attack"] == n] for n in batch.conditions}
    if any(len(estimates) < results.plan.seeds for estimates in found.values()):
        return None
    return {name: fmean(estimates) for name, estimates in found.items()}


def estimate_missing(
    batches: Iterable[Batch],
    results: Results,
    data_of: Callable[[Row], Path | str],
    work: Path,
    progress: Progress,
) -> None:
    for batch in batches:
        name, trials = batch.row.name, results.finished(batch)
        if not trials or by_condition(results, batch.row):
            continue
        logs = open_logs(data_of(batch.row), progress).logs
        experiment = results.experiment_type(
            logs, results.plan, batch.seed, work / "policies", None, name
        )
        journal = Journal(results.folder / _FILE, logs.transitions().digest())
        done = {(r["attack"], r["seed"]) for r in journal if r["set"] == name}
        with progress(f"Estimating {name}", len(trials)) as advance:
            for trial, record in zip(batch.trials(results.plan.seeds), trials, strict=True):
                if (trial.attack, trial.seed) not in done:
                    if (path := experiment.policies / record.policy).exists():
                        last = Checkpoint(0, load_policy(path))
                        [(_, estimate)], _ = experiment.learning_curve([last], trial.seed)
                    else:
                        estimate = run_trial(trial, experiment).score
                    identity = {"set": name, "attack": trial.attack, "seed": trial.seed}
                    journal.append({**identity, "estimate": estimate})
                advance(1)
