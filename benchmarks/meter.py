"""The time and memory of a command and all its processes. Linux only."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

_SECONDS_BETWEEN_SAMPLES = 0.1


def measure(
    command: Sequence[str | Path], megabytes: Callable[[str], float], **variables: str
) -> tuple[str, dict[str, float]]:
    """Its output and its figures. The wall time is good to a sample's length."""
    with TemporaryFile("w+") as output:
        started, peak, loads = time.perf_counter(), 0.0, []
        process = subprocess.Popen(command, stdout=output, env=os.environ | variables)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, sum(map(megabytes, _family(str(process.pid)))))
            loads.append(os.getloadavg()[0])
            time.sleep(_SECONDS_BETWEEN_SAMPLES)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return output.read(), {
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "wall_seconds": time.perf_counter() - started,
            "peak_megabytes": max(peak, usage.ru_maxrss / 1024),
            "load": sum(loads) / max(len(loads), 1),
        }


def resident_megabytes(process: str) -> float:
    with suppress(OSError):  # It has just ended.
        pages = int(Path("/proc", process, "statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return 0.0


def own_share_megabytes(process: str) -> float:
    """A page that several processes share counts once between them."""
    with suppress(OSError, IndexError):  # It has just ended.
        figures = Path("/proc", process, "smaps_rollup").read_text()
        return int(figures.split("Pss:")[1].split()[0]) / 1024
    return 0.0


def _family(process: str) -> Iterator[str]:
    yield process
    with suppress(OSError):
        for children in Path("/proc", process, "task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(child)
