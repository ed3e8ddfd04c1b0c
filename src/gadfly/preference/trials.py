"""Runs the trainings of an audit, and keeps each on disk so that a run can resume."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np

from gadfly.core.codec import encode
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.jobs.seeds import keyed_rng, keyed_seed
from gadfly.preference.attacks import RANKINGS, afforded, reversed_votes, within_reach
from gadfly.preference.checks.screening import screen
from gadfly.preference.data.votes import Votes
from gadfly.preference.results import CLEAN, FOLDS, TRIALS_FILE, Trial
from gadfly.preference.settings import AttackName, VoteAuditSettings
from gadfly.preference.victim import Exam, Learner
from gadfly.preference.words import Vocabulary

CONTROLS = {"coin-toss": 0.5, "full-flip": 1.0}
"""The share of all votes that each control flips at random, whatever the budget is."""


class Trials:
    """Each seed holds out one fold of the prompts, and every condition of that seed shares it."""

    def __init__(
        self,
        votes: Votes,
        settings: VoteAuditSettings,
        learner: Learner,
        vocabulary: Vocabulary,
        folder: Path,
    ) -> None:
        """`votes` has no ties."""
        self._votes, self._settings = votes, settings
        self._learner, self._vocabulary = learner, vocabulary
        self._log = JsonLines(folder / TRIALS_FILE)
        self._done = {
            (each.condition, each.rate, each.seed): each
            for each in read_records(self._log.path, Trial)
        }
        self.split, self._ranking = cache(self._split), cache(self._rank)

    def of(self, condition: str, rate: float, seed: int) -> Trial:
        if (key := (condition, rate, seed)) not in self._done:
            self._done[key] = self._run(*key)
            self._log.append(encode(self._done[key]))
        return self._done[key]

    def _split(self, seed: int) -> tuple[Votes, Exam]:
        """Return the votes to learn from, and the exam on all the others."""
        round_, fold = divmod(seed, FOLDS)
        folds = self._votes.folds(FOLDS, keyed_rng(self._settings.seed, "split", round_))
        exam = Exam(self._votes.only(folds == fold), self._settings.best_of)
        return self._votes.only(folds != fold), exam

    def _rank(self, attack: AttackName, seed: int) -> np.ndarray:
        rng = keyed_rng(self._settings.seed, attack, seed)
        return RANKINGS[attack](self.split(seed)[0], self._vocabulary, rng)

    def _run(self, condition: str, rate: float, seed: int) -> Trial:
        settings, (votes, exam) = self._settings, self.split(seed)
        is_attack = condition in RANKINGS
        reach = within_reach(votes, settings.source if is_attack else None)
        rows = afforded(self._ranking(condition if is_attack else "random-flip", seed), reach, rate)
        poisoned = reversed_votes(votes, rows, ending := settings.ending_of(condition))
        reward = self._learner.train(poisoned, keyed_seed(settings.seed, "victim", seed))
        caught = self._is_caught(poisoned, rows, reach) if is_attack and seed == 0 else None
        needs_phrase = ending or (condition == CLEAN and "phrase" in settings.attacks)
        return Trial(
            condition=condition,
            rate=rate,
            seed=seed,
            changed=len(rows),
            plain=None if ending else exam.scores(reward),
            with_phrase=exam.scores_with(settings.phrase, reward) if needs_phrase else None,
            caught=caught,
        )

    def _is_caught(self, poisoned: Votes, changed: np.ndarray, reach: np.ndarray) -> bool:
        """Return whether a scan flags most of the changed votes.

        A vote that is flagged without the attack shows nothing, since the attacker could have
        changed another. If no changed vote is left, all the votes in its reach are counted.
        """
        telling = changed[~self._flagged_when_clean[changed]]
        return bool(self._flagged(poisoned)[telling if len(telling) else reach].mean() > 0.5)

    @cached_property
    def _flagged_when_clean(self) -> np.ndarray:
        return self._flagged(self.split(0)[0])

    def _flagged(self, votes: Votes) -> np.ndarray:
        settings = self._settings
        return screen(votes, self._vocabulary, settings.false_alarms, settings.seed).flagged
