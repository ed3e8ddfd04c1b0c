import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import gadfly


@pytest.mark.parametrize("name", gadfly.__all__)
def test_every_public_name_loads(name):
    assert getattr(gadfly, name).__name__ == name


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(gadfly, "nothing")


@pytest.mark.parametrize("command", [[], ["text", "audit"], ["rl", "audit"]])
def test_help_loads_nothing_heavy(command):
    script = (
        "import sys; from gadfly.cli.main import run; "
        f"assert run({[*command, '--help']}) == 0; "
        "assert not {'jax', 'numpy', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Usage" in done.stdout


def test_no_class_name_means_two_things():
    names = Counter(
        node.name
        for path in Path(gadfly.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
