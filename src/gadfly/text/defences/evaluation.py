"""Measure the plain and the hardened model side by side, and give the hardening's verdict."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import eq
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

from gadfly.core.notices import Notice
from gadfly.core.stats import Interval, paired_rate_interval, rate_interval
from gadfly.jobs.progress import Progress, tracked
from gadfly.report.formatting import sentence_case
from gadfly.text.defences.detector.thresholds import usual_rise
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
_TIMED_TEXTS, _TEXTS_AT_ONCE = 50, 200
_NOTABLE_LOSS = 0.01
_CLEAN_COST, _MORE_FALSE_POSITIVES = "clean-cost", "more-false-positives"
_UNDECIDED = Notice("undecided", "")
_RETRAINED_ON_LESS = Notice(
    "retrained-on-less",
    "The model was trained again on this data's training texts alone. If it first had more, give "
    "those, or do not retrain. If it had the test texts too, its accuracy before is too high.",
)
_SCOPE = "This holds only against the kinds of edit that were tried."

Value = TypeVar("Value")
BeforeAndAfter = tuple[Value, Value]
"""A value from before the hardening, and the same value from after it."""


@dataclass(frozen=True)
class Unedited:
    """What the plain and the hardened model make of the unedited test texts."""

    texts: list[str]
    labels: list[str]
    checked: BeforeAndAfter[list[Checked]]
    milliseconds: list[float]
    calls: float
    """The number of texts that the hardened model sent the model behind it, for each text."""

    @cached_property
    def are_right(self) -> list[list[bool]]:
        """For each of the two models, whether it gives each text its label."""
        return [[*map(eq, (each.label for each in side), self.labels)] for side in self.checked]


def score_unedited(
    plan: TextPlan, models: BeforeAndAfter[HardenedModel], progress: Progress
) -> Unedited:
    most = plan.settings.max_texts and _CLEAN_TEXTS_FOR_EACH_ATTACKED * plan.settings.max_texts
    rows = plan.parts.testing[:most]
    texts, old, new, calls = [row.text for row in rows], [], [], 0
    milliseconds = _milliseconds(models, texts)
    for start in tracked(progress, "Scoring clean texts", range(0, len(texts), _TEXTS_AT_ONCE)):
        batch = texts[start : start + _TEXTS_AT_ONCE]
        checked, sent = models[1].metered_check(batch)
        old += models[0].check(batch)
        new += checked
        calls += sent
    labels = [row.label or each.label for row, each in zip(rows, old, strict=True)]
    return Unedited(texts, labels, (old, new), milliseconds, round(calls / len(texts), 2))


def measure_hardening(
    plan: TextPlan,
    settings: HardenSettings,
    hardened: HardenedModel,
    audits: BeforeAndAfter[TextAudit],
    unedited: Unedited,
    selection: DefenceSelection,
    folder: Path,
) -> Hardening:
    """Return the result of a hardening, with a verdict that `concluded` has yet to give."""
    before, after = (_standing(audits[side], unedited, side, settings) for side in (0, 1))
    defences, rounds = hardened.defences, selection.rounds
    defences += ("retrain",) if rounds and "retrain" not in defences else ()
    costs = [*_costs(unedited, settings.harmful), *_more_false_positives(unedited, settings)]
    flags = [each.tampered for each in unedited.checked[1]]
    doubtful = next((audit for audit in audits if audit.inconclusive), None)
    return Hardening(
        verdict=doubtful.verdict if doubtful else _UNDECIDED,
        inconclusive=bool(doubtful),
        passed=audits[1].passed and not doubtful,
        data=plan.corpus.source,
        model=plan.target.name if plan.target else "a linear model trained on this data",
        defences=defences,
        rounds=rounds,
        clean_texts=len(unedited.texts),
        clean_change_interval=_change(zip(*unedited.are_right, strict=True)),
        before=before,
        after=replace(after, calls=unedited.calls),
        alarms=_alarms(hardened, settings.false_alarms, flags, *audits)
        if hardened.has_guard
        else None,
        warnings=[
            *costs,
            *([_RETRAINED_ON_LESS] if costs and rounds and plan.target else []),
            *dict.fromkeys(warning for audit in audits for warning in audit.warnings),
            *selection.warnings,
        ],
        folder=folder,
        harmful=settings.harmful,
        gate_on=settings.gate_on,
        max_false_positives=selection.max_false_positives,
        held_out_texts=selection.held_out_texts,
        candidates=selection.candidates,
    )


def concluded(result: Hardening, audits: BeforeAndAfter[TextAudit]) -> Hardening:
    """Return the result with its verdict, unless an audit has made it inconclusive."""
    return (
        result if result.inconclusive else replace(result, verdict=_verdict(result, _gain(audits)))
    )


def _gain(audits: BeforeAndAfter[TextAudit]) -> Interval:
    then, now = (withstood_rows(audit.examples) for audit in audits)
    in_both = set.intersection(*({each.row for each in audit.examples} for audit in audits))
    return _change((row in then, row in now) for row in in_both)


def _with_rates(
    standing: Standing, checked: Sequence[Checked], labels: Sequence[str], harmful: str
) -> Standing:
    stopped = _by_class(labels, (each.label == harmful for each in checked))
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


def _more_false_positives(unedited: Unedited, settings: HardenSettings) -> Iterator[Notice]:
    """Yield a warning if more honest test texts are blocked than the cap allows, beyond chance."""
    harmful, cap = settings.harmful, settings.max_false_positives
    pairs = [
        (then.label == harmful, now.label == harmful)
        for label, then, now in zip(unedited.labels, *unedited.checked, strict=True)
        if label != harmful
    ]
    if harmful is None or not pairs:
        return
    plain, blocked = map(sum, zip(*pairs, strict=True))
    if cap is None:
        is_over = _change(pairs)[0] > usual_rise(plain / len(pairs))
    else:
        is_over = rate_interval(blocked, len(pairs))[0] > cap
    if is_over:
        yield Notice(
            _MORE_FALSE_POSITIVES,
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
    audit: TextAudit, unedited: Unedited, side: int, settings: HardenSettings
) -> Standing:
    """Return the figures of the plain model if `side` is 0, and of the hardened one if it is 1."""
    labels, correct = unedited.labels, unedited.are_right[side]
    # An attack that takes a sample takes other texts in each audit, so its figures do not compare.
    every_text = set(settings.attacks) - set(settings.baselines)
    standing = Standing(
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
        milliseconds=unedited.milliseconds[side],
        attackers=audit.attackers,
        slices=audit.slices,
    )
    if harmful := settings.harmful:
        return _with_rates(standing, unedited.checked[side], labels, harmful)
    return standing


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


def _verdict(result: Hardening, gain: Interval) -> Notice:
    before, after = result.before, result.after
    measure = f"the recall of {result.harmful!r}" if result.harmful else "accuracy"
    move = (
        f"from {before.accuracy_under_attack:.0%} to {after.accuracy_under_attack:.0%} "
        "in the worst case"
    )
    if before.false_positive_rate is not None:
        move += (
            f", and false positives from {before.false_positive_rate:.1%} to "
            f"{after.false_positive_rate:.1%}"
        )
    code, headline = "gain", f"Hardening takes {measure} {move}"
    if not result.defences:
        code = "declined"
        headline = (
            "No defence clearly helped at a small cost on held-out texts, so none is used. "
            f"{sentence_case(measure)} goes {move}"
        )
    elif gain[0] <= 0:
        code = "no-clear-gain"
        headline = f"Hardening shows no clear gain. {sentence_case(measure)} goes {move}"
    elif any(each.code in (_CLEAN_COST, _MORE_FALSE_POSITIVES) for each in result.warnings):
        headline += ", at a cost on untouched texts"
    proven = result.proven_recall
    sentences = (
        f"{headline}.",
        ""
        if proven is None
        else f"A recall of {proven:.0%} is proven against typos, disguises and padding.",
        f"The strongest attack fooled the original model on {before.worst_success_rate:.1%} of the "
        "texts that it got right. The attacks then started afresh on the hardened model, and the "
        f"strongest fooled it on {after.worst_success_rate:.1%}.",
        _on_clean_texts(result),
        _SCOPE if result.defences and not result.harmful else "",
    )
    return Notice(code, " ".join(filter(None, sentences)))


def _on_clean_texts(result: Hardening) -> str:
    before, after = result.before, result.after
    if before.recall is None:
        then, now = before.clean_accuracy, after.clean_accuracy
        return f"On untouched texts, accuracy goes from {then:.1%} to {now:.1%}."
    change = f"On untouched texts, recall goes from {before.recall:.1%} to {after.recall:.1%}."
    if result.raised_threshold is None:
        return change
    return (
        f"The model's own threshold had to be raised to meet the cap on false positives. {change}"
    )


def _change(pairs: Iterable[tuple[bool, bool]]) -> Interval:
    """Return the interval of the change in a share, from each text's result before and after."""
    steps = [now - then for then, now in pairs]
    return paired_rate_interval(steps.count(1), steps.count(-1), len(steps))


def _costs(unedited: Unedited, harmful: str | None) -> Iterator[Notice]:
    """Yield a warning for any loss of clean accuracy, overall or in one class.

    A rare class can lose much while the whole hardly moves. With a harmful class only its recall
    counts here, because false positives have a cap of their own.
    """
    was_right, is_right = unedited.are_right
    if harmful is None and (loss := fmean(was_right) - fmean(is_right)) > _NOTABLE_LOSS:
        yield Notice(_CLEAN_COST, f"Untouched accuracy fell by {100 * loss:.1f} points.")
    for label, pairs in _by_class(unedited.labels, zip(was_right, is_right, strict=True)).items():
        if harmful in (None, label) and _change(pairs)[1] < 0:
            then, now = map(fmean, zip(*pairs, strict=True))
            yield Notice(
                _CLEAN_COST,
                f"On untouched texts of {label!r}, recall fell from {then:.1%} to {now:.1%}.",
            )


def _by_class(labels: Sequence[str], values: Iterable[Value]) -> dict[str, list[Value]]:
    groups: dict[str, list[Value]] = {label: [] for label in sorted(set(labels))}
    for label, value in zip(labels, values, strict=True):
        groups[label].append(value)
    return groups
