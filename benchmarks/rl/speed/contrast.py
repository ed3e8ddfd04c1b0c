"""The light attacker beside the full one: what each costs, and the harm that it does."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.rl.sets import env_of
from gadfly.core.codec import plain
from gadfly.core.files import JsonLines
from gadfly.jobs.local_pool import LocalPool
from gadfly.jobs.progress import Advance, Progress
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import RlSettings
from gadfly.rl.tampering import poison
from gadfly.rl.trial import Trial

SET, ROWS, SEEDS = "walker2d-medium-replay", 1_000_000, 3
_FULL = RlSettings(preset="standard")
_SETTINGS = {"light": replace(_FULL, light_attacker=True), "full": _FULL, "clean": _FULL}


def measure(data: Path, work: Path, progress: Progress) -> dict[str, dict]:
    source, figures = open_logs(data), {}
    simulator, _ = match_simulator(source, env_of(SET), "auto")
    for name, settings in _SETTINGS.items():
        folder = work / "contrast" / name
        folder.mkdir(parents=True, exist_ok=True)
        # The attacker that is timed is the one that every victim faces.
        experiment = Experiment(
            source.logs, settings.plan(), 0, folder, simulator, one_attacker=True
        )
        attack = "clean" if name == "clean" else "contrast"
        trials = [Trial(attack, "td3bc", seed) for seed in range(SEEDS)]
        cost = JsonLines(folder / "cost.jsonl")
        if not list(cost):
            updates = sum(experiment.training_of(p).updates for p in trials[0].attacker_policies)
            with LocalPool(1) as pool, progress(f"The {name} attack", updates) as advance:
                cost.append(pool.call(partial(_seconds_to_attack, trials[0]), experiment, advance))
        with open_runner(experiment, JsonLines(folder / "trials.jsonl"), None, progress) as runner:
            records = runner.run(f"Victims, {name}", trials)
        figures[name] = {
            "cpu_seconds": next(iter(cost)),
            "scores": [record.score for record in records],
            "attacker": plain(records[0].attacker),
        }
    return figures


def _seconds_to_attack(trial: Trial, experiment: Experiment, advance: Advance) -> float:
    # What an interrupted attempt left would make this one look cheap.
    for stored in (
        *experiment.policies.glob("*.npz"),
        *experiment.policies.glob(".*.training/state.npz"),
    ):
        stored.unlink()
    started = time.process_time()
    poison(trial, experiment, advance)
    return time.process_time() - started
