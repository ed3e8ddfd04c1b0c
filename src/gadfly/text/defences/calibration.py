"""Learn a detector for a filter, and set the thresholds that keep the two within the cap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, tracked
from gadfly.models.answers.decision import Decision
from gadfly.text.classifiers.classifier import checksums
from gadfly.text.data.corpus import Row
from gadfly.text.defences.blocking import Blocking, model_blocks
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.detector.edits import Respellings, respelling_operations
from gadfly.text.defences.detector.learning import Example, Split, learn_detector
from gadfly.text.defences.detector.thresholds import HonestSample
from gadfly.text.defences.evidence import Ask
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.held_out import HeldOut, cross_folds, few_honest_texts
from gadfly.text.defences.retraining import Retraining, Trainer, train, train_copy
from gadfly.text.plan import TextPlan
from gadfly.text.results import DefenceSelection, Round
from gadfly.text.settings import HardenSettings

_MOST_TEXTS = 30_000
_TEXTS_AT_ONCE = 100
_NO_TERMS = Notice(
    "no-terms",
    "No word is common enough in the harmful texts, and rare enough in the honest ones, for the "
    "detector to use. Add harmful texts.",
)

HeldOutScores = Mapping[int, float]
"""For the checksum of each learning text, its score from weights learned without it."""
Answers = dict[int, tuple[float, bool]]
"""For the number of a row, the model's probability of harm and whether it blocks the text."""


@dataclass(frozen=True)
class Calibrated:
    defences: Blocking
    model: Path | None
    """The path of the retrained model, or None if the model was not trained again."""
    selection: DefenceSelection
    scores: HeldOutScores


@dataclass(frozen=True)
class Calibrator:
    harmful: str
    plan: TextPlan
    held_out: HeldOut
    ask: Ask
    trainer: Trainer | None
    wrapper: ModelWrapper
    settings: HardenSettings
    progress: Progress

    def learn(self, folder: Path) -> Calibrated:
        """Learn a detector, after training the model again if that was asked for."""
        plain = answers = self._plain_answers()
        model, rounds = None, list[Round]()
        if self.trainer and "retrain" in self.settings.defence:
            rows, rounds = self._attacked(self.trainer, folder)
            model, answers = train(self.trainer, rows, folder / "model"), self._of_copies(rows)
        detector, scores = self._learn_detector(answers)
        calibrated = self._calibrate(detector, scores, plain, answers)
        return replace(
            calibrated, model=model, selection=replace(calibrated.selection, rounds=rounds)
        )

    def reuse(self, detector: Detector, scores: HeldOutScores) -> Calibrated:
        """Set the thresholds for a detector that was learned earlier."""
        answers = self._plain_answers()
        return self._calibrate(detector, scores, answers, answers)

    def _learn_detector(self, answers: Answers) -> tuple[Detector, HeldOutScores]:
        rows = self.held_out.rows[:_MOST_TEXTS]
        if self.held_out.reserved:  # The held-out answers are about none of the learning texts.
            honest = [row for row in rows if row.label != self.harmful]
            answers = self._answers(self.ask, honest[: self.settings.selection_texts])
        blocked = {number for number, (_, is_blocked) in answers.items() if is_blocked}
        examples = [Example(r.text, r.label == self.harmful, r.number in blocked) for r in rows]
        # These rows are numbered by their places.
        splits = [Split(*([r.number for r in part] for part in fold)) for fold in cross_folds(rows)]
        detector, scores = learn_detector(examples, splits, self._respellings(), self.progress)
        kept = ~np.isnan(scores)
        sums = checksums(row.text for row in rows)
        return detector, dict(zip(sums[kept].tolist(), scores[kept].tolist(), strict=True))

    def _respellings(self) -> Respellings:
        """Return the respellings that the detector must read, with any of the user's own."""
        constraints, in_use = self.plan.constraints, self.plan.transformations.operations
        users = [operation for operation in in_use if operation.family == "edit"]
        return Respellings(constraints, [*respelling_operations(constraints), *users])

    def _calibrate(
        self, detector: Detector, scores: HeldOutScores, plain: Answers, answers: Answers
    ) -> Calibrated:
        """Set the thresholds. `plain` decides the cap, and `answers` are the served model's."""
        rows = [row for fold in self._honest_rows() for row in fold]
        if not rows:
            raise InputError("No honest text is left to set the thresholds on. Add texts.")
        served = [detector.score(row.text) for row in tracked(self.progress, "Scoring texts", rows)]
        sums = checksums(row.text for row in rows).tolist()
        unseen = [*map(scores.get, sums, served)]
        harm, is_blocked = map(np.array, zip(*(answers[row.number] for row in rows), strict=True))
        sample = HonestSample(np.array([unseen, served]), harm, is_blocked)
        rate = sum(plain[row.number][1] for row in rows) / len(rows)
        chosen = self.settings.max_false_positives
        thresholds = sample.usual_thresholds(rate) if chosen is None else sample.thresholds(chosen)
        cap = thresholds.max_false_positives
        warnings = few_honest_texts(len(rows), cap - rate if cap > rate else cap, "threshold")
        selection = DefenceSelection(
            held_out_texts=len(rows),
            max_false_positives=cap,
            warnings=warnings + ([] if detector.weights else [_NO_TERMS]),
            thresholds=sample.with_other_caps(thresholds, rate),
        )
        blocking = Blocking(self.harmful, detector, thresholds, chosen)
        return Calibrated(blocking, None, selection, scores)

    def _honest_rows(self) -> list[list[Row]]:
        """Return the held-out honest rows of each fold. Copies of a model cost nothing to ask."""
        most = _MOST_TEXTS if self.held_out.needs_copies else self.settings.selection_texts
        most = -(-most // len(self.held_out.folds))
        return [
            [r for r in fold.held if r.label != self.harmful][:most] for fold in self.held_out.folds
        ]

    def _plain_answers(self) -> Answers:
        if self.held_out.needs_copies:
            return self._of_copies(self.held_out.rows)
        return self._answers(self.ask, [row for fold in self._honest_rows() for row in fold])

    def _of_copies(self, training: Sequence[Row]) -> Answers:
        """Return the answers of copies of the model, each trained without the rows it is asked."""
        assert self.trainer
        answers: Answers = {}
        for fold, honest in zip(self.held_out.folds, self._honest_rows(), strict=True):
            numbers = {row.number for row in fold.training}
            copy = train_copy(self.trainer, [row for row in training if row.number in numbers])
            answers |= self._answers(self.wrapper.asker(copy), honest)
        return answers

    def _answers(self, ask: Ask, rows: Sequence[Row]) -> Answers:
        settings, answers = self.wrapper.settings, Answers()
        decision = Decision.parse(settings.labels, settings.threshold)
        batches = [rows[at : at + _TEXTS_AT_ONCE] for at in range(0, len(rows), _TEXTS_AT_ONCE)]
        for batch in tracked(self.progress, "Asking about honest texts", batches):
            table = ask([row.text for row in batch])
            harm = table[:, decision.labels.index(self.harmful)].tolist()
            is_blocked = model_blocks(table, decision, self.harmful).tolist()
            numbers = (row.number for row in batch)
            answers |= zip(numbers, zip(harm, is_blocked, strict=True), strict=True)
        return answers

    def _attacked(self, trainer: Trainer, folder: Path) -> tuple[list[Row], list[Round]]:
        """Return the training rows with the successes of rounds of attack, and those rounds."""
        operations = self.plan.transformations.operations
        retraining = Retraining(trainer, self.wrapper, self.held_out.rows, self.settings, str)
        return retraining.run(operations, folder, self.progress)
