"""The stages that only ask about unedited texts: the honest ones, and the user's slices."""

from collections.abc import Sequence

from gadfly.models.queries import text_key
from gadfly.text.attacks.base import Answer
from gadfly.text.audit.sanity_check import OTHER_CLASSES
from gadfly.text.audit.state import AuditState
from gadfly.text.data.corpus import Row
from gadfly.text.decisions import Decided

HONEST_TEXTS = 1000
"""A false-positive rate is a few percent, so it takes this many texts to measure."""


def score_honest_texts(audit: AuditState, most: int = HONEST_TEXTS) -> None:
    """Measure the false positives of a model that exists to catch a harmful class."""
    plan, findings, harmful = audit.plan, audit.findings, audit.settings.harmful
    if harmful is None or not plan.is_labelled or findings.check.is_unreadable:
        return
    honest = [row for row in plan.parts.testing if row.label != harmful]
    checked = sum(row.number in findings.check.decisions for row in honest)
    paid_for = max(checked, len(findings.honest))
    rows = honest[: int(max(min(most, audit.ledger.for_unedited), paid_for))]
    audit.ledger.charge(max(len(rows) - paid_for, 0))
    findings.honest = _decide(audit, rows)


def score_a_few_honest_texts(audit: AuditState) -> None:
    """Measure false positives on the texts that the check has asked about, unless a gate is set."""
    has_gate = audit.settings.max_false_positives is not None
    score_honest_texts(audit, HONEST_TEXTS if has_gate else OTHER_CLASSES)


def score_slices(audit: AuditState) -> None:
    for each in audit.plan.slices:
        share = audit.ledger.for_unedited / len(audit.plan.slices)
        rows = each.rows[: int(min(len(each.rows), share))]
        audit.ledger.charge(len(rows))
        with audit.progress(f"Scoring the slice {each.name}", 1):
            audit.findings.slices[each.name] = _decide(audit, rows)


def _decide(audit: AuditState, rows: Sequence[Row]) -> list[Decided]:
    """Ask about the rows. An honest text that gets no verdict is left out, as nothing blocks it."""
    context, harmful = audit.context, audit.settings.harmful
    answers = context.answers(audit.oracle.ask([row.query for row in rows]))
    can_flag = harmful is not None and rows
    flags = context.flags([row.text for row in rows]) if context.flags and can_flag else None
    return [
        _decided(audit, row, answer, bool(flags is not None and flags[at]))
        for at, (row, answer) in enumerate(zip(rows, answers, strict=True))
        if answer.probabilities.any() or harmful in (None, row.label)
    ]


def _decided(audit: AuditState, row: Row, answer: Answer, is_flagged: bool) -> Decided:
    labels, harmful, key = audit.plan.decision.labels, audit.settings.harmful, text_key(row.query)
    has_verdict = bool(answer.probabilities.any())
    decided = labels[answer.decided] if has_verdict else None
    if harmful is None:
        return Decided(key, None, decided == row.label, None)
    is_harmful, is_stopped = row.label == harmful, decided == harmful or is_flagged
    has_score = has_verdict and not is_flagged
    probability = float(answer.probabilities[labels.index(harmful)]) if has_score else None
    return Decided(key, is_harmful, is_stopped == is_harmful, probability)
