"""Each learner beside d3rlpy's: the same data, settings and updates, scored in the same way."""

import json
import subprocess
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.rl.results import Journal, Results
from benchmarks.rl.sets import env_of
from gadfly.core.files import JsonLines
from gadfly.errors import TargetError
from gadfly.jobs.progress import Progress
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.learners.store import checkpoints_of
from gadfly.rl.presets import PRESETS

SET = "hopper-medium-replay"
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
_FILE = "peer.jsonl"


def scores(results: Results, library: str, learner: str) -> list[float] | None:
    """One for each seed, or None while one is missing."""
    records = JsonLines(results.folder / _FILE)
    found = [r["score"] for r in records if (r["library"], r["learner"]) == (library, learner)]
    return found if len(found) == _PLAN.seeds else None


def compare(results: Results, data: Path | str, python: Path, progress: Progress) -> None:
    source = open_logs(data, progress)
    simulator, _ = match_simulator(source, env_of(SET), "auto")
    experiment, steps = (
        Experiment(source.logs, _PLAN, 0, Path(), simulator),
        source.logs.transitions(),
    )
    journal = Journal(results.folder / _FILE, steps.digest())
    done = {(record["learner"], record["library"], record["seed"]) for record in journal}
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
        journal.append({**trial, "score": score, "curve": curve})


def _train_in_d3rlpy(python: Path, data: Path, learner: str, seed: int) -> list[Checkpoint]:
    script = Path(__file__).with_name("d3rlpy_training.py")
    with TemporaryDirectory() as folder:
        arguments = [data, learner, str(seed), json.dumps(asdict(TRAINING)), folder]
        ended = subprocess.run([python, "-I", script, *arguments], capture_output=True, text=True)
        if ended.returncode:
            raise TargetError(f"d3rlpy failed:\n{ended.stderr[-2000:]}")
        return [
            Checkpoint(updates, load_policy(Path(folder, f"{updates}.npz")))
            for updates in TRAINING.checkpoint_updates()
        ]
