"""What a kind of run supplies, so that the reports can show it without knowing it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.core.run_folder import RunRecord
from gadfly.report.differences import RunPair, Side
from gadfly.report.formatting import Style
from gadfly.report.next_steps import NextStep
from gadfly.report.rendering import Context, Template
from gadfly.report.runs import Run
from gadfly.report.synopsis import Synopsis


@dataclass(frozen=True, kw_only=True)
class Comparer:
    """How two runs of one kind are set against each other."""

    subject: str
    """What the runs are called, in the plural."""
    compare: Callable[[Side, Side], RunPair]
    template: Template
    """It defines the macros `comparison(pair)`, `facts(run)` and `terms(run)`."""
    measure: Callable[[Any], str]
    """This returns the name of the figure that a run is compared by."""
    paired_by: str
    """The heading of the column that counts the pairs."""
    level: Style
    change: Style
    change_heading: str
    next_step: Callable[[Any], NextStep]
    """This returns the step that is advised after a run."""
    like_for_like: Callable[[Any, Any], NextStep]
    """This returns the audit that would make a first and a later run comparable."""
    compare_on: Callable[[str], Callable[[Side, Side], RunPair]] | None = None
    """If such audits have several attackers, this returns a `compare` that goes by one of them."""


@dataclass(frozen=True, kw_only=True)
class RunKind:
    """One kind of run folder, such as a text audit or a scan."""

    name: str
    """This is the `kind` that such a run has in its `run.json`."""
    read: Callable[[Path, RunRecord], Run]
    """This reads a finished run, given its folder and its record."""
    synopsis: Callable[[Any], Synopsis]
    page: Callable[[Any], Context]
    """This returns what the template needs beyond `run`, `summary` and `synopsis`."""
    template: Template
    comparer: Comparer | None = None
    verdict_gate: str | None = None
    """This is the flag of a gate that only a good verdict meets, which a run does not record."""
    audits: tuple[str, ...] = ()
    """The subfolders that hold audits of their own, which can be compared in its place."""
