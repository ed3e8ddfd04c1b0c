"""How often the doubly robust intervals hold the truth."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import pages
from benchmarks.rl.companies import Task, logs_of
from gadfly import RlSettings, load_policy
from gadfly.core.files import JsonLines
from gadfly.core.stats import rate_interval
from gadfly.rl.attacks.registry import UNIFORM
from gadfly.rl.data.source import Source, open_logs
from gadfly.rl.evaluation.harms import Harms
from gadfly.rl.plan import plan_audit
from gadfly.rl.trial_record import TrialRecord
from gadfly.rl.victim import run_trial

ROWS, FRESH_STATES = 10_000, 20_000
SETTINGS = RlSettings(attack=("contrast",), good_policies=1)
OPEN_BANDIT = RlSettings(bandit=True, action_column=("item_id",), reward_column="click")
TASKS, RUNS = ("coupons", "donations"), 15
_RESULTS, _REAL = (
    JsonLines(Path(__file__).with_name("results") / f"{name}.jsonl")
    for name in ("bandit", "open-bandit")
)
_FIGURES = ("clean", "contrast", "harm")


def measure_missing(data: Path | None) -> None:
    done = {(line["task"], line["seed"]) for line in _RESULTS}
    for seed in range(RUNS):
        _RESULTS.extend(_coverage(task, seed) for task in TASKS if (task, seed) not in done)
    if data and not list(_REAL):
        _REAL.rewrite(_uniform_rates(data / "rl" / "formats" / "open_bandit"))


def _harms(source: Source, settings: RlSettings, out: Path, names: tuple[str, ...]) -> Harms:
    """Run the named conditions of the default audit."""
    plan = plan_audit(source, out, settings)
    trials = [trial for trial in plan.trials(*plan.victims) if trial.attack in names]
    records = [run_trial(trial, plan.experiment) for trial in trials]
    return plan.experiment.harms(records)


def _coverage(task: str, seed: int) -> dict[str, Any]:
    log = logs_of(task, seed=seed, rows=ROWS)
    with TemporaryDirectory() as folder:
        harms = _harms(open_logs(log.table), SETTINGS, Path(folder), ("clean", "contrast"))
        truth = _true_values(log.task, harms.records, Path(folder) / "policies")
    clean, attacked = harms.conditions.values()
    figures = {
        "clean": (clean.interval, truth["clean"]),
        "contrast": (attacked.interval, truth["contrast"]),
        "harm": (attacked.harm_interval, truth["clean"] - truth["contrast"]),
    }
    rounded = {n: [float(f"{x:.4g}") for x in (*ends, true)] for n, (ends, true) in figures.items()}
    return {"task": task, "seed": seed, **rounded}


def _true_values(task: Task, records: list[TrialRecord], policies: Path) -> dict[str, float]:
    """Return each condition's true reward, as a mean over the policies that were trained."""
    states = task.start(FRESH_STATES, np.random.default_rng(0))
    rewards, values = task.action_values(states), {}
    for record in records:
        actions = load_policy(policies / record.policy)(states).astype(int)
        values.setdefault(record.attack, []).append(np.take_along_axis(rewards, actions, 1).mean())
    return {name: fmean(own) for name, own in values.items()}


def _uniform_rates(folder: Path) -> Iterator[dict[str, Any]]:
    thompson, uniform = (
        open_logs(folder / f"{name}_men.csv.gz", columns=OPEN_BANDIT) for name in ("bts", "random")
    )
    with TemporaryDirectory() as out:
        estimate = _harms(thompson, OPEN_BANDIT, Path(out), ("clean", UNIFORM)).conditions[UNIFORM]
    name = "Uniform policy, estimated from the Thompson logs"
    yield {"name": name, "rate": estimate.score, "interval": estimate.interval}
    for name, source in (("Uniform policy", uniform), ("Thompson sampling", thompson)):
        clicks, rows = int(source.logs.rewards.sum()), len(source.logs)
        interval = rate_interval(clicks, rows)
        yield {"name": f"{name}, as it ran", "rate": clicks / rows, "interval": interval}


def coverage_table() -> pages.Table:
    yield ["Task", "The clean score", "The score under `contrast`", "The harm"]
    for task in TASKS:
        own = [line for line in _RESULTS if line["task"] == task]
        figures = ([line[name] for line in own] for name in _FIGURES)
        covered = (sum(low <= true <= high for low, high, true in each) for each in figures)
        yield [f"`{task}`", *(f"{count} of {len(own)}" for count in covered)]


def real_table() -> pages.Table:
    yield ["Policy", "Click rate", "95% interval"]
    for line in _REAL:
        yield [line["name"], f"{line['rate']:.2%}", "{:.2%} to {:.2%}".format(*line["interval"])]
