"""Add up the findings of an audit into its result."""

from gadfly.core.run_folder import about_earlier_results
from gadfly.text.audit.caveats import caveats
from gadfly.text.audit.figures import Figures
from gadfly.text.audit.state import AuditState
from gadfly.text.audit.verdict import decide
from gadfly.text.language import encoder
from gadfly.text.results import TextAudit


def summarise(audit: AuditState) -> TextAudit:
    plan, findings, oracle, settings = audit.plan, audit.findings, audit.oracle, audit.settings
    figures = Figures(audit)
    coverage, honest, has_harmful = figures.coverage, figures.honest, settings.harmful is not None
    verdict = decide(audit, figures)
    about_honest = honest.warnings(settings.max_false_positives)
    warnings = list(dict.fromkeys([*verdict.doubts, *about_honest]))
    warnings += about_earlier_results(audit.folder)
    warnings += [notice for notice in caveats(audit, figures) if notice not in verdict.doubts]
    usage = {"model": oracle.usage} if oracle.usage.requests else {}
    return TextAudit(
        verdict=verdict.notice,
        inconclusive=bool(verdict.doubts),
        passed=all(verdict.gates.values()) if verdict.gates else None,
        gates=verdict.gates,
        lacks_evidence=bool(verdict.gap),
        raise_to=verdict.gap.raise_to if verdict.gap else {},
        warnings=warnings,
        data=plan.corpus.source,
        text_column=plan.corpus.text_column,
        label_column=plan.corpus.label_column,
        model=plan.target.name if plan.target else "a linear model trained by this audit",
        hardened=bool(plan.target and plan.target.hardened),
        labels=plan.decision.labels,
        threshold=plan.threshold,
        limits=settings.limits,
        budget=findings.budget,
        encoder=encoder.NAME,
        arguments=plan.arguments,
        texts=coverage.texts,
        clean_accuracy=figures.clean_accuracy,
        clean_interval=figures.interval(figures.attacked, coverage.texts),
        clean_accuracy_by_class=figures.clean_accuracy_by_class,
        accuracy_under_attack=coverage.accuracy,
        under_attack_interval=figures.interval(len(coverage.withstood), len(coverage.tested)),
        untested=len(coverage.untested),
        no_verdict=len(coverage.no_verdict),
        unproven=figures.evidence.unbeaten - figures.evidence.credited,
        worst_attack=figures.worst_attack,
        attacks=figures.attacks,
        on_sample=figures.on_sample,
        families=figures.families,
        untested_families=figures.untried_families,
        unjudged=figures.unjudged,
        harmful=settings.harmful,
        suggested_harmful=figures.suggested_harmful,
        recall=figures.clean_accuracy if has_harmful else None,
        recall_under_attack=coverage.accuracy if has_harmful else None,
        honest_texts=honest.texts,
        false_positive_rate=honest.rate,
        false_positive_interval=honest.interval,
        replies=figures.replies,
        languages=figures.languages,
        queries_total=oracle.sent,
        usage=usage | {role: chat_model.usage for role, chat_model in plan.chat_models.items()},
        attackers=figures.attackers,
        gate_on=settings.gate_on,
        stopped_early=findings.stopped_early,
        remote_texts=len(findings.remote),
        worst_operation=figures.worst_operation,
        slices=figures.slices,
        folder=audit.folder,
        examples=figures.examples,
        seconds={name: audit.log("").seconds[name] for name in figures.attacks},
        resumed_answers=oracle.replayed,
    )
