"""Merge what the stages found into the headline's examples, and into each attacker's evidence."""

from collections import defaultdict
from dataclasses import replace
from typing import get_args

from gadfly.text.audit.state import AuditState
from gadfly.text.gate import Evidence, weigh_evidence, weigh_tries
from gadfly.text.results import (
    EARLY_STAGES,
    STAGES_OF,
    Example,
    Stage,
    uncopied_tries,
    untested_rows,
)
from gadfly.text.settings import LABELS_TRIES, LEADING_ATTACK, Attacker


def headline_examples(audit: AuditState) -> list[Example]:
    """Return the examples of the worst case, ordered by stage, attack and row.

    A text that fell to a weaker attacker has fallen to the leading attack, which takes a copy.
    """
    findings, plan = audit.findings, audit.plan
    weaker = defaultdict[int, list[Example]](list)
    for example in findings.of(*EARLY_STAGES):
        weaker[example.row].append(example)
    examples = {(e.attack, e.row): e for e in findings.examples if not plan.subfolder_of(e.stage)}
    for row, earlier in weaker.items():
        examples[LEADING_ATTACK, row] = _merged(earlier, examples.get((LEADING_ATTACK, row)))
    stages = get_args(Stage)
    attacks = list(dict.fromkeys([*plan.attacks, *(attack for attack, _ in examples)]))
    return sorted(
        examples.values(), key=lambda e: (stages.index(e.stage), attacks.index(e.attack), e.row)
    )


def _merged(earlier: list[Example], leading: Example | None) -> Example:
    """Return the leading attack's example for one text, with what the earlier stages tried."""
    last, every = earlier[-1], [*earlier, *filter(None, [leading])]
    if leading is None or (last.status == "success" and leading.status != "success"):
        blind_try = earlier[0].queries if last.stage == "labels" else 0
        leading = replace(
            last,
            attack=LEADING_ATTACK,
            stage="leading",
            copied_from=last.stage,
            queries=blind_try + last.queries,
        )
    tried = {family for example in every for family in example.tried_families}
    margins = [e.closest_margin for e in every if e.closest_margin is not None]
    return replace(
        leading,
        unreadable=max(example.unreadable for example in every),
        untested=all(example.untested for example in every),
        tried_families=sorted(tried),
        untried_families=[family for family in leading.untried_families if family not in tried],
        closest_margin=min(margins, default=None),
    )


def evidence_of(audit: AuditState, examples: list[Example], attacker: Attacker | None) -> Evidence:
    """Return all that is known of one attacker, or else of the worst case.

    `examples` are the headline's examples.
    """
    findings = audit.findings
    if attacker and attacker in STAGES_OF:
        wanted = 1 if attacker == "blind" else LABELS_TRIES
        return weigh_tries(
            findings.of(*STAGES_OF[attacker]),
            untested_rows(examples),
            left_out=findings.left_out,
            is_short=findings.labels_tries < wanted,
        )
    return weigh_evidence(
        examples + uncopied_tries(examples, findings.examples),
        audit.settings,
        alone=findings.of("family"),
        unjudged={e.row for e in findings.of("rewording") if e.status == "success" or e.unreadable},
        left_out=findings.left_out,
        budget=findings.budget,
        queries=audit.oracle.sent,
    )
