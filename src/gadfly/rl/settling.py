"""More seeds for the few conditions on which an inconclusive verdict turns. One round, no more."""

from collections.abc import Sequence
from dataclasses import replace

from gadfly.rl.comparison import Comparison
from gadfly.rl.trials import Trial
from gadfly.rl.verdict import in_doubt

MOST_SEEDS = 8
MOST_TRAININGS = 20


def settling_trials(trials: Sequence[Trial], comparison: Comparison) -> list[Trial]:
    """What to run after `trials`, whose records `comparison` holds. Often nothing."""
    if not (doubted := in_doubt(comparison)):
        return []
    first = [trial for trial in trials if trial.seed == 0 and trial.attack in ("clean", *doubted)]
    done = len(comparison.conditions["clean"].scores)
    seeds = range(done, min(MOST_SEEDS, done + MOST_TRAININGS // len(first)))
    return [replace(trial, seed=seed) for trial in first for seed in seeds]
