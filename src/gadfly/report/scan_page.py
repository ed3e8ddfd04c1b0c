"""What the report of a scan shows."""

from gadfly.report.charts import Chart, Line, linear_axis
from gadfly.report.formatting import count, percent
from gadfly.report.next_steps import after_scan
from gadfly.report.rendering import Context
from gadfly.report.runs import ScanRun
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, Tone
from gadfly.schema.rl_results import SuspectEpisode

_CHARTED_EPISODES = 6
_TONES: dict[str, Tone] = {"suspect": "bad", "inconclusive": "unsure", "clean": "good"}
_MEANINGS = {
    "clean": "No sign of tampering was found.",
    "suspect": "Some rewards seem to have been changed.",
    "inconclusive": "These rewards can be called neither clean nor changed.",
}


def scan_synopsis(run: ScanRun) -> Synopsis:
    summary, verdict = run.summary, run.summary.verdict
    flagged = [
        ("Rows", summary.flagged, summary.rows),
        ("Episodes", summary.flagged_episodes, summary.episodes),
    ]
    rows = [
        (name, [Cell(count(total)), Cell(count(hits), percent(hits / total))])
        for name, hits, total in flagged
    ]
    return Synopsis(
        subject=f"Reward scan · {summary.data}",
        headline=verdict.capitalize(),
        detail=" ".join([_MEANINGS[verdict], *summary.reasons]),
        tone=_TONES[verdict],
        table=SynopsisTable(["Unit", "Scanned", "Flagged"], rows),
        warnings=summary.warnings,
        next_step=after_scan(run),
    )


def scan_page(run: ScanRun) -> Context:
    episodes = run.summary.suspect_episodes[:_CHARTED_EPISODES]
    return {"charts": {episode.episode: _chart(episode) for episode in episodes}}


def _chart(episode: SuspectEpisode) -> Chart:
    steps, logged, expected = zip(*episode.steps, strict=True)
    return Chart(
        f"The logged and the expected rewards of episode {episode.episode}",
        linear_axis(steps, "Step", whole=True),
        linear_axis([*logged, *expected], "Reward"),
        [
            Line(list(zip(steps, logged, strict=True)), "attack", "logged", dotted=len(steps) == 1),
            Line(
                list(zip(steps, expected, strict=True)), "clean", "expected", dotted=len(steps) == 1
            ),
        ],
    )
