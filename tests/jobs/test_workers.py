import errno
import gc
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from gadfly.errors import InputError, TargetError
from gadfly.jobs.shared_memory import mapped
from gadfly.jobs.workers import Workers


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
from gadfly.jobs.workers import Workers

def hold(path, advance):
    with FileLock(path):
        advance(1)
        time.sleep(120)

list(Workers(sys.argv[1], 1).run([hold], lambda steps: print(steps, flush=True)))
"""


@pytest.mark.parametrize("system", ["this one", "Windows"])
def test_workers_end_when_their_parent_is_killed(tmp_path, monkeypatch, system):
    if system == "Windows":  # There, an orphan goes on being told its dead parent's id.
        stand_in = "import os\nos.getppid = lambda first=os.getppid(): first\n"
        (tmp_path / "sitecustomize.py").write_text(stand_in)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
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


HOLDER = """
import sys
import numpy as np
from gadfly.jobs.shared_memory import mapped

array = mapped(np.arange(2**21))
print(array.base.filename, flush=True)
sys.stdin.read()
"""


def holder(temporary):
    """A process, in a group of its own, that maps an array until its input is closed."""
    return subprocess.Popen(
        [sys.executable, "-c", HOLDER],
        env=os.environ | {"TMPDIR": str(temporary)},
        text=True,
        start_new_session=True,
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )


def test_an_arrays_file_goes_when_its_process_is_killed(tmp_path):
    with holder(tmp_path) as killed:
        assert Path(killed.stdout.readline().strip()).exists()
        killed.kill()
        killed.stderr.read()  # It ends when loky's tracker has.
    assert not list(tmp_path.iterdir())


def test_the_next_run_deletes_what_a_killed_group_left_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (notes := tmp_path / "gadfly-array-notes").mkdir()
    with holder(tmp_path) as killed, holder(tmp_path) as living:
        left, used = (Path(process.stdout.readline().strip()) for process in (killed, living))
        os.killpg(killed.pid, signal.SIGKILL)
        killed.wait()
        assert left.exists()
        mapped(np.arange(2**21))
        assert set(tmp_path.iterdir()) == {notes, used.parent}
        assert np.load(used)[-1] == 2**21 - 1


MAPPED_FILES_STAY = """
import os
import numpy as np
from gadfly.jobs.shared_memory import mapped

def unlink(path, unlink=os.unlink, **where):
    if str(path).endswith(".npy") and is_mapped:
        raise PermissionError("The file is being used by another process")
    unlink(path, **where)

os.unlink, is_mapped = unlink, True
print(os.path.exists(mapped(np.arange(2**21)).base.filename))
is_mapped = False
"""


def test_a_file_that_windows_does_not_delete_while_mapped_goes_at_exit(tmp_path):
    command, env = [sys.executable, "-c", MAPPED_FILES_STAY], os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("True\n", "")
    assert not list(tmp_path.iterdir())


def test_without_room_for_its_file_an_array_stays_in_memory(tmp_path, monkeypatch):
    def save_half(path, array):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(np, "save", save_half)
    array = np.arange(2**21)
    assert mapped(array) is array
    assert not list(tmp_path.iterdir())


def test_one_worker_takes_the_jobs_for_the_gpu_and_the_others_do_not_see_it(monkeypatch):
    def job(shared, advance):
        return os.getpid(), os.environ["JAX_PLATFORMS"]

    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    with Workers(None, 2) as workers:
        trainers = set(workers.run([job] * 4, ignore, "one"))
        scorers = set(workers.run([job] * 4, ignore, "none"))
        assert set(workers.run([job], ignore, "one")) == trainers
    assert [platform for _, platform in trainers] == ["cuda"]
    assert {platform for _, platform in scorers} == {"cpu"}
