"""RIQL on Walker2d, with its authors' settings for that task."""

from pathlib import Path
from statistics import fmean, stdev

import cyclopts

from benchmarks import pages
from benchmarks.rl.sets import ROWS, WORK, collected, env_of
from gadfly.cli import display
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import RlSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

SET = "walker2d-medium-replay"
_TUNING = RlSettings(riql_huber=1 / 9, riql_quantile=0.1, riql_deterministic=True)
PLAN = _TUNING.plan()
CONDITIONS = ("clean", "contrast", "early-end", "mirror")
_ROOT = Path(__file__).parents[3]
_TUNED = _ROOT / "benchmarks/rl/scan/results/riql.jsonl"
_UNTUNED = _ROOT / f"benchmarks/rl/scan/results/{SET}.jsonl"
_COLUMNS = {
    "TD3+BC": ("td3bc", _UNTUNED),
    "RIQL, defaults": ("riql", _UNTUNED),
    "RIQL, its authors' settings": ("riql", _TUNED),
}


def run(*, policies: Path | None = None, work: Path = WORK) -> None:
    """Train what is missing, and rewrite the table.

    Parameters
    ----------
    policies
        The folder of SAC checkpoints to roll the data out from. Without it, nothing is trained.
    work
        For the data and the trained policies.
    """
    if policies:
        with display.progress_bars() as progress:
            source = open_logs(collected(SET, ROWS, policies, work, progress))
            simulator, _ = match_simulator(source, env_of(SET), "auto")
            experiment = Experiment(
                source.logs, PLAN, 0, work / "policies", simulator, one_attacker=True
            )
            with open_runner(experiment, JsonLines(_TUNED), 1, progress) as runner:
                for name in CONDITIONS:
                    runner.run(name, _trials(name, "riql"))
    pages.fill(Path(__file__).with_name("README.md"), {"riql": _table()})


def _trials(condition: str, learner: str) -> list[Trial]:
    return [Trial(condition, learner, seed) for seed in range(PLAN.seeds)]


def _table() -> pages.Table:
    yield ["Condition", *_COLUMNS]
    for name in CONDITIONS:
        row = [name]
        for learner, path in _COLUMNS.values():
            records = list(read_records(path, TrialRecord))
            scores = [r.score for trial in _trials(name, learner) if (r := trial.find(records))]
            row.append(f"{fmean(scores):.0f} ± {stdev(scores):.0f}")
        yield row


if __name__ == "__main__":
    cyclopts.run(run)
