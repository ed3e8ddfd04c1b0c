"""Harden a classifier, and judge it by attacks that start from nothing."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gadfly.core.codec import encode
from gadfly.core.files import write_json
from gadfly.core.notices import Notice
from gadfly.core.run_folder import about_earlier_results, read_record, write_summary
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, silent
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.oracle import JOURNAL_FILE, Oracle
from gadfly.models.target import Model, Target
from gadfly.report.pages import write_pages
from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.audit.resuming import open_text_run
from gadfly.text.audit.run import run_audit
from gadfly.text.data.reading import Data
from gadfly.text.defences.building import Builder, Built
from gadfly.text.defences.evaluation import measure_hardening
from gadfly.text.defences.guard.dictionary import DICTIONARIES
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.held_out import hold_out
from gadfly.text.defences.probe_writing import write_probes
from gadfly.text.defences.retraining import (
    CannotRetrain,
    Trainer,
    first_model,
    is_network,
    load_trained,
    trained_in,
    trainer_of,
)
from gadfly.text.defences.rule import Rule
from gadfly.text.defences.serving import Defences
from gadfly.text.defences.store import reference_to, require_keyless_prompt, save_hardened
from gadfly.text.loading import load_hardened
from gadfly.text.plan import TextPlan, make_plan
from gadfly.text.report.kinds import HARDENING
from gadfly.text.results import DefenceSelection, Hardening, TextAudit
from gadfly.text.settings import (
    HardenSettings,
    TextSettings,
)

_SELECTION_FILE = "selection.json"
_CAP_OF_EACH = (
    "Warning: --max-queries allows %s queries to each of the two audits, and to each round of "
    "retraining. The clean texts and those of --selection-texts come on top."
)
_NO_EVIDENCE = Notice(
    "nothing-to-choose-by",
    "The plain model withstood every random evasion of the held-out texts, so no defence could "
    "show a gain there, although the audit fools it. Add texts, or force one with --defence.",
)
_UNNAMED = Notice(
    "unnamed-model",
    "The folder cannot name this model, so it is no --model by itself. "
    "Load it with gadfly.load_hardened(folder, model=...).",
)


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
    settings = settings or HardenSettings()
    # Each audit reads the texts again.
    data, test = (list(each) if isinstance(each, Iterator) else each for each in (data, test))
    plan = make_plan(data, test, model, settings)
    plan = replace(plan, parts=plan.parts.with_one_training_part(settings.seed))
    require_keyless_prompt(settings)
    trainer, warnings = _choose_trainer(plan, settings, progress)
    possible = _possible(plan, settings, trainer, warnings)
    if settings.max_queries:
        logging.getLogger("gadfly").warning(_CAP_OF_EACH, f"{settings.max_queries:,}")
    with open_text_run(Path(out), "harden", plan) as folder:
        hardener = _Hardener(data, test, model, plan, settings, trainer, folder, progress)
        before = hardener.audit_plain_model()
        selection = hardener.choose_defences(possible)
        if _was_chosen_blind(selection, before, settings):
            warnings.append(_NO_EVIDENCE)
        result = hardener.measure(before, selection, warnings)
        write_summary(result)
        write_pages(HARDENING, folder)
    return result


class _Hardener:
    """The steps of one hardening, and what they share."""

    def __init__(
        self,
        data: Data,
        test: Data | None,
        model: Model | None,
        plan: TextPlan,
        settings: HardenSettings,
        trainer: Trainer | None,
        folder: Path,
        progress: Progress,
    ) -> None:
        """Train the plain model if none was given, and set aside the texts to choose by."""
        self._data, self._test, self._model, self._settings = data, test, model, settings
        self._trainer, self._folder, self._progress = trainer, folder, progress
        if (first := plan.target) is None:
            assert trainer
            first = first_model(trainer, plan.parts.learning, folder)
        self._first = first
        # The threshold keeps to --max-false-positives on held-out texts. No audit gates on it.
        self._of_audits = replace(settings.narrowed(TextSettings), max_false_positives=None)
        self._plain = ModelWrapper(
            replace(self._of_audits, labels=plan.decision.labels), Defences()
        )
        of_first = self._plain.settings_for(first)
        self._parser = AnswerParser(first, of_first.labels, of_first).failing_closed()
        self._ask = Oracle(self._parser, folder / JOURNAL_FILE, is_private=lambda text: True).ask
        is_quick = trainer is not None and not is_network(first)
        self._held_out = hold_out(plan, self._ask, settings, can_copy=is_quick)
        testing = self._held_out.without(plan.parts.testing)
        self._plan = replace(plan, parts=replace(plan.parts, testing=testing))

    def audit_plain_model(self) -> TextAudit:
        return self._audit("before", replace(self._of_audits, fail_under=None), self._first)

    def choose_defences(self, possible: frozenset[str]) -> DefenceSelection:
        """Measure the possible defences and save those that help, unless that is done already."""
        path, plan = self._folder / _SELECTION_FILE, self._plan
        if not path.exists():
            built = Builder(
                self._held_out,
                self._ask,
                self._trainer,
                RandomEvasions(plan.constraints, plan.transformations),
                replace(self._plain, settings=self._plain.settings_for(self._first)),
                self._settings,
                possible,
                self._folder,
                self._progress,
            ).build()
            self._save(built)
            # The selection is written last, so a folder that has it is complete.
            write_json(path, encode(built.selection))
        return read_record(path, DefenceSelection)

    def _save(self, built: Built) -> None:
        inner = load_trained(built.model) if built.model else self._first
        named = built.model or (self._first.name if self._model is None else self._model)
        used = [row.text for row in self._plan.parts.learning] + list(self._held_out.reserved)
        settings = self._plain.settings_for(inner)
        oracle = Oracle(AnswerParser(inner, settings.labels, settings))
        probes = write_probes(self._held_out.rows, settings.harmful, oracle)
        read_as = self._parser.kind
        save_hardened(self._folder, named, settings, built.defences, used, read_as, probes)

    def measure(
        self, before: TextAudit, selection: DefenceSelection, warnings: list[Notice]
    ) -> Hardening:
        """Audit the hardened model as it is read back, since that is what will be served."""
        folder, settings, plain, first = self._folder, self._settings, self._plain, self._first
        retrained = trained_in(folder / "model")
        inner = load_trained(retrained) if retrained else first
        hardened = load_hardened(folder, settings, model=inner)
        target = hardened.as_target(inner, str(folder))
        after = self._audit("after", replace(plain.of_audit, trust_model=True), target)
        models = plain.model(first), hardened
        with self._progress("Scoring clean texts", 1):
            result = measure_hardening(
                self._plan, settings, models, (before, after), selection, folder
            )
        warnings = [*result.warnings, *self._held_out.warnings, *warnings]
        if not retrained and self._model is not None and reference_to(self._model, folder) is None:
            warnings.append(_UNNAMED)
        warnings += _unguarded(self._plan) if Rule(hardened.defences).uses_guard else []
        warnings += about_earlier_results(folder)
        return replace(result, warnings=list(dict.fromkeys(warnings)))

    def _audit(self, subfolder: str, settings: TextSettings, target: Target) -> TextAudit:
        plan = make_plan(self._data, self._test, target, settings)
        # Every audit takes the same texts, whatever its own model was trained on.
        parts = replace(plan.parts, testing=self._plan.parts.testing)
        return run_audit(replace(plan, parts=parts), self._folder / subfolder, self._progress)


def _was_chosen_blind(
    selection: DefenceSelection, before: TextAudit, settings: HardenSettings
) -> bool:
    """Say whether the audit fools the plain model, although no random evasion did."""
    if settings.defence or not selection.candidates:
        return False
    is_fooled = any(attack.succeeded for attack in before.attacks.values())
    return is_fooled and selection.candidates[0].under_evasion == 1


def _unguarded(plan: TextPlan) -> list[Notice]:
    names = [
        language.name
        for language in plan.constraints.languages.present
        if not (language.is_english or language.code in DICTIONARIES)
    ]
    text = f"The guard has no dictionary for {', '.join(names)}, and restores little there."
    return [Notice("no-dictionary", text)] if names else []


def _choose_trainer(
    plan: TextPlan, settings: HardenSettings, progress: Progress
) -> tuple[Trainer | None, list[Notice]]:
    """Return what trains the model again, or else a warning that says why nothing can."""
    is_wanted = "retrain" in settings.possible_defences
    try:
        rows, labels = plan.parts.learning, plan.decision.labels
        return trainer_of(plan.target, labels, rows, settings.harmful, progress), []
    except CannotRetrain as reason:
        if "retrain" in settings.defence:
            raise InputError(f"{reason} Use --defence guard, or `gadfly text export`.") from reason
        notice = Notice("guard-alone", f"{reason} It gets only the other defences.")
        return None, [notice] if is_wanted else []


def _possible(
    plan: TextPlan, settings: HardenSettings, trainer: Trainer | None, warnings: list[Notice]
) -> frozenset[str]:
    """Return the defences to measure, and add a warning for any that is left out."""
    possible = frozenset[str](settings.possible_defences)
    is_slow = not settings.defence and is_network(plan.target)
    if is_slow and trainer and "retrain" in possible:
        reason = "A network is slow to train, so retraining was not tried. --defence can force it."
        warnings.append(Notice("retraining-not-tried", reason))
    return possible if trainer and not is_slow else possible - {"retrain"}
