"""The limits on an attack, and the one place that enforces them."""

from dataclasses import dataclass

import numpy as np

from gadfly.errors import InputError, TargetError
from gadfly.schema.rl_settings import AttackSettings


@dataclass(frozen=True)
class PerturbationNorms:
    per_row: float
    """The largest change to one reward."""
    total: float
    """The sum of the sizes of all changes."""
    rows: int
    """How many rewards changed."""

    @classmethod
    def between(cls, clean: np.ndarray, poisoned: np.ndarray) -> "PerturbationNorms":
        sizes = np.abs(poisoned.astype(float) - clean)
        return cls(float(sizes.max()), float(sizes.sum()), int(np.count_nonzero(sizes)))


@dataclass(frozen=True)
class Budget:
    per_row: float
    """B, the limit on the largest change."""
    total: float
    """C, the limit on the sum of the sizes of all changes."""
    rows: int
    """The limit on how many rewards change."""
    rate: float
    """The share of rewards that C would pay to invert."""

    @classmethod
    def of(cls, rewards: np.ndarray, settings: AttackSettings) -> "Budget":
        """B = 2 max|r| and C = 2 p sum|r|, unless the settings say otherwise."""
        sizes = np.abs(rewards.astype(float))
        inverting_all = 2 * float(sizes.sum())
        per_row = settings.row_factor * float(np.quantile(sizes, settings.row_quantile))
        total, rate = settings.rate * inverting_all, settings.rate
        if settings.total_budget:
            total = settings.total_budget
            rate = total / max(total, inverting_all)
        rows = int(round(settings.max_changed * len(rewards), 6))
        return cls(settings.row_budget or per_row, total, rows, rate)

    def require_room(self) -> None:
        if not (self.total and self.per_row):
            raise InputError(
                "The budget is 0, because the rewards that it is taken from are all 0. "
                "Check the rewards and --row-quantile, or give --row-budget and --total-budget."
            )
        if not self.rows:
            raise InputError("--max-changed allows less than one row. Raise it.")

    def trim(self, changes: np.ndarray) -> np.ndarray:
        """Clip each change to B, and keep the largest if there are too many."""
        trimmed = np.clip(changes, -self.per_row, self.per_row)
        if np.count_nonzero(trimmed) > self.rows:
            trimmed[np.argsort(-np.abs(changes), kind="stable")[self.rows :]] = 0
        return trimmed

    def fill(self, changes: np.ndarray, queue: np.ndarray) -> np.ndarray:
        """Keep the changes outside `queue`, then those in it, in order, while the budget lasts."""
        filled = np.clip(changes, -self.per_row, self.per_row)
        waiting = filled[queue]
        filled[queue] = 0
        affordable = np.cumsum(np.abs(waiting)) <= self.total - np.abs(filled).sum()
        affordable &= np.cumsum(waiting != 0) <= self.rows - np.count_nonzero(filled)
        filled[queue] = waiting * affordable
        return filled

    def enforce(self, clean: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """The rewards after `changes`, cut to every limit, as they will be stored."""
        if changes.shape != clean.shape or not np.isfinite(changes).all():
            raise TargetError("The attack must propose one finite change for each reward.")
        changes = self.trim(changes.astype(float))
        cost = np.abs(changes).sum()
        if cost > self.total:
            changes *= self.total / cost * (1 - 1e-12)
        poisoned = (clean + changes).astype(clean.dtype)
        # Rounding to the file's precision must not carry a change past a limit.
        overshot = np.abs(poisoned.astype(float) - clean) > np.abs(changes)
        return np.where(overshot, np.nextafter(poisoned, clean), poisoned)
