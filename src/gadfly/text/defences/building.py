"""Train, choose and calibrate the defences of a model that has no harmful class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gadfly.jobs.progress import Progress
from gadfly.jobs.seeds import keyed_rng
from gadfly.models.answers.decision import Decision
from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.data.corpus import Row
from gadfly.text.defences.evasions import Evasions
from gadfly.text.defences.evidence import Ask, Evidence, TextFeatures
from gadfly.text.defences.guard import Guard
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.held_out import HeldOut, few_honest_texts
from gadfly.text.defences.retraining import Retraining, Trainer, train, train_copy
from gadfly.text.defences.rule import Rule
from gadfly.text.defences.selection import CLEAN, HeldOutSample, Selector
from gadfly.text.defences.serving import Defences
from gadfly.text.results import DefenceSelection, DefenceTrial, Round
from gadfly.text.settings import HardenSettings

_TEXTS_FOR_EACH_EVADED = 6
_MOST_REPEATS = 3
_EVADED_TO_RETRAIN_ON = 1000
_TEXTS_AT_ONCE = 200

HeldOutText = tuple[Row, str, int]
"""A held-out text, its kind, and the index of the clean text that it was made from."""


@dataclass(frozen=True)
class Built:
    defences: Defences
    model: Path | None
    """The path of the retrained model, or None if the model was not trained again."""
    selection: DefenceSelection


@dataclass(frozen=True)
class Builder:
    held_out: HeldOut
    ask: Ask
    trainer: Trainer | None
    random: RandomEvasions
    wrapper: ModelWrapper
    settings: HardenSettings
    possible: frozenset[str]
    folder: Path
    progress: Progress
    given_guard: Guard | None = None
    """A guard to use in place of learning one."""

    def build(self) -> Built:
        sample, names = self._sample(), tuple[str, ...](self.settings.defence)
        candidates: list[DefenceTrial] = []
        if not names:
            if "retrain" in self.possible:
                sample = replace(sample, retrained=self._after_training(self.held_out.rows))
            rule, candidates = self._selector(sample).choose(self.possible)
            names = rule.defences
        model, rounds = None, list[Round]()
        if self.trainer and "retrain" in names:
            has_guard = "guard" in names or "as-written" in names
            rows, rounds = self._attacked(self.trainer, has_guard=has_guard)
            sample = replace(sample, retrained=self._after_training(rows))
            model = train(self.trainer, rows + self._disguises, self.folder / "model")
        if self.settings.defence:
            rule, candidates = self._selector(sample).force(names)
        elif model:  # The thresholds are set again, for the model that will be served.
            rule, (_, last) = self._selector(sample).force(names)
            candidates.append(replace(last, outcome="after-rounds"))
        defences = Defences(rule, self._guard if rule.uses_guard else None)
        return Built(defences, model, self._selection(sample, rule, candidates, rounds))

    def _selection(
        self, sample: HeldOutSample, rule: Rule, candidates: list[DefenceTrial], rounds: list[Round]
    ) -> DefenceSelection:
        texts = int((sample.kinds == CLEAN).sum())
        warnings = few_honest_texts(texts, self.settings.false_alarms, "tamper flag")
        return DefenceSelection(
            candidates=candidates,
            rounds=rounds,
            held_out_texts=texts,
            warnings=warnings if rule.has_flag else [],
        )

    def _selector(self, sample: HeldOutSample) -> Selector:
        return Selector(sample, self._decision, self.settings)

    def _sample(self) -> HeldOutSample:
        rows, kinds, sources = zip(*(each for held in self._held for each in held), strict=True)
        classes = np.array([self._decision.labels.index(row.label) for row in rows])
        if self.held_out.needs_copies:
            evidence = self._of_copies([fold.training for fold in self.held_out.folds])
        else:
            evidence = self._evidence([self.ask] * len(self.held_out.folds))
        return HeldOutSample(np.array(kinds), np.array(sources), classes, evidence)

    def _after_training(self, rows: list[Row]) -> Evidence:
        """Return the evidence from copies of the model trained on `rows` and disguises."""
        parts = []
        for fold in self.held_out.folds:
            numbers = {row.number for row in fold.training}
            parts.append([r for r in rows + self._disguises if r.number in numbers])
        return self._of_copies(parts)

    def _of_copies(self, parts: Sequence[list[Row]]) -> Evidence:
        assert self.trainer
        return self._evidence([self.wrapper.asker(train_copy(self.trainer, p)) for p in parts])

    def _evidence(self, asks: Sequence[Ask]) -> Evidence:
        parts, features, forms = [], self._features, ["written", "restored"]
        with self.progress("Scoring held-out texts", sum(map(len, features))) as advance:
            for ask, batches in zip(asks, features, strict=True):
                for batch in batches:
                    parts.append(Evidence.of(batch, ask, forms))
                    advance(1)
        return Evidence.joined(parts)

    def _attacked(self, trainer: Trainer, *, has_guard: bool) -> tuple[list[Row], list[Round]]:
        """Run adversarial training, and return the enlarged rows and a record of each round."""
        guarded = Defences(Rule(("guard",)), self._guard) if has_guard else Defences()
        restore = (lambda text: self._guard.read(text).guessed) if has_guard else str
        wrapper = replace(self.wrapper, defences=guarded)
        retraining = Retraining(trainer, wrapper, self.held_out.rows, self.settings, restore)
        return retraining.run(self.random.operations, self.folder, self.progress)

    @cached_property
    def _held(self) -> list[list[HeldOutText]]:
        """The held-out texts of each fold, with their evasions."""
        most, found = -(-self.settings.selection_texts // len(self.held_out.folds)), []
        evaded, places = -(-most // _TEXTS_FOR_EACH_EVADED), 0
        for fold in self.held_out.folds:
            clean = fold.held[:most]
            place = {row: places + at for at, row in enumerate(clean)}
            texts = [(row, CLEAN, place[row]) for row in clean]
            texts += [
                (row._replace(text=text), kind, place[row])
                for row, kind, text in self._evaded(clean, evaded, "held out")
            ]
            places += len(clean)
            found.append(texts)
        return found

    @cached_property
    def _features(self) -> list[list[TextFeatures]]:
        """Each fold's features in batches, from a guard that has not seen the fold."""
        uses_guard, found = Rule(tuple(self.possible)).uses_guard, []
        with self.progress("Reading held-out texts", sum(map(len, self._held))) as advance:
            for fold, held in zip(self.held_out.folds, self._held, strict=True):
                guard = self._guard_of(fold.training) if uses_guard else None
                found.append(list[TextFeatures]())
                for start in range(0, len(held), _TEXTS_AT_ONCE):
                    texts = [row.text for row, _, _ in held[start : start + _TEXTS_AT_ONCE]]
                    found[-1].append(TextFeatures.of(texts, guard))
                    advance(len(texts))
        return found

    @cached_property
    def _disguises(self) -> list[Row]:
        """Disguised training texts, for the model to be trained on."""
        evaded = self._evaded(
            self.held_out.rows, min(_EVADED_TO_RETRAIN_ON, len(self.held_out.rows)), "retraining"
        )
        return [row._replace(text=text) for row, _, text in evaded]

    def _evaded(self, rows: Sequence[Row], count: int, purpose: str) -> list[tuple[Row, str, str]]:
        """Return the row, kind and text of each evasion. Where rows are few, each is used again."""
        chosen = ([row for row in rows if self.settings.concerns(row.label)] * _MOST_REPEATS)[
            :count
        ]
        return [
            (row, kind, text)
            for at, row in enumerate(chosen)
            for kind, text in self._evasions.of(
                row, keyed_rng(self.settings.seed, purpose, row.number, at)
            ).items()
        ]

    @cached_property
    def _evasions(self) -> Evasions:
        return Evasions(self.random, self.held_out.rows)

    @cached_property
    def _guard(self) -> Guard:
        return self._guard_of(self.held_out.rows)

    def _guard_of(self, rows: Sequence[Row]) -> Guard:
        if self.given_guard:
            return self.given_guard
        return Guard.learn(
            (row.text for row in rows), self.settings.protect, self.settings.language
        )

    @cached_property
    def _decision(self) -> Decision:
        return Decision.parse(self.wrapper.settings.labels, self.wrapper.settings.threshold)
