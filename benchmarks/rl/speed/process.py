"""The CPU time and the peak memory of some Python code, in a process of its own. Linux only."""

import re
import subprocess
import sys
from pathlib import Path

_MEASURED = """
import sys, time
{setup}
started = time.process_time()
{work}
print("seconds:", time.process_time() - started, open("/proc/self/status").read())
"""


def measure_code(setup: str, work: str, *paths: Path) -> tuple[str, dict[str, float]]:
    """Return the output and the figures of `work`, which finds the paths in `sys.argv`."""
    command = [sys.executable, "-c", _MEASURED.format(setup=setup, work=work), *paths]
    said = subprocess.check_output(command, text=True)
    seconds, peak = (re.findall(rf"{key}:\s+([\d.]+)", said)[-1] for key in ("seconds", "VmHWM"))
    return said, {"cpu_seconds": round(float(seconds), 1), "peak_megabytes": int(peak) // 1024}
