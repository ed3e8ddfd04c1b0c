"""The figures that an audit's examples add up to."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import get_args

from gadfly.core.stats import Interval, rate_interval
from gadfly.text.audit import scope
from gadfly.text.audit.headline import evidence_of
from gadfly.text.audit.state import AuditState
from gadfly.text.decisions import slice_result
from gadfly.text.gate import Coverage, early_interval, families_tried, last_level
from gadfly.text.harmful import HonestTexts, likely_harmful
from gadfly.text.metrics import (
    accuracy_by_tries,
    attack_result,
    family_result,
    payoff,
    worst_operation,
)
from gadfly.text.results import (
    FOLLOW_UP,
    STAGES_OF,
    AttackerResult,
    AttackResult,
    Example,
    FamilyResult,
    Stage,
    untested_rows,
)
from gadfly.text.settings import PARAPHRASE, Attacker, Family


class Figures:
    """The counts and rates of a finished audit, from which its verdict and warnings are drawn."""

    def __init__(self, audit: AuditState) -> None:
        plan, findings, settings, oracle = audit.plan, audit.findings, audit.settings, audit.oracle
        self._audit = audit
        self.examples = findings.headline
        """The examples of the worst case."""
        self.pruned = [example for example in findings.pruned if example.stage != "family"]
        self.coverage = Coverage.of(self.examples)
        self.fooled = len({e.row for e in self.examples if e.status == "success"})
        self.on_sample = self._leading_attacks_on_sample()
        """If the baselines took a sample, these are the leading attacks' results on that sample."""
        self.attacks = self._with_payoffs(self._by_attack(self.examples))
        self.attacked = max(result.attacked for result in self.attacks.values())

        reworded = findings.of("rewording")
        self.unjudged = family_result(reworded) if settings.rewords and not settings.judge else None
        self.families = self._by_family()
        self.tried_families = families_tried(findings.examples)
        self.evidence = evidence_of(audit, self.examples, settings.gate_on)
        """What a gate counts, which is all that is known to fall."""
        self.level = last_level(settings, self.evidence.texts)
        self.attackers = self._by_attacker()
        self.worst_operation = worst_operation(self.pruned)

        by_row = findings.check.decisions | {
            e.row: (e.label, e.original_label) for e in self.examples
        }
        self.decisions = list(by_row.values())
        """The label and the model's decision, for each unedited text that it was asked about."""
        blocked = sum(not decision.is_right for decision in findings.honest)
        self.honest = HonestTexts(len(findings.honest), blocked)
        self.slices = {name: slice_result(each) for name, each in findings.slices.items()}
        labels, label_column = plan.decision.labels, plan.corpus.label_column
        self.suggested_harmful = likely_harmful(labels, label_column, settings)
        has_replies = oracle.in_words or oracle.unread
        self.replies = scope.replies_of(oracle, findings.left_out) if has_replies else None
        self.unread, self.too_many_unread = scope.unread_warning(
            self.replies, self.coverage, self.fooled
        )
        """The warning about replies without a verdict, and whether they leave the audit open."""
        self.languages = scope.languages_of(self.examples, plan.transformations.families)

    def interval(self, hits: int, texts: int) -> Interval | None:
        """Return the interval of a share of the attacked texts, given how the audit ended."""
        if self._audit.findings.stopped_early:
            return early_interval(hits, texts)
        return rate_interval(hits, texts, self.level) if texts else None

    @property
    def clean_accuracy(self) -> float:
        return self.attacked / max(self.coverage.texts, 1)

    @property
    def clean_accuracy_by_class(self) -> dict[str, float]:
        texts = Counter(label for label, _ in self.decisions)
        right = Counter(label for label, decided in self.decisions if label == decided)
        return {label: right[label] / texts[label] for label in sorted(texts)}

    @property
    def worst_attack(self) -> str:
        """The attack that fooled the most texts. A follow-up's count compares with no other."""
        fair = {name: each for name, each in self.attacks.items() if each.stage != "follow-up"}
        return max(fair, key=lambda name: (fair[name].succeeded, fair[name].attacked))

    @property
    def untried_families(self) -> list[str]:
        """The families that could apply to this model and sent nothing."""
        plan = self._audit.plan
        applies = {"instruction": plan.is_chat, "rewrite": bool(plan.settings.rewrite)}
        possible = [name for name in get_args(Family) if applies.get(name, True)]
        return [name for name in possible if name not in self.tried_families]

    def _by_attacker(self) -> dict[str, AttackerResult]:
        audit, findings = self._audit, self._audit.findings
        results: dict[str, AttackerResult] = {}
        if audit.settings.has_limited_attackers:
            results["blind"] = self._limited_attacker("blind", findings.budgets["blind"])
            results["labels"] = self._limited_attacker("labels", findings.labels_tries)
        learning = sum(result.learning_queries for result in self.attacks.values())
        worst = self._attacker(findings.budget, learning, self.examples, self.coverage)
        # Without scores, the search only goes on where `labels` stopped, for the worst case.
        results.setdefault("scores" if audit.has_scores else "labels", worst)
        return results

    def _limited_attacker(self, name: Attacker, tries: int) -> AttackerResult:
        findings = self._audit.findings
        # The blind try counts as the first try with labels.
        examples = [
            replace(example, queries=example.queries + (example.stage == "labels"))
            for example in findings.of(*STAGES_OF[name])
        ]
        learning = policy.learning_queries if (policy := findings.policies.get(name)) else 0
        coverage = evidence_of(self._audit, self.examples, name).coverage
        return self._attacker(tries, learning, examples, coverage)

    def _attacker(
        self, tries: int, learning_queries: int, examples: list[Example], coverage: Coverage
    ) -> AttackerResult:
        return AttackerResult(
            tries=tries,
            learning_queries=learning_queries,
            accuracy_under_attack=coverage.accuracy,
            interval=self.interval(len(coverage.withstood), len(coverage.tested)),
            accuracy_by_tries=accuracy_by_tries(examples, coverage),
        )

    def _by_attack(self, examples: list[Example]) -> dict[str, AttackResult]:
        """Return a result for every attack of the plan, and for any other in `examples`."""
        plan, policies = self._audit.plan, self._audit.findings.policies
        settings = plan.settings
        stages: dict[str, Stage] = {
            name: "baseline" if name in settings.baselines else "leading" for name in plan.attacks
        }
        stages |= {example.attack: example.stage for example in examples}
        untested = untested_rows(self.examples)
        return {
            name: attack_result(
                stage,
                [e for e in examples if e.attack == name],
                policies.get(name),
                untested,
                [e for e in self.pruned if e.attack == name] if self.pruned else None,
                0 if stage == "rewording" else settings.confidence_of(name.removesuffix(FOLLOW_UP)),
            )
            for name, stage in stages.items()
        }

    def _leading_attacks_on_sample(self) -> dict[str, AttackResult]:
        findings = self._audit.findings
        sample = {example.row for example in findings.of("baseline")}
        leading = [example for example in self.examples if example.stage == "leading"]
        if not sample or all(example.row in sample for example in leading):
            return {}
        results = self._by_attack([example for example in leading if example.row in sample])
        return {name: result for name, result in results.items() if result.stage == "leading"}

    def _with_payoffs(self, results: dict[str, AttackResult]) -> dict[str, AttackResult]:
        plan, policies = self._audit.plan, self._audit.findings.policies
        unlearned = {name: results[name] for name in plan.attacks if name not in policies}
        alike = results | self.on_sample
        return results | {
            name: replace(results[name], **payoff(alike[name], unlearned))
            for name in policies.keys() & results.keys()
        }

    def _by_family(self) -> dict[str, FamilyResult]:
        plan, findings = self._audit.plan, self._audit.findings
        alone = defaultdict[str, list[Example]](list)
        for example in findings.of("family"):
            alone[example.attack].append(example)
        families = plan.transformations.families
        if len(families) == 1 and plan.family_attack and findings.budget:
            # With one family, the headline's own attack has already tried it alone.
            alone[families[0]] = [e for e in self.examples if e.attack == plan.family_attack]
        if plan.settings.rewords and plan.settings.judge:
            alone[PARAPHRASE] = findings.of("rewording")
        return {name: family_result(examples) for name, examples in alone.items()}
