import sys

import pytest
import toy
from rl.support import write_aim_logs
from sweep.project import FILES


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder with texts, logs, a model, a simulator and learners."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name, code in FILES.items():
        (folder / name).write_text(code)
    toy.write_csv(folder / "reviews.csv", toy.rows(40, words=4))
    write_aim_logs(folder / "aim.npz")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    yield folder
    for name in FILES:
        sys.modules.pop(name.removesuffix(".py"), None)
