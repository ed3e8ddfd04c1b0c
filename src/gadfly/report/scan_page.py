"""What the report of a scan shows."""

from gadfly.report.charts import Chart, Line, linear_axis
from gadfly.report.evidence import Record, Run
from gadfly.report.next_steps import after_scan

_CHARTED_EPISODES = 6
_MEANINGS = {
    "clean": "No sign of tampering was found.",
    "suspect": "Some rewards seem to have been changed.",
    "inconclusive": "These rewards can be called neither clean nor changed.",
}


def scan_page(run: Run) -> Record:
    verdict, reasons = run.summary["verdict"], run.summary["reasons"]
    episodes = run.summary["suspect_episodes"][:_CHARTED_EPISODES]
    return {
        "headline": verdict.capitalize(),
        "detail": " ".join([_MEANINGS[verdict], *reasons]),
        "next_step": after_scan(run),
        "charts": {episode["episode"]: _chart(episode) for episode in episodes},
    }


def _chart(episode: Record) -> Chart:
    steps, logged, expected = zip(*episode["steps"], strict=True)
    return Chart(
        f"The logged and the expected rewards of episode {episode['episode']}",
        linear_axis(steps, "Step", whole=True),
        linear_axis([*logged, *expected], "Reward"),
        [
            Line(list(zip(steps, logged, strict=True)), "attack", "logged", dotted=len(steps) == 1),
            Line(
                list(zip(steps, expected, strict=True)), "clean", "expected", dotted=len(steps) == 1
            ),
        ],
    )
