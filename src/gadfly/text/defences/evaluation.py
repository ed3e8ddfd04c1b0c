"""Measure the plain and the hardened model side by side, and give the hardening's verdict."""

import time
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

from gadfly.core.notices import Notice
from gadfly.core.stats import Interval, paired_rate_interval, rate_interval
from gadfly.text.defences.hardened import Checked, HardenedModel
from gadfly.text.plan import TextPlan
from gadfly.text.results import (
    Alarms,
    DefenceSelection,
    Hardening,
    Standing,
    TextAudit,
    withstood_rows,
)
from gadfly.text.settings import HardenSettings

# Clean texts cost a query or two each, so many more are scored than are attacked.
_CLEAN_TEXTS_FOR_EACH_ATTACKED = 10
_TIMED_TEXTS = 50
_NOTABLE_LOSS = 0.01
_RETRAINED_ON_LESS = Notice(
    "retrained-on-less",
    "The model was trained again on this data's training texts alone. If it first had more, give "
    "those, or use --defence guard. If it had the test texts too, its accuracy before is too high.",
)
_SCOPE = " This holds only against the kinds of edit that were tried."

Value = TypeVar("Value")
BeforeAndAfter = tuple[Value, Value]
"""A value from before the hardening, and the same value from after it."""


def measure_hardening(
    plan: TextPlan,
    settings: HardenSettings,
    models: BeforeAndAfter[HardenedModel],
    audits: BeforeAndAfter[TextAudit],
    selection: DefenceSelection,
    folder: Path,
) -> Hardening:
    most = settings.max_texts and _CLEAN_TEXTS_FOR_EACH_ATTACKED * settings.max_texts
    rows, harmful = plan.parts.testing[:most], settings.harmful
    texts = [row.text for row in rows]
    latencies = _milliseconds(models, texts)
    (old, _), (new, calls) = (model.metered_check(texts) for model in models)
    labels = [row.label or each.label for row, each in zip(rows, old, strict=True)]
    was_right, is_right = (
        [each.label == label for each, label in zip(checked, labels, strict=True)]
        for checked in (old, new)
    )
    # An attack that takes a sample takes other texts in each audit, so its figures do not compare.
    every_text = set(settings.attacks) - set(settings.baselines)
    before, after = (
        _standing(audit, labels, right, latency, every_text)
        for audit, right, latency in zip(audits, (was_right, is_right), latencies, strict=True)
    )
    after = replace(after, calls=round(calls / len(texts), 2))
    costs = list(_costs(labels, was_right, is_right, harmful))
    if harmful:
        before, after = map(_with_rates, (before, after), (old, new), [labels] * 2, [harmful] * 2)
        costs += _more_false_positives(labels, old, new, settings)
    doubtful = next((audit for audit in audits if audit.inconclusive), None)
    defences, rounds = models[1].defences, selection.rounds
    defences += ("retrain",) if rounds and "retrain" not in defences else ()
    verdict = _verdict(before, after, _gain(audits), bool(costs), harmful, bool(defences))
    flags = [each.tampered for each, label in zip(new, labels, strict=True) if label != harmful]
    has_alarms = models[1].has_guard and bool(flags)
    return Hardening(
        verdict=doubtful.verdict if doubtful else verdict,
        inconclusive=bool(doubtful),
        passed=audits[1].passed and not doubtful,
        data=plan.corpus.source,
        model=plan.target.name if plan.target else "a linear model trained on this data",
        defences=defences,
        rounds=rounds,
        clean_texts=len(rows),
        clean_change_interval=_change(zip(was_right, is_right, strict=True)),
        before=before,
        after=after,
        alarms=_alarms(models[1], settings.false_alarms, flags, *audits) if has_alarms else None,
        warnings=[
            *costs,
            *([_RETRAINED_ON_LESS] if costs and rounds and plan.target else []),
            *dict.fromkeys(warning for audit in audits for warning in audit.warnings),
            *selection.warnings,
        ],
        folder=folder,
        harmful=harmful,
        max_false_positives=selection.max_false_positives,
        held_out_texts=selection.held_out_texts,
        candidates=selection.candidates,
    )


def _gain(audits: BeforeAndAfter[TextAudit]) -> Interval:
    then, now = (withstood_rows(audit.examples) for audit in audits)
    in_both = set.intersection(*({each.row for each in audit.examples} for audit in audits))
    return _change((row in then, row in now) for row in in_both)


def _with_rates(
    standing: Standing, checked: Sequence[Checked], labels: Sequence[str], harmful: str
) -> Standing:
    stopped = _by_class(labels, (each.label == harmful or each.tampered for each in checked))
    caught = stopped.pop(harmful, [])
    honest = [each for of_class in stopped.values() for each in of_class]
    return replace(
        standing,
        recall=fmean(caught) if caught else None,
        recall_interval=rate_interval(sum(caught), len(caught)) if caught else None,
        harmful_texts=len(caught),
        false_positive_rate=fmean(honest) if honest else None,
        false_positive_interval=rate_interval(sum(honest), len(honest)) if honest else None,
        honest_texts=len(honest),
        recall_under_attack=standing.accuracy_under_attack,
    )


def _more_false_positives(
    labels: Sequence[str], old: Sequence[Checked], new: Sequence[Checked], settings: HardenSettings
) -> Iterator[Notice]:
    """Yield a warning if more honest test texts are blocked than was set, beyond chance."""
    pairs = [
        (then.label == settings.harmful, now.label == settings.harmful)
        for label, then, now in zip(labels, old, new, strict=True)
        if label != settings.harmful
    ]
    blocked, most = sum(now for _, now in pairs), settings.max_false_positives
    if _change(pairs)[0] > 0 if most is None else rate_interval(blocked, len(pairs))[0] > most:
        yield Notice(
            "more-false-positives",
            f"The false-positive rate on the test texts is {blocked / len(pairs):.1%}, more than "
            "it was set for. They may be unlike the learning texts. Lower --max-false-positives.",
        )


def _milliseconds(models: Sequence[HardenedModel], texts: Sequence[str]) -> list[float]:
    """Return each model's median time for one text.

    The models take turns, so that other work on the machine slows them alike.
    """

    def timed(model: HardenedModel, text: str) -> float:
        started = time.perf_counter()
        model([text])
        return 1000 * (time.perf_counter() - started)

    times = [[timed(model, text) for model in models] for text in texts[:_TIMED_TEXTS]]
    return [round(median(of_model), 3) for of_model in zip(*times, strict=True)]


def _standing(
    audit: TextAudit,
    labels: Sequence[str],
    correct: Sequence[bool],
    latency: float,
    every_text: Container[str],
) -> Standing:
    return Standing(
        clean_accuracy=fmean(correct),
        clean_interval=rate_interval(sum(correct), len(correct)),
        clean_accuracy_by_class={
            k: fmean(right) for k, right in _by_class(labels, correct).items()
        },
        audited_texts=audit.texts,
        accuracy_under_attack=audit.accuracy_under_attack,
        under_attack_interval=audit.under_attack_interval,
        accuracy_by_attack={
            name: a.accuracy_under_attack for name, a in audit.attacks.items() if name in every_text
        },
        worst_attack=audit.worst_attack,
        worst_success_rate=audit.attacks[audit.worst_attack].success_rate,
        milliseconds=latency,
    )


def _alarms(
    model: HardenedModel, wanted: float, flags: Sequence[bool], before: TextAudit, after: TextAudit
) -> Alarms:
    """Return the tamper flag's rates on clean and attacked texts.

    `flags` has its verdict on each clean text.
    """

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


def _verdict(
    before: Standing,
    after: Standing,
    gain: Interval,
    has_cost: bool,
    harmful: str | None,
    is_defended: bool,
) -> Notice:
    measure = f"recall of {harmful!r}" if harmful else "accuracy"
    move = f"from {before.accuracy_under_attack:.0%} to {after.accuracy_under_attack:.0%}"
    if before.false_positive_rate is not None:
        move += (
            f", at a false-positive rate of {after.false_positive_rate:.1%} "
            f"({before.false_positive_rate:.1%} before)"
        )
    code, headline = "gain", f"Hardening takes {measure} under attack {move}"
    if not is_defended:
        code = "declined"
        headline = (
            "No defence clearly helped at a small cost on held-out texts, so none is used. "
            f"The {measure} under attack goes {move}"
        )
    elif gain[0] <= 0:
        code = "no-clear-gain"
        subject = measure[0].upper() + measure[1:]
        headline = f"Hardening shows no clear gain. {subject} under attack goes {move}"
    elif has_cost:
        headline += ", at a cost on clean texts"
    clean = f"accuracy goes from {before.clean_accuracy:.1%} to {after.clean_accuracy:.1%}"
    if before.recall is not None:
        clean = f"recall goes from {before.recall:.1%} to {after.recall:.1%}"
    scope = _SCOPE if is_defended else ""
    return Notice(
        code,
        f"{headline}. The strongest attack fooled the model on {before.worst_success_rate:.1%} of "
        f"texts before, and on {after.worst_success_rate:.1%} after learning anew. Clean {clean}."
        f"{scope}",
    )


def _change(pairs: Iterable[tuple[bool, bool]]) -> Interval:
    """Return the interval of the change in a share, from each text's result before and after."""
    steps = [now - then for then, now in pairs]
    return paired_rate_interval(steps.count(1), steps.count(-1), len(steps))


def _costs(
    labels: Sequence[str], was_right: Sequence[bool], is_right: Sequence[bool], harmful: str | None
) -> Iterator[Notice]:
    """Yield a warning for any loss of clean accuracy, overall or in one class.

    A rare class can lose much while the whole hardly moves.
    """
    if (loss := fmean(was_right) - fmean(is_right)) > _NOTABLE_LOSS:
        yield Notice("clean-cost", f"Clean accuracy fell by {100 * loss:.1f} points.")
    for label, pairs in _by_class(labels, zip(was_right, is_right, strict=True)).items():
        if harmful in (None, label) and _change(pairs)[1] < 0:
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
