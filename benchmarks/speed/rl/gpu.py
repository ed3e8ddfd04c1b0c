"""`python -m benchmarks.speed.rl.gpu`: the figures that need a machine with a GPU."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import App

from benchmarks.rl.sets import env_of
from benchmarks.speed.rl.contrast import SET
from benchmarks.speed.rl.updates import in_samples, shortest_gap
from gadfly import RlSettings, audit_rl
from gadfly.rl.datasets.source import open_logs
from gadfly.rl.learners.catalogue import make_learner
from gadfly.runs.files import JsonLines, write_json
from gadfly.runs.progress import Advance

app = App()
_UPDATES_A_SAMPLE = {"td3bc": 500, "iql": 500, "cql": 100}
_SAMPLES = 3


@app.command
def updates(
    data: Path,
    out: Path,
    learner: tuple[str, ...] = tuple(_UPDATES_A_SAMPLE),
    at_once: tuple[int, ...] = (1, 32),
) -> None:
    """Add to the lines of `out` the time of one training's update, at the published sizes."""
    from gadfly.rl.learners.loop import Lesson

    steps = open_logs(data).logs.transitions()
    for name in learner:
        count = _UPDATES_A_SAMPLE[name]
        training = in_samples(count, _SAMPLES)
        for size in at_once:
            lessons = [Lesson(steps.rewards, seed) for seed in range(size)]
            ends = [time.perf_counter() for _ in make_learner(name, training).train(steps, lessons)]
            seconds = shortest_gap(ends) / count / size
            JsonLines(out).append({"learner": name, "at_once": size, "ms": 1000 * seconds})


@app.command
def audit(data: Path, out: Path, *, workers: int = 8, updates: int | None = None) -> None:
    """Write to `out` the time and the scores of a quick audit. JAX_PLATFORMS=cpu hides the GPU."""
    stages: dict[str, float] = {}

    @contextmanager
    def timed(description: str, total: int) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda steps: None
        stages[description] = stages.get(description, 0) + time.perf_counter() - started
        print(f"{description}: {stages[description]:.0f} s", flush=True)

    settings = RlSettings(env=env_of(SET), seeds=3, curve=False, workers=workers, updates=updates)
    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        result = audit_rl(data, folder, settings, timed)
    figures = {
        "seconds": time.perf_counter() - started,
        "stages": stages,
        "finding": result.finding,
        "scores": {name: [c.score, *c.interval] for name, c in result.conditions.items()},
    }
    write_json(out, figures)


if __name__ == "__main__":
    app()
