"""Show a sweep's tables as plain cells, in Markdown and on a page, from `table.json` alone."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from gadfly.report.charts import Chart, Line, linear_axis
from gadfly.report.formatting import MISSING, Style, counted, span
from gadfly.report.markdown import inline, markdown_table
from gadfly.report.pages import page_path, summary_path
from gadfly.report.rendering import Template, write_text
from gadfly.sweep.pivot import Entry, Pivot, PivotRow, pivots_of
from gadfly.sweep.results import SweepTable, read_table

_PAGE = Template("gadfly.sweep", "sweep.html")
_COLOURS = 6
_DOUBT = "A question mark means that an audit behind it is inconclusive. Its report says why."


@dataclass(frozen=True)
class ShownEntry:
    """An entry in words. A part that it lacks is empty."""

    value: str
    interval: str = ""
    published: str = ""

    @property
    def parts(self) -> list[str]:
        brackets = (
            self.interval and f"({self.interval})",
            self.published and f"[{self.published}]",
        )
        return [self.value, *filter(None, brackets)]


@dataclass(frozen=True)
class ShownTable:
    title: str
    note: str
    keys: list[str]
    headings: list[str]
    rows: list[tuple[tuple[str, ...], list[ShownEntry]]]
    """Each row has a label under each key, and an entry under each heading."""
    curves: list[tuple[str, Chart]]

    def cells(self, between: str) -> list[list[str]]:
        """Return the rows as plain text, with `between` between the parts of an entry."""
        return [[*labels, *(between.join(e.parts) for e in row)] for labels, row in self.rows]


@dataclass(frozen=True)
class ShownSweep:
    title: str
    note: str
    tables: list[ShownTable]
    legend: str
    """This explains the brackets of entries that are written as plain text."""
    doubt: str
    """This explains the question mark, if an entry has one."""
    meanings: dict[str, str]
    """What the tables' figures mean, by their headings."""


def shown_sweep(table: SweepTable) -> ShownSweep:
    pivots = pivots_of(table)
    entries = [entry for pivot in pivots for row in pivot.rows for entry in row.entries if entry]
    legend = {
        "Each figure is a mean over the seeds.": True,
        "Its 95% interval is in (round brackets).": any(entry.interval for entry in entries),
        "The published figure is in [square brackets].": bool(table.layout.published),
    }
    return ShownSweep(
        table.layout.title,
        table.layout.note,
        list(map(_shown, pivots)),
        " ".join(sentence for sentence, applies in legend.items() if applies),
        _DOUBT if any(entry.inconclusive for entry in entries) else "",
        {heading: meaning for pivot in pivots for heading, meaning in pivot.meanings.items()},
    )


def write_sweep_report(folder: Path, *, texts: bool = True) -> Path:
    """Write a sweep's page and its Markdown, and return the page's path. Neither quotes a text."""
    sweep, path = shown_sweep(read_table(folder)), page_path(folder, texts)
    write_text(path, _PAGE.render({"sweep": sweep}))
    write_text(summary_path(folder, texts), _as_markdown(sweep))
    return path


def _as_markdown(sweep: ShownSweep) -> str:
    blocks = [sweep.title and f"# {inline(sweep.title)}", inline(sweep.note)]
    blocks += [sweep.legend, sweep.doubt]
    for table in sweep.tables:
        blocks += [table.title and f"## {inline(table.title)}", inline(table.note)]
        header = [*table.keys, *table.headings]
        blocks.append(markdown_table(header, table.cells(" "), labels=len(table.keys)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _shown(pivot: Pivot) -> ShownTable:
    def entries(row: PivotRow) -> list[ShownEntry]:
        pairs = zip(row.entries, pivot.columns, strict=True)
        return [*(_shown_entry(entry, column.style) for entry, column in pairs), _seeds(row)]

    headings = [*(column.heading for column in pivot.columns), "Seeds"]
    rows = [(row.labels, entries(row)) for row in pivot.rows]
    return ShownTable(pivot.title, pivot.note, pivot.keys, headings, rows, _curves(pivot))


def _shown_entry(entry: Entry | None, style: Style) -> ShownEntry:
    if entry is None:
        return ShownEntry("")
    return ShownEntry(
        (MISSING if entry.value is None else style(entry.value)) + " ?" * entry.inconclusive,
        span(entry.interval, style) if entry.interval else "",
        "" if entry.published is None else style(entry.published),
    )


def _seeds(row: PivotRow) -> ShownEntry:
    """Say how many seeds each entry of a row rests on, and how many trials are still to run."""
    done = sorted({source.seeds for source in row.sources.values()})
    missing = sum(source.missing for source in row.sources.values())
    seeds = " to ".join(map(str, done[:1] + done[1:][-1:]))
    return ShownEntry(seeds, f"{counted(missing, 'trial')} to run" if missing else "")


def _curves(pivot: Pivot) -> list[tuple[str, Chart]]:
    """Chart the learning curves: one chart for each row, or one in all if a row has one curve."""
    panels: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for row in pivot.rows:
        label = ", ".join(filter(None, row.labels))
        for column, source in row.sources.items():
            if len(source.curve) > 1:
                panels.setdefault(label if column else "", {})[column or label] = source.curve
    names = list(dict.fromkeys(chain.from_iterable(panels.values())))
    return [(title, _chart(title, curves, names)) for title, curves in panels.items()]


def _chart(title: str, curves: dict[str, list[tuple[int, float]]], names: list[str]) -> Chart:
    updates, scores = zip(*chain.from_iterable(curves.values()), strict=True)
    lines = [
        Line(curve, f"series-{names.index(name) % _COLOURS}", name)
        for name, curve in curves.items()
    ]
    x, y = linear_axis([0, *updates], "Updates"), linear_axis(scores, "Score")
    return Chart(f"The mean score during training. {title}", x, y, lines)
