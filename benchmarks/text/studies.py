"""The command that each page shares: measure what its results lack, and rewrite its tables."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Protocol

import cyclopts

from benchmarks import pages
from benchmarks.text.workshop import Workshop
from gadfly.core.files import read_json, write_json

Record = dict[str, Any]
Results = dict[str, Record]
"""The record of each cell, by the cell's name."""


class Study(Protocol):
    """A module that answers one question. Its results are in `results/MODULE.json`."""

    __name__: str
    CELLS: Collection[str]
    """The names of the measurements, each of which is usually a row or a column of a table."""

    def measure(self, workshop: Workshop, cell: str) -> Record: ...

    def tables(self, results: Results) -> dict[str, pages.Table]: ...


def run(folder: Path, *studies: Study) -> None:
    def command(
        *, workshop: Annotated[Workshop | None, cyclopts.Parameter(name="*")] = None, only: str = ""
    ) -> None:
        """Measure what the results lack, and rewrite the tables. Delete a result to measure anew.

        Parameters
        ----------
        only
            Measure only the cells whose full name, such as "padding: sms_spam, linear", holds this.
        """
        for study in studies:
            name = study.__name__.rpartition(".")[2]
            path = folder / "results" / f"{name}.json"
            results = read_json(path) if path.exists() else {}
            for cell in study.CELLS:
                if workshop and cell not in results and only in f"{name}: {cell}":
                    started = _cpu_minutes()
                    results[cell] = study.measure(workshop, cell)
                    write_json(path, results)
                    print(f"{name}: {cell} took {_cpu_minutes() - started:.1f} CPU minutes.")
            if in_order := {cell: results[cell] for cell in study.CELLS if cell in results}:
                pages.fill(folder / "README.md", study.tables(in_order))

    cyclopts.run(command)


def share(some: int, total: int) -> str:
    return f"{some:,} of {total:,} ({some / total:.1%})"


def _cpu_minutes() -> float:
    return sum(os.times()[:4]) / 60
