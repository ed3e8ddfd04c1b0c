"""From a run's evidence to its verdict and `summary.json`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from gadfly.runs.files import write_json
from gadfly.stats import rate_interval
from gadfly.text.attacks.store import SavedPolicy
from gadfly.text.language import encoder
from gadfly.text.results import AttackResult, TextAudit
from gadfly.text.run import doubts
from gadfly.text.run.campaign import Evidence
from gadfly.text.run.figures import attack_result, with_payoff
from gadfly.text.run.plan import Plan
from gadfly.text.settings import TextSettings
from gadfly.text.targets.oracle import Oracle

# These change between a run and its resumption, or have a file of their own.
_NOT_IN_SUMMARY = ("folder", "examples", "seconds", "resumed_answers")
_FEW_TEXTS = 30
_SMALL_LOSS = 0.02


def summarise(
    plan: Plan,
    evidence: Evidence,
    policies: dict[str, SavedPolicy],
    oracle: Oracle,
    *,
    answers_vary: bool,
    out: Path,
) -> TextAudit:
    settings, labels, examples = plan.settings, plan.decision.labels, evidence.examples
    by_attack = {name: [e for e in examples if e.attack == name] for name in plan.attacks}
    results = {name: attack_result(own, policies.get(name)) for name, own in by_attack.items()}
    baselines = {name: result for name, result in results.items() if name not in policies}
    results |= {name: with_payoff(results[name], baselines) for name in policies}
    worst = max(results, key=lambda name: results[name].succeeded)
    texts, attacked = len(by_attack[worst]), results[worst].attacked
    withstood = attacked - len({e.row for e in examples if e.status == "success"})

    reasons = [doubts.CONSTANT] * oracle.is_constant + [doubts.RANDOM] * answers_vary
    decisions = [(example.label, example.original_label) for example in by_attack[worst]]
    reasons += doubts.doubts_about_model(decisions, labels)
    reasons += doubts.doubts_about_attacks(examples, evidence.budget)
    accuracy, least = withstood / max(texts, 1), settings.fail_under
    return TextAudit(
        verdict=f"Inconclusive. {reasons[0]}"
        if reasons
        else _verdict(texts, withstood, worst, results[worst], evidence.budget) + _scope(settings),
        inconclusive=bool(reasons),
        passed=None if least is None else not reasons and accuracy >= least,
        data=plan.corpus.source,
        text_column=plan.corpus.text_column,
        label_column=plan.corpus.label_column,
        model=plan.target.name if plan.target else "a linear model trained by this audit",
        hardened=bool(plan.target and plan.target.hardened),
        labels=labels,
        threshold=plan.threshold,
        limits=settings.limits,
        budget=evidence.budget,
        encoder=encoder.NAME,
        texts=texts,
        clean_accuracy=attacked / max(texts, 1),
        clean_interval=rate_interval(attacked, texts),
        accuracy_under_attack=accuracy,
        under_attack_interval=rate_interval(withstood, texts),
        worst_attack=worst,
        queries_total=oracle.sent,
        attacks=results,
        warnings=[*reasons, *plan.warnings, *_caveats(plan, evidence, attacked)],
        folder=out,
        examples=examples,
        seconds=evidence.seconds,
        resumed_answers=oracle.replayed,
    )


def write_summary(audit: TextAudit) -> None:
    stored = asdict(replace(audit, examples=[]))
    summary = {name: value for name, value in stored.items() if name not in _NOT_IN_SUMMARY}
    write_json(audit.folder / "summary.json", summary)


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


def _scope(settings: TextSettings) -> str:
    """What the verdict's figures leave out."""
    only, toward = settings.only_class, settings.toward
    texts = f"texts of class {only!r}" if only else f"texts not of class {toward!r}"
    if toward:
        return f" This covers only {texts}, and only changes to {toward!r}."
    return f" This covers only {texts}." if only else ""


def _caveats(plan: Plan, evidence: Evidence, attacked: int) -> Iterator[str]:
    if plan.target is None:
        yield (
            f"No --model was given, so this is an audit of a linear model trained on "
            f"{len(plan.parts.building):,} of the texts, which were then left out."
        )
    if plan.threshold and {example.original_confidence for example in evidence.examples} == {1}:
        yield "The model answers with labels alone, so --threshold has no effect."
    if evidence.budget < plan.settings.budget:
        yield f"--max-queries lowered the budget to {evidence.budget} queries a text."
    if evidence.cut_short:
        yield f"--max-queries ended the run after {attacked:,} attacked texts."
    if 0 < attacked < _FEW_TEXTS:
        yield f"Fewer than {_FEW_TEXTS} texts were attacked, so the intervals are wide."
    if not doubts.looks_english([row.text for row in plan.parts.testing]):
        yield (
            "These texts do not look English. Typos and protected spans apply; synonyms, and "
            "the checks of negation, spelling and grammar, know only English."
        )
    if not plan.rulebook.limits.guards_meaning:
        yield f"Under --limits {plan.settings.limits}, an edit may change what a text means."
