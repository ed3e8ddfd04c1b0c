"""A result in brief. It heads each page, and is all of a Markdown or a notebook summary."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from gadfly.core.notices import Notice
from gadfly.report.first_screen import FirstScreen
from gadfly.report.formatting import Style, sentence_case, span
from gadfly.report.next_steps import NextStep

Tone = Literal["good", "bad", "unsure", ""]
SCAN_TONES: dict[str, Tone] = {"suspect": "bad", "inconclusive": "unsure", "clean": "good"}


class Verdict(Protocol):
    """The fields that the result of every audit has."""

    @property
    def verdict(self) -> Notice: ...

    @property
    def gates(self) -> Mapping[str, bool]: ...

    @property
    def warnings(self) -> list[Notice]: ...


@dataclass(frozen=True)
class Cell:
    value: str
    note: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.note})" if self.note else self.value


@dataclass(frozen=True)
class SynopsisTable:
    header: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    """Each row has a title, which stands in the first column, and its cells."""


@dataclass(frozen=True, kw_only=True)
class Synopsis:
    """Every string is plain text, which may have come from a user's file."""

    subject: str
    headline: str
    detail: str
    tone: Tone
    table: SynopsisTable
    warnings: Sequence[Notice]
    next_step: NextStep
    first_screen: FirstScreen | None = None
    gates: Mapping[str, bool] = field(default_factory=dict)
    """This says whether each gate that the user set is met, by its flag."""

    @property
    def verdict(self) -> str:
        return f"{self.headline}. {self.detail}".strip()


def audit_synopsis(
    summary: Verdict,
    *,
    subject: str,
    tone: Tone,
    table: SynopsisTable,
    next_step: NextStep,
    first_screen: FirstScreen,
) -> Synopsis:
    """Return a synopsis with the verdict, the gates and the warnings of a run's result."""
    verdict = summary.verdict
    headline, *rest = re.split(r"[.:] ", verdict, maxsplit=1)
    return Synopsis(
        subject=subject,
        headline=headline.removesuffix("."),
        detail=sentence_case("".join(rest)),
        tone=tone,
        table=table,
        warnings=[warning for warning in stated_warnings(summary) if warning not in verdict],
        next_step=next_step,
        first_screen=first_screen,
        gates=summary.gates,
    )


def estimate(value: float, interval: Sequence[float] | None, style: Style) -> Cell:
    return Cell(style(value), span(interval, style))


def stated_warnings(summary: Verdict) -> list[Notice]:
    """Return a result's warnings, after its doubts if it keeps those apart."""
    doubts = getattr(summary, "doubts", [])
    return list(dict.fromkeys([*doubts, *summary.warnings]))
