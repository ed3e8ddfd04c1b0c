"""Take an audit's texts through its attacking stages: all at once, or until its gate is decided."""

from collections.abc import Iterator
from math import ceil, inf

from gadfly.text.audit import attackers, learning, stages, unedited
from gadfly.text.audit.headline import evidence_of, headline_examples
from gadfly.text.audit.rewording import try_rewordings
from gadfly.text.audit.state import AuditState
from gadfly.text.gate import FEWEST_TO_PASS_EARLY, Evidence
from gadfly.text.settings import LABELS_TRIES

# A gate that is far off fails on few texts, so it is looked at after each of these numbers.
_QUICK_LOOKS = (10, 14, 19, 25, 32, 40, 50, 60, 75)
_GROWTH = 1.5
# With fewer queries than this on average, a further text would say little.
_LEAST_AVERAGE = 10


def attack_texts(audit: AuditState) -> None:
    findings, settings, offered = audit.findings, audit.settings, len(audit.plan.rows_to_attack)
    totals = [*looks(offered), inf] if settings.stops_at_gate else [inf]
    if _fails_at_a_glance(audit, [total for total in totals if total < FEWEST_TO_PASS_EARLY]):
        findings.stopped_early = True
        return
    totals = [total for total in totals if total >= FEWEST_TO_PASS_EARLY]
    least = settings.fail_under or 0
    unedited.score_honest_texts(audit)
    _attack_the_first_texts(audit, totals[0])
    for total in totals:
        _attack_further_texts(audit, total)
        can_stop = total < inf and not findings.cut_short and bool(audit.waiting)
        # The other stages can only lower the figure, so they cannot save a gate that has failed.
        if not (can_stop and _evidence_so_far(audit).fails_early(least)):
            _run_other_stages(audit)
        if not can_stop:
            return
        if _evidence_so_far(audit).is_settled(least):
            findings.stopped_early = True
            return


def looks(texts: int) -> Iterator[int]:
    """Yield the numbers of texts after which a gate is looked at, before the last of so many."""
    yield from (total for total in _QUICK_LOOKS if total < texts)
    total = FEWEST_TO_PASS_EARLY
    while total < texts:
        yield total
        total = ceil(_GROWTH * total)


def _evidence_so_far(audit: AuditState) -> Evidence:
    return evidence_of(audit, headline_examples(audit), audit.settings.gate_on)


def _fails_at_a_glance(audit: AuditState, totals: list[float]) -> bool:
    """Try the cheapest attacks on the first texts, and say whether those already fail the gate."""
    settings, ledger, least = audit.settings, audit.ledger, audit.settings.fail_under or 0
    price = _price_of_text(audit, min(settings.budget, attackers.SHORT_BUDGET))
    if not totals or ledger.left < 2 * totals[-1] * price or not settings.has_limited_attackers:
        return False
    unedited.score_a_few_honest_texts(audit)
    for total in totals:
        _take_texts(audit, total, inf, price)
        attackers.try_blind(audit)
        attackers.try_with_labels(audit)
        attackers.search_quickly(audit)
        if _evidence_so_far(audit).fails_early(least):
            return True
    return False


def _attack_the_first_texts(audit: AuditState, total: float) -> None:
    """Settle the budget, and run the attackers on as many texts as the ledger surely pays for."""
    settings, ledger = audit.settings, audit.ledger
    if ledger.is_tight or not settings.has_limited_attackers:
        # What the texts may share is known only once learning has had its part.
        if settings.has_limited_attackers:
            learning.labels_attacker(audit)
        learning.learn_policies(audit, ledger.least_texts)
    if not (is_tight := ledger.is_tight):
        ledger.reserve_for_baselines()
    audit.budget = ledger.affordable_budget(len(settings.leading_attacks))
    audit.findings.budgets.pop("quick", None)
    if is_tight:
        _share_a_tight_cap(audit, total)
    else:
        _take_texts(audit, total, settings.max_texts or inf, _price_of_text(audit, audit.budget))
        _run_attackers(audit)


def _attack_further_texts(audit: AuditState, total: float) -> None:
    """Run the attackers on further texts, until the audit has `total`."""
    findings, most_right = audit.findings, audit.settings.max_texts or inf
    price = _price_of_text(audit, audit.budget)
    # Under a cap, what the searches have saved pays for further texts.
    while _has_whole_budget(audit) and _take_texts(audit, total, most_right, price):
        _run_attackers(audit)
    findings.cut_short = _still_wanted(audit, total, most_right) > 0


def _run_other_stages(audit: AuditState) -> None:
    stages.attack_a_sample_with_baselines(audit)
    stages.follow_up(audit)
    stages.attack_with_each_family(audit)
    try_rewordings(audit)


def _share_a_tight_cap(audit: AuditState, total: float) -> None:
    """Attack `--least-texts` texts in step, so that all of them get the same, lower budget."""
    ledger = audit.ledger
    price = ledger.price(len(audit.settings.leading_attacks), _LEAST_AVERAGE)
    with ledger.sharing(audit.oracle):
        _take_texts(audit, total, ledger.least_texts, price)
        _run_attackers(audit)
        while _has_whole_budget(audit) and _take_texts(audit, total, ledger.least_texts, price):
            _run_attackers(audit)


def _run_attackers(audit: AuditState) -> None:
    if audit.settings.has_limited_attackers:
        attackers.try_blind(audit)
        attackers.try_with_labels(audit)
    attackers.search_with_scores(audit)


def _has_whole_budget(audit: AuditState) -> bool:
    """Say whether every stage could give its texts all that was planned."""
    findings = audit.findings
    tries = min(audit.budget, LABELS_TRIES) * audit.settings.has_limited_attackers
    return findings.budgets["leading"] == audit.budget and findings.labels_tries == tries


def _price_of_text(audit: AuditState, budget: int) -> int:
    return audit.ledger.price_of_text(len(audit.settings.leading_attacks), budget)


def _still_wanted(audit: AuditState, total: float, most_right: float) -> int:
    """Return how many texts may be taken at once, without passing either of these numbers."""
    texts = audit.findings.texts
    right = sum(map(audit.context.is_correct, texts)) if most_right < inf else 0
    taken = len(texts) + audit.findings.left_out
    return int(min(total - taken, most_right - right, len(audit.waiting)))


def _take_texts(audit: AuditState, total: float, most_right: float, price: int) -> bool:
    """Ask about further unedited texts, as many as the ledger can attack at this price each.

    It ends once the audit has `total` texts, or `most_right` that the model gets right. Returns
    whether it took any.
    """
    findings, ledger, context = audit.findings, audit.ledger, audit.context
    # Texts that an earlier look has left standing are still to be paid for.
    owed = price * len(findings.standing(findings.not_taken_by("short", "leading")))
    waiting = len(audit.waiting)
    while (
        size := int(min(_still_wanted(audit, total, most_right), (ledger.left - owed) / price))
    ) > 0:
        rows = [audit.waiting.popleft() for _ in range(size)]
        scored = audit.confirmation.by_majority(context.score(rows))
        ledger.charge(size * ledger.price_of_original)
        findings.left_out += size - len(scored)
        findings.texts += (texts := [text for text in scored if context.concerns(text.row)])
        owed += (price - ledger.price_of_original) * sum(map(context.is_correct, texts))
    return len(audit.waiting) < waiting
