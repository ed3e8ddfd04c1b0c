"""One update at the published sizes: gadfly, d3rlpy, and the matrix products alone."""

import json
import subprocess
import time
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from gadfly.rl.data.source import open_logs
from gadfly.rl.learners.registry import make_learner
from gadfly.rl.presets import Training

_PUBLISHED = Training()
_UPDATES_A_SAMPLE = {"td3bc": 50, "iql": 50, "cql": 2}
_SAMPLES = 12


def measure(data: Path, d3rlpy: Path) -> dict[str, dict[str, float]]:
    """CPU milliseconds. Each is the best of its samples, which other work can only slow down."""
    steps, figures = open_logs(data).logs.transitions(), {}
    sizes = steps.observations.shape[1], steps.actions.shape[1]
    for name, updates in _UPDATES_A_SAMPLE.items():
        training = in_samples(updates, _SAMPLES)
        moments = [time.process_time() for _ in make_learner(name, training).checkpoints(steps, 0)]
        figures[name] = {
            "gadfly": 1000 * shortest_gap(moments) / updates,
            "d3rlpy": 1000
            * shortest_gap(_moments_in_d3rlpy(d3rlpy, data, name, training))
            / updates,
            "limit": 1000 * operations(name, *sizes) / _operations_a_second(),
        }
    return figures


def in_samples(updates: int, samples: int) -> Training:
    """The published training, with one stretch more than is timed: the first one compiles."""
    return replace(_PUBLISHED, updates=updates * (samples + 1), checkpoints=samples + 1)


def operations(name: str, state: int, action: int) -> float:
    """In the matrix products that one update cannot do without."""
    width, depth = _PUBLISHED.width, 3 if name == "cql" else 2

    def costs(inputs: int, outputs: int) -> tuple[int, int]:
        """For one row: to evaluate a network, and to train it, which needs no input gradient."""
        forward = 2 * (inputs * width + (depth - 1) * width * width + width * outputs)
        return forward, 3 * forward - 2 * inputs * width

    critic, train_critic = costs(state + action, 1)
    actor, train_actor = costs(state, 2 * action if name == "cql" else action)
    value, train_value = costs(state, 1)
    proposals = 3 * _PUBLISHED.cql_samples
    critics = 2 * critic + 2 * train_critic
    row = {
        "td3bc": critics + actor + (train_actor + 2 * critic) / 2,
        "iql": critics + value + train_value + train_actor,
        "cql": critics + 2 * proposals * train_critic + actor + train_actor + 4 * critic,
    }
    return row[name] * _PUBLISHED.batch_size


def _operations_a_second() -> float:
    """NumPy's BLAS on square matrices that are large enough to reach its peak."""
    matrix = np.ones((1024, 1024), np.float32)
    moments = [(matrix @ matrix, time.process_time())[1] for _ in range(40)]
    return 2 * len(matrix) ** 3 / shortest_gap(moments)


def _moments_in_d3rlpy(python: Path, data: Path, name: str, training: Training) -> list[float]:
    script = Path(__file__).parents[1] / "d3rlpy_training.py"
    command = [python, "-I", script, data, name, "0", json.dumps(asdict(training))]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def shortest_gap(moments: list[float]) -> float:
    return min(later - earlier for earlier, later in pairwise(moments))
