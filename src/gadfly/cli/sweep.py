"""The command `gadfly sweep`, and what it prints."""

from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.cli import display
from gadfly.cli.flags import with_flags
from gadfly.errors import TargetError

if TYPE_CHECKING:
    from gadfly.sweep.results import Sweep, SweepTable

_MOST_ROWS = 40
_MOST_FAILURES = 10


@with_flags
def sweep(
    grid: Path,
    /,
    *,
    out: Path,
    workers: int | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> None:
    """Run a grid of audits, and show their results as tables.

    Parameters
    ----------
    grid
        A TOML file with a text table, an rl table, or several of each. Their keys are `data` and
        the audit's flags. Where a key has a list of values, each value is tried. The file may also
        say how to lay out the results, and hold published figures to show beside them.
    out
        The folder for the results. Whatever it already holds is not computed again.
    workers
        How many processes work, with one thread each. The default is one for each core. With 0, no
        further process is started.
    ray
        The address of a Ray cluster to run on, in place of this machine. The cluster needs no
        shared disk.
    dry_run
        Only check the grid, count what is done and what is left, and estimate the cost.
    """
    from gadfly.sweep.results import SweepTable
    from gadfly.sweep.run import run_sweep

    with display.progress_bars() as progress:
        result = run_sweep(grid, out, progress, workers=workers, ray=ray, dry_run=dry_run)
    display.warn(result.warnings)
    show_tables(SweepTable(result.rows, result.layout))
    if dry_run:
        _show_outlook(result)
    else:
        _show_ending(result)


def show_tables(table: "SweepTable") -> None:
    from gadfly.sweep.report import shown_sweep

    sweep = shown_sweep(table)
    _say_heading(sweep.title, sweep.note)
    for shown in sweep.tables:
        _say_heading(shown.title, shown.note)
        header, cells = [*shown.keys, *shown.headings], shown.cells(" ")
        if not display.fits_in_width(header, cells):
            cells = shown.cells("\n")
        display.say_wide_table(header, cells[:_MOST_ROWS], labels=len(shown.keys))
        if len(cells) > _MOST_ROWS:
            display.say(f"The report has {len(cells) - _MOST_ROWS:,} more rows.")
    display.say(f"{sweep.legend} {sweep.doubt}".strip())


def _say_heading(title: str, note: str) -> None:
    if title:
        display.say(title, style="bold")
    if note:
        display.say(note)


def _show_outlook(result: "Sweep") -> None:
    counts = {
        "Trials": result.trials,
        "Attackers' policies": result.policies,
        "Text models": result.models,
    }
    for name, count in counts.items():
        if count.total:
            display.say(f"{name}: {count.total:,}, of which {count.done:,} are done.")
    hours = result.cpu_hours
    cost = f"{hours:,.0f} CPU hours" if hours >= 2 else f"{60 * hours:.1f} CPU minutes"
    queries = f", if the text attacks use all their {result.queries:,} queries"
    display.say(f"The rest costs roughly {cost}{queries if result.queries else ''}.")


def _show_ending(result: "Sweep") -> None:
    if done := result.trials.done:
        display.say(f"Earlier runs had done {done:,} of the {result.trials.total:,} trials.")
    display.say(f"Table: {result.folder / 'table.csv'}")
    display.say(f"Report: {result.folder / 'report.html'}")
    if failures := result.failures:
        for failure in failures[:_MOST_FAILURES]:
            display.say_error(f"{failure.name}: {failure.reason}")
        raise TargetError(
            f"{len(failures):,} of the jobs failed, and {result.folder / 'sweep.json'} names them. "
            "All else is saved: the same command runs only what is missing."
        ) from failures[0].error
