"""Jobs on this machine. Each process has a pool to itself, so that its death costs one job."""

import pickle
from concurrent.futures import BrokenExecutor, Future
from functools import partial

import loky

from gadfly.errors import TargetError
from gadfly.runs.jobs import Job, Task
from gadfly.runs.progress import Advance
from gadfly.runs.sharing import Parcel
from gadfly.runs.workers import Workers


class LocalPool:
    """A count of None means one process a core, and 0 this process."""

    def __init__(self, count: int | None) -> None:
        self._count = loky.cpu_count() if count is None else count
        self._idle: list[Workers[None]] = []
        self._busy: dict[Job, Workers[None] | None] = {}
        self._parcels: dict[int, Parcel] = {}

    def __enter__(self) -> "LocalPool":
        return self

    def __exit__(self, error_type: type | None, *details: object) -> None:
        for worker in filter(None, [*self._busy.values(), *self._idle]):
            worker.__exit__(error_type)
        self._parcels.clear()

    def has_room(self) -> bool:
        return len(self._busy) < max(self._count, 1)

    def start(self, job: Job) -> Future:
        if self._count == 0:
            self._busy[job] = None
            return _performed_here(job)
        if id(job.data) not in self._parcels:
            self._parcels[id(job.data)] = Parcel(job.data)
        errand = partial(_perform, job.task, self._parcels[id(job.data)].pickled)
        self._busy[job] = worker = self._idle.pop() if self._idle else Workers(None, 1)
        try:
            return worker.submit(errand)
        except BrokenExecutor:  # It died while idle, which is not this job's doing.
            worker.__exit__(BrokenExecutor)
            self._busy[job] = worker = Workers(None, 1)
            return worker.submit(errand)

    def finish(self, job: Job, future: Future) -> None:
        if worker := self._busy.pop(job):
            self._idle.append(worker)
        try:
            future.result()
        except BrokenExecutor as error:
            raise TargetError(
                "Its worker died, perhaps for lack of memory. Try fewer --workers."
            ) from error


def _perform(task: Task, data: bytes, shared: None, advance: Advance) -> None:
    task.perform(pickle.loads(data))


def _performed_here(job: Job) -> Future:
    future: Future = Future()
    try:
        job.task.perform(job.data)
        future.set_result(None)
    except Exception as error:
        future.set_exception(error)
    return future
