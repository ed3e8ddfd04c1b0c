"""From a run's evidence to its verdict and `summary.json`."""

from collections.abc import Iterator
from pathlib import Path

from gadfly.schema.text_results import AttackResult, TextAudit
from gadfly.schema.text_settings import TextSettings
from gadfly.stats import rate_interval
from gadfly.text.attacks.store import SavedPolicy
from gadfly.text.language import encoder
from gadfly.text.run import doubts
from gadfly.text.run.campaign import Findings
from gadfly.text.run.checkup import SanityCheck
from gadfly.text.run.figures import attack_result, with_payoff
from gadfly.text.run.gate import FEWEST_TEXTS, Coverage, lacking_evidence
from gadfly.text.run.plan import TextPlan
from gadfly.text.targets.oracle import Oracle

_NOTABLE_SHARE = 0.05
_CLASSES_SHOWN = 3
_SMALL_LOSS = 0.02


def summarise(
    plan: TextPlan,
    findings: Findings,
    policies: dict[str, SavedPolicy],
    oracle: Oracle,
    check: SanityCheck,
    out: Path,
) -> TextAudit:
    settings, labels = plan.settings, plan.decision.labels
    # Format 1 attacked copies too.
    distinct = {row.number for row in plan.parts.testing}
    examples = [example for example in findings.examples if example.row in distinct]
    by_attack = {name: [e for e in examples if e.attack == name] for name in plan.attacks}
    results = {name: attack_result(own, policies.get(name)) for name, own in by_attack.items()}
    baselines = {name: result for name, result in results.items() if name not in policies}
    results |= {name: with_payoff(results[name], baselines) for name in policies}
    worst = max(results, key=lambda name: results[name].succeeded)
    texts, attacked = len(by_attack[worst]), results[worst].attacked
    coverage = Coverage.of(examples)
    withstood = coverage.withstood

    reasons = [doubts.CONSTANT] * oracle.is_constant + [doubts.RANDOM] * check.answers_vary
    seen = check.decisions | {e.row: (e.label, e.original_label) for e in by_attack[worst]}
    decisions = list(seen.values())
    reasons += doubts.doubts_about_model(decisions, labels, plan.matched_by_name)
    reasons += doubts.doubts_about_attacks(coverage, attacked, findings.budget)
    reasons = reasons or list(doubts.one_decision(decisions, examples))
    by_class = doubts.clean_accuracy_by_class(decisions)
    available = sum(settings.concerns(row.label) for row in plan.parts.testing)
    lacking = lacking_evidence(
        coverage, settings, budget=findings.budget, available=available, queries=oracle.sent
    )
    lacking = None if reasons else lacking
    reasons += [lacking[0]] if lacking else []
    accuracy, least = withstood / max(texts, 1), settings.fail_under
    has_labels = bool(plan.parts.testing[0].label)
    scope = _scope(settings, by_class if has_labels else {})
    return TextAudit(
        verdict=f"Inconclusive. {reasons[0]}"
        if reasons
        else _verdict(texts, withstood, worst, results[worst], findings.budget) + scope,
        inconclusive=bool(reasons),
        passed=None if least is None else not reasons and coverage.tested_accuracy >= least,
        data=plan.corpus.source,
        text_column=plan.corpus.text_column,
        label_column=plan.corpus.label_column,
        model=plan.target.name if plan.target else "a linear model trained by this audit",
        hardened=bool(plan.target and plan.target.hardened),
        labels=labels,
        threshold=plan.threshold,
        limits=settings.limits,
        budget=findings.budget,
        encoder=encoder.NAME,
        texts=texts,
        clean_accuracy=attacked / max(texts, 1),
        clean_interval=rate_interval(attacked, texts),
        accuracy_under_attack=accuracy,
        under_attack_interval=rate_interval(withstood, texts),
        worst_attack=worst,
        queries_total=oracle.sent,
        attacks=results,
        warnings=[*reasons, *plan.warnings, *_caveats(plan, findings, attacked, coverage)],
        folder=out,
        examples=examples,
        seconds=findings.seconds,
        resumed_answers=oracle.replayed,
        clean_accuracy_by_class=by_class,
        untested=coverage.untested,
        arguments=plan.arguments,
        lacks_evidence=bool(lacking),
        raise_to=lacking[1] if lacking else {},
    )


def _verdict(texts: int, withstood: int, worst: str, result: AttackResult, budget: int) -> str:
    within = f"within {budget:,} {'query' if budget == 1 else 'queries'} a text"
    if not result.succeeded:
        return (
            f"No attack fooled the model on any of {result.attacked:,} texts {within}. "
            f"The true rate may still be as high as {result.interval[1]:.0%}."
        )
    style = ".1%" if result.clean_accuracy - withstood / texts < _SMALL_LOSS else ".0%"
    together = ", with all attacks together" * (result.attacked - withstood > result.succeeded)
    return (
        f"Small edits take accuracy from {result.clean_accuracy:{style}} to "
        f"{withstood / texts:{style}}{together}. "
        f"The strongest attack, {worst}, fooled the model on {result.succeeded:,} of "
        f"{result.attacked:,} texts {within}."
    )


def _scope(settings: TextSettings, by_class: dict[str, float]) -> str:
    """What the verdict's figures leave out."""
    only, toward = settings.only_class, settings.toward
    if not only and not toward:
        return ""
    texts = f"of class {only!r}" if only else f"not of class {toward!r}"
    scope = f" This covers only texts {texts}"
    scope += f", and only changes to {toward!r}." if toward else "."
    others = sorted((share, k) for k, share in by_class.items() if not settings.concerns(k))
    shown = ", ".join(f"{share:.0%} on {label!r}" for share, label in others[:_CLASSES_SHOWN])
    return f"{scope} Clean accuracy is {shown}." if others else scope


def _caveats(
    plan: TextPlan, findings: Findings, attacked: int, coverage: Coverage
) -> Iterator[str]:
    if plan.parts.copies > _NOTABLE_SHARE * len(plan.parts.testing):
        yield f"{plan.parts.copies:,} texts to attack are copies of others, and were left out."
    if _NOTABLE_SHARE * attacked < coverage.untested <= attacked / 2:
        yield (
            f"The attacks found no edit to try in {coverage.untested:,} of {attacked:,} texts, "
            "so those say nothing of the model."
        )
    if plan.target is None:
        yield (
            f"No --model was given, so this is an audit of a linear model trained on "
            f"{len(plan.parts.building):,} of the texts, which were then left out."
        )
    if plan.threshold and {example.original_confidence for example in findings.examples} == {1}:
        yield "The model answers with labels alone, so --threshold has no effect."
    if findings.budget < plan.settings.budget:
        yield f"--max-queries lowered the budget to {findings.budget} queries a text."
    if findings.cut_short:
        yield f"--max-queries ended the run after {attacked:,} attacked texts."
    if 0 < attacked < FEWEST_TEXTS:
        yield f"Fewer than {FEWEST_TEXTS} texts were attacked, so the intervals are wide."
    if not doubts.looks_english([row.text for row in plan.parts.testing]):
        yield (
            "These texts do not look English. Typos and protected spans apply; synonyms, and "
            "the checks of negation, spelling and grammar, know only English."
        )
    if not plan.constraints.limits.guards_meaning:
        yield f"Under --limits {plan.settings.limits}, an edit may change what a text means."
