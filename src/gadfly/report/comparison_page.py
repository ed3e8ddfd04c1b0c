"""What a comparison opens with."""

from collections.abc import Sequence

from gadfly.report.differences import Contrast, Difference, Side
from gadfly.report.figures import listed, number, percent, points, sentence_case, signed
from gadfly.report.next_steps import NextStep, after_rl, after_text, like_for_like
from gadfly.report.synopsis import Cell, Synopsis, Table, Tone, estimate, stated_warnings

_GRAVEST_FIRST: tuple[Tone, ...] = ("unsure", "bad", "", "good")


def comparison_synopsis(contrasts: Sequence[Contrast]) -> Synopsis:
    first = contrasts[0].first
    sides = [first, *(contrast.later for contrast in contrasts)]
    lead, *rest = sorted(contrasts, key=lambda contrast: _GRAVEST_FIRST.index(contrast.tone))
    audits = "text audits" if first.run.kind == "text" else "reward audits"
    return Synopsis(
        subject=f"Comparison of {audits} · {listed([side.name for side in sides])}",
        headline=lead.claim,
        detail=" ".join([lead.grounds, *map(_in_brief, rest)]),
        tone=lead.tone,
        table=_table(contrasts),
        warnings=[
            *(warning for c in contrasts for warning in [*c.mismatches.values(), *c.notes]),
            *_warnings_of_the_runs(sides),
        ],
        next_step=_next_step(lead),
    )


def _in_brief(contrast: Contrast) -> str:
    if contrast.tone == "unsure":
        return f"The comparison with {contrast.later.name} supports no claim."
    return f"{contrast.claim}."


def _table(contrasts: Sequence[Contrast]) -> Table:
    """Each later run has its own pairs, and so its own figure for the first run."""
    first = contrasts[0].first
    is_text, many = first.run.kind == "text", len(contrasts) > 1
    level, change = (percent, points) if is_text else (number, signed)

    def cells(each: Difference) -> list[Cell]:
        moved = estimate(each.change, each.interval, change)
        return [Cell(level(each.before)), Cell(level(each.after)), moved]

    rows = [
        (f"{each.run}: {each.measure}" if many else each.measure, cells(each))
        for contrast in contrasts
        for each in (contrast.differences[:2] if many else contrast.differences)
    ]
    unit = "Accuracy" if is_text else first.run.summary["score_unit"]
    later = "That run" if many else contrasts[0].later.name
    header = [sentence_case(unit), first.name, later, "Change in points" if is_text else "Change"]
    return Table(header, rows)


def _warnings_of_the_runs(sides: Sequence[Side]) -> list[str]:
    holders: dict[str, list[str]] = {}
    for side in sides:
        for warning in stated_warnings(side.run.summary):
            holders.setdefault(warning, []).append(side.name)
    return [
        warning if len(names) == len(sides) else f"In {listed(names)}: {warning}"
        for warning, names in holders.items()
    ]


def _next_step(contrast: Contrast) -> NextStep:
    first, later = contrast.first.run, contrast.later.run
    if not contrast.comparable:
        return like_for_like(first, later)
    after = after_text if first.kind == "text" else after_rl
    return after(first if first.summary["inconclusive"] else later)
