"""The hardening that made folders of format 1, so that a stopped one ends as it would have."""

from dataclasses import replace
from math import ceil
from pathlib import Path

from gadfly.jobs.progress import Progress
from gadfly.schema.text_results import DefenceSelection, Round
from gadfly.schema.text_settings import HardenSettings
from gadfly.text.data.corpus import Row
from gadfly.text.defences.building import Built, few_honest_texts
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.defences.format_1.rule import Format1Defences
from gadfly.text.defences.format_1.speller import count_words
from gadfly.text.defences.hardened import Wrapping
from gadfly.text.defences.retraining import Retraining, Trainer, load_trained, train
from gadfly.text.defences.rule import alarm_level
from gadfly.text.defences.store import saved_guard
from gadfly.text.targets.target import Target

_ALARMS_TO_CALIBRATE_ON = 20


def build_format_1(
    first: Target,
    trainer: Trainer | None,
    rows: list[Row],
    wrapping: Wrapping,
    settings: HardenSettings,
    folder: Path,
    progress: Progress,
) -> Built:
    """The guard, and retraining if there is a trainer. Nothing is measured first."""
    is_guarded = "guard" in (settings.defence or ["guard"])
    guard = (saved_guard(folder) or _guard(rows, settings)) if is_guarded else None
    wrapping = replace(wrapping, defences=Format1Defences(guard))
    model, rounds = None, list[Round]()
    if trainer:
        retraining = Retraining(trainer, wrapping, rows, settings, guard.restore if guard else str)
        seen, rounds = retraining.run(folder, progress)
        model = train(trainer, seen, folder / "model")
    if not guard:
        return Built(wrapping.defences, model, DefenceSelection(rounds=rounds))

    # Set on texts whose words the guard has not been taught, as it will meet them in service.
    count = min(ceil(_ALARMS_TO_CALIBRATE_ON / settings.false_alarms), len(rows) // 3)
    unaware = replace(wrapping, defences=Format1Defences(_guard(rows[count:], settings)))
    checked = unaware.model(load_trained(model) if model else first).check(
        [row.text for row in rows[:count]]
    )
    alarm = alarm_level([each.suspicion for each in checked], settings.false_alarms)
    selection = DefenceSelection(
        rounds=rounds, warnings=few_honest_texts(count, settings.false_alarms)
    )
    return Built(Format1Defences(guard, alarm), model, selection)


def _guard(rows: list[Row], settings: HardenSettings) -> Format1Guard:
    return Format1Guard(count_words(row.text for row in rows), settings.protect)
