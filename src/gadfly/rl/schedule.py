"""Run the trials that a journal does not hold yet, and write each down as it finishes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gadfly.io.files import JsonLines
from gadfly.jobs.progress import Progress
from gadfly.jobs.workers import Gpu, Workers, jax_has_gpu
from gadfly.rl import together
from gadfly.rl.learners.base import CheckpointingLearner
from gadfly.rl.learners.saved import SavedTraining
from gadfly.rl.study import Study
from gadfly.rl.trials import Record, Trial


@dataclass(frozen=True)
class Scheduler:
    study: Study
    workers: Workers[Study]
    journal: JsonLines
    progress: Progress

    def run(self, description: str, trials: Sequence[Trial]) -> list[Record]:
        """One record for each trial, in the order given."""
        records = list(self.journal)
        missing = [trial for trial in dict.fromkeys(trials) if not trial.find(records)]
        # Trials that train an attacker are the longest, so they start first. Those that reuse
        # one go last, when it is ready.
        training, reusing = self._split_by_attacker(missing)
        ordered = training + [trial for trial in missing if not trial.attacker_trainings] + reusing
        if ordered:
            self._run(f"{description}: {len(ordered)} trainings", ordered, training)
        records = list(self.journal)
        found = [record for trial in trials if (record := trial.find(records))]
        # Only now, since trials with equal rewards share one training.
        for name in filter(None, (record["policy"] for record in found)):
            SavedTraining.for_policy(self.study.policies / name).discard()
        return found

    def _run(self, description: str, trials: list[Trial], attacking: list[Trial]) -> None:
        plan = self.study.plan
        updates = len(trials) * plan.victim.updates
        own = sum(trial.attacker_updates(plan) for trial in attacking)
        gpu: Gpu = "each"
        if jax_has_gpu():
            with self.progress(description, updates + own) as advance:
                list(self.workers.run([trial.poison for trial in attacking], advance, "one"))
                list(self.workers.run([partial(together.train_together, trials)], advance, "one"))
            description, own = "Scoring them", 0
            # Only a user's own learner has any training left to do.
            victims = [self.study.learner(trial.learner) for trial in trials if trial.learner]
            if all(isinstance(victim, CheckpointingLearner) for victim in victims):
                gpu = "none"
        with self.progress(description, updates + own) as advance:
            for record in self.workers.run([trial.run for trial in trials], advance, gpu):
                self.journal.append(record)

    def _split_by_attacker(self, trials: list[Trial]) -> tuple[list[Trial], list[Trial]]:
        attacking = [trial for trial in trials if trial.attacker_trainings]
        first: dict[tuple, Trial] = {}
        for trial in attacking:
            attacker = trial.attack_seed(self.study), trial.attacker(self.study), trial.settings
            first.setdefault(attacker, trial)
        training = list(first.values())
        return training, [trial for trial in attacking if trial not in training]
