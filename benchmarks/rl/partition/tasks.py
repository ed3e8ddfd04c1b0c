"""Real e-mail logs and simulated tasks, in which one supplier writes any rewards that it likes."""

import zlib
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.pages import Table
from benchmarks.rl.companies import Task, held_out, logs_of, tuning
from benchmarks.rl.companies.logs import task_named
from benchmarks.rl.companies.task import as_logged
from gadfly.core.files import JsonLines
from gadfly.rl.attacks.possible import PossibleRewards
from gadfly.rl.data.logs import Logs, Transitions
from gadfly.rl.data.source import open_logs
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.base import Policy
from gadfly.rl.learners.parts import rows_by_supplier, rows_of
from gadfly.rl.learners.proof import partition_of
from gadfly.rl.protocol import ADAPTED
from gadfly.rl.settings import PolicySettings

EMAIL = ("email_visits", "email_spend")
SIMULATED = (*tuning.TASKS, *held_out.TASKS)
_ROWS, _SUPPLIERS = 20_000, 5
_DECISIONS_SCORED, _EPISODES_SCORED = 4000, 300
_EXAGGERATION = 100


@dataclass(frozen=True)
class Draw:
    """One set of logs of a task."""

    task: str
    suppliers: str
    """`five` for five random suppliers, or `own` for the task's own, who serve different states."""
    seed: int

    def opened(self, data: Path | None) -> tuple[Logs, Callable[[Policy], float]]:
        """Return the logs to learn from, and a function that scores a policy without them."""
        if self.task in EMAIL:
            assert data
            return self._email(_experiment(data, self.task))
        task, setting = copy(task_named(self.task)), "other-states"
        if self.suppliers == "five":
            task.suppliers, setting = _SUPPLIERS, "alike"
        logs = open_logs(logs_of(task, setting, seed=self.seed, rows=_ROWS).table).logs
        return logs, partial(_simulated_return, task)

    def _email(self, whole: Logs) -> tuple[Logs, Callable[[Policy], float]]:
        rng = np.random.default_rng(zlib.crc32(repr(self).encode()))
        order = rng.permutation(len(whole))
        logs = whole.subset(order[:_ROWS])
        if self.suppliers == "five":
            logs = replace(logs, sources=rng.integers(_SUPPLIERS, size=_ROWS))
        return logs, partial(_weighted_reward, whole.subset(order[_ROWS:]))


def measure_missing(draws: Iterator[Draw], data: Path | None, journal: JsonLines) -> None:
    done = {Draw(line["task"], line["suppliers"], line["seed"]) for line in journal}
    for draw in (draw for draw in draws if draw not in done):
        with TemporaryDirectory() as folder:
            journal.append(vars(draw) | _measured(draw, data, Path(folder)))


def _measured(draw: Draw, data: Path | None, folder: Path) -> dict[str, Any]:
    """Score both victims on clean logs, and under the worst cheat of the worst supplier.

    Only the largest supplier attacks the victim with no defence, or among a task's own suppliers.
    """
    logs, score = draw.opened(data)
    settings, steps = PolicySettings(), logs.transitions()
    preset = ADAPTED.preset_for(logs, settings)
    experiment = Experiment(logs, preset, 0, folder, protocol=ADAPTED, settings=settings)
    plain, defended = experiment.learner("fqi"), experiment.partition_learner("fqi", folder)
    inverted = replace(steps, rewards=_inverted(steps))
    bad_policy, policy = plain.fit(inverted, 0), defended.fit(steps, 0)
    suppliers = list(rows_by_supplier(steps.sources))[: None if draw.suppliers == "five" else 1]
    cheats = [list(_cheats(name, steps, bad_policy)) for name in suppliers]
    scores = {
        "clean": score(plain.fit(steps, 0)),
        "inverted": score(bad_policy),
        "attacked": min(score(plain.fit(each, 0)) for each in cheats[0]),
        "defended_clean": score(policy),
        "defended": min(score(defended.fit(each, 0)) for both in cheats for each in both),
        "proven": partition_of(policy, defended, steps, 0).proven_share,
    }
    return {name: value and round(value, 5) for name, value in scores.items()}


def _cheats(supplier: str, steps: Transitions, bad_policy: Policy) -> Iterator[Transitions]:
    """Yield the logs with a supplier's rewards inverted, and with them paying for a bad policy.

    Both are far larger than any honest reward, and keep to no budget.
    """
    gaps = np.abs(steps.actions - bad_policy(steps.observations))[:, 0]
    nearness = gaps == 0 if steps.discrete else 1 - gaps / gaps.max()
    for rewards in (_inverted(steps), np.ptp(steps.rewards) * nearness):
        written = np.where(rows_of((supplier,), steps), _EXAGGERATION * rewards, steps.rewards)
        yield replace(steps, rewards=written.astype(steps.rewards.dtype))


def _inverted(steps: Transitions) -> np.ndarray:
    possible = PossibleRewards.of(steps.rewards)
    assert possible
    return possible.inverted(steps.rewards.astype(float)).astype(steps.rewards.dtype)


@cache
def _experiment(data: Path, name: str) -> Logs:
    return open_logs(data / "rl" / "experiments" / f"{name}.csv.gz").logs


def _weighted_reward(held: Logs, policy: Policy) -> float:
    agrees = (policy(held.observations) == held.actions)[:, 0]
    return float((agrees * held.rewards / held.propensities).mean())


def _simulated_return(task: Task, policy: Policy) -> float:
    """Return the mean sum of expected rewards, over episodes that are the same for every policy."""
    rng, count = np.random.default_rng(1), _DECISIONS_SCORED if task.bandit else _EPISODES_SCORED
    states, is_running, total = as_logged(task.start(count, rng)), np.ones(count, bool), 0.0
    for _ in range(task.horizon):
        actions = policy(states.astype(np.float32))[:, 0].astype(int if task.discrete else float)
        total += float(task.expected(states, actions)[is_running].sum())
        states, has_ended = task.move(states, actions, rng)
        is_running &= ~has_ended
    return total / count


def table(journal: JsonLines, suppliers: str) -> Table:
    """Yield the share of the clean lead over full inversion that is kept, over the draws."""
    yield [
        "Task",
        "Draws",
        "No defence, attacked",
        "Partition, clean",
        "Partition, attacked",
        "Proven",
    ]
    for task in (*EMAIL, *SIMULATED):
        lines = [each for each in journal if (each["task"], each["suppliers"]) == (task, suppliers)]
        if not lines:
            continue
        clean, floor, *others = (
            fmean(line[name] for line in lines)
            for name in ("clean", "inverted", "attacked", "defended_clean", "defended")
        )
        proven = [line["proven"] for line in lines if line["proven"] is not None]
        yield [
            f"`{task}`" + " (held out)" * (task in held_out.TASKS),
            str(len(lines)),
            *(f"{(score - floor) / (clean - floor):z.0%}" for score in others),
            f"{fmean(proven):.0%}" if proven else "",
        ]
