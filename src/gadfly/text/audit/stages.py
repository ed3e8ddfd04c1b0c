"""The stages that check the leading attack's work: the baselines, and each family alone."""

from bisect import bisect_left
from itertools import accumulate

from gadfly.text.attacks.base import Attack, FamilyAttack, Scored
from gadfly.text.audit.attackers import SHORT_BUDGET
from gadfly.text.audit.state import AuditState
from gadfly.text.results import FOLLOW_UP, Stage
from gadfly.text.runner.ledger import BASELINE_TEXTS

# A follow-up ends with the first batch of this many texts in which it fools none.
_FOLLOWED_UP, _FOLLOWED_UP_WITHOUT_SCORES = 10, 60


def attack_a_sample_with_baselines(audit: AuditState) -> None:
    """Run the baseline attacks on the first texts, to show what the leading attack is worth."""
    if attacks := {name: audit.attacks[name] for name in audit.settings.baselines}:
        sample, remote = _split_off_sample(audit)[0], audit.findings.remote
        _attack_a_sample(audit, "baseline", attacks, sample, remote, "Baselines")


def follow_up(audit: AuditState) -> None:
    """Let each baseline attack the other texts that still stand, until a batch yields nothing."""
    findings, others = audit.findings, _split_off_sample(audit)[1]
    size = _FOLLOWED_UP if audit.has_scores else _FOLLOWED_UP_WITHOUT_SCORES
    for baseline in audit.settings.baselines:
        name, title = baseline + FOLLOW_UP, f"Following up ({baseline})"
        passed_over = findings.remote | {e.row for e in findings.examples if e.attack == name}
        texts = findings.standing([text for text in others if text.row.number not in passed_over])
        for start in range(0, len(texts), size):
            batch = texts[start : start + size]
            with audit.runner("follow-up", {name: audit.attacks[baseline]}, title, size) as runner:
                findings.examples += (found := runner.run(batch, findings.budget))
            if not any(example.status == "success" for example in found):
                break


def attack_with_each_family(audit: AuditState) -> None:
    """Let each family attack a sample alone, because in a mix the strongest hides the others."""
    findings, families = audit.findings, audit.plan.transformations.families
    if (name := audit.plan.family_attack) is None or len(families) < 2 or not findings.budget:
        return
    sample = list(filter(audit.context.is_correct, findings.texts))[: audit.settings.family_texts]
    attack = audit.attacks[name]
    assert isinstance(attack, FamilyAttack)
    alone = {family: attack.with_only(family) for family in families}
    # One family seldom succeeds where all of them together have failed.
    standing = findings.standing(sample) if audit.settings.spares_remote_texts else []
    hopeless = {text.row.number for text in standing}
    _attack_a_sample(audit, "family", alone, sample, hopeless, "Each family alone", prune=False)


def _attack_a_sample(
    audit: AuditState,
    stage: Stage,
    attacks: dict[str, Attack],
    sample: list[Scored],
    hopeless: set[int],
    title: str,
    **changed: bool,
) -> None:
    """Attack what the stage has not yet taken of a sample. `hopeless` rows get short searches."""
    findings, budget = audit.findings, audit.findings.budget
    taken = {example.row for example in findings.of(stage)}
    if not (texts := [text for text in sample if text.row.number not in taken]):
        return
    remote = [text for text in texts if text.row.number in hopeless]
    near = [text for text in texts if text.row.number not in hopeless]
    with audit.runner(stage, attacks, title, len(texts), **changed) as runner:
        findings.examples += (found := runner.run(near, budget))
        # If the cap ended the sample, its remote texts alone would flatter the model.
        if len(found) == len(near) * len(attacks):
            findings.examples += runner.run(remote, min(budget, SHORT_BUDGET))


def _split_off_sample(audit: AuditState) -> tuple[list[Scored], list[Scored]]:
    """Divide the texts that were taken into the baselines' sample and the rest."""
    texts = audit.findings.texts
    size = bisect_left(list(accumulate(map(audit.context.is_correct, texts))), BASELINE_TEXTS) + 1
    return texts[:size], texts[size:]
