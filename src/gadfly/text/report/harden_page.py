"""Prepare what the report of a hardening shows."""

from dataclasses import replace

from gadfly.core.stats import Interval
from gadfly.report.charts import Chart, Line, linear_axis
from gadfly.report.differences import Side
from gadfly.report.formatting import MISSING, counted, number, percent, round_percent, signed, span
from gadfly.report.rendering import Context
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, audit_synopsis, estimate
from gadfly.text.report.comparison import UNTOUCHED, compare_text_audits
from gadfly.text.report.first_screen import hardening_first_screen
from gadfly.text.report.next_steps import after_hardening
from gadfly.text.report.runs import HardeningRun
from gadfly.text.report.successes import choose_examples
from gadfly.text.results import Hardening

_Row = tuple[str, list[Cell]]

_STILL_FOOLING = 6
_OUTCOMES = {
    "plain": "the plain model",
    "kept": "kept",
    "no-clear-gain": "declined: no clear gain",
    "too-costly": "declined: costs too much",
    "forced": "asked for",
    "after-rounds": "after the rounds",
}
_EXPLAINED = {
    "detector": (
        "It has a list of weighted terms, learned from your harmful texts, and blocks a text that "
        "can be read to hold heavy ones, however they are disguised. It only adds blocks to your "
        "model's own, and adding text cannot lower its score."
    ),
    "guard": "It restores disguised words for the model, and flags signs of tampering.",
    "as-written": "The model scores each text both as it was written and as it was restored.",
    "flag": "It flags signs of tampering, and the model gets the text as it was written.",
    "retrain": "The model was trained again, with attacked texts added to its training texts.",
    "companion": "A small linear model guesses at unknown words and looks for the worst few.",
    "windows": "The model also scores the sentence that the companion finds worst.",
}


def harden_synopsis(run: HardeningRun) -> Synopsis:
    return audit_synopsis(
        run.summary,
        subject=f"Hardening · {run.summary.model}",
        tone="unsure" if run.summary.inconclusive else "",
        table=before_and_after(run.summary),
        next_step=after_hardening(run),
        first_screen=hardening_first_screen(run),
    )


def harden_page(run: HardeningRun) -> Context:
    audit, wins = run.after.summary, run.after.successes()
    pair = compare_text_audits(Side("before", run.before), Side("after", run.after))
    # The page's first table measures the untouched texts, on more of them than were attacked.
    attacked = [each for each in pair.differences if each.measure != UNTOUCHED]
    return {
        "pair": replace(pair, differences=attacked),
        "audit": audit,
        "candidates": candidate_table(run.summary),
        "explained": [(name, _EXPLAINED[name]) for name in run.summary.defences],
        "trade_off": trade_off_table(run.summary),
        "trade_off_chart": _trade_off_chart(run.summary),
        "successes": len(wins),
        "examples": choose_examples(wins, run.after, _STILL_FOOLING),
    }


def candidate_table(summary: Hardening) -> SynopsisTable:
    clean = ["Recall", "False positives"] if summary.harmful else ["Accuracy", "Flagged"]
    rows = [
        (
            " + ".join(each.defences) or "none",
            [
                *(Cell(percent(x)) for x in (each.clean, each.false_positives, each.under_evasion)),
                Cell(_OUTCOMES.get(each.outcome, each.outcome)),
            ],
        )
        for each in summary.candidates
    ]
    return SynopsisTable(["Defences", *clean, "Withstood", "Outcome"], rows)


def trade_off_table(summary: Hardening) -> SynopsisTable:
    """Return a row for each cap on false positives, with what it gives on the test texts."""
    rows = []
    for each in summary.trade_off:
        notes = ["in use"] if each.max_false_positives == summary.max_false_positives else []
        notes += ["raised threshold"] if each.raises_threshold else []
        shares = each.false_positive_rate, each.recall, each.proven_recall
        cells = [*(Cell(percent(share)) for share in shares), Cell(", ".join(notes))]
        rows.append((f"{each.max_false_positives:.3g}", cells))
    header = ["Cap", "False positives", "Recall", "Proven recall", ""]
    return SynopsisTable(header, rows)


def _trade_off_chart(summary: Hardening) -> Chart | None:
    caps = [each.max_false_positives for each in summary.trade_off]
    if not caps or summary.max_false_positives is None:
        return None

    def line(shares: list[float | None], look: str, name: str) -> Line:
        points = [(cap, y) for cap, y in zip(caps, shares, strict=True) if y is not None]
        return Line(points, look, name, dotted=True)

    in_use = [(summary.max_false_positives, height) for height in (0.0, 1.0)]
    return Chart(
        "Recall and proven recall for each cap on false positives, as in the table below.",
        linear_axis(caps, "Cap on false positives", round_percent),
        linear_axis([0, 1], "Harmful texts caught", round_percent),
        [
            line([each.recall for each in summary.trade_off], "clean", "recall, untouched"),
            line([each.proven_recall for each in summary.trade_off], "attack", "proven recall"),
            Line(in_use, "control reference", "the cap in use"),
        ],
    )


def before_and_after(summary: Hardening) -> SynopsisTable:
    """Return the table that sets the hardened model beside the plain one."""
    rows = [*_headline_rows(summary), *_attack_rows(summary), *_slice_rows(summary)]
    both = summary.before, summary.after
    if alarms := summary.alarms:
        raised = estimate(alarms.false_alarms, alarms.interval, percent)
        rows.append(("False alarms", [Cell(MISSING), raised]))
    if summary.after.calls != summary.before.calls:
        rows.append(("Calls for one text", [Cell(f"{standing.calls:.2f}") for standing in both]))
    old, new = (standing.milliseconds for standing in both)
    latency = [Cell(f"{number(old)} ms"), Cell(f"{number(new)} ms", f"{signed(new - old)} ms")]
    return SynopsisTable(["Measure", "Before", "After"], [*rows, ("Time for one text", latency)])


def _headline_rows(summary: Hardening) -> list[_Row]:
    both = summary.before, summary.after
    worst = [_rate(s.accuracy_under_attack, s.under_attack_interval, s.audited_texts) for s in both]
    if not summary.harmful:
        clean = [_rate(s.clean_accuracy, s.clean_interval, summary.clean_texts) for s in both]
        return [("Accuracy, untouched", clean), ("Accuracy, worst case", worst)]
    blocked = [
        _rate(s.false_positive_rate, s.false_positive_interval, s.honest_texts) for s in both
    ]
    return [
        ("Recall, worst case", worst),
        *_proven(summary),
        ("False positives", blocked),
        ("Recall, untouched", [_rate(s.recall, s.recall_interval, s.harmful_texts) for s in both]),
    ]


def _attack_rows(summary: Hardening) -> list[_Row]:
    """Return a row for each weaker attacker, and for each attack that took every text."""
    both, rows = (summary.before, summary.after), list[_Row]()
    measure = "Recall" if summary.harmful else "Accuracy"
    for name in ("blind", "labels"):
        if all(name in standing.attackers for standing in both):
            shares = (standing.attackers[name].accuracy_under_attack for standing in both)
            rows.append(
                (
                    f"{measure} against the {name} attacker",
                    [Cell(percent(share)) for share in shares],
                )
            )
    if summary.withheld_kinds:
        withheld = [_rate(s.under_withheld, s.withheld_interval, s.withheld_texts) for s in both]
        rows.append((f"{measure} under withheld kinds of edit", withheld))
    by_attack = [standing.accuracy_by_attack for standing in both]
    return rows + [
        (
            f"{measure} under the {attack} attack",
            [Cell(percent(accuracy.get(attack))) for accuracy in by_attack],
        )
        for attack in by_attack[0] | by_attack[1]
    ]


def _slice_rows(summary: Hardening) -> list[_Row]:
    rows: list[_Row] = []
    for name, after in summary.after.slices.items():
        both = summary.before.slices[name], after
        if after.honest_texts:
            cells = [
                _rate(s.false_positive_rate, s.false_positive_interval, s.honest_texts)
                for s in both
            ]
            rows.append((f"False positives in {name}", cells))
        if after.harmful_texts:
            cells = [_rate(s.recall, s.recall_interval, s.harmful_texts) for s in both]
            rows.append((f"Recall in {name}", cells))
        if not summary.harmful:
            rows.append(
                (f"Accuracy in {name}", [_rate(s.accuracy, s.interval, s.texts) for s in both])
            )
    return rows


def _proven(summary: Hardening) -> list[_Row]:
    if summary.proven_recall is None:
        return []
    proven = estimate(summary.proven_recall, summary.proven_recall_interval, percent)
    return [("Proven recall", [Cell(MISSING), proven])]


def _rate(share: float | None, interval: Interval | None, texts: int | None) -> Cell:
    if share is None:
        return Cell(MISSING)
    notes = span(interval, percent), counted(texts, "text") if texts else ""
    return Cell(percent(share), ", ".join(filter(None, notes)))
