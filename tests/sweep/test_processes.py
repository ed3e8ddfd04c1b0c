import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from sweep.project import RL, calls, write_grid

from gadfly import run_sweep
from gadfly.jobs.graph import Job, Task, run_jobs, with_needs
from gadfly.jobs.local_pool import LocalPool

# A test run in the background inherits a SIGINT that is ignored.
GADFLY = """
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from gadfly.cli.main import main; main()
"""


def test_a_dead_worker_costs_its_own_job_and_those_that_need_it(tmp_path):
    def copy(source, folder, data):
        return source.read_text() + data

    def job(name, work, *needs):
        return Job(name, Task(tmp_path / name, work), needs, data="!")

    first = job("first", lambda folder, data: os.environ["OMP_NUM_THREADS"])
    second = job("second", partial(copy, first.folder / "done.json"), first)
    dying = job("dying", lambda folder, data: os.kill(os.getpid(), signal.SIGKILL))
    orphan = job("orphan", lambda folder, data: 1, dying)
    with LocalPool(1) as pool:
        [failure] = run_jobs(with_needs([orphan, second]), pool, lambda steps: None)
    assert (failure.name, failure.reason[:15]) == ("dying", "Its worker died")
    assert second.result() == '"1"\n!'
    assert not orphan.is_done()


def test_few_workers_of_a_large_machine_take_the_jobs_for_its_gpu(tmp_path, monkeypatch):
    def work(folder, data):
        return os.getpid(), os.environ["JAX_PLATFORMS"]

    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    jobs = [Job(str(n), Task(tmp_path / str(n), work), gpu=n > 0) for n in range(6)]
    with LocalPool(None) as pool:
        assert not list(run_jobs(jobs, pool, lambda steps: None))
    (_, hidden), *others = (tuple(job.result()) for job in jobs)
    assert hidden == "cpu"
    assert [platform for _, platform in set(others)] == ["cuda"] * 4


def wait_for(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("It never happened.")


def is_alive(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_the_same_command_resumes(stop, status, project, tmp_path):
    grid, out = write_grid(project, rl=RL), tmp_path / "out"
    command = [sys.executable, "-c", GADFLY, "sweep", grid, "--out", out, "--workers", "1"]
    with subprocess.Popen(command, env=os.environ | {"HANG_AT": "2"}) as sweep:
        try:
            [hanging] = wait_for(lambda: [call for call in calls() if call.startswith("hanging")])
            sweep.send_signal(getattr(signal, stop))
            assert sweep.wait(120) == status
        finally:
            sweep.kill()
    wait_for(lambda: not is_alive(hanging.split(":")[1]))

    resumed = run_sweep(grid, out, workers=0)
    assert 1 <= resumed.trials.done < resumed.trials.total
    assert calls().count("fit") == 5 + 1
    assert resumed.rows == run_sweep(grid, tmp_path / "whole", workers=0).rows
