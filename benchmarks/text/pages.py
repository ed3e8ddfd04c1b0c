"""Put tables into the docs, between their marks."""

import re
from collections.abc import Iterator
from pathlib import Path

Table = Iterator[list[str]]
"""The header, then the rows."""


def fill(page: Path, tables: dict[str, Table]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, table in tables.items():
        header, *rows = table
        lines = [f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows)]
        old = re.search(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", text)
        if old is None:
            raise ValueError(f"{page} has no mark for the table {name}")
        text = text[: old.start()] + "".join(lines) + text[old.end() :]
    page.write_text(text, encoding="utf-8")
