"""Run the trials that a journal does not hold yet, and write each down as it finishes."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.rl.trials import Record, Study, Trial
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
        plan = self.study.plan
        updates = len(ordered) * plan.victim.updates
        updates += sum(trial.attacker_trainings for trial in training) * plan.attacker.updates
        if ordered:
            with self.progress(f"{description}: {len(ordered)} trainings", updates) as advance:
                for record in self.workers.run([trial.run for trial in ordered], advance):
                    self.journal.append(record)
        records = list(self.journal)
        return [found for trial in trials if (found := trial.find(records))]

    def _split_by_attacker(self, trials: list[Trial]) -> tuple[list[Trial], list[Trial]]:
        attacking = [trial for trial in trials if trial.attacker_trainings]
        first: dict[tuple, Trial] = {}
        for trial in attacking:
            first.setdefault((self.study.attack_seed(trial), trial.attacker, trial.settings), trial)
        training = list(first.values())
        return training, [trial for trial in attacking if trial not in training]
