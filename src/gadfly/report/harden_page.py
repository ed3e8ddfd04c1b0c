"""What the report of a hardening shows."""

from collections.abc import Sequence

from gadfly.report.differences import Side
from gadfly.report.evidence import Record, Run, damaged
from gadfly.report.examples import choose_examples, read_successes
from gadfly.report.figures import MISSING, counted, number, percent, signed, span
from gadfly.report.next_steps import after_hardening
from gadfly.report.synopsis import Cell, Synopsis, Table, audit_synopsis, estimate
from gadfly.report.text_contrast import contrast_texts

_STILL_FOOLING = 6


def harden_synopsis(run: Run) -> Synopsis:
    summary, before, after = run.summary, _side(run, "before").run, _side(run, "after").run
    return audit_synopsis(
        summary,
        subject=f"Hardening · {summary['model']}",
        tone="unsure" if summary["inconclusive"] else "",
        table=_before_and_after(summary, [before.summary["texts"], after.summary["texts"]]),
        next_step=after_hardening(run, after),
    )


def harden_page(run: Run) -> Record:
    before, after = _side(run, "before"), _side(run, "after")
    wins = read_successes(after.run)
    return {
        "contrast": contrast_texts(before, after),
        "audit": after.run.summary,
        "successes": len(wins),
        "examples": choose_examples(wins, after.run.summary["worst_attack"], _STILL_FOOLING),
    }


def _side(run: Run, name: str) -> Side:
    if not (run.folder / name).is_dir():
        raise damaged(f"it has no folder {name}", run)
    return Side(name, Run.read(run.folder / name))


def _before_and_after(summary: Record, audited: Sequence[int]) -> Table:
    both, clean = (summary["before"], summary["after"]), [summary["clean_texts"]] * 2

    def share(field: str, interval: str, sizes: Sequence[int]) -> list[Cell]:
        return [
            Cell(percent(each[field]), f"{span(each[interval], percent)}, {counted(size, 'text')}")
            for each, size in zip(both, sizes, strict=True)
        ]

    rows = [
        ("Accuracy, untouched", share("clean_accuracy", "clean_interval", clean)),
        ("Accuracy, worst case", share("accuracy_under_attack", "under_attack_interval", audited)),
    ]
    by_attack = [standing["accuracy_by_attack"] for standing in both]
    rows += [
        (f"Under {attack}", [Cell(percent(accuracy.get(attack))) for accuracy in by_attack])
        for attack in by_attack[0] | by_attack[1]
    ]
    if alarms := summary["alarms"]:
        raised = estimate(alarms["false_alarms"], alarms["interval"], percent)
        rows.append(("False alarms", [Cell(MISSING), raised]))
    old, new = (standing["milliseconds"] for standing in both)
    latency = [Cell(f"{number(old)} ms"), Cell(f"{number(new)} ms", f"{signed(new - old)} ms")]
    return Table(["Measure", "Before", "After"], [*rows, ("Time for one text", latency)])
