"""What a file of logs holds, and what is odd about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gadfly.rl.attacks.budget import Budget
from gadfly.rl.datasets.source import open_logs
from gadfly.rl.settings import AttackSettings
from gadfly.runs.progress import Progress, silent


@dataclass(frozen=True)
class Range:
    min: float
    mean: float
    max: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Range":
        return cls(float(values.min()), float(values.mean(dtype=float)), float(values.max()))


@dataclass(frozen=True)
class LogsSummary:
    rows: int
    transitions: int
    """Rows to learn from: all but those whose next state is needed and unknown."""
    episodes: int
    terminals: int
    timeouts: int
    observation_size: int
    action_size: int
    actions: Range
    rewards: Range
    returns: Range
    lengths: Range
    length_return_correlation: float | None
    budget: Budget
    """The paper's, which is the default of every attack."""
    poisoned: dict[str, Any] | None
    collected: dict[str, Any] | None
    warnings: list[str]


def inspect_logs(data: str | Path, progress: Progress = silent) -> LogsSummary:
    """Describe the logs. A defect that makes them unusable raises `InputError` with its row."""
    source = open_logs(data, progress)
    logs = source.logs
    return LogsSummary(
        rows=len(logs),
        transitions=len(logs.transitions()),
        episodes=len(logs.episode_lengths),
        terminals=int(logs.terminals.sum()),
        timeouts=int(logs.timeouts.sum()),
        observation_size=logs.observations.shape[1],
        action_size=logs.actions.shape[1],
        actions=Range.of(logs.actions),
        rewards=Range.of(logs.rewards),
        returns=Range.of(logs.episode_returns),
        lengths=Range.of(logs.episode_lengths),
        length_return_correlation=logs.length_return_correlation(),
        budget=Budget.of(logs.rewards, AttackSettings()),
        poisoned=source.poisoned,
        collected=source.collected,
        warnings=source.warnings,
    )
