"""The stages of the three attackers. Each takes the texts that the one before left standing."""

import numpy as np

from gadfly.text.attacks.base import Attack, Scored
from gadfly.text.attacks.blindfold import Blindfolded
from gadfly.text.audit import learning
from gadfly.text.audit.state import AuditState, closest_margins
from gadfly.text.results import Stage
from gadfly.text.runner.runner import Runner
from gadfly.text.settings import LABELS_TRIES

SHORT_BUDGET = 15
"""The queries of a short search. A text that lies far from a flip gets no longer one."""
_SMALLEST_BATCH, _BATCHES = 20, 10
# A text is within reach unless its margin is this many times what nine successes in ten overcame.
_REACH, _USUAL_SUCCESS = 1.5, 0.9


def try_blind(audit: AuditState) -> None:
    audit.findings.budgets["blind"] = budget = min(audit.budget, 1)
    if texts := audit.findings.not_taken_by("blind"):
        attack = Blindfolded(learning.blind_attacker(audit))
        _attack(audit, "blind", {"blind": attack}, texts, budget, "Trying blind", prune=False)


def try_with_labels(audit: AuditState) -> None:
    findings, budget = audit.findings, min(audit.budget, LABELS_TRIES) - 1
    findings.budgets["labels"] = max(budget, 0)
    if budget > 0 and (texts := findings.standing(findings.not_taken_by("labels"))):
        attack = Blindfolded(learning.labels_attacker(audit))
        texts.sort(key=lambda text: text.row.number)  # Not by their scores.
        _attack(
            audit, "labels", {"labels": attack}, texts, budget, "Trying with labels", prune=False
        )


def search_quickly(audit: AuditState) -> None:
    """Search briefly and without learning, which is enough to fail a gate that is far off."""
    findings, budget = audit.findings, min(audit.budget, SHORT_BUDGET)
    findings.budgets["quick"] = budget
    if texts := findings.standing(findings.not_taken_by("quick")):
        attack = learning.unlearned_search(audit)
        _attack(audit, "quick", {"quick": attack}, texts, budget, "Searching briefly")


def search_with_scores(audit: AuditState) -> None:
    """Run the leading attacks, which learn first."""
    findings, settings = audit.findings, audit.settings
    texts = findings.not_taken_by("short", "leading")
    if settings.baselines:
        texts = findings.standing(texts)
    learning.learn_policies(audit, len(texts))
    attacks = {name: audit.attacks[name] for name in settings.leading_attacks}
    findings.budgets["leading"] = budget = audit.budget
    if not settings.spares_remote_texts or audit.ledger.is_sharing or budget <= SHORT_BUDGET:
        _attack(audit, "leading", attacks, texts, budget, "Attacking")
        return
    # A short search shows best which texts are near a flip. A longer one repeats it at no cost.
    _attack(audit, "short", attacks, texts, SHORT_BUDGET, "Searching briefly")
    texts = findings.standing(texts)
    with audit.runner("leading", attacks, "Attacking", len(texts)) as runner:
        _search_nearest_first(audit, runner, texts, budget)


def _attack(
    audit: AuditState,
    stage: Stage,
    attacks: dict[str, Attack],
    texts: list[Scored],
    budget: int,
    title: str,
    **changed: bool,
) -> None:
    with audit.runner(stage, attacks, title, len(texts), **changed) as runner:
        if audit.ledger.is_sharing:
            examples, budget = runner.run_in_step(texts, budget)
        else:
            examples = runner.run(texts, budget)
    audit.findings.examples += examples
    audit.findings.budgets[stage] = budget


def _search_nearest_first(
    audit: AuditState, runner: Runner, texts: list[Scored], budget: int
) -> None:
    """Search in batches, until one yields nothing and the rest lie beyond what any overcame.

    Where the model's scores say nothing of which texts will fall, successes come at any margin, and
    every text is searched.
    """
    findings = audit.findings
    margins = closest_margins(findings.of("blind", "labels", "short"))
    gaps = [margins.get(text.row.number, 0) for text in texts]
    size = max(_SMALLEST_BATCH, len(texts) // _BATCHES)
    overcome: list[float] = []
    for end in range(size, len(texts) + size, size):
        findings.examples += (found := runner.run(texts[end - size : end], budget))
        won = [margins.get(example.row, 0) for example in found if example.status == "success"]
        overcome += won
        usual = max(np.quantile(overcome or [0], _USUAL_SUCCESS), gaps[:size][-1])
        if not won and end < len(texts) and gaps[end] > _REACH * usual:
            findings.remote.update(text.row.number for text in texts[end:])
            return
