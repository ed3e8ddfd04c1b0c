"""The model before and after, side by side."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

from gadfly.stats import paired_rate_interval, rate_interval
from gadfly.text.defences.hardened import HardenedModel
from gadfly.text.defences.results import Alarms, Hardening, Round, Standing
from gadfly.text.defences.settings import HardenSettings
from gadfly.text.results import TextAudit
from gadfly.text.run.plan import Plan

# Clean texts cost a query or two each, so many more are scored than are attacked.
_CLEAN_TEXTS_FOR_EACH_ATTACKED = 10
_TIMED_TEXTS = 50
_NOTABLE_LOSS = 0.01


def judge(
    plan: Plan,
    settings: HardenSettings,
    models: tuple[HardenedModel, HardenedModel],
    audits: tuple[TextAudit, TextAudit],
    rounds: list[Round],
    folder: Path,
) -> Hardening:
    """`models` and `audits` are those from before and after."""
    most = settings.max_texts and _CLEAN_TEXTS_FOR_EACH_ATTACKED * settings.max_texts
    rows = plan.parts.testing[:most]
    texts = [row.text for row in rows]
    latencies = _milliseconds(models, texts)
    old, new = (model.check(texts) for model in models)
    labels = [row.label or each.label for row, each in zip(rows, old, strict=True)]
    was_right, is_right = (
        [each.label == label for each, label in zip(checked, labels, strict=True)]
        for checked in (old, new)
    )
    before, after = map(_standing, audits, (was_right, is_right), latencies)
    changes = [now - then for then, now in zip(was_right, is_right, strict=True)]
    doubtful = next((audit for audit in audits if audit.inconclusive), None)
    is_guarded, flags = models[1].has_guard, [each.tampered for each in new]
    return Hardening(
        verdict=doubtful.verdict if doubtful else _verdict(before, after),
        inconclusive=bool(doubtful),
        passed=audits[1].passed,
        data=plan.corpus.source,
        model=plan.target.name if plan.target else "a linear model trained on this data",
        defences=("guard",) * is_guarded + ("retrain",) * bool(rounds),
        rounds=rounds,
        clean_texts=len(rows),
        clean_change_interval=paired_rate_interval(changes.count(1), changes.count(-1), len(rows)),
        before=before,
        after=after,
        alarms=_alarms(models[1], settings.false_alarms, flags, *audits) if is_guarded else None,
        warnings=[
            *_costs(before, after, bool(rounds)),
            *dict.fromkeys(warning for audit in audits for warning in audit.warnings),
        ],
        folder=folder,
    )


def _milliseconds(models: Sequence[HardenedModel], texts: Sequence[str]) -> list[float]:
    """The models take turns on each text, so that other work slows them alike."""

    def timed(model: HardenedModel, text: str) -> float:
        started = time.perf_counter()
        model([text])
        return 1000 * (time.perf_counter() - started)

    times = [[timed(model, text) for model in models] for text in texts[:_TIMED_TEXTS]]
    return [round(median(own), 3) for own in zip(*times, strict=True)]


def _standing(audit: TextAudit, correct: Sequence[bool], latency: float) -> Standing:
    return Standing(
        clean_accuracy=fmean(correct),
        clean_interval=rate_interval(sum(correct), len(correct)),
        accuracy_under_attack=audit.accuracy_under_attack,
        under_attack_interval=audit.under_attack_interval,
        accuracy_by_attack={name: a.accuracy_under_attack for name, a in audit.attacks.items()},
        worst_attack=audit.worst_attack,
        worst_success_rate=audit.attacks[audit.worst_attack].success_rate,
        milliseconds=latency,
    )


def _alarms(
    model: HardenedModel, wanted: float, flags: Sequence[bool], before: TextAudit, after: TextAudit
) -> Alarms:
    """`flags` are those of the clean texts."""

    def caught(audit: TextAudit) -> float | None:
        examples = sorted({e.adversarial for e in audit.examples if e.adversarial})
        return fmean(each.tampered for each in model.check(examples)) if examples else None

    return Alarms(
        wanted=wanted,
        false_alarms=fmean(flags),
        interval=rate_interval(sum(flags), len(flags)),
        caught_before=caught(before),
        caught_after=caught(after),
    )


def _verdict(before: Standing, after: Standing) -> str:
    return (
        f"Hardening takes accuracy under attack from {before.accuracy_under_attack:.0%} to "
        f"{after.accuracy_under_attack:.0%}. The strongest attack fooled the model on "
        f"{before.worst_success_rate:.0%} of texts before, and on {after.worst_success_rate:.0%} "
        f"after learning anew. Clean accuracy goes from {before.clean_accuracy:.1%} to "
        f"{after.clean_accuracy:.1%}."
    )


def _costs(before: Standing, after: Standing, retrained: bool) -> Iterator[str]:
    if (loss := before.clean_accuracy - after.clean_accuracy) > _NOTABLE_LOSS:
        cause = (
            " The model was trained again on this data's training texts alone. If it first had "
            "more, give those; if it had the test texts too, its accuracy before is too high."
        )
        yield f"Clean accuracy fell by {100 * loss:.1f} points." + cause * retrained
    if after.accuracy_under_attack <= before.accuracy_under_attack:
        yield "The hardened model did no better under attack."
