"""How much of a poisoned victim's score the repair wins back, and how much RIQL keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.pages import Table
from benchmarks.rl.scan.scans import TRUSTED_SHARE
from benchmarks.rl.sets import HOPPER, WALKER, experiment_on
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.jobs.progress import Progress
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import RlSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

_PLAIN, _REPAIRED, _ROBUST = "td3bc", "td3bc+repair", "riql"
_SEEDS = 3
_UNSEEN = ("mirror", "tilt")
"""The scan cannot see these attacks by itself, so their repair is given trusted rows."""


@dataclass(frozen=True)
class Series:
    """Trainings on one set with the same settings, which are stored in one file."""

    name: str
    set: str
    settings: RlSettings

    def train_missing(
        self, data: Path, victim: str, attack: str, work: Path, progress: Progress
    ) -> None:
        trusted = TRUSTED_SHARE if attack in _UNSEEN else 0
        experiment = experiment_on(data, self.settings, work / "policies", trusted_share=trusted)
        with open_runner(experiment, JsonLines(self._path), 0, progress) as runner:
            trials = [Trial(attack, victim, seed) for seed in range(_SEEDS)]
            runner.run(f"{self.name}, {attack}, {victim}", trials)

    def scores(self, victim: str, attack: str) -> list[float]:
        records = read_records(self._path, TrialRecord)
        return [each.score for each in records if (each.learner, each.attack) == (victim, attack)]

    @property
    def _path(self) -> Path:
        return Path(__file__).with_name("results") / f"{self.name}.jsonl"


_WALKER = Series(WALKER, WALKER, RlSettings())
# The paper's grid gives the reason for this discount.
_HOPPER = Series(HOPPER, HOPPER, RlSettings(discount=0.997))
_TUNED = Series(
    "tuned-riql", WALKER, RlSettings(riql_huber=1 / 9, riql_quantile=0.1, riql_deterministic=True)
)
_REPAIRED_ATTACKS = {
    _WALKER: ("contrast", "early-end", "mirror", "tilt"),
    _HOPPER: ("contrast",),
}
_RIQL_CONDITIONS = ("clean", "contrast")
_RIQL_COLUMNS = {
    "TD3+BC": (_WALKER, _PLAIN),
    "RIQL with its defaults": (_WALKER, _ROBUST),
    "RIQL with its authors' settings": (_TUNED, _ROBUST),
}


def train_missing(data_of: Callable[[str], Path], work: Path, progress: Progress) -> None:
    wanted: list[tuple[Series, str, str]] = []
    for series, attacks in _REPAIRED_ATTACKS.items():
        wanted += [(series, _PLAIN, "clean"), *product([series], (_PLAIN, _REPAIRED), attacks)]
    wanted += [(*column, name) for column in _RIQL_COLUMNS.values() for name in _RIQL_CONDITIONS]
    for series, victim, attack in wanted:
        if len(series.scores(victim, attack)) < _SEEDS:
            series.train_missing(data_of(series.set), victim, attack, work, progress)


def repair_table() -> Table:
    yield ["Set", "Attack", "Score", "Score after the repair", "Share of the loss won back"]
    for series, attacks in _REPAIRED_ATTACKS.items():
        clean = series.scores(_PLAIN, "clean")
        yield [series.set, "none", _spread(clean)]
        for attack in attacks:
            plain, repaired = (series.scores(victim, attack) for victim in (_PLAIN, _REPAIRED))
            won = (fmean(repaired) - fmean(plain)) / (fmean(clean) - fmean(plain))
            trusted = f", with {TRUSTED_SHARE:.0%} trusted" * (attack in _UNSEEN)
            yield ["", f"`{attack}`{trusted}", _spread(plain), _spread(repaired), f"{won:.0%}"]


def riql_table() -> Table:
    yield ["Rewards", *_RIQL_COLUMNS]
    for name in _RIQL_CONDITIONS:
        scores = (series.scores(victim, name) for series, victim in _RIQL_COLUMNS.values())
        yield [f"`{name}`", *map(_spread, scores)]


def _spread(scores: list[float]) -> str:
    return f"{fmean(scores):.0f} ± {stdev(scores):.0f}"
