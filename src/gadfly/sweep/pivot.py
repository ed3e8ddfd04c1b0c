"""Arrange a sweep's results in the rows and columns that its grid asks for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from gadfly.core.stats import Interval, sum_interval
from gadfly.errors import InputError
from gadfly.report.formatting import Style, listed
from gadfly.sweep.kinds import sweep_kind
from gadfly.sweep.layout import Layout, TableLayout
from gadfly.sweep.plans import Figure
from gadfly.sweep.results import SweepRow, SweepTable

_MEAN = "Mean"
Place = tuple[str, ...]
"""The values, as text, of the keys that place a result in a table."""


@dataclass(frozen=True)
class Entry:
    """One figure of a table. Its value is None until a seed has finished."""

    value: float | None = None
    interval: Interval | None = None
    published: float | None = None
    inconclusive: bool = False


@dataclass(frozen=True)
class Column:
    heading: str
    style: Style


@dataclass(frozen=True)
class PivotRow:
    labels: Place
    entries: list[Entry | None]
    """There is one for each column. It is None where the grid has no such cell."""
    sources: dict[str, SweepRow]
    """The results behind the entries, by the caption of their column. A mean has none."""


@dataclass(frozen=True)
class Pivot:
    title: str
    note: str
    keys: list[str]
    """The headings of the rows' labels."""
    columns: list[Column]
    rows: list[PivotRow]
    meanings: dict[str, str]
    """What its figures mean, by their headings."""


def pivots_of(table: SweepTable) -> list[Pivot]:
    """Return the grid's tables, or one for each kind of audit if it lays out none."""
    rows, layout = table.rows, table.layout
    for entry in layout.published:
        _check_published(entry, rows)
    if not layout.table:
        kinds = ([row for row in rows if row.half == half] for half in _halves(rows))
        return [_pivot(_usual_layout(of_kind, layout), of_kind, layout) for of_kind in kinds]
    pivots = []
    for number, wanted in enumerate(layout.table, start=1):
        try:
            pivots.append(_pivot(wanted, rows, layout))
        except InputError as error:
            raise InputError(f"[[table]] number {number}: {error}") from error
    return pivots


def _usual_layout(rows: list[SweepRow], layout: Layout) -> TableLayout:
    """Return a table with a row for each cell, the main figure, and any that is published."""
    main, *others = _figures(rows[0])
    published = [name for name in others if any(name in entry for entry in layout.published)]
    keys = ["attack"]
    for key in rows[0].cell:
        places = [_place(row, keys) for row in rows]
        if len({*zip(places, (_place(row, [key]) for row in rows), strict=True)}) > len({*places}):
            keys.append(key)
    return TableLayout(keys, [main, *published])


def _pivot(wanted: TableLayout, rows: list[SweepRow], layout: Layout) -> Pivot:
    keys = [*wanted.rows, *filter(None, [wanted.columns])]
    placed = _placed(_selected(wanted, rows, keys), keys)
    figures = _figures(next(iter(placed.values())))
    entries = {
        (place, name): _entry(row, name, layout)
        for place, row in placed.items()
        for name in wanted.figures
    }
    if wanted.against:
        entries = _differences(entries, keys, wanted.against)
    if wanted.mean_over:
        entries |= _means(entries, keys.index(wanted.mean_over))

    def captioned(texts: Iterable[str]) -> Place:
        return tuple(layout.captions.get(text, text) for text in texts)

    def heading_of(name: str) -> str:
        return layout.captions.get(name, figures[name].heading)

    def column(across: Place, name: str) -> Column:
        figure, named = figures[name], [heading_of(name)] if len(wanted.figures) > 1 else []
        heading = ", ".join([*captioned(across), *named]) or heading_of(name)
        return Column(heading, figure.change if wanted.against else figure.style)

    split = len(wanted.rows)
    columns = list(dict.fromkeys((place[split:], name) for place, name in entries))
    return Pivot(
        wanted.title,
        wanted.note,
        list(captioned(wanted.rows)),
        [column(*each) for each in columns],
        [
            PivotRow(
                captioned(down),
                [entries.get((down + across, name)) for across, name in columns],
                {
                    ", ".join(captioned(across)): placed[down + across]
                    for across, _ in columns
                    if down + across in placed
                },
            )
            for down in dict.fromkeys(place[:split] for place, _ in entries)
        ],
        {heading_of(n): figures[n].meaning for n in wanted.figures if figures[n].meaning},
    )


def _selected(wanted: TableLayout, rows: list[SweepRow], keys: list[str]) -> list[SweepRow]:
    """Return the results that a table shows, after checking the names that it uses."""
    for name in wanted.figures:
        _require_among(name, "figure", (name for row in rows for name in _figures(row)))
    rows = [row for row in rows if _figures(row).keys() >= set(wanted.figures)]
    if not rows:
        raise InputError("Its figures belong to different kinds of audit. Give each a table.")
    for key in (*keys, *wanted.where):
        _require_among(key, "key", (key for row in rows for key in row.cell))
    if wanted.mean_over and wanted.mean_over not in wanted.rows:
        raise InputError("`mean_over` must name one of `rows`.")
    if not wanted.against.keys() <= set(keys):
        raise InputError("`against` may name only the keys in `rows` and `columns`.")
    for key, allowed in wanted.where.items():
        values = allowed if isinstance(allowed, list) else [allowed]
        for value in values:
            _require_among(_text(value), f"`{key}`", (_text(row.cell[key]) for row in rows))
    rows = [row for row in rows if _matches(row, wanted.where)]
    if not rows:
        raise InputError("No cell of the grid has all the values in `where`.")
    return rows


def _placed(rows: list[SweepRow], keys: list[str]) -> dict[Place, SweepRow]:
    """Return the results by their place. Two in one place are refused, and never averaged."""
    placed: dict[Place, SweepRow] = {}
    for row in rows:
        if (other := placed.setdefault(_place(row, keys), row)) is not row:
            differing = [f"`{key}`" for key in row.cell if row.cell[key] != other.cell[key]]
            raise InputError(
                f"Two cells of the grid fall in one place, and differ in {listed(differing)}. "
                "Add such a key to `rows`, or choose its value in `where`."
            )
    return placed


def _entry(row: SweepRow, name: str, layout: Layout) -> Entry:
    stated = (
        float(entry[name])
        for entry in layout.published
        if name in entry and _is_published_for(row, entry)
    )
    measured = row.measures.get(name)
    value, interval = (measured.mean, measured.interval) if measured else (None, None)
    return Entry(value, interval, next(stated, None), bool(row.inconclusive))


Entries = dict[tuple[Place, str], Entry]
"""The entries of a table, by their place and the name of their figure."""


def _differences(entries: Entries, keys: list[str], against: Mapping[str, Any]) -> Entries:
    differences = {}
    for (place, name), entry in entries.items():
        other = tuple(_text(against.get(key, at)) for key, at in zip(keys, place, strict=True))
        if other != place and (other, name) in entries:
            differences[place, name] = _combined([(1, entry), (-1, entries[other, name])])
    if not differences:
        raise InputError("The table has no cell to set against those that `against` names.")
    return differences


def _means(entries: Entries, index: int) -> Entries:
    """Return the means over one key. A mean that would lack one of its values is left out."""
    groups: dict[tuple[Place, str], list[Entry]] = {}
    for (place, name), entry in entries.items():
        groups.setdefault(((*place[:index], _MEAN, *place[index + 1 :]), name), []).append(entry)
    count = len({place[index] for place, _ in entries})
    return {
        at: _combined([(1 / count, entry) for entry in group])
        for at, group in groups.items()
        if len(group) == count
    }


def _combined(terms: list[tuple[float, Entry]]) -> Entry:
    """Return the weighted sum of entries. It has each part only if all of them have it."""
    values = [w * entry.value for w, entry in terms if entry.value is not None]
    published = [w * entry.published for w, entry in terms if entry.published is not None]
    ends = [sorted(w * end for end in entry.interval) for w, entry in terms if entry.interval]
    total = Entry(
        value=sum(values) if len(values) == len(terms) else None,
        published=sum(published) if len(published) == len(terms) else None,
        inconclusive=any(entry.inconclusive for _, entry in terms),
    )
    if len(ends) < len(terms):
        return total
    parts = [(value, (low, high)) for value, (low, high) in zip(values, ends, strict=True)]
    return replace(total, interval=sum_interval(parts))


def _check_published(entry: Mapping[str, Any], rows: list[SweepRow]) -> None:
    known = [name for row in rows for name in (*row.cell, *_figures(row))]
    for name, value in entry.items():
        _require_among(name, "key or figure", known, " in `published`")
        if any(name in _figures(row) for row in rows) and type(value) not in (int, float):
            raise InputError(f"The published {name} is {value!r}. Give a number.")
    if not any(_is_published_for(row, entry) for row in rows):
        shown = ", ".join(f"{name} = {value!r}" for name, value in entry.items())
        raise InputError(f"No cell of the grid fits the published entry with {shown}.")


def _is_published_for(row: SweepRow, entry: Mapping[str, Any]) -> bool:
    """Return whether the entry's keys pick this result. A name that is also a figure is one."""
    keys = {name: value for name, value in entry.items() if name not in _figures(row)}
    return len(keys) < len(entry) and _matches(row, keys)


def _matches(row: SweepRow, wanted: Mapping[str, Any]) -> bool:
    return all(
        key in row.cell
        and _text(row.cell[key]) in map(_text, values if isinstance(values, list) else [values])
        for key, values in wanted.items()
    )


def _require_among(name: str, kind: str, known: Iterable[str], where: str = "") -> None:
    if name not in (choices := list(filter(None, dict.fromkeys(known)))):
        near = get_close_matches(name, choices, n=1)
        fix = f"Did you mean {near[0]!r}?" if near else f"It has {listed(choices)}."
        raise InputError(f"The grid has no {kind} {name!r}{where}. {fix}")


def _place(row: SweepRow, keys: Sequence[str]) -> Place:
    return tuple(_text(row.cell[key]) for key in keys)


def _text(value: Any) -> str:
    """Return a key's value as a table shows it. Values that are equal in TOML come out alike."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)


def _halves(rows: list[SweepRow]) -> list[str]:
    return list(dict.fromkeys(row.half for row in rows))


def _figures(row: SweepRow) -> Mapping[str, Figure]:
    return sweep_kind(row.half).figures
