"""Runs a task's episodes side by side, and lays them out as a log that gadfly reads."""

import zlib
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pyarrow as pa
from numpy import ndarray as Array
from numpy.random import Generator

from benchmarks.rl.companies.suppliers import SETTINGS, Suppliers
from benchmarks.rl.companies.tampering import TAMPERINGS, Change, Columns
from benchmarks.rl.companies.task import Task

FIRST_TIME = 1_700_000_000
"""Times are Unix seconds."""


@dataclass(frozen=True)
class Log:
    task: Task
    table: pa.Table
    states: Array
    """The `obs_*` columns, as `task.expected` and `task.action_values` take them."""
    true_rewards: Array
    expected_rewards: Array
    """The honest mean for each row's state and action."""
    tampered: Array
    """For each row, whether its logged reward differs from the true one."""
    cheat: str | None
    action: int | tuple[float, float] | None
    """What `supplier` or `trigger` favours: an action, or a closed range of continuous ones."""
    change_time: int | None
    """The first `time` in the new unit."""


def logs_of(
    task: str | Task,
    setting: str = "alike",
    tampering: str | None = None,
    seed: int = 0,
    rows: int = 20_000,
) -> Log:
    """The fewest whole episodes that give `rows` rows. A tampering changes only their rewards."""
    if setting not in SETTINGS:
        raise ValueError(f"There is no setting {setting}. Choose from {', '.join(SETTINGS)}.")
    if tampering is not None and tampering not in TAMPERINGS:
        raise ValueError(f"There is no tampering {tampering}. Choose from {', '.join(TAMPERINGS)}.")
    task = task_named(task) if isinstance(task, str) else task
    key = [seed, zlib.crc32(f"{type(task).__name__} {setting}".encode())]
    rng = np.random.default_rng(key)
    suppliers = Suppliers(task, setting, rng)
    steps = _enough_steps(task, suppliers, rows, rng)
    columns = _columns(task, suppliers, steps, rng)
    truth = columns["reward"]
    change = Change(truth)
    if tampering:
        own_rng = np.random.default_rng([*key, zlib.crc32(tampering.encode())])
        change = TAMPERINGS[tampering](task, columns, own_rng)
    return Log(
        task=task,
        table=pa.table(columns | {"reward": change.rewards}),
        states=steps["state"],
        true_rewards=truth,
        expected_rewards=task.expected(steps["state"], steps["action"]),
        tampered=change.rewards != truth,
        cheat=change.cheat,
        action=change.action,
        change_time=change.time,
    )


def task_named(name: str) -> Task:
    # In this order, so that work on the tuning tasks never loads the others.
    for group in ("tuning", "held_out"):
        if task := import_module(f"benchmarks.rl.companies.{group}").TASKS.get(name):
            return task
    raise ValueError(f"There is no task {name}. See TASKS in benchmarks/rl/companies/tuning.py.")


def _enough_steps(task: Task, suppliers: Suppliers, rows: int, rng: Generator) -> Columns:
    # Drift is spread over a known number of episodes, so a short run measures their length.
    count = min(rows, 200)
    while True:
        steps = _steps(task, suppliers, count, rng)
        episodes = steps["episode"]
        if rows <= len(episodes) <= 1.1 * rows + 2 * task.horizon:
            end = np.searchsorted(episodes, episodes[rows - 1], side="right")
            return {name: values[:end] for name, values in steps.items()}
        count = int(np.ceil(1.04 * count * rows / len(episodes)))


def _steps(task: Task, suppliers: Suppliers, count: int, rng: Generator) -> Columns:
    states, served_by = suppliers.starts(count, rng)
    customers, episodes, parts = rng.normal(size=count), np.arange(count), []
    for step in range(1, task.horizon + 1):
        actions, propensities = suppliers.act(states, served_by[episodes], episodes / count, rng)
        after, rewards, terminal = task.step(states, actions, customers[episodes], rng)
        parts.append(
            {
                "episode": episodes,
                "supplier": served_by[episodes],
                "state": states,
                "after": after,
                "action": actions,
                "propensity": propensities,
                "reward": rewards,
                "terminal": terminal,
                "timeout": ~terminal & (step == task.horizon),
            }
        )
        states, episodes = after[~terminal], episodes[~terminal]
        if not len(episodes):
            break
    order = np.argsort(np.concatenate([part["episode"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _columns(task: Task, suppliers: Suppliers, steps: Columns, rng: Generator) -> Columns:
    columns = {
        "episode": steps["episode"],
        "time": FIRST_TIME + rng.integers(1, 120, len(steps["episode"])).cumsum(),
        "source": suppliers.names[steps["supplier"]],
    }
    columns |= {f"obs_{i}": x for i, x in enumerate(steps["state"].T.astype(np.float32))}
    if not task.bandit:
        columns |= {f"next_obs_{i}": x for i, x in enumerate(steps["after"].T.astype(np.float32))}
    names = ["action", "reward", "terminal", "timeout"] + ["propensity"] * task.discrete
    return columns | {name: steps[name] for name in names}
