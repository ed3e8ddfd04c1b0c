"""A user's files and grids. The code notes its calls in the file that $CALLS names."""

import json
import os
from pathlib import Path

from rl.support import TOY

NOTES = """
import os

def note(event):
    with open(os.environ["CALLS"], "a") as file:
        file.write(event + "\\n")
    with open(os.environ["CALLS"]) as file:
        return file.read().split().count(event)
"""
MODEL = """
import json, pathlib, re
import numpy as np
from user_notes import note

def predict(texts):
    note("predict")
    weights = json.loads(pathlib.Path(__file__).with_name("weights.json").read_text())
    odds = np.array([sum(weights.get(w, 0) for w in re.findall(r"\\w+", t)) for t in texts])
    return np.column_stack([1 / (1 + np.exp(odds)), 1 / (1 + np.exp(-odds))])
"""
LEARNERS = """
import os, signal, time
import numpy as np
from user_notes import note

def fit(steps, seed):
    count = note("fit")
    if count == int(os.environ.get("DIE_AT", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
    if count == int(os.environ.get("HANG_AT", 0)):
        note(f"hanging:{os.getpid()}")
        time.sleep(600)
    rows = np.random.default_rng(seed).permutation(len(steps))[:500]
    best = rows[np.argsort(-steps.rewards[rows], kind="stable")[:100]]
    slope = np.linalg.lstsq(steps.observations[best], steps.actions[best])[0]
    return lambda observations: observations @ slope

def picky(steps, seed):
    note("picky")
    if not steps.rewards.any() and "MENDED" not in os.environ:
        raise ValueError("no reward at all")
    return fit(steps, seed)
"""
WEIGHTS = {"superb": 3, "lovely": 3, "charming": 3, "dreadful": -3, "boring": -3, "clumsy": -3}
FILES = {
    "user_notes.py": NOTES,
    "user_model.py": MODEL,
    "user_learners.py": LEARNERS,
    "user_simulator.py": TOY.read_text(),
    "weights.json": json.dumps(WEIGHTS | {"decent": 1, "slow": -1}),
}
RL = {
    "data": "aim.npz",
    "env": "user_simulator.py:aim",
    "learner": "user_learners.py:fit",
    "attack": "mirror",
    "updates": 500,
    "width": 16,
    "seeds": 1,
    "protocol": "paper",
}
TEXT = {
    "data": "reviews.csv",
    "model": "user_model.py:predict",
    "include": "weights.json",
    "attack": "random",
    "budget": 5,
    "max_texts": 6,
}


def write_grid(folder, **tables):
    """A key whose value is None is left out."""
    lines = []
    for half, own in tables.items():
        for table in own if isinstance(own, list) else [own]:
            lines.append(f"[[{half}]]")
            lines += [f"{k} = {json.dumps(v)}" for k, v in table.items() if v is not None]
    (folder / "grid.toml").write_text("\n".join(lines))
    return folder / "grid.toml"


def calls():
    path = Path(os.environ["CALLS"])
    return path.read_text().split() if path.exists() else []


def row_of(sweep, **cell):
    [row] = [row for row in sweep.rows if cell.items() <= row.cell.items()]
    return row
