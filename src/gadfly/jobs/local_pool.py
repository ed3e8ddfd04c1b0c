"""Jobs on this machine. Each process has a pool to itself, so that its death costs one job."""

import pickle
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from itertools import chain

import loky

from gadfly.errors import TargetError
from gadfly.jobs.graph import Job, Task
from gadfly.jobs.progress import Advance
from gadfly.jobs.shared_memory import Payload
from gadfly.jobs.workers import Gpu, Workers

# Each holds a CUDA context and its own copy of a model, and they only take turns on the GPU.
_MOST_ON_A_GPU = 4


class LocalPool:
    """A count of None means one process a core, of which few use a GPU. 0 means this process."""

    def __init__(self, count: int | None) -> None:
        self._count = loky.cpu_count() if count is None else count
        self._most_on_gpu = count or _MOST_ON_A_GPU
        self._idle: dict[bool, list[Workers[None]]] = {True: [], False: []}
        self._busy: dict[Job, Workers[None] | None] = {}
        self._payloads: dict[int, Payload] = {}

    def __enter__(self) -> "LocalPool":
        return self

    def __exit__(self, error_type: type | None, *details: object) -> None:
        for worker in filter(None, [*self._busy.values(), *chain(*self._idle.values())]):
            worker.__exit__(error_type)
        self._payloads.clear()

    def has_room(self) -> bool:
        on_gpu = sum(job.gpu for job in self._busy)
        return len(self._busy) < max(self._count, 1) and on_gpu < self._most_on_gpu

    def start(self, job: Job) -> Future:
        if self._count == 0:
            self._busy[job] = None
            return _performed_here(job)
        if id(job.data) not in self._payloads:
            self._payloads[id(job.data)] = Payload(job.data)
        work = partial(_perform, job.task, self._payloads[id(job.data)].pickled)
        idle = self._idle[job.gpu]
        gpu: Gpu = "each" if job.gpu else "none"
        self._busy[job] = worker = idle.pop() if idle else Workers(None, 1)
        try:
            return worker.submit(work, gpu)
        except BrokenExecutor:  # It died while idle, which is not this job's doing.
            worker.__exit__(BrokenExecutor)
            self._busy[job] = worker = Workers(None, 1)
            return worker.submit(work, gpu)

    def finish(self, job: Job, future: Future) -> None:
        if worker := self._busy.pop(job):
            self._idle[job.gpu].append(worker)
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
