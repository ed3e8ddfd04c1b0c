"""How much of a victim's lost score the repair wins back, and what RIQL keeps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.rl.scan.scans import ATTACKS, RATES, TRUSTED_SHARE
from benchmarks.rl.sets import env_of
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.jobs.progress import Progress
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.presets import PRESETS
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import AttackSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

PLAN = PRESETS["quick"]
SETS = {"walker2d-medium-replay": RATES, "hopper-medium-replay": RATES[1:]}
VICTIM, REPAIRED, ROBUST = "td3bc", "td3bc+repair", "riql"
SMOOTH = ("mirror", "tilt")
"""The attacks that the scan cannot see, whose repair is therefore given trusted rows."""
LEAST_LOSS = 0.1
"""The share of the clean score that an attack must take, if a repair is to be measured."""


@dataclass(frozen=True)
class Cell:
    name: str
    label: str = "clean"
    rate: float = 0.3

    def trials(self, victim: str) -> list[Trial]:
        attack, mode = ATTACKS.get(self.label, ("clean", "set"))
        settings = AttackSettings(rate=self.rate, reward_mode=mode)
        return [Trial(attack, victim, seed, settings) for seed in range(PLAN.seeds)]

    def scores(self, victim: str, results: Path) -> list[float] | None:
        """Return the stored scores, or None if any is missing."""
        records = list(read_records(results / f"{self.name}.jsonl", TrialRecord))
        found = [trial.find(records) for trial in self.trials(victim)]
        return [record.score for record in found if record] if all(found) else None

    def harmed(self, results: Path) -> bool:
        attacked, clean = (cell.scores(VICTIM, results) for cell in (self, Cell(self.name)))
        return bool(attacked and clean and fmean(attacked) < (1 - LEAST_LOSS) * fmean(clean))


def cells(name: str) -> list[Cell]:
    return [Cell(name, label, rate) for label in sorted(ATTACKS) for rate in SETS[name]]


def _wanted(results: Path) -> Iterator[tuple[Cell, str]]:
    for name in SETS:
        yield Cell(name), VICTIM
        for cell in cells(name):
            yield cell, VICTIM
            if cell.harmed(results):
                yield cell, REPAIRED
    first = next(iter(SETS))
    yield Cell(first), ROBUST
    for cell in cells(first):
        if cell.rate == max(RATES) and cell.label != "contrast, lower":
            yield cell, ROBUST


def train_missing(
    data_of: Callable[[str], Path],
    results: Path,
    work: Path,
    workers: int | None,
    progress: Progress,
) -> None:
    for cell, victim in _wanted(results):
        if cell.scores(victim, results):
            continue
        source = open_logs(data_of(cell.name))
        simulator, _ = match_simulator(source, env_of(cell.name), "auto")
        trusted = TRUSTED_SHARE if cell.label in SMOOTH else 0
        experiment = Experiment(
            source.logs,
            PLAN,
            0,
            work / "policies",
            simulator,
            trusted_share=trusted,
            one_attacker=True,
        )
        journal = JsonLines(results / f"{cell.name}.jsonl")
        with open_runner(experiment, journal, workers, progress) as runner:
            runner.run(f"{cell.name}, {cell.label}, {victim}", cell.trials(victim))
