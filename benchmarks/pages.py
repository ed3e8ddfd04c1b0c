"""Put tables into the benchmarks' pages, between their marks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

Table = Iterator[list[str]]
"""The header, then the rows."""


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    padded = [[*row, *[""] * (len(header) - len(row))] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *padded))


def fill(page: Path, tables: dict[str, Table]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, table in tables.items():
        header, *rows = table
        old = re.search(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", text)
        if old is None:
            raise ValueError(f"{page} has no mark for the table {name}")
        text = text[: old.start()] + markdown(header, rows) + "\n" + text[old.end() :]
    page.write_text(text, encoding="utf-8")
