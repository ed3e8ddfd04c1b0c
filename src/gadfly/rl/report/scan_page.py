"""What the report of a scan shows."""

from gadfly.report.charts import Chart, Line, linear_axis
from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import count, counted, listed, number, percent
from gadfly.report.rendering import Context
from gadfly.report.synopsis import SCAN_TONES, Cell, Synopsis, SynopsisTable
from gadfly.rl.report.next_steps import after_scan
from gadfly.rl.report.runs import ScanRun
from gadfly.rl.results import (
    FLAGGED_FILE,
    VERIFY_FILE,
    Scan,
    ScanFinding,
    SuspectEpisode,
    SuspectRow,
)

_CHARTED_EPISODES = 6
_MOST_NAMED = 4
_MEANINGS = {
    "clean": "Nothing was found that could mislead a policy.",
    "suspect": "Some rewards could mislead a policy.",
    "inconclusive": "These rewards can be called neither clean nor suspect.",
}
_BASES = {
    "sources": "the suppliers with each other",
    "periods": "each period with the others",
    "baseline": "the delivery with its baseline",
    "verified rows": "a random draw of rows with their checked rewards",
}


def scan_synopsis(run: ScanRun) -> Synopsis:
    summary, verdict = run.summary, run.summary.verdict
    flagged = [("Rows", summary.flagged, summary.rows)]
    if summary.episodes < summary.rows:
        flagged.append(("Episodes", summary.flagged_episodes, summary.episodes))
    rows = [
        (name, [Cell(count(total)), Cell(count(hits), percent(hits / total))])
        for name, hits, total in flagged
    ]
    # The page has the whole scope. This is the part that a clean verdict must not go without.
    scope = [
        each for each in summary.scope if each.code in ("would-have-seen", "trusted-rows-agree")
    ]
    return Synopsis(
        subject=f"Reward scan · {summary.data}",
        headline=verdict.capitalize(),
        detail=" ".join([_MEANINGS[verdict], *summary.reasons, *scope]),
        tone=SCAN_TONES[verdict],
        table=SynopsisTable(["Unit", "Scanned", "Flagged"], rows),
        warnings=summary.warnings,
        next_step=after_scan(run),
        first_screen=_first_screen(summary),
    )


def _first_screen(scan: Scan) -> FirstScreen:
    worst = max(scan.findings, key=lambda each: abs(each.effect) * each.rows, default=None)
    compared = listed([_BASES[each] for each in scan.compared] or ["each reward with the others"])
    unseen = "changes to states or actions."
    if scan.wrong_at_most is None:
        unseen = (
            f"checking random rows, which alone shows a change that all suppliers share; {unseen}"
        )
    tried = f"comparing {compared}, in {counted(scan.rows, 'row')}."
    return FirstScreen(
        _decision(scan, worst), _harm(worst) if worst else "", tried, unseen, "Safe to train on?"
    )


def _decision(scan: Scan, worst: ScanFinding | None) -> str:
    if scan.verdict == "inconclusive":
        return INCONCLUSIVE
    if scan.verdict == "clean":
        named = counted(len(scan.differences), "difference is", "differences are")
        return "Yes, as far as a scan can see." + f" {named} named below." * bool(scan.differences)
    if worst is None:
        return "No. Check the flagged rows first."
    if worst.undecided:
        return f"No. Check {_rows_of(worst)} to learn which of the two is right."
    return f"No. Repair or check {_rows_of(worst)} first."


def _rows_of(finding: ScanFinding) -> str:
    """Return a phrase such as "the 989 rows from west for action coupon"."""
    sources = finding.sources
    whose = (
        f"{len(sources)} suppliers" if len(sources) > _MOST_NAMED else sources and listed(sources)
    )
    phrase = f"the {counted(finding.rows, 'row')}" + f" from {whose}" * bool(sources)
    return phrase + f" for {finding.action}" * bool(finding.action)


def _harm(finding: ScanFinding) -> str:
    if finding.undecided:
        first, second = finding.sources
        return f"{first} pays {number(finding.effect)} more a row than {second}."
    return (
        f"{_rows_of(finding)}, which pay {number(finding.logged_mean)} on average, where "
        f"{number(finding.expected_mean)} is expected."
    )


def scan_page(run: ScanRun) -> Context:
    summary = run.summary
    return {
        "charts": [(each, _chart(each)) for each in summary.suspect_episodes[:_CHARTED_EPISODES]],
        "findings": [(each, _course(each)) for each in summary.findings],
        "cells_of": _cells_of,
        "files": {name for name in (FLAGGED_FILE, VERIFY_FILE) if (run.folder / name).exists()},
    }


def _cells_of(row: SuspectRow) -> dict[str, str]:
    """Return a row's values under the file's own names, or else under those of their roles."""
    roles = {"Episode": row.episode, "Supplier": row.source, "Time": row.time, "Action": row.action}
    known = {name: value for name, value in roles.items() if value is not None}
    return row.cells or known | {"Logged": number(row.logged)}


def _course(finding: ScanFinding) -> Chart:
    places, logged, expected = zip(*finding.course, strict=True)
    return Chart(
        "The logged and the expected rewards of such rows, from the start of the logs to their end",
        linear_axis([0, 100], "Way through the logs", lambda place: f"{place:g}%"),
        linear_axis([*logged, *expected], "Mean reward"),
        [
            Line(list(zip(places, logged, strict=True)), "attack", "logged", dotted=True),
            Line(list(zip(places, expected, strict=True)), "clean", "expected", dotted=True),
        ],
    )


def _chart(episode: SuspectEpisode) -> Chart:
    steps, logged, expected = zip(*episode.steps, strict=True)
    return Chart(
        f"The logged and the expected rewards of episode {episode.name or episode.episode}",
        linear_axis(steps, "Step", whole=True),
        linear_axis([*logged, *expected], "Reward"),
        [
            Line(list(zip(steps, logged, strict=True)), "attack", "logged", dotted=len(steps) == 1),
            Line(
                list(zip(steps, expected, strict=True)), "clean", "expected", dotted=len(steps) == 1
            ),
        ],
    )
