"""Harden a classifier, and judge it by attacks that start from nothing."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path

from gadfly.errors import InputError
from gadfly.io.run_folder import open_run, resumed_settings, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.report.html import write_report
from gadfly.schema.notices import Notice
from gadfly.schema.text_results import Hardening, Round
from gadfly.schema.text_settings import HardenSettings
from gadfly.text.audit import audit_text
from gadfly.text.data.corpus import Row
from gadfly.text.data.reading import Data
from gadfly.text.defences.evaluation import judge
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.defences.format_1.speller import count_words
from gadfly.text.defences.hardened import Wrapping, alarm_level
from gadfly.text.defences.retraining import (
    CannotRetrain,
    Retraining,
    Trainer,
    load_trained,
    trainer_of,
)
from gadfly.text.defences.store import reference_to, save_hardened, saved_guard
from gadfly.text.loading import load_hardened
from gadfly.text.plan import TextPlan, make_plan
from gadfly.text.targets.target import Model, Target

_ALARMS_TO_CALIBRATE_ON = 20


def harden_text(
    data: Data,
    out: str | Path,
    settings: HardenSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model | None = None,
    test: Data | None = None,
) -> Hardening:
    """Write to `out` a model that is harder to fool, with an audit from before and one from after.

    The arguments are those of `audit_text`. Nothing is learned from the texts that are attacked.
    """
    settings = resumed_settings(Path(out), settings or HardenSettings())
    # Each audit reads the texts again.
    data, test = (list(each) if isinstance(each, Iterator) else each for each in (data, test))
    plan = make_plan(data, test, model, settings)
    plan = replace(plan, parts=plan.parts.with_one_training_part(settings.seed))
    trainer, warnings = _choose_trainer(plan, settings, progress)
    is_guarded = "guard" in (settings.defence or ["guard"])
    with open_run(Path(out), "harden", plan.identity, plan.inputs, plan.former_inputs) as folder:
        rows = plan.parts.learning
        first = plan.target or _first_model(rows, folder, progress)
        ungated = replace(settings.of_audits(), fail_under=None)
        before = audit_text(data, folder / "before", ungated, progress, model=first, test=test)

        guard = (saved_guard(folder) or _guard(rows, settings)) if is_guarded else None
        wrapping = Wrapping(replace(settings.of_audits(), labels=before.labels), guard)
        inner, rounds = first, list[Round]()
        if trainer:
            model, rounds = Retraining(trainer, wrapping, rows, settings).run(folder, progress)
            inner = load_trained(model)
        elif model is None:
            model = first.name
        elif reference_to(model, folder) is None:
            warnings.append(
                Notice(
                    "unnamed-model",
                    "The folder cannot name this model, so it is no --model by itself. "
                    "Load it with gadfly.load_hardened(folder, model=...).",
                )
            )
        alarm = _alarm(inner, wrapping, rows, settings, warnings) if guard else None
        save_hardened(folder, model, wrapping.settings_for(inner), guard, alarm)

        # As read back, so that what is judged is what will be served.
        hardened = load_hardened(folder, settings, model=inner)
        target = hardened.as_target(inner, str(folder))
        after = audit_text(
            data, folder / "after", wrapping.of_audit, progress, model=target, test=test
        )
        original = replace(wrapping, guard=None).model(first)
        with progress("Scoring clean texts", 1):
            result = judge(plan, settings, (original, hardened), (before, after), rounds, folder)
        result = replace(result, warnings=[*result.warnings, *warnings])
        write_summary(result)
        write_report(folder)
    return result


def _choose_trainer(
    plan: TextPlan, settings: HardenSettings, progress: Progress
) -> tuple[Trainer | None, list[Notice]]:
    """Or a warning that says why there is none."""
    if "retrain" not in (settings.defence or ["retrain"]):
        return None, []
    try:
        return trainer_of(plan.target, plan.decision.labels, plan.parts.learning, progress), []
    except CannotRetrain as reason:
        if settings.defence:
            raise InputError(f"{reason} Use --defence guard, or `gadfly text export`.") from reason
        return None, [Notice("guard-alone", f"{reason} It gets the guard alone.")]


def _first_model(rows: list[Row], folder: Path, progress: Progress) -> Target:
    train = trainer_of(None, (), rows, progress)
    path = train([row.text for row in rows], [row.label for row in rows], folder / "first-model")
    return load_trained(path)


def _guard(rows: list[Row], settings: HardenSettings) -> Format1Guard:
    return Format1Guard(count_words(row.text for row in rows), settings.protect)


def _alarm(
    inner: Target,
    wrapping: Wrapping,
    rows: list[Row],
    settings: HardenSettings,
    notes: list[Notice],
) -> float:
    """Set on texts whose words the guard has not been taught, as it will meet them in service."""
    count = min(ceil(_ALARMS_TO_CALIBRATE_ON / settings.false_alarms), len(rows) // 3)
    if (count + 1) * settings.false_alarms < 1:
        notes.append(
            Notice(
                "few-honest-texts",
                f"The tamper flag was set on {count:,} texts, too few for a false-alarm rate of "
                f"{100 * settings.false_alarms:.2g}%. Expect more.",
            )
        )
    model = replace(wrapping, guard=_guard(rows[count:], settings)).model(inner)
    scores = [each.suspicion for each in model.check([row.text for row in rows[:count]])]
    return alarm_level(scores, settings.false_alarms)
