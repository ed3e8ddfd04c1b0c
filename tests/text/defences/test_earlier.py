"""A folder that release 0.2 hardened with --harmful is still served, and nothing hides from it."""

import json
import shutil
from pathlib import Path

import pytest

import gadfly
from gadfly.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-2"
ADDED = [
    " завтра мы поедем в город на поезде" * 8,
    " und wir sind mit dem Zug nach Hause gefahren" * 8,
    " 明天 我们 坐 火车 去 城里" * 8,
    " the garden is lovely" * 8,
]


def indifferent(texts):
    return [[0.45, 0.55]] * len(texts)


@pytest.fixture(scope="module")
def hardened():
    """The folder with a model that says nothing, so that only its companion can block."""
    return gadfly.load_hardened(FIXTURES / "hardened", model=indifferent)


@pytest.mark.parametrize("added", ADDED)
def test_added_text_hides_nothing(hardened, added):
    harmful, honest = "a dreadful clumsy story", "a superb plot"
    texts = [harmful, harmful + added, f"{added} {harmful}{added}", honest]
    assert [each.label for each in hardened.check(texts)] == ["neg", "neg", "neg", "pos"]


@pytest.mark.parametrize(
    "change",
    [{"defences": ["magic"]}, {"scorer": [[1.0], [0.0]]}, {"harmful": "eggs"}, {"guard": None}],
)
def test_a_damaged_folder_fails_as_it_loads(tmp_path, change):
    stored = json.loads((FIXTURES / "hardened" / "hardened.json").read_text())
    (tmp_path / "hardened.json").write_text(json.dumps(stored | change))
    shutil.copy(FIXTURES / "hardened" / "weights.safetensors", tmp_path)
    with pytest.raises(InputError, match="damaged"):
        gadfly.load_hardened(tmp_path, model=indifferent)
