"""`python -m benchmarks.text.speed`: measure what is missing, and rewrite the docs' tables."""

from pathlib import Path
from typing import Literal, get_args

from cyclopts import App

from benchmarks import pages
from benchmarks.text.speed.tables import tables
from benchmarks.text.speed.trials import Trials
from benchmarks.text.workshop import Workshop
from gadfly.core.files import read_json, write_json

app = App()
TrialName = Literal["help", "linear", "distilbert", "scaling", "enron"]
_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")


@app.default
def run(
    *,
    data: Path,
    textattack: Path | None = None,
    trial: tuple[TrialName, ...] = get_args(TrialName),
    work: Path = Workshop.work,
    results: Path = _RESULTS,
) -> None:
    """The text audit's speed and memory.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz.
    textattack
        The Python of an environment that has TextAttack.
    trial
        What to measure. By default, everything.
    work
        For models, policies and run folders.
    results
        What is already in this folder is not measured again.
    """
    trials = Trials(Workshop(data=data, work=work), textattack)
    for name in trial:
        if not (results / f"{name}.json").exists():
            write_json(results / f"{name}.json", getattr(trials, name)())
            print(f"Finished {name}.")
    pages.fill(_PAGE, tables({path.stem: read_json(path) for path in results.glob("*.json")}))


app()
