"""`guided` and TextAttack's DeepWordBug on the same texts, through the same model code."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.pages import Table
from benchmarks.text.speed.timing import timed
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly.text.examples import read_examples

CELLS: dict[str, dict[str, Any]] = {
    "linear": {"max_texts": None, "learn_texts": None},
    "distilbert": {"max_texts": 50, "learn_texts": 1000},
}
_CORPUS = "rt_polarity"
_LIKE_DEEPWORDBUG: dict[str, Any] = {
    "attack": "guided",
    "family": ("typo", "wording"),
    "limits": "open",
    "language": "en",
    "family_texts": 0,
    "prune_texts": 0,
    "workers": 1,
}
_SOURCE = Path(__file__).parents[3] / "src"


def measure(workshop: Workshop, cell: str) -> Record:
    """TextAttack gets just the texts that gadfly attacked, and so skips none."""
    if workshop.textattack is None:
        sys.exit("Give --textattack the Python of an environment that has TextAttack.")
    data, model = workshop.corpus(_CORPUS), workshop.model(_CORPUS, cell)
    policy, out = (workshop.folder("speed", cell) / name for name in ("policy", "run"))

    def audit(folder: Path, **settings: Any) -> Record:
        shutil.rmtree(folder, ignore_errors=True)  # A resumed run would not time the whole audit.
        job = {"data": str(data), "model": model, "out": str(folder)}
        command = [sys.executable, "-m", "benchmarks.text.speed.gadfly_run"]
        return _timed_job(command, job | {"settings": _LIKE_DEEPWORDBUG | settings})

    # Learning gets a process of its own, since this one's memory would count in its children's.
    if not (policy / "summary.json").exists():
        audit(policy, max_texts=1, learn_texts=CELLS[cell]["learn_texts"])
    ours = audit(out, max_texts=CELLS[cell]["max_texts"], policy=str(policy))

    examples = list(read_examples(out))
    labels = sorted({example.label for example in examples})
    attacked = [example for example in examples if example.status != "skipped"]
    job = {
        "model": model,
        "texts": [example.original for example in attacked],
        "classes": [labels.index(example.label) for example in attacked],
    }
    command = [workshop.textattack, "-P", Path(__file__).with_name("textattack_run.py")]
    return {"gadfly": ours, "textattack": _timed_job(command, job, PYTHONPATH=str(_SOURCE))}


def _timed_job(command: list[str | Path], job: Record, **variables: str) -> Record:
    """The command gets the job as a JSON file, and prints figures of its own on its last line."""
    with TemporaryDirectory() as folder:
        job_file = Path(folder, "job.json")
        job_file.write_text(json.dumps(job), encoding="utf-8")
        output, figures = timed([*command, job_file], **variables)
    return figures | json.loads(output.splitlines()[-1])


def tables(results: Results) -> dict[str, Table]:
    return {"textattack": _table(results)}


def _table(results: Results) -> Table:
    yield [
        *("Model", "Tool", "Successes a CPU second", "Times TextAttack", "Fooled"),
        *("Queries a text", "Time in the model", "CPU seconds with start-up", "Peak MB"),
    ]
    for model, cell in results.items():
        ours, theirs = cell["gadfly"] | cell["gadfly"]["attacks"]["guided"], cell["textattack"]
        for tool, own in (("gadfly", ours), ("TextAttack", theirs)):
            yield [
                model,
                tool,
                f"{_rate(own):.3g}",
                f"{_rate(own) / _rate(theirs):.1f}",
                f"{own['succeeded'] / own['attacked']:.1%} of {own['attacked']:,}",
                f"{own['queries'] / own['attacked']:.1f}",
                f"{own['model_cpu_seconds'] / own['attack_cpu_seconds']:.0%}",
                f"{own['cpu_seconds']:.0f}",
                f"{own['peak_megabytes']:,.0f}",
            ]


def _rate(run: Record) -> float:
    return run["succeeded"] / run["attack_cpu_seconds"]
