import gc
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pytest
from filelock import FileLock

from gadfly.errors import InputError, TargetError
from gadfly.runs.sharing import mapped
from gadfly.runs.workers import Workers


def ignore(steps):
    pass


@pytest.mark.parametrize("count", [0, 1, 2])
def test_jobs_get_the_shared_value_and_report_progress(count):
    def job_for(factor):
        return lambda shared, advance: advance(factor) or shared * factor

    steps = []
    with Workers(10, count) as workers:
        results = list(workers.run([job_for(factor) for factor in (1, 2, 3)], steps.append))
    assert (sorted(results), sorted(steps)) == ([10, 20, 30], [1, 2, 3])


def test_a_worker_is_another_process_of_one_thread_and_is_kept():
    def job(shared, advance):
        return os.getpid(), os.environ["PJRT_NPROC"]

    with Workers(None, 1) as workers:
        [first], [second] = workers.run([job], ignore), workers.run([job], ignore)
    assert first == second
    assert first[0] != os.getpid()
    assert first[1] == "1"


def test_a_small_first_batch_does_not_limit_later_ones(tmp_path):
    def meet(folder, advance):
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        return os.getpid()

    with Workers(tmp_path, 2) as workers:
        list(workers.run([lambda shared, advance: None], ignore))
        assert len(set(workers.run([meet, meet], ignore))) == 2


def test_a_jobs_error_arrives_as_it_is_after_the_work_before_it():
    def refuse(shared, advance):
        raise InputError("not like this")

    results = []
    with pytest.raises(InputError, match="not like this"), Workers(5, 1) as workers:
        results.extend(workers.run([lambda shared, advance: shared, refuse], ignore))
    assert results == [5]


def test_a_dead_worker_is_a_plain_error():
    with pytest.raises(TargetError, match="A worker died"), Workers(None, 1) as workers:
        list(workers.run([lambda shared, advance: os._exit(9)], ignore))


PARENT = """
import sys, time
from filelock import FileLock
from gadfly.runs.workers import Workers

def hold(path, advance):
    with FileLock(path):
        advance(1)
        time.sleep(120)

list(Workers(sys.argv[1], 1).run([hold], lambda steps: print(steps, flush=True)))
"""


def test_workers_end_when_their_parent_is_killed(tmp_path):
    lock = FileLock(tmp_path / "held")
    command = [sys.executable, "-c", PARENT, lock.lock_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert parent.stdout.readline().strip() == b"1"
        parent.kill()
    with lock.acquire(timeout=30):
        assert lock.is_locked


def test_a_large_array_is_shared_through_one_file_that_goes_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    whole = mapped(np.arange(2**21))
    with Workers([whole, whole[::-1]], 1) as workers:
        [ends] = workers.run([lambda arrays, advance: [int(a[-1]) for a in arrays]], print)
        assert ends == [2**21 - 1, 0]
        assert len(list(tmp_path.glob("gadfly-*"))) == 2
    del whole, workers
    gc.collect()
    assert not list(tmp_path.glob("gadfly-*"))
