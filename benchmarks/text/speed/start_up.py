"""How long the command takes to answer at all."""

from statistics import median

from benchmarks.pages import Table
from benchmarks.text.speed.timing import GADFLY, timed
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop

CELLS = ("--help", "text audit --help")
_RUNS = 9


def measure(workshop: Workshop, cell: str) -> Record:
    """The first run writes Python's bytecode, as `pip install` does, and is not counted."""
    runs = [timed([GADFLY, *cell.split()], PYTHONDONTWRITEBYTECODE="")[1] for _ in range(1 + _RUNS)]
    return {"cpu_seconds": median(run["cpu_seconds"] for run in runs[1:])}


def tables(results: Results) -> dict[str, Table]:
    return {"start-up": _table(results)}


def _table(results: Results) -> Table:
    yield ["Command", "CPU seconds"]
    for words, cell in results.items():
        yield [f"`gadfly {words}`", f"{cell['cpu_seconds']:.2f}"]
