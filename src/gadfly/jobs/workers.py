"""Jobs on local processes of one thread each, so that results do not depend on their number."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from typing import Any, Generic, Literal, TypeVar

import loky

from gadfly.errors import TargetError
from gadfly.jobs.progress import Advance
from gadfly.jobs.shared_memory import Payload

Shared = TypeVar("Shared")
Result = TypeVar("Result")
Gpu = Literal["each", "one", "none"]
"""Which workers may open a GPU. With "one", the jobs take turns on a worker of their own."""

ONE_THREAD = {
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
# JAX otherwise takes memory on a GPU as soon as it computes anything, however small.
NO_GPU = {"JAX_PLATFORMS": "cpu"}
# Where psutil is installed, loky would take 300 MB of compiled code for a leak, and start again.
_KEEP_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
WORKER_DIED = (
    "A worker died, perhaps for lack of memory. "
    "Repeat the command to resume, with fewer --workers if it happens again."
)
_in_worker: dict[str, Any] = {}


class Workers(Generic[Shared]):
    """`shared` goes to each worker once. A count of None means one a core, and 0 this process.

    loky starts them afresh, as JAX needs, and without running the caller's script again.
    """

    def __init__(self, shared: Shared, count: int | None) -> None:
        self._shared = shared
        self._count = loky.cpu_count() if count is None else count
        self._pools: dict[Gpu, tuple[loky.ProcessPoolExecutor, int]] = {}
        self._payload: Payload | None = None
        self._steps, self._step_sender = Pipe(duplex=False)
        # Nothing is sent on this pipe. It breaks when this process ends, on every system.
        self._parent_alive, self._held_open = Pipe(duplex=False)

    def __enter__(self) -> "Workers[Shared]":
        return self

    def __exit__(self, error_type: type | None, *details: object) -> None:
        for pool, _ in self._pools.values():
            pool.shutdown(kill_workers=error_type is not None)
        self._payload = None
        for end in (self._steps, self._step_sender, self._parent_alive, self._held_open):
            end.close()

    def run(
        self,
        jobs: Sequence[Callable[[Shared, Advance], Result]],
        advance: Advance,
        gpu: Gpu = "each",
    ) -> Iterator[Result]:
        """Start the jobs in order, and yield their results as they finish."""
        if self._count == 0 or not jobs:
            yield from (job(self._shared, advance) for job in jobs)
            return
        pool = self._pool_of(1 if gpu == "one" else min(self._count, len(jobs)), gpu)
        try:
            waiting = {pool.submit(_run_job, job) for job in jobs}
            while waiting:
                finished, waiting = wait(waiting, timeout=0.2, return_when=FIRST_COMPLETED)
                while self._steps.poll():
                    advance(self._steps.recv())
                # Successes first, so that a failure beside them does not lose them.
                for future in sorted(finished, key=lambda future: future.exception() is not None):
                    yield future.result()
        except BrokenExecutor as error:
            raise TargetError(WORKER_DIED) from error

    def submit(self, job: Callable[[Shared, Advance], Result], gpu: Gpu) -> "Future[Result]":
        """For callers that schedule by themselves. Its progress is not read."""
        return self._pool_of(self._count, gpu).submit(_run_job, job)

    def _pool_of(self, size: int, gpu: Gpu) -> loky.ProcessPoolExecutor:
        """Workers are kept between batches, unless a larger batch can use more of them."""
        pool, present = self._pools.get(gpu, (None, 0))
        if size > present:
            if pool:
                pool.shutdown()
            self._payload = self._payload or Payload(self._shared)
            arguments = (self._payload.pickled, self._step_sender, self._parent_alive)
            env = ONE_THREAD | NO_GPU if gpu == "none" else ONE_THREAD
            pool = loky.ProcessPoolExecutor(
                size, initializer=_start_worker, initargs=arguments, env=_KEEP_WORKERS | env
            )
            self._pools[gpu] = pool, size
        return pool


@cache
def jax_has_gpu() -> bool:
    """A worker is asked, since the process that asks holds on to the GPU until it ends."""
    # JAX reaches a GPU or a TPU only through a plug-in, which can be looked for without JAX.
    if not any(find_spec(name) for name in ("jax_plugins", "libtpu")):
        return False
    with Workers(None, 0 if current_process().daemon else 1) as workers:
        return any(workers.run([_on_accelerator], lambda steps: None))


def torch_has_gpu() -> bool:
    """Only once a user's model or learner has imported PyTorch."""
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_available()


def _on_accelerator(shared: None, advance: Advance) -> bool:
    import jax

    return jax.default_backend() != "cpu"


def _start_worker(shared: bytes, step_sender: Connection, parent_alive: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all.
    threading.Thread(target=_exit_with, args=(parent_alive,), daemon=True).start()
    _in_worker.update(shared=pickle.loads(shared), advance=step_sender.send)


def _exit_with(parent_alive: Connection) -> None:
    with suppress(EOFError, OSError):
        parent_alive.recv_bytes()
    os._exit(1)


def _run_job(job: Callable[[Any, Advance], Result]) -> Result:
    return job(_in_worker["shared"], _in_worker["advance"])
