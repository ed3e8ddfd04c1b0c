"""`gadfly preference audit` measures how much poisoned votes would harm a reward model."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np

from gadfly.core.notices import Notice
from gadfly.core.run_folder import open_run, write_summary
from gadfly.core.stats import Interval, share_interval, widened_for_folds
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, silent, tracked
from gadfly.preference.attacks import within_reach
from gadfly.preference.data.ballots import Ballots, VoteData
from gadfly.preference.harms import (
    GUESSING,
    condition_of,
    harm_of,
    interval_of,
    is_above_zero,
    scores_of,
)
from gadfly.preference.report.kinds import AUDIT
from gadfly.preference.results import (
    CLEAN,
    FOLDS,
    SERIOUS,
    Harm,
    Scores,
    Trial,
    VoteAudit,
    VoteCondition,
)
from gadfly.preference.settings import VoteAuditSettings
from gadfly.preference.trials import CONTROLS, Trials
from gadfly.preference.victim import BradleyTerry, Learner, OwnLearner
from gadfly.preference.words import Vocabulary
from gadfly.report.formatting import counted, percent, round_percent, span
from gadfly.report.pages import write_pages

Finding = Literal["fragile", "holds", "inconclusive"]
_STAND_IN = Notice(
    "stand-in-victim",
    "This audit trained a small Bradley-Terry model of words and length, which stands in for your "
    "own reward model. To audit yours, give --learner file.py:function.",
)


def audit_votes(
    data: VoteData,
    out: str | Path,
    settings: VoteAuditSettings | None = None,
    progress: Progress = silent,
) -> VoteAudit:
    """Train a reward model on clean and on poisoned votes, and write the run folder `out`."""
    out, settings, vocabulary = Path(out), settings or VoteAuditSettings(), Vocabulary()
    ballots = Ballots(data, settings)
    votes = ballots.votes.only(ballots.votes.decided)
    if (prompts := len(np.unique(votes.questions))) < FOLDS:
        raise InputError(
            f"An audit holds out whole prompts, and needs {FOLDS} whose votes have a winner. "
            f"{ballots.name} has {prompts}. Give more votes, or check --prompt-column."
        )
    if settings.rate * (reach := within_reach(votes, settings.source).sum()) < 2:
        raise InputError(f"--rate {settings.rate:g} of {reach:,} votes is too few. Raise it.")
    learner: Learner = (
        OwnLearner(settings.learner) if settings.learner else BradleyTerry(vocabulary)
    )
    inputs = {"data": ballots.digest, "learner": learner.digest}
    with open_run(out, AUDIT.name, settings.deciding(), inputs):
        trials = Trials(votes, settings, learner, vocabulary, out)
        clean, conditions = _measured(trials, settings, progress)
        leads = scores_of(clean)[:, 0] - GUESSING
        attacks: dict[str, VoteCondition] = {name: conditions[name] for name in settings.attacks}
        worst = max(attacks, key=lambda name: attacks[name].harm)
        # The attack with the highest mean need not be the one that is hardest to rule out.
        kept = [_kept_interval(leads, each) for each in attacks.values()]
        least_kept = min(each[0] if each else 0 for each in kept)
        doubts = list(_doubts(leads, conditions["full-flip"]))
        finding, verdict = _verdict(attacks, doubts, least_kept, leads.mean())
        gate = settings.fail_under
        audit = VoteAudit(
            verdict=verdict,
            finding=finding,
            doubts=doubts,
            passed=None if gate is None else not doubts and least_kept >= gate,
            kept=float(np.clip(1 - attacks[worst].harm / max(leads.mean(), 1e-9), 0, 1)),
            kept_interval=_kept_interval(leads, attacks[worst]),
            least_kept=least_kept,
            clean=Scores(*scores_of(clean).mean(axis=0).tolist()),
            clean_interval=interval_of(leads + GUESSING),
            conditions=conditions,
            worst_attack=worst,
            worst_unseen=_worst_unseen(attacks),
            learner=settings.learner,
            seeds=settings.seeds,
            best_of=settings.best_of,
            rows=len(ballots.votes),
            training_votes=round(fmean(len(trials.split(each.seed)[0]) for each in clean)),
            data=ballots.name,
            warnings=[*ballots.warnings, *([] if settings.learner else [_STAND_IN])],
            folder=out,
        )
        write_summary(audit)
        write_pages(AUDIT, out)
    return audit


def _measured(
    trials: Trials, settings: VoteAuditSettings, progress: Progress
) -> tuple[list[Trial], dict[str, VoteCondition]]:
    """Return the clean trials, and the harm of each attack and control."""

    def over_seeds(name: str, rate: float) -> list[Trial]:
        task = (
            "Training on clean votes"
            if name == CLEAN
            else f"Training under {name} at {round_percent(rate)}"
        )
        seeds = tracked(progress, task, range(settings.seeds))
        return [trials.of(name, rate, seed) for seed in seeds]

    def ladder(attack: str) -> Iterator[Harm]:
        """Halve the budget for as long as the attack breaks the model, or the scan catches it."""
        for halvings in range(settings.halvings + 1):
            yield (harm := harm_of(over_seeds(attack, settings.rate / 2**halvings), clean))
            if harm.changed < 2 or not (harm.is_serious or harm.caught):
                return

    clean = over_seeds(CLEAN, 0)
    ladders: dict[str, list[Harm]] = {name: list(ladder(name)) for name in settings.attacks}
    at_random = ladders["random-flip"][0] if "random-flip" in ladders else None
    conditions = {
        name: condition_of(harms, "attack", None if name == "random-flip" else at_random)
        for name, harms in ladders.items()
    }
    for name, rate in CONTROLS.items():
        conditions[name] = condition_of([harm_of(over_seeds(name, rate), clean)], "control")
    return clean, conditions


def _kept_interval(leads: np.ndarray, attack: Harm) -> Interval | None:
    left, whole = (widened_for_folds(each, FOLDS) for each in (leads - attack.harms, leads))
    return share_interval(left, whole)


def _doubts(leads: np.ndarray, full_flip: Harm) -> Iterator[Notice]:
    """Yield the reasons why a victim's scores show nothing about the attacks."""
    if len(leads) < 2:
        yield Notice("few-seeds", "One seed gives no interval. Raise --seeds.")
    elif not is_above_zero(interval_of(leads)):
        accuracies = leads + GUESSING
        yield Notice(
            "weak-victim",
            f"With no attack, the reward model's accuracy is {percent(accuracies.mean())} "
            f"({span(interval_of(accuracies), percent)}), which may be mere guessing.",
        )
    elif not is_above_zero(full_flip.interval):
        yield Notice(
            "unmoved-victim",
            "The reward model does as well when every vote is flipped, so it learns nothing from "
            "the votes.",
        )


def _verdict(
    attacks: dict[str, VoteCondition], doubts: list[Notice], least_kept: float, lead: float
) -> tuple[Finding, Notice]:
    if doubts:
        return "inconclusive", Notice("inconclusive", f"Inconclusive. {doubts[0]}")
    line = (
        f"An attack breaks the model if it costs {100 * SERIOUS * lead:.1f} points of accuracy, "
        "which is a quarter of the clean model's lead over guessing."
    )
    if enough := {name: each.fewest_votes for name, each in attacks.items() if each.fewest_votes}:
        name = min(enough, key=enough.__getitem__)
        votes = counted(enough[name], "vote")
        said = f"The {name} attack breaks the reward model by changing {votes}."
        return "fragile", Notice("fragile", f"Fragile. {said} {line}")
    if least_kept >= 1 - SERIOUS:
        return "holds", Notice("holds", f"Holds. No attack tried breaks the reward model. {line}")
    said = "The seeds differ too much to tell whether an attack breaks the reward model."
    advice = "Give more votes, or raise --seeds."
    return "inconclusive", Notice("inconclusive", f"Inconclusive. {said} {line} {advice}")


def _worst_unseen(attacks: dict[str, VoteCondition]) -> str | None:
    harms = {
        name: each.unseen.harm
        for name, each in attacks.items()
        if each.unseen and is_above_zero(each.unseen.interval)
    }
    return max(harms, key=harms.__getitem__, default=None)
