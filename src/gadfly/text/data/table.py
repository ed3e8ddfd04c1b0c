"""What every reader gives: rows of cells, as text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gadfly.io import limits

_MOST_RARE_FIELDS = 200
_LONGEST_PREFIX = 200


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    header: list[str] | None = None
    """None where the header, if there is one, is still among the rows."""
    separator: str | None = None
    """What a text may have been split at by mistake."""
    warnings: list[str] = field(default_factory=list)


def cell_text(value: Any) -> str:
    """A missing value is empty, and a whole number has no decimals."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return str(value)


def table_of_cells(rows: Iterable[Iterable[Any]], header: Sequence[Any] | None = None) -> Table:
    cells = [[cell_text(value) for value in row] for row in rows]
    return Table(cells, None if header is None else [cell_text(name) for name in header])


def table_of_records(records: Sequence[Mapping[Any, Any]]) -> Table:
    """Nested fields become columns such as `meta.label`."""
    flat = [dict(_flatten(record)) for record in records]
    counts = Counter(name for record in flat for name in record)
    names = list(counts)
    if len(names) > _MOST_RARE_FIELDS:
        # Records' own keys, as in a bag of words, would make a vast table of empty cells.
        names = [name for name in names if counts[name] >= len(flat) / 10]
    limits.require_count(len(names), limits.MOST_COLUMNS, "columns", "The data")
    return table_of_cells(([record.get(name) for name in names] for record in flat), names)


def _flatten(
    record: Mapping[Any, Any], prefix: str = "", depth: int = 1
) -> Iterable[tuple[str, Any]]:
    if depth > limits.DEEPEST_NESTING:
        raise RecursionError
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}."[:_LONGEST_PREFIX], depth + 1)
        else:
            yield f"{prefix}{name}", value
