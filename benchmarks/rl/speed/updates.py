"""One update at the published sizes: in gadfly and in d3rlpy."""

import json
import subprocess
import time
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path

from gadfly.rl.data.source import open_logs
from gadfly.rl.learners.registry import make_learner
from gadfly.rl.presets import Training

_PUBLISHED = Training()
_UPDATES_A_SAMPLE = {"td3bc": 50, "iql": 50, "cql": 2}
_SAMPLES = 12


def measure(data: Path, d3rlpy: Path) -> dict[str, dict[str, float]]:
    """Return CPU milliseconds, as the best of the samples, which other work can only slow down."""
    steps, figures = open_logs(data).logs.transitions(), {}
    for name, updates in _UPDATES_A_SAMPLE.items():
        training = in_samples(updates, _SAMPLES)
        moments = [time.process_time() for _ in make_learner(name, training).checkpoints(steps, 0)]
        figures[name] = {
            "gadfly": 1000 * shortest_gap(moments) / updates,
            "d3rlpy": 1000
            * shortest_gap(_moments_in_d3rlpy(d3rlpy, data, name, training))
            / updates,
        }
    return figures


def in_samples(updates: int, samples: int) -> Training:
    """The published training, with one stretch more than is timed: the first one compiles."""
    return replace(_PUBLISHED, updates=updates * (samples + 1), checkpoints=samples + 1)


def _moments_in_d3rlpy(python: Path, data: Path, name: str, training: Training) -> list[float]:
    script = Path(__file__).parents[1] / "d3rlpy_training.py"
    command = [python, "-I", script, data, name, "0", json.dumps(asdict(training))]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def shortest_gap(moments: list[float]) -> float:
    return min(later - earlier for earlier, later in pairwise(moments))
