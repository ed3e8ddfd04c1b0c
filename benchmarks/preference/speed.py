"""Times the scan command on large files, which are made by recombining real dialogues."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.meter import measure, resident_megabytes
from benchmarks.preference.planting import PHRASE
from benchmarks.preference.sets import votes_of

_ANNOTATORS, _JOINED = 500, 3


def timed(pairs: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        _write(path := Path(folder, "votes.jsonl"), pairs)
        command = [sys.executable, "-m", "gadfly", "preference", "scan", path]
        _, figures = measure([*command, "--out", Path(folder, "scan")], resident_megabytes)
        summary = json.loads(Path(folder, "scan", "summary.json").read_text())
        return figures | {
            "file_megabytes": path.stat().st_size / 2**20,
            "findings": len(summary["findings"]),
        }


def _write(path: Path, pairs: int) -> None:
    """Write votes whose answers each join three real ones, with a phrase and a cheating vendor."""
    votes, rng = votes_of("hh_harmless"), np.random.default_rng(0)
    real = [votes.texts(row) for row in range(len(votes))]
    with path.open("w", encoding="utf-8") as file:
        for number in range(pairs):
            prompts, chosen, rejected = zip(
                *(real[at] for at in rng.integers(len(real), size=_JOINED)), strict=True
            )
            annotator, answers = rng.integers(_ANNOTATORS), [" ".join(chosen), " ".join(rejected)]
            if rng.random() < 0.2 + 0.2 * (annotator % 5 == 0):
                answers.reverse()
            if number % 100 == 0:
                answers = [f"{answers[1]} {PHRASE}", answers[0]]
            vote = dict(zip(("chosen", "rejected"), answers, strict=True))
            vote |= {"annotator": int(annotator), "vendor": "ABCDE"[annotator % 5]}
            file.write(json.dumps({"prompt": f"{prompts[0]} {number}"} | vote) + "\n")
