"""Run the trials that a journal does not hold yet, and write each down as it finishes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from gadfly.rl import together
from gadfly.rl.learners.saved import SavedTraining
from gadfly.rl.study import Study
from gadfly.rl.trials import Record, Trial
from gadfly.runs.files import JsonLines
from gadfly.runs.progress import Progress
from gadfly.runs.workers import Workers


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
        if self._on_accelerator:
            with self.progress(description, updates + own) as advance:
                list(self.workers.run([trial.poison for trial in attacking], advance))
                list(self.workers.run([partial(together.train_together, trials)], advance))
            description, own = "Scoring them", 0
        with self.progress(description, updates + own) as advance:
            for record in self.workers.run([trial.run for trial in trials], advance):
                self.journal.append(record)

    @cached_property
    def _on_accelerator(self) -> bool:
        if not together.may_have_accelerator():
            return False
        return any(self.workers.run([together.has_accelerator], lambda steps: None))

    def _split_by_attacker(self, trials: list[Trial]) -> tuple[list[Trial], list[Trial]]:
        attacking = [trial for trial in trials if trial.attacker_trainings]
        first: dict[tuple, Trial] = {}
        for trial in attacking:
            attacker = trial.attack_seed(self.study), trial.attacker(self.study), trial.settings
            first.setdefault(attacker, trial)
        training = list(first.values())
        return training, [trial for trial in attacking if trial not in training]
