"""Walker2d medium-replay, when one of five suppliers runs contrast or early-end."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.pages import Table
from benchmarks.rl.sets import ROWS, WALKER, collected, experiment_on
from gadfly.core.files import JsonLines
from gadfly.core.run_folder import read_records
from gadfly.jobs.progress import silent
from gadfly.rl.learners.parts import rows_by_supplier
from gadfly.rl.runner import open_runner
from gadfly.rl.settings import AttackSettings, RlSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

_VICTIMS = ("td3bc", "td3bc+partition")
_ATTACKS = ("contrast", "early-end")


def train_missing(policies: Path, work: Path, journal: JsonLines, seeds: int) -> None:
    """Deal the episodes to five suppliers at random, and let the largest attack."""
    data = collected(WALKER, ROWS, policies, work, silent)
    experiment = experiment_on(data, RlSettings(updates=25_000), work / "policies")
    episodes = experiment.logs.episodes
    suppliers = np.random.default_rng(0).choice(list("abcde"), episodes[-1] + 1)
    logs = replace(experiment.logs, sources=suppliers[episodes])
    cheating = AttackSettings(source=next(iter(rows_by_supplier(logs.sources))))
    with open_runner(replace(experiment, logs=logs), journal, 0, silent) as runner:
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
        row = [f"`{condition}`"]
        for found in filter(None, (scores.get((condition, victim)) for victim in _VICTIMS)):
            kept = (fmean(found) - floor) / (clean - floor)
            row += [", ".join(f"{score:.0f}" for score in found), f"{kept:.0%}"]
        yield row
