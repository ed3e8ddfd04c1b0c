"""What the report of a hardening shows."""

from gadfly.report.differences import Side
from gadfly.report.formatting import MISSING, counted, number, percent, signed, span
from gadfly.report.next_steps import after_hardening
from gadfly.report.rendering import Context
from gadfly.report.runs import HardeningRun
from gadfly.report.successes import choose_examples
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, audit_synopsis, estimate
from gadfly.report.text_comparison import compare_text_audits
from gadfly.schema.text_results import Hardening
from gadfly.stats import Interval

_STILL_FOOLING = 6


def harden_synopsis(run: HardeningRun) -> Synopsis:
    return audit_synopsis(
        run.summary,
        subject=f"Hardening · {run.summary.model}",
        tone="unsure" if run.summary.inconclusive else "",
        table=_before_and_after(run.summary),
        next_step=after_hardening(run),
    )


def harden_page(run: HardeningRun) -> Context:
    audit, wins = run.after.summary, run.after.successes()
    return {
        "pair": compare_text_audits(Side("before", run.before), Side("after", run.after)),
        "audit": audit,
        "successes": len(wins),
        "examples": choose_examples(wins, audit.worst_attack, _STILL_FOOLING),
    }


def _before_and_after(summary: Hardening) -> SynopsisTable:
    both = summary.before, summary.after
    clean = [_share(s.clean_accuracy, s.clean_interval, summary.clean_texts) for s in both]
    worst = [
        _share(s.accuracy_under_attack, s.under_attack_interval, s.audited_texts) for s in both
    ]
    rows = [("Accuracy, untouched", clean), ("Accuracy, worst case", worst)]
    by_attack = [standing.accuracy_by_attack for standing in both]
    rows += [
        (f"Under {attack}", [Cell(percent(accuracy.get(attack))) for accuracy in by_attack])
        for attack in by_attack[0] | by_attack[1]
    ]
    if alarms := summary.alarms:
        raised = estimate(alarms.false_alarms, alarms.interval, percent)
        rows.append(("False alarms", [Cell(MISSING), raised]))
    old, new = (standing.milliseconds for standing in both)
    latency = [Cell(f"{number(old)} ms"), Cell(f"{number(new)} ms", f"{signed(new - old)} ms")]
    return SynopsisTable(["Measure", "Before", "After"], [*rows, ("Time for one text", latency)])


def _share(share: float, interval: Interval, texts: int) -> Cell:
    return Cell(percent(share), f"{span(interval, percent)}, {counted(texts, 'text')}")
