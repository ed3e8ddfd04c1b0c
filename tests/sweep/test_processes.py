import os
import signal
import subprocess
import sys
import time

import pytest
from sweep.project import RL, calls, write_grid

from gadfly import run_sweep

# A test run in the background inherits a SIGINT that is ignored.
GADFLY = """
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from gadfly.cli.main import main; main()
"""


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
