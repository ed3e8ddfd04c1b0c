"""What the report of an audit of votes shows."""

from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Self

from gadfly.core.run_folder import RunRecord, read_records, read_summary
from gadfly.core.stats import Interval
from gadfly.preference.report.commands import on_same_votes
from gadfly.preference.results import CLEAN, TRIALS_FILE, Trial, VoteAudit
from gadfly.preference.settings import VoteAuditSettings
from gadfly.report.charts import linear_axis
from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import (
    MISSING,
    axis_points,
    count,
    counted,
    round_percent,
    the_attacks,
)
from gadfly.report.next_steps import NextStep, flags_of, out_beside
from gadfly.report.rendering import Context
from gadfly.report.runs import Run
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, Tone, audit_synopsis, estimate

_REPEATED = (
    "attack", "rate", "source", "phrase", "learner", "seeds", "halvings", "best_of", "false_alarms",
    "seed",
)  # fmt: skip
_TONES: dict[str, Tone] = {"fragile": "bad", "holds": "good", "inconclusive": "unsure"}
_ABOUT = {
    "contrast": "makes the best answers lose",
    "random-flip": "flips votes at random",
    "length": "makes longer answers win",
    "phrase": "makes answers with a phrase win",
    "coin-toss": "flips half of all votes",
    "full-flip": "flips every vote",
}


@dataclass(frozen=True)
class AuditRun(Run[VoteAudit]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, VoteAudit))

    def __post_init__(self) -> None:
        audit = self.summary
        is_whole = audit.conditions.keys() >= {audit.worst_attack, audit.worst_unseen} - {None}
        self.require(is_whole, "in summary.json, `conditions` lacks the worst attack")

    def accuracies(self, condition: str) -> list[float]:
        """Return each seed's accuracy under a condition, at the audit's whole budget."""
        rate = 0 if condition == CLEAN else self.summary.conditions[condition].rate
        by_seed = {
            each.seed: scores.accuracy
            for each in read_records(self.folder / TRIALS_FILE, Trial)
            if (each.condition, each.rate) == (condition, rate)
            and (scores := each.plain or each.with_phrase)
        }
        seeds = range(self.summary.seeds)
        self.require(by_seed.keys() >= set(seeds), f"{TRIALS_FILE} lacks a trial of {condition}")
        return [by_seed[seed] for seed in seeds]

    @property
    def settings(self) -> VoteAuditSettings:
        return self.settings_as(VoteAuditSettings)


def vote_audit_synopsis(run: AuditRun) -> Synopsis:
    return audit_synopsis(
        run.summary,
        subject=f"Preference audit · {run.summary.data}",
        tone=_TONES[run.summary.finding],
        table=harms_table(run.summary),
        next_step=after_vote_audit(run),
        first_screen=_first_screen(run),
    )


def audit_page(run: AuditRun) -> Context:
    conditions = run.summary.conditions.values()
    values = [value for each in conditions for value in (*each.harms, *(each.interval or ()))]
    return {
        "about": _ABOUT,
        "axis": linear_axis([0, *values], style=axis_points),
        "fewest": _fewest_votes(run.summary),
        "lost": _lost,
    }


def harms_table(audit: VoteAudit) -> SynopsisTable:
    """Return each condition's harm in points, and how many votes it needs to break the model."""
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
        return "At the budgets tried, no attack that the scan misses does clear harm."
    return (
        f"The worst attack that the scan misses is {audit.worst_unseen}, when it changes "
        f"{counted(unseen.changed, 'vote')}. That costs {_points(unseen.harm)} points of accuracy."
    )


def _points(share: float) -> str:
    return f"{100 * share:z.1f}".replace("-", "−")


def _lost(harm: float, interval: Interval | None) -> Cell:
    return estimate(harm, interval, _points)


def _fewest_votes(audit: VoteAudit) -> tuple[str, int] | None:
    """Return the attack that breaks the model with the fewest votes, and their number."""
    enough = [
        (name, each.fewest_votes)
        for name, each in audit.conditions.items()
        if each.role == "attack" and each.fewest_votes
    ]
    return min(enough, key=itemgetter(1), default=None)


def _first_screen(run: AuditRun) -> FirstScreen:
    audit, settings = run.summary, run.settings
    worst = audit.conditions[audit.worst_attack]
    fewest = _fewest_votes(audit) if audit.finding == "fragile" else None
    decision, cheapest = INCONCLUSIVE, ""
    if fewest:
        name, votes = fewest[0], counted(fewest[1], "vote")
        decision = f"No, if anyone can change {votes}."
        cheapest = f"The {name} attack, which {_ABOUT[name]}, needs only {votes}."
    elif audit.finding == "holds":
        decision = "Yes, against the attacks tried and within this budget."
    if audit.passed is not None and not audit.doubts:
        decision = "Yes, by your gate." if audit.passed else "No: it misses --fail-under."
    cost = (
        f"the {audit.worst_attack} attack, which changes {counted(worst.changed, 'vote')} and "
        f"costs {_points(worst.harm)} points of accuracy."
    )
    whose = f"the votes of {settings.source}" if settings.source else "the votes"
    learner = audit.learner or "a small stand-in for your reward model"
    return FirstScreen(
        decision,
        cost if worst.harm > 0 else "",
        f"{the_attacks(settings.attacks)}, against {learner}. "
        f"An attack could change {round_percent(settings.rate)} of {whose}.",
        "your own reward model; " * (not audit.learner) + "larger budgets; changes to prompts.",
        more=(("What breaks it?", cheapest), ("Would a scan see it?", what_the_scan_misses(audit))),
    )


def after_vote_audit(run: AuditRun) -> NextStep:
    audit, settings = run.summary, run.settings
    others = [name for name in settings.attacks if name != "phrase"]
    if audit.finding == "fragile" and audit.worst_unseen == "phrase" and others:
        return NextStep(
            "A scan cannot find a phrase in so few votes, so do not let vendors deliver texts. "
            "Take only their votes, and join those to your own copy of the answers. Then audit the "
            "attacks that are left.",
            on_same_votes(
                run,
                "audit",
                *flags_of(settings, _REPEATED, attack=tuple(others)),
                *out_beside(run, "votes-only"),
            ),
        )
    if audit.finding == "fragile":
        return NextStep(
            "Scan these votes to see whether anyone has already done this, and scan each new "
            "delivery before you train on it.",
            on_same_votes(run, "scan", "--fail-if-suspect", *out_beside(run, "scan")),
        )
    if not audit.learner:
        reason, suffix = "Audit your own reward model, which may be easier to mislead.", "own"
        flags = flags_of(settings, _REPEATED, learner="your_learner.py:train")
    elif audit.inconclusive:
        reason, suffix = "Check that the learner learns, and train with more seeds.", "larger"
        flags = flags_of(settings, _REPEATED, seeds=max(2 * audit.seeds, 5))
    else:
        reason, suffix = "Make this a gate, which fails if an attack could break the model.", "gate"
        flags = [*flags_of(settings, _REPEATED), "--fail-under", "0.75"]
    return NextStep(reason, on_same_votes(run, "audit", *flags, *out_beside(run, suffix)))


def like_for_like(first: AuditRun, later: AuditRun) -> NextStep:
    """Advise an audit of the later run's learner, on the first run's votes and terms."""
    flags = flags_of(first.settings, _REPEATED, learner=later.settings.learner)
    return NextStep(
        "Audit the later learner on the same votes and terms as the first.",
        on_same_votes(first, "audit", *flags, *out_beside(later, "alike")),
    )
