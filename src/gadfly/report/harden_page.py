"""What the report of a hardening shows."""

from gadfly.report.differences import Side
from gadfly.report.evidence import Record, Run, damaged
from gadfly.report.examples import choose_examples, read_successes
from gadfly.report.figures import MISSING, number, percent, signed
from gadfly.report.next_steps import after_hardening
from gadfly.report.synopsis import Cell, Synopsis, Table, audit_synopsis, estimate
from gadfly.report.text_contrast import contrast_texts

_STILL_FOOLING = 6


def harden_synopsis(run: Run) -> Synopsis:
    summary = run.summary
    return audit_synopsis(
        summary,
        subject=f"Hardening · {summary['model']}",
        tone="unsure" if summary["inconclusive"] else "",
        table=_before_and_after(summary),
        next_step=after_hardening(run, _side(run, "after").run),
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


def _before_and_after(summary: Record) -> Table:
    both = summary["before"], summary["after"]

    def share(field: str, interval: str) -> list[Cell]:
        return [estimate(standing[field], standing[interval], percent) for standing in both]

    rows = [
        ("Accuracy, untouched", share("clean_accuracy", "clean_interval")),
        ("Accuracy, worst case", share("accuracy_under_attack", "under_attack_interval")),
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
