"""Harden a classifier, and judge it by attacks that start from nothing."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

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
from gadfly.text.classifiers.classifier import checksums
from gadfly.text.data.reading import Data
from gadfly.text.defences.building import Builder, Built
from gadfly.text.defences.calibration import (
    Calibrated,
    Calibrator,
    HeldOutScores,
)
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.evaluation import concluded, measure_hardening, score_unedited
from gadfly.text.defences.guarantees import CleanTexts, with_guarantees
from gadfly.text.defences.guard import Guard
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
from gadfly.text.defences.serving import Defences
from gadfly.text.defences.store import (
    reference_to,
    require_keyless_prompt,
    save_hardened,
    save_held_out_scores,
)
from gadfly.text.loading import load_hardened
from gadfly.text.plan import TextPlan, make_plan
from gadfly.text.report.kinds import HARDENING
from gadfly.text.results import TRAINED_ON_TEXTS, DefenceSelection, Hardening, TextAudit
from gadfly.text.settings import (
    HardenSettings,
    TextSettings,
)

_ABOUT_KNOWN_TEXTS = ("known-texts-left-out", TRAINED_ON_TEXTS)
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


class Reused(NamedTuple):
    """What an earlier hardening learned, for a run that only sets its thresholds again."""

    guard: Guard | None
    detector: Detector | None
    scores: HeldOutScores
    hardened_on: np.ndarray
    """The checksums of the texts that it was learned from or calibrated on."""
    digest: str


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
    return run_hardening(data, test, model, settings or HardenSettings(), Path(out), progress)


def run_hardening(
    data: Data,
    test: Data | None,
    model: Model | None,
    settings: HardenSettings,
    out: Path,
    progress: Progress,
    reused: Reused | None = None,
) -> Hardening:
    # Each audit reads the texts again.
    data, test = (list(each) if isinstance(each, Iterator) else each for each in (data, test))
    with progress("Reading the texts and the model", 1):
        plan = make_plan(data, test, model, settings)
    plan = replace(plan, parts=plan.parts.with_one_training_part(settings.seed))
    plan = _for_reuse(plan, reused) if reused else plan
    require_keyless_prompt(settings)
    trainer, warnings = _choose_trainer(plan, settings, progress)
    possible = _possible(plan, settings, trainer, warnings)
    if settings.max_queries:
        logging.getLogger("gadfly").warning(_CAP_OF_EACH, f"{settings.max_queries:,}")
    with open_text_run(out, "harden", plan) as folder:
        hardener = _Hardener(data, test, model, plan, settings, trainer, folder, progress)
        before = hardener.audit_plain_model()
        selection = hardener.choose_defences(possible, reused)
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
        self._of_first = replace(self._plain, settings=of_first)
        self._parser = AnswerParser(first, of_first.labels, of_first).failing_closed()
        self._ask = Oracle(self._parser, folder / JOURNAL_FILE, is_private=lambda text: True).ask
        is_quick = trainer is not None and not is_network(first)
        with progress("Setting texts aside", 1):
            self._held_out = hold_out(plan, self._ask, settings, can_copy=is_quick)
        testing = self._held_out.without(plan.parts.testing)
        self._plan = replace(plan, parts=replace(plan.parts, testing=testing))

    def audit_plain_model(self) -> TextAudit:
        return self._audit("before", replace(self._of_audits, fail_under=None), self._first)

    def choose_defences(self, possible: frozenset[str], reused: Reused | None) -> DefenceSelection:
        """Build the defences and save them, unless that is done already."""
        path = self._folder / _SELECTION_FILE
        if not path.exists():
            harmful = self._settings.harmful
            built = self._detect(harmful, reused) if harmful else self._guard(possible, reused)
            self._save(built, reused.hardened_on if reused else checksums([]))
            # The selection is written last, so a folder that has it is complete.
            write_json(path, encode(built.selection))
        return read_record(path, DefenceSelection)

    def _detect(self, harmful: str, reused: Reused | None) -> Calibrated:
        calibrator = Calibrator(
            harmful,
            self._plan,
            self._held_out,
            self._ask,
            self._trainer,
            self._of_first,
            self._settings,
            self._progress,
        )
        if reused and reused.detector:
            built = calibrator.reuse(reused.detector, reused.scores)
        else:
            built = calibrator.learn(self._folder)
        save_held_out_scores(self._folder, built.scores)
        return built

    def _guard(self, possible: frozenset[str], reused: Reused | None) -> Built:
        return Builder(
            self._held_out,
            self._ask,
            self._trainer,
            RandomEvasions(self._plan.constraints, self._plan.transformations),
            self._of_first,
            self._settings,
            possible,
            self._folder,
            self._progress,
            reused.guard if reused else None,
        ).build()

    def _save(self, built: Built | Calibrated, used_earlier: np.ndarray) -> None:
        inner = load_trained(built.model) if built.model else self._first
        named = built.model or (self._first.name if self._model is None else self._model)
        texts = [row.text for row in self._plan.parts.learning] + list(self._held_out.reserved)
        used = np.union1d(checksums(texts), used_earlier)
        settings = self._plain.settings_for(inner)
        oracle = Oracle(AnswerParser(inner, settings.labels, settings))
        with self._progress("Saving the defences", 1):
            probes = write_probes(self._held_out.rows, settings.harmful, oracle)
            read_as = self._parser.kind
            save_hardened(self._folder, named, settings, built.defences, used, read_as, probes)

    def measure(
        self, before: TextAudit, selection: DefenceSelection, warnings: list[Notice]
    ) -> Hardening:
        """Audit the hardened model as it is read back, since that is what will be served."""
        folder, settings, plan = self._folder, self._settings, self._plan
        retrained = trained_in(folder / "model")
        inner = load_trained(retrained) if retrained else self._first
        hardened = load_hardened(folder, settings, model=inner)
        target = hardened.as_target(inner, str(folder))
        after = self._audit("after", replace(self._plain.of_audit, trust_model=True), target)
        unedited = score_unedited(plan, (self._plain.model(self._first), hardened), self._progress)
        audits = before, after
        result = measure_hardening(plan, settings, hardened, audits, unedited, selection, folder)
        if blocking := hardened.blocking:
            behind = self._plain.model(inner).check(unedited.texts) if retrained else None
            clean = CleanTexts.of(unedited, behind, blocking.harmful)
            result = with_guarantees(
                result,
                blocking,
                after,
                clean,
                selection.thresholds,
                plan.constraints,
                self._progress,
            )
        warnings = [*result.warnings, *self._held_out.warnings, *warnings]
        if not retrained and self._model is not None and reference_to(self._model, folder) is None:
            warnings.append(_UNNAMED)
        warnings += _unguarded(plan) if hardened.has_guard else []
        warnings += about_earlier_results(folder)
        return concluded(replace(result, warnings=list(dict.fromkeys(warnings))), audits)

    def _audit(self, subfolder: str, settings: TextSettings, target: Target) -> TextAudit:
        plan = make_plan(self._data, self._test, target, settings)
        # Every audit takes the same texts, whatever its own model was trained on.
        parts = replace(plan.parts, testing=self._plan.parts.testing)
        warnings = [each for each in plan.warnings if each.code not in _ABOUT_KNOWN_TEXTS]
        warnings += [each for each in self._plan.warnings if each.code in _ABOUT_KNOWN_TEXTS]
        plan = replace(plan, parts=parts, warnings=warnings)
        return run_audit(plan, self._folder / subfolder, self._progress)


def _for_reuse(plan: TextPlan, reused: Reused) -> TextPlan:
    """Return the plan without any test text that the reused defences were learned from."""
    learned_from = list(reused.scores) if reused.detector else reused.hardened_on
    is_seen = np.isin(checksums(row.text for row in plan.parts.testing), learned_from)
    if is_seen.all():
        raise InputError("The defences were learned from all of these test texts. Give new ones.")
    parts = replace(plan.parts, testing=list(compress(plan.parts.testing, ~is_seen)))
    return replace(plan, parts=parts, inputs=plan.inputs | {"defences": reused.digest})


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
            raise InputError(
                f"{reason} Drop --defence retrain, or use `gadfly text export`."
            ) from reason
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
