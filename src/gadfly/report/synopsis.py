"""A result in brief. It heads each page, and is all of a Markdown or a notebook summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gadfly.report.evidence import Record
from gadfly.report.figures import Style, span
from gadfly.report.next_steps import NextStep

Tone = Literal["good", "bad", "unsure", ""]


@dataclass(frozen=True)
class Cell:
    value: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    """Each with its title, which stands in the first column."""


@dataclass(frozen=True, kw_only=True)
class Synopsis:
    """Every string is plain text, which may have come from a user's file."""

    subject: str
    verdict: str
    tone: Tone
    table: Table
    warnings: Sequence[str]
    next_step: NextStep
    passed: bool | None = None

    @property
    def headline(self) -> str:
        return self._parts[0].removesuffix(".")

    @property
    def detail(self) -> str:
        detail = "".join(self._parts[1:])
        return detail[:1].upper() + detail[1:]

    @property
    def _parts(self) -> list[str]:
        return re.split(r"[.:] ", self.verdict, maxsplit=1)


def estimate(value: float, interval: Sequence[float] | None, style: Style) -> Cell:
    return Cell(style(value), span(interval, style))


def caveats(summary: Record) -> list[str]:
    """A run's doubts and warnings, less those that its verdict already gives."""
    stated = dict.fromkeys([*summary.get("doubts", []), *summary["warnings"]])
    return [warning for warning in stated if warning not in summary["verdict"]]
