import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# These start their work as they are imported, or need another environment.
SCRIPTS = ("__main__", "__init__", "gadfly_run", "textattack_run", "gpu")


def test_the_benchmarks_import_what_the_package_has():
    for library in ("torch", "transformers", "d3rlpy"):
        pytest.importorskip(library)
    paths = [p.relative_to(ROOT) for p in ROOT.glob("benchmarks/**/*.py") if p.stem not in SCRIPTS]
    modules = [".".join(path.with_suffix("").parts) for path in paths]
    assert len(modules) > 20
    command = [sys.executable, "-c", f"import {', '.join(modules)}"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
