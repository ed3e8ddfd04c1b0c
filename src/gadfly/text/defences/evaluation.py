"""The model before and after, side by side."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

from gadfly.schema.notices import Notice
from gadfly.schema.text_results import Alarms, Hardening, Round, Standing, TextAudit, withstood_rows
from gadfly.schema.text_settings import HardenSettings
from gadfly.stats import Interval, paired_rate_interval, rate_interval
from gadfly.text.defences.hardened import HardenedModel
from gadfly.text.plan import TextPlan

# Clean texts cost a query or two each, so many more are scored than are attacked.
_CLEAN_TEXTS_FOR_EACH_ATTACKED = 10
_TIMED_TEXTS = 50
_NOTABLE_LOSS = 0.01
_RETRAINED_ON_LESS = Notice(
    "retrained-on-less",
    "The model was trained again on this data's training texts alone. If it first had more, give "
    "those, or use --defence guard. If it had the test texts too, its accuracy before is too high.",
)
_SCOPE = (
    " This holds only against the kinds of edit that the defence was made from. Other simple "
    "disguises, such as spaced letters or a starred vowel, may well get past it."
)

Value = TypeVar("Value")


def judge(
    plan: TextPlan,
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
    before, after = map(_standing, audits, [labels] * 2, (was_right, is_right), latencies)
    costs = list(_costs(labels, was_right, is_right))
    then, now = (withstood_rows(audit.examples) for audit in audits)
    in_both = set.intersection(*({each.row for each in audit.examples} for audit in audits))
    gain = _change((row in then, row in now) for row in in_both)
    doubtful = next((audit for audit in audits if audit.inconclusive), None)
    is_guarded, flags = models[1].has_guard, [each.tampered for each in new]
    return Hardening(
        verdict=doubtful.verdict if doubtful else _verdict(before, after, gain, bool(costs)),
        inconclusive=bool(doubtful),
        passed=audits[1].passed and not doubtful,
        data=plan.corpus.source,
        model=plan.target.name if plan.target else "a linear model trained on this data",
        defences=(("guard",) if is_guarded else ()) + (("retrain",) if rounds else ()),
        rounds=rounds,
        clean_texts=len(rows),
        clean_change_interval=_change(zip(was_right, is_right, strict=True)),
        before=before,
        after=after,
        alarms=_alarms(models[1], settings.false_alarms, flags, *audits) if is_guarded else None,
        warnings=[
            *costs,
            *([_RETRAINED_ON_LESS] if costs and rounds and plan.target else []),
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


def _standing(
    audit: TextAudit, labels: Sequence[str], correct: Sequence[bool], latency: float
) -> Standing:
    return Standing(
        clean_accuracy=fmean(correct),
        clean_interval=rate_interval(sum(correct), len(correct)),
        clean_accuracy_by_class={k: fmean(own) for k, own in _by_class(labels, correct).items()},
        audited_texts=audit.texts,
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


def _verdict(before: Standing, after: Standing, gain: Interval, has_cost: bool) -> Notice:
    move = f"from {before.accuracy_under_attack:.0%} to {after.accuracy_under_attack:.0%}"
    headline = f"Hardening takes accuracy under attack {move}"
    if gain[0] <= 0:
        headline = f"Hardening shows no clear gain. Accuracy under attack goes {move}"
    elif has_cost:
        headline += ", at a cost on clean texts"
    return Notice(
        "gain" if gain[0] > 0 else "no-clear-gain",
        f"{headline}. The strongest attack fooled the model on {before.worst_success_rate:.1%} of "
        f"texts before, and on {after.worst_success_rate:.1%} after learning anew. Clean accuracy "
        f"goes from {before.clean_accuracy:.1%} to {after.clean_accuracy:.1%}.{_SCOPE}",
    )


def _change(pairs: Iterable[tuple[bool, bool]]) -> Interval:
    """Of a share, from each text's result before and after."""
    steps = [now - then for then, now in pairs]
    return paired_rate_interval(steps.count(1), steps.count(-1), len(steps))


def _costs(
    labels: Sequence[str], was_right: Sequence[bool], is_right: Sequence[bool]
) -> Iterator[Notice]:
    """A rare class can lose much while the whole hardly moves."""
    if (loss := fmean(was_right) - fmean(is_right)) > _NOTABLE_LOSS:
        yield Notice("clean-cost", f"Clean accuracy fell by {100 * loss:.1f} points.")
    for label, pairs in _by_class(labels, zip(was_right, is_right, strict=True)).items():
        if _change(pairs)[1] < 0:
            then, now = map(fmean, zip(*pairs, strict=True))
            yield Notice(
                "clean-cost",
                f"On clean texts of {label!r}, accuracy fell from {then:.1%} to {now:.1%}.",
            )


def _by_class(labels: Sequence[str], values: Iterable[Value]) -> dict[str, list[Value]]:
    groups: dict[str, list[Value]] = {label: [] for label in sorted(set(labels))}
    for label, value in zip(labels, values, strict=True):
        groups[label].append(value)
    return groups
