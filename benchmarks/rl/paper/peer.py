"""Each learner beside d3rlpy's, on the same data and with the same settings."""

import json
import subprocess
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import pages
from benchmarks.rl.sets import HOPPER, env_of
from gadfly.core.files import JsonLines
from gadfly.core.stats import mean_interval
from gadfly.errors import TargetError
from gadfly.jobs.progress import Progress
from gadfly.report.formatting import number, span
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.learners.store import checkpoints_of
from gadfly.rl.presets import PRESETS

LEARNERS = ("td3bc", "iql", "cql")
LIBRARIES = ("gadfly", "d3rlpy")
# The quick preset's sizes and rates, without the aids that d3rlpy lacks.
TRAINING = replace(
    PRESETS["quick"].victim,
    updates=5_000,
    checkpoints=5,
    anneal=False,
    reward_size=None,
    warm_values=False,
)
_PLAN = replace(PRESETS["quick"], victim=TRAINING)
_RESULTS = JsonLines(Path(__file__).with_name("results") / "peer.jsonl")


def table() -> pages.Table:
    yield ["Learner", *LIBRARIES]
    for learner in LEARNERS:
        row = [f"`{learner}`"]
        for library in LIBRARIES:
            scores = [
                r["score"] for r in _RESULTS if (r["library"], r["learner"]) == (library, learner)
            ]
            row.append(f"{number(fmean(scores))} ({span(mean_interval(scores), number)})")
        yield row


def train_missing(data: Path, python: Path, progress: Progress) -> None:
    source = open_logs(data, progress)
    simulator, _ = match_simulator(source, env_of(HOPPER), "auto")
    experiment = Experiment(source.logs, _PLAN, 0, Path(), simulator)
    steps = source.logs.transitions()
    done = {(record["learner"], record["library"], record["seed"]) for record in _RESULTS}
    for learner, library, index in product(LEARNERS, LIBRARIES, range(_PLAN.seeds)):
        if (learner, library, index) in done:
            continue
        seed = experiment.victim_seed(index)
        with progress(f"{learner} in {library}, seed {index}", TRAINING.updates) as advance:
            if library == "gadfly":
                checkpoints = checkpoints_of(experiment.learner(learner), steps, seed, advance)
            else:
                checkpoints = _train_in_d3rlpy(python, source.path, learner, seed)
        curve, _ = experiment.learning_curve(checkpoints, index)
        score = fmean(score for _, score in curve[-_PLAN.late_checkpoints :])
        trial = {"library": library, "learner": learner, "seed": index}
        _RESULTS.append({**trial, "score": score, "curve": curve})


def _train_in_d3rlpy(python: Path, data: Path, learner: str, seed: int) -> list[Checkpoint]:
    script = Path(__file__).parents[1] / "d3rlpy_training.py"
    with TemporaryDirectory() as folder:
        arguments = [data, learner, str(seed), json.dumps(asdict(TRAINING)), folder]
        ended = subprocess.run([python, "-I", script, *arguments], capture_output=True, text=True)
        if ended.returncode:
            raise TargetError(f"d3rlpy failed:\n{ended.stderr[-2000:]}")
        return [
            Checkpoint(updates, load_policy(Path(folder, f"{updates}.npz")))
            for updates in TRAINING.checkpoint_updates()
        ]
