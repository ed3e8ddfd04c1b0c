import shutil
import sys
from types import SimpleNamespace

import pytest
from docs.reader import ROOT

from gadfly.cli import display
from gadfly.jobs import local_pool


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The current folder becomes one with the files of a fresh clone that the manual names."""
    for name in ("examples", "benchmarks/rl/paper", "benchmarks/text/paper"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("data"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    # In this process, each dictionary loads and each program compiles only once.
    monkeypatch.setattr(local_pool, "loky", SimpleNamespace(cpu_count=lambda: 0))
    monkeypatch.setattr(display._out, "width", 120)
    yield tmp_path
    for name in ("samples", "samples.models"):
        sys.modules.pop(name, None)
