"""Decide what an audit shows: whether it can be believed, whether its gates pass, and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from gadfly.core.notices import Notice
from gadfly.core.stats import rate_interval
from gadfly.report.formatting import counted, listed
from gadfly.text.audit import sanity_check, scope
from gadfly.text.audit.figures import Figures
from gadfly.text.audit.state import AuditState
from gadfly.text.gate import Gap, lacking_evidence
from gadfly.text.harmful import needs_harmful
from gadfly.text.report.first_screen import ATTACKER_NAMES, describe_harm
from gadfly.text.results import TRAINED_ON_TEXTS, AttackerResult, HarmfulOperation, SliceResult
from gadfly.text.settings import PARAPHRASE, TextSettings

_CLASSES_SHOWN = 3
_SMALL_LOSS = 0.02


@dataclass(frozen=True)
class Verdict:
    notice: Notice
    doubts: list[Notice]
    """The reasons why the audit is inconclusive. Any one of them fails every gate."""
    gates: dict[str, bool]
    """Whether each gate that was given has passed, by its flag."""
    gap: Gap | None
    """What --fail-under lacks, if the audit is otherwise sound."""


def decide(audit: AuditState, figures: Figures) -> Verdict:
    settings, gap = audit.settings, None
    least, most = settings.fail_under, settings.max_false_positives
    is_met = least is not None and figures.evidence.shows(least, figures.level)
    if not (doubts := _doubts_about_the_run(audit, figures)):
        available, queries = len(audit.plan.rows_to_attack), audit.oracle.sent
        is_early = audit.findings.stopped_early
        gap = lacking_evidence(
            figures.evidence, settings, available=available, queries=queries, is_early=is_early
        )
        about_gates = [
            gap and gap.notice,
            is_met and needs_harmful(figures.suggested_harmful, settings),
            is_met and _unsent_families(settings, figures.tried_families),
            (is_met or least is None) and figures.honest.lacking_evidence(most),
        ]
        doubts = [doubt for doubt in about_gates if doubt]
    gates = {}
    if least is not None:
        gates["--fail-under"] = is_met and not doubts
    if most is not None:
        gates["--max-false-positives"] = not doubts and not any(figures.honest.warnings(most))
    if doubts:
        return Verdict(Notice("inconclusive", f"Inconclusive. {doubts[0]}"), doubts, gates, gap)
    return Verdict(_finding(audit, figures), doubts, gates, gap)


def _doubts_about_the_run(audit: AuditState, figures: Figures) -> list[Notice]:
    """Return the reasons why the figures say nothing of the model, with or without a gate."""
    plan = audit.plan
    if figures.unread and figures.too_many_unread:
        return [figures.unread]
    doubts = []
    # A model that falls on its own training texts falls all the more on others.
    if plan.settings.has_gate or not figures.fooled:
        doubts += [warning for warning in plan.warnings if warning.code == TRAINED_ON_TEXTS]
    doubts += [sanity_check.CONSTANT] if audit.oracle.is_constant else []
    doubts += [sanity_check.RANDOM] if audit.findings.check.answers_vary else []
    doubts += sanity_check.accuracy_warnings(
        figures.decisions, plan.decision.labels, plan.matched_by_name
    )
    doubts += _too_little_tried(figures, audit.findings.budget)
    return doubts or list(sanity_check.one_decision(figures.decisions, figures.examples))


def _too_little_tried(figures: Figures, budget: int) -> Iterator[Notice]:
    coverage, attacked = figures.coverage, figures.attacked
    if not coverage.texts or budget == 0:
        yield Notice("small-budget", "No edit could be tried. Raise --budget or --max-queries.")
    elif not attacked:
        yield Notice(
            "all-wrong",
            "The model got every text wrong before any edit. Check --labels and the data.",
        )
    elif (untested := len(coverage.untested)) > attacked / 2:
        yield Notice(
            "no-usable-edit",
            f"The attacks found no usable edit in {untested} of {attacked} texts, "
            "which says nothing of the model. Try other attacks or --limits.",
        )
    elif (only_probed := len(coverage.only_probed)) > attacked / 2:
        yield Notice(
            "small-budget",
            f"On {only_probed} of {attacked} texts, the budget ran out before any "
            f"edit was tried. Raise --budget to {4 * budget}.",
        )


def _unsent_families(settings: TextSettings, tried: set[str]) -> Notice | None:
    """Return why no gate can pass if a family that the user asked for sent nothing."""
    implied = {"rewrite": settings.rewrite, "edit": settings.edit, PARAPHRASE: settings.rewords}
    asked = {*settings.family, *(name for name, given in implied.items() if given)}
    if not (unsent := sorted(asked - tried)):
        return None
    said = f"No {' or '.join(unsent)} edit was sent, although you asked for them."
    return Notice("untried-families", f"{said} Raise --budget, or leave that family out.")


def _finding(audit: AuditState, figures: Figures) -> Notice:
    """Put what a conclusive audit found into words."""
    coverage, untried = figures.coverage, figures.untried_families
    won_alone = {e.row for e in audit.findings.of("family") if e.status == "success"}
    further = len(won_alone & (coverage.withstood | coverage.no_verdict))
    others = f"{further:,} other {'text' if further == 1 else 'texts'}"
    sentences = (
        _headline(audit, figures),
        _worst_operation(figures.worst_operation),
        f"Searches with one family of edits alone fooled it on {others}." if further else "",
        figures.honest.sentence,
        *(_of_slice(name, result) for name, result in figures.slices.items()),
        _early_stop(audit) if audit.findings.stopped_early else "",
        _scope(audit.settings, figures.clean_accuracy_by_class if audit.plan.is_labelled else {}),
        f"The audit did not try {listed(untried)} edits." if untried else "",
        scope.absent_sentence(figures.languages),
    )
    code = "fooled" if figures.fooled or won_alone else "withstood"
    return Notice(code, " ".join(filter(None, sentences)))


def _headline(audit: AuditState, figures: Figures) -> str:
    coverage, budget, worst = figures.coverage, audit.findings.budget, figures.worst_attack
    within = f"within {budget:,} {'query' if budget == 1 else 'queries'} a text"
    lost = len(coverage.no_verdict)
    unanswered = (
        f" On {lost:,} texts an edit got no verdict, so they count as lost." if lost else ""
    )
    if not figures.fooled:
        tested = len(coverage.withstood) + lost
        return (
            f"No attack fooled the model on any of {tested:,} texts {within}.{unanswered} "
            f"The true success rate may still be as high as {rate_interval(lost, tested)[1]:.0%}."
        )
    clean, result, harmful = figures.clean_accuracy, figures.attacks[worst], audit.settings.harmful
    style = ".1%" if clean - coverage.accuracy < _SMALL_LOSS else ".0%"
    has_attackers = audit.settings.has_limited_attackers
    together = ", with all attacks together" if figures.fooled > result.succeeded else ""
    by_whom = (
        _by_attacker(figures.attackers, style)
        if has_attackers
        else (
            f"The strongest attack, {worst}, fooled the model on {result.succeeded:,} of "
            f"{result.attacked:,} texts {within}."
        )
    )
    measure = "accuracy" if harmful is None else f"the recall of {harmful!r}"
    is_large = audit.plan.transformations.large or result.stage == "rewording"
    return (
        f"{'Evasions' if is_large else 'Small edits'} take {measure} from {clean:{style}} to "
        f"{coverage.accuracy:{style}}{' in the worst case' if has_attackers else together}. "
        f"{by_whom}{unanswered}"
    )


def _by_attacker(attackers: dict[str, AttackerResult], style: str) -> str:
    return " ".join(
        f"{ATTACKER_NAMES[name]} leaves {result.accuracy_under_attack:{style}} with "
        f"{counted(result.tries, 'try', 'tries')}."
        for name, result in attackers.items()
        if name == "blind" or result.tries > 1
    )


def _worst_operation(operation: HarmfulOperation | None) -> str:
    return f"The most harmful operation is {describe_harm(operation)}" if operation else ""


def _of_slice(name: str, result: SliceResult) -> str:
    figures = {
        "recall": (result.recall, result.harmful_texts),
        "the false-positive rate": (result.false_positive_rate, result.honest_texts),
    }
    if not result.harmful_texts + result.honest_texts:
        figures = {"accuracy": (result.accuracy, result.texts)}
    said = [
        f"{measure} is {share:.1%} of {counted(texts, 'text')}"
        for measure, (share, texts) in figures.items()
        if share is not None
    ]
    return f"On the slice {name}, {listed(said)}." if said else ""


def _early_stop(audit: AuditState) -> str:
    taken, offered = len(audit.findings.texts), len(audit.plan.rows_to_attack)
    return f"The gate was decided after {taken:,} of {offered:,} texts, so the audit stopped."


def _scope(settings: TextSettings, by_class: dict[str, float]) -> str:
    """Say which texts and changes the verdict's figures leave out."""
    only, toward = settings.only_class, settings.toward
    if settings.harmful is not None:
        return f"Only changes to {toward!r} count." if toward else ""
    if not only and not toward:
        return ""
    texts = f"of class {only!r}" if only else f"not of class {toward!r}"
    said = f"This covers only texts {texts}"
    said += f", and only changes to {toward!r}." if toward else "."
    others = sorted((share, k) for k, share in by_class.items() if not settings.concerns(k))
    shown = ", ".join(f"{share:.0%} on {label!r}" for share, label in others[:_CLASSES_SHOWN])
    return f"{said} Untouched accuracy is {shown}." if others else said
