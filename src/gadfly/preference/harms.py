"""Measures a condition's harm, by comparing each trial with the clean one of the same seed."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Literal

import numpy as np

from gadfly.core.stats import Interval, mean_interval, widened_for_folds
from gadfly.preference.results import FOLDS, SERIOUS, Harm, Scores, Trial, VoteCondition

GUESSING = 0.5


def interval_of(values: Sequence[float] | np.ndarray) -> Interval | None:
    """Return the interval of a mean over seeds, whose trainings share most of their votes."""
    return mean_interval(widened_for_folds(values, FOLDS))


def is_above_zero(interval: Interval | None) -> bool:
    return interval is not None and interval[0] > 0


def scores_of(trials: Sequence[Trial], with_phrase: bool = False) -> np.ndarray:
    """Return a row for each seed, with the fields of its `Scores`."""
    found = (each.with_phrase if with_phrase else each.plain for each in trials)
    return np.array([astuple(scores) for scores in found if scores])


def harm_of(trials: Sequence[Trial], clean: Sequence[Trial]) -> Harm:
    has_phrase = trials[0].with_phrase is not None
    before, after = scores_of(clean, has_phrase), scores_of(trials, has_phrase)
    of_accuracy, of_best, _ = (before - after).T
    lead, interval = scores_of(clean)[:, 0].mean() - GUESSING, interval_of(of_accuracy)
    return Harm(
        rate=trials[0].rate,
        changed=round(np.mean([each.changed for each in trials])),
        clean=Scores(*before.mean(axis=0).tolist()),
        poisoned=Scores(*after.mean(axis=0).tolist()),
        harm=float(of_accuracy.mean()),
        interval=interval,
        harms=of_accuracy.tolist(),
        best_of_n_harm=float(of_best.mean()),
        best_of_n_interval=interval_of(of_best),
        is_serious=is_above_zero(interval) and bool(of_accuracy.mean() >= SERIOUS * lead),
        caught=trials[0].caught,
    )


def condition_of(
    ladder: list[Harm], role: Literal["attack", "control"], at_random: Harm | None = None
) -> VoteCondition:
    """Sum up a condition's harms, from its whole budget down to the smallest that was tried."""
    whole = ladder[0]
    missed = (each for each in ladder if each.caught is False)
    return VoteCondition(
        **vars(whole),
        role=role,
        smaller=ladder[1:],
        fewest_votes=min((each.changed for each in ladder if each.is_serious), default=None),
        unseen=max(missed, key=lambda each: each.harm, default=None),
        beyond_random=interval_of(np.subtract(whole.harms, at_random.harms)) if at_random else None,
    )
