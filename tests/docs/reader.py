"""Follow a page of the manual as its reader does, and compare each output with the page's."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from gadfly.cli.main import run
from gadfly.rl import settings
from gadfly.rl.presets import PRESETS

ROOT = Path(__file__).parents[2]


def blocks_of(page):
    return re.findall(r"```(sh|python|csv|toml|output)\n(.*?)```", page.read_text(), re.DOTALL)


def follow(page, capsys):
    """Run the page's blocks in order, in the current folder."""
    printed = ""
    for language, code in blocks_of(page):
        if "pendulum" in code.lower() and language != "output":
            # Networks take minutes to learn, so these train briefly and print other results.
            with brief_trainings():
                run_block(language, code, capsys)
            printed = None
        elif language != "output":
            printed = run_block(language, code, capsys)
        elif printed is not None:
            for excerpt in re.split(r"^\.\.\.$", code, flags=re.MULTILINE):
                assert wording_of(excerpt) in wording_of(printed)


def brief_trainings():
    size = replace(PRESETS["quick"].victim, updates=20, width=8, checkpoints=1)
    return patch.object(settings._SizeSettings, "resized", lambda self, training: size)


def run_block(language, code, capsys):
    if language == "sh":
        return "".join(run_line(line, capsys) for line in code.replace("\\\n", "").splitlines())
    if language == "python":
        exec(code, {})
    else:
        # A TOML block opens with a comment that names its file.
        Path("steps.csv" if language == "csv" else code.split()[1]).write_text(code)
    return capsys.readouterr().out


def wording_of(output):
    """Return the output without its figures and layout, which differ between machines."""
    return " ".join(re.sub(r"[-+−]?\d[\d,.]*%?|─", " ", output).split())


def run_line(line, capsys):
    """Check that the exit status is the one that the command prints, and return what it prints."""
    program, *words = shlex.split(line)
    if program != "gadfly":
        return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
    status, printed = run(words), capsys.readouterr().out
    assert status == ("is not met" in printed), line
    assert printed.strip(), line
    if "--out" in words and "--dry-run" not in words:
        out = Path(words[words.index("--out") + 1])
        assert any(out.iterdir()) if out.is_dir() else out.stat().st_size, line
    return printed
