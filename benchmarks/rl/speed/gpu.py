"""`python -m benchmarks.rl.speed.gpu`: the figures that need a machine with an NVIDIA GPU.

Each command adds to the JSON file `out`, under `device`. JAX_PLATFORMS=cpu hides the GPU.
"""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from cyclopts import App

from benchmarks.rl.sets import WALKER, env_of
from benchmarks.rl.speed.updates import in_samples, shortest_gap
from gadfly import RlSettings, audit_rl
from gadfly.core.files import read_json, write_json
from gadfly.jobs.progress import Advance
from gadfly.rl.data.source import open_logs
from gadfly.rl.learners.registry import make_learner

Device = Literal["cpu", "gpu"]
app = App()
_UPDATES_A_SAMPLE = {
    "cpu": {"td3bc": 50, "iql": 50, "cql": 2},
    "gpu": {"td3bc": 500, "iql": 500, "cql": 100},
}
_AT_ONCE = {"cpu": (1,), "gpu": (1, 32)}
_SAMPLES = 5


@app.command
def updates(device: Device, data: Path, out: Path) -> None:
    """Updates a second at the published sizes, added up over the trainings that run together."""
    from gadfly.rl.learners.loop import TrainingInput, on_accelerator

    assert on_accelerator() == (device == "gpu")
    steps, figures = open_logs(data).logs.transitions(), dict[str, dict[int, float]]()
    for name, count in _UPDATES_A_SAMPLE[device].items():
        learner = make_learner(name, in_samples(count, _SAMPLES))
        for size in _AT_ONCE[device]:
            inputs = [TrainingInput(steps.rewards, seed) for seed in range(size)]
            ends = [time.perf_counter() for _ in learner.train(steps, inputs)]
            figures.setdefault(name, {})[size] = round(count * size / shortest_gap(ends), 1)
            print(name, figures[name], flush=True)
    _add(out, device, figures)


@app.command
def audit(device: Device, data: Path, out: Path, *, workers: int | None = None) -> None:
    """The time, the use of the GPU and the scores of a quick audit with three seeds."""
    stages: dict[str, float] = {}

    @contextmanager
    def timed(description: str, total: int) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda steps: None
        stages[description] = round(stages.get(description, 0) + time.perf_counter() - started, 1)
        print(f"{description}: {stages[description]:.0f} s", flush=True)

    settings = RlSettings(env=env_of(WALKER), seeds=3, curve=False, workers=workers)
    started = time.perf_counter()
    with TemporaryDirectory() as folder, gpu_use() as peaks:
        result = audit_rl(data, folder, settings, timed)
    figures = {
        "seconds": round(time.perf_counter() - started, 1),
        "stages": stages,
        **peaks,
        "finding": result.finding,
        "scores": {name: [c.score, *c.interval] for name, c in result.conditions.items()},
    }
    _add(out, device, figures)


@contextmanager
def gpu_use() -> Iterator[dict[str, int]]:
    """The most processes with a CUDA context, and the most memory that they held together."""
    peaks, ended = {"gpu_processes": 0, "gpu_megabytes": 0}, threading.Event()

    def ask(query: str) -> list[bytes]:
        command = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
        return subprocess.check_output(command).splitlines()

    def watch() -> None:
        while not ended.wait(1):
            processes, held = len(ask("compute-apps=pid")), sum(map(int, ask("gpu=memory.used")))
            peaks["gpu_processes"] = max(peaks["gpu_processes"], processes)
            peaks["gpu_megabytes"] = max(peaks["gpu_megabytes"], held)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        ended.set()
        watcher.join()


def _add(out: Path, device: Device, figures: dict) -> None:
    write_json(out, (read_json(out) if out.exists() else {}) | {device: figures})


if __name__ == "__main__":
    app()
