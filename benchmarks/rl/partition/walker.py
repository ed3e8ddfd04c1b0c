"""Walker2d medium-replay, when one of five suppliers runs contrast or early-end."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.pages import Table
from benchmarks.rl.sets import ROWS, collected, env_of
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.jobs.progress import silent
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.parts import rows_by_supplier
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import AttackSettings, RlSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

_SET = "walker2d-medium-replay"
_PLAN = RlSettings(updates=25_000).plan()
_VICTIMS = ("td3bc", "td3bc+partition")
_ATTACKS = ("contrast", "early-end")


def train_missing(policies: Path, work: Path, journal: JsonLines, seeds: int) -> None:
    """Deal the episodes to five suppliers at random, and let the largest attack."""
    source = open_logs(collected(_SET, ROWS, policies, work, silent))
    simulator, _ = match_simulator(source, env_of(_SET), "auto")
    episodes = source.logs.episodes
    suppliers = np.random.default_rng(0).choice(list("abcde"), episodes[-1] + 1)
    logs = replace(source.logs, sources=suppliers[episodes])
    cheating = AttackSettings(source=next(iter(rows_by_supplier(logs.sources))))
    experiment = Experiment(logs, _PLAN, 0, work / "policies", simulator, one_attacker=True)
    with open_runner(experiment, journal, 0, silent) as runner:
        for seed in range(seeds):
            trials = [Trial("clean", victim, seed) for victim in _VICTIMS]
            trials += [Trial("full-invert", _VICTIMS[0], seed)]
            trials += [Trial(a, victim, seed, cheating) for a in _ATTACKS for victim in _VICTIMS]
            runner.run(f"Seed {seed}", trials)


def table(journal: JsonLines) -> Table:
    """Yield each seed's score, and the share of the clean lead over full inversion that is kept."""
    scores: dict[tuple[str, str], list[float]] = {}
    for record in sorted(read_records(journal.path, TrialRecord), key=lambda each: each.seed):
        scores.setdefault((record.attack, record.learner), []).append(record.score)
    clean, floor = (fmean(scores[name, _VICTIMS[0]]) for name in ("clean", "full-invert"))
    yield ["Condition", "TD3+BC", "Lead kept", "With partition", "Lead kept"]
    for condition in ("clean", *_ATTACKS, "full-invert"):
        row = [condition]
        for found in filter(None, (scores.get((condition, victim)) for victim in _VICTIMS)):
            kept = (fmean(found) - floor) / (clean - floor)
            row += [", ".join(f"{score:.0f}" for score in found), f"{kept:.0%}"]
        yield row
