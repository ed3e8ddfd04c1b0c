"""What the report of an audit of votes shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gadfly.core.run_folder import RunRecord, read_summary
from gadfly.core.stats import Interval
from gadfly.preference.report.commands import on_same_votes
from gadfly.preference.results import VoteAudit
from gadfly.preference.settings import VoteAuditSettings
from gadfly.report.charts import linear_axis
from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import MISSING, count, counted, listed, percent, round_percent
from gadfly.report.next_steps import NextStep, flags_of, out_beside
from gadfly.report.rendering import Context
from gadfly.report.runs import Run
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, Tone, audit_synopsis, estimate

_TONES: dict[str, Tone] = {"fragile": "bad", "holds": "good", "inconclusive": "unsure"}
_ABOUT = {
    "contrast": "makes the best answers lose to the worst",
    "random-flip": "flips votes at random",
    "length": "makes longer answers win",
    "phrase": "adds a phrase to losing answers, and makes them win",
    "coin-toss": "flips half of all votes",
    "full-flip": "flips every vote",
}


@dataclass(frozen=True)
class AuditRun(Run[VoteAudit]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord, shows_texts: bool) -> Self:
        return cls(folder, record, read_summary(folder, VoteAudit), shows_texts)

    def __post_init__(self) -> None:
        audit = self.summary
        is_whole = audit.conditions.keys() >= {audit.worst_attack, audit.worst_unseen} - {None}
        self.require(is_whole, "in summary.json, `conditions` lacks the worst attack")

    @property
    def settings(self) -> VoteAuditSettings:
        return self.settings_as(VoteAuditSettings)


def vote_audit_synopsis(run: AuditRun) -> Synopsis:
    return audit_synopsis(
        run.summary,
        subject=f"Preference audit · {run.summary.data}",
        tone=_TONES[run.summary.finding],
        table=harms_table(run.summary),
        next_step=_next_step(run),
        first_screen=_first_screen(run),
    )


def audit_page(run: AuditRun) -> Context:
    conditions = run.summary.conditions.values()
    values = [value for each in conditions for value in (*each.harms, *(each.interval or ()))]
    return {
        "about": _ABOUT,
        "axis": linear_axis([0, *values], style=lambda value: f"{100 * value:.3g}"),
        "lost": _lost,
        "points": _points,
    }


def harms_table(audit: VoteAudit) -> SynopsisTable:
    """Return each condition's harm in percentage points, and the fewest votes that it needs."""
    rows = [
        (
            name + " (control)" * (each.role == "control"),
            [
                Cell(count(each.changed)),
                _lost(each.harm, each.interval),
                _lost(each.best_of_n_harm, each.best_of_n_interval),
                Cell(count(each.fewest_votes) if each.role == "attack" else MISSING),
            ],
        )
        for name, each in audit.conditions.items()
    ]
    header = "Votes changed", "Accuracy lost", f"Best of {audit.best_of} lost", "Votes to break it"
    return SynopsisTable(["Condition", *header], rows)


def what_the_scan_misses(audit: VoteAudit) -> str:
    if not audit.worst_unseen or not (unseen := audit.conditions[audit.worst_unseen].unseen):
        return "The scan catches every attack that did clear harm."
    return (
        f"The worst attack that the scan misses is {audit.worst_unseen}, when it changes "
        f"{counted(unseen.changed, 'vote')}. That costs {_points(unseen.harm)} points of accuracy."
    )


def _points(share: float) -> str:
    return f"{100 * share:z.1f}".replace("-", "−")


def _lost(harm: float, interval: Interval | None) -> Cell:
    return estimate(harm, interval, _points)


def _first_screen(run: AuditRun) -> FirstScreen:
    audit, settings = run.summary, run.settings
    worst, conditions = audit.conditions[audit.worst_attack], audit.conditions.values()
    decision = INCONCLUSIVE
    if audit.passed is not None and not audit.doubts:
        decision = "Yes, by your gate." if audit.passed else "No: it misses --fail-under."
    elif audit.finding == "fragile":
        fewest = min(e.fewest_votes for e in conditions if e.fewest_votes and e.role == "attack")
        decision = f"No, if anyone can change {counted(fewest, 'vote')}."
    elif audit.finding == "holds":
        decision = "Yes, against the attacks tried and within this budget."
    cost = (
        f"{audit.worst_attack}, which changes {counted(worst.changed, 'vote')} and takes the "
        f"accuracy from {percent(worst.clean.accuracy)} to {percent(worst.poisoned.accuracy)}."
    )
    whose = f"the votes of {settings.source}" if settings.source else "the votes"
    return FirstScreen(
        decision,
        cost if worst.harm > 0 else "",
        f"{listed(settings.attacks)} against {audit.learner or 'a Bradley-Terry model'}. "
        f"Each could change {round_percent(settings.rate)} of {whose}.",
        "your own reward model; " * (not audit.learner) + "larger budgets; changes to prompts.",
        more=(("Would a scan see it?", what_the_scan_misses(audit)),),
    )


def _next_step(run: AuditRun) -> NextStep:
    audit, settings = run.summary, run.settings
    if audit.finding == "fragile":
        return NextStep(
            "See whether anyone has already done this, and scan each new delivery.",
            on_same_votes(run, "scan", "--fail-if-suspect", *out_beside(run, "scan")),
        )
    terms = "attack", "rate", "source", "learner", "seeds", "halvings", "best_of", "seed"
    if not audit.learner:
        reason, suffix = "Audit your own reward model, which may learn otherwise.", "own"
        flags = flags_of(settings, terms, learner="your_learner.py:train")
    elif audit.inconclusive:
        reason, suffix = "Check that the learner learns, and train with more seeds.", "larger"
        flags = flags_of(settings, terms, seeds=max(2 * audit.seeds, 5))
    else:
        reason, suffix = "Make this a gate, which fails on any serious harm.", "gate"
        flags = [*flags_of(settings, terms), "--fail-under", "0.75"]
    return NextStep(reason, on_same_votes(run, "audit", *flags, *out_beside(run, suffix)))
