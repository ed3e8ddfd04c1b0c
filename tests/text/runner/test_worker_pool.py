"""Workers change how long an audit takes, and nothing else."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import toy
from threadpoolctl import threadpool_info, threadpool_limits

from gadfly import TargetError, TextSettings, audit_text
from gadfly.text.attacks.base import Scored
from gadfly.text.attacks.greedy import Random
from gadfly.text.results import Example
from gadfly.text.runner import chunk, worker_pool
from gadfly.text.runner.chunk import Chunk, ChunkContext, share_out
from gadfly.text.runner.worker_pool import WorkerPool


class PatientPool(WorkerPool):
    """Waits for its workers, which a run this small would otherwise finish without."""

    def _hire(self):
        super()._hire()
        while len(self._idle) < len(self._processes):
            self._serve(timeout=None)


class LockedModel(toy.Model):
    """Cannot be pickled, and notes who calls it with what."""

    def __init__(self):
        super().__init__()
        self.lock, self.batches, self.threads = threading.Lock(), [], set()

    def __call__(self, texts):
        self.batches.append(texts)
        self.threads.add(threading.current_thread())
        return super().__call__(texts)


def test_results_and_the_models_batches_do_not_depend_on_the_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("gadfly.text.runner.runner.WorkerPool", PatientPool)
    monkeypatch.setattr(chunk, "SIDE_BY_SIDE", 5)
    sent_away = []
    guarded = worker_pool._guarded
    monkeypatch.setattr(
        worker_pool, "_guarded", lambda *call: sent_away.extend(call) or guarded(*call)
    )
    data = toy.write_csv(tmp_path / "texts.csv", toy.rows(60))
    models = {workers: LockedModel() for workers in (1, 2)}
    for workers, model in models.items():
        settings = TextSettings(workers=workers, learn_texts=0, budget=20, family_texts=4)
        audit_text(data, tmp_path / str(workers), settings, model=model)
        assert any(isinstance(item, Chunk) for item in sent_away) == (workers == 2)
        assert model.threads == {threading.current_thread()}
    for name in ("examples.jsonl", "summary.json", "run.json"):
        assert (tmp_path / "1" / name).read_text() == (tmp_path / "2" / name).read_text()
    assert sorted(models[1].batches) == sorted(models[2].batches)


class WindowsPipeEnd:
    """As on Windows, it has the methods of a `Connection` and is not one."""

    def __init__(self, end):
        self.end = end

    def __getattr__(self, name):
        return getattr(self.end, name)


def test_an_audit_runs_over_windows_pipes_and_its_workers_keep_off_the_gpu(tmp_path, monkeypatch):
    def windows_pipe():
        near, far = multiprocessing.Pipe()
        return WindowsPipeEnd(near), far

    environments = []

    class WatchedPool(PatientPool):
        def _hire(self):
            super()._hire()
            environments.extend(process.env for process in self._processes.values())

    monkeypatch.setattr(worker_pool, "Pipe", windows_pipe)
    monkeypatch.setattr("gadfly.text.runner.runner.WorkerPool", WatchedPool)
    monkeypatch.setattr(chunk, "SIDE_BY_SIDE", 5)
    data = toy.write_csv(tmp_path / "texts.csv", toy.rows(60))
    settings = TextSettings(attack=("greedy",), workers=2, budget=10, family_texts=0)
    audit = audit_text(data, tmp_path / "run", settings, model=toy.Model())
    assert audit.attacks["greedy"].attacked > 5
    assert [environment["JAX_PLATFORMS"] for environment in environments] == ["cpu"]


@pytest.mark.parametrize(("fault", "named"), [("exit", "worker died"), ("raise", "no such word")])
def test_a_workers_failure_is_named(fault, named):
    parent = os.getpid()

    class Faulty:
        def attack(self, case, rng):
            if os.getpid() != parent:
                if fault == "exit":
                    os._exit(1)
                raise KeyError("no such word")
            time.sleep(0.01)
            yield []

    context, taken = toy.context(workers=2), []
    shared = ChunkContext({"faulty": Faulty()}, context, context.oracle.ask_again)
    with (
        pytest.raises(TargetError, match=named),
        closing(PatientPool(shared, taken.append)) as hired,
    ):
        hired.run(Chunk("leading", [item], 1, frozenset()) for item in context.score(toy.rows(4)))
    assert not any(process.is_alive() for process in hired._processes.values())
    assert sum(isinstance(result, Example) for result in taken) < 4


def test_a_daemon_process_does_all_the_work_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    context, taken = toy.context(workers=2), []
    shared = ChunkContext(
        {"random": Random(toy.TRANSFORMATIONS)}, context, context.oracle.ask_again
    )
    with closing(WorkerPool(shared, taken.append)) as alone:
        alone.run(Chunk("leading", [item], 1, frozenset()) for item in context.score(toy.rows(4)))
    assert sum(isinstance(result, Example) for result in taken) == 4


KILLED_AUDIT = """
import os, signal, sys
import test_worker_pool, toy
from gadfly import TextSettings, audit_text
from gadfly.text.runner import chunk, runner

class KilledPool(test_worker_pool.PatientPool):
    def _answer(self, line, message, content):
        more = super()._answer(line, message, content)
        if message.name == "RESULT":
            print(self._processes[line].pid, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return more

runner.WorkerPool, chunk.SIDE_BY_SIDE = KilledPool, 5
audit_text(sys.argv[1], sys.argv[2], TextSettings(attack="random", workers=2), model=toy.Model())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_leaves_no_worker_and_resumes(tmp_path):
    data, here = toy.write_csv(tmp_path / "texts.csv", toy.rows(60)), Path(__file__).parent
    # The worker shares the pipe of standard output, so this returns only once it has ended too.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AUDIT, data, tmp_path / "killed"],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(map(str, (here, here.parents[1], *sys.path)))},
        capture_output=True,
        timeout=300,
    )
    assert killed.returncode == -signal.SIGKILL and killed.stdout, killed.stderr
    resumed, whole = (
        audit_text(data, tmp_path / name, TextSettings(attack="random"), model=toy.Model())
        for name in ("killed", "whole")
    )
    assert resumed.resumed_answers > 0
    assert (resumed.examples, resumed.queries_total) == (whole.examples, whole.queries_total)


def test_shares_hold_every_text_once_and_long_texts_get_smaller_ones():
    short, long = ([Scored(row, None) for row in toy.rows(600, words=n)] for n in (2, 20))
    long = [Scored(item.row._replace(text=item.row.text * 10), None) for item in long]
    for texts in (short, long, short[:1], []):
        assert sorted(item for share in share_out(texts) for item in share) == texts
    assert max(map(len, share_out(long))) < 100 < min(map(len, share_out(short)))


def test_only_the_model_keeps_its_threads(tmp_path):
    seen = {}

    def note(place):
        seen[place] = {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}

    def model(texts):
        note("model")
        return toy.Model()(texts)

    def progress(description, total):
        note("attack")
        return nullcontext(lambda steps: None)

    with threadpool_limits(2, "blas"):
        note("before")
        settings = TextSettings(attack="random", budget=1)
        audit_text([row[1:3] for row in toy.rows(4)], tmp_path, settings, progress, model=model)
        note("after")
    assert seen["attack"] <= {1} and seen["before"] == seen["model"] == seen["after"]
