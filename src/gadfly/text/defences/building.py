"""Train, choose and calibrate the defences, from the owner's texts and model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress
from gadfly.jobs.seeds import keyed_rng
from gadfly.models.answers.decision import Decision
from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.data.corpus import Row
from gadfly.text.defences.companion.companion import Companion, learn_companions
from gadfly.text.defences.evasions import PADDED, Evasions
from gadfly.text.defences.evidence import Ask, Evidence, TextFeatures
from gadfly.text.defences.guard import Guard
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.defences.held_out import HeldOut
from gadfly.text.defences.retraining import Retraining, Trainer, load_trained, train
from gadfly.text.defences.rule import Rule
from gadfly.text.defences.selection import CLEAN, UNUSUAL, HeldOutSample, Selector
from gadfly.text.defences.serving import Defences
from gadfly.text.results import DefenceSelection, DefenceTrial, Round
from gadfly.text.settings import FOR_A_HARMFUL_CLASS, HardenSettings

_TEXTS_FOR_EACH_EVADED = 6
_MOST_REPEATS = 3
_EVADED_TO_LEARN_FROM, _EVADED_TO_RETRAIN_ON = 2500, 1000
_MOST_TEXTS_TO_LEARN_FROM = 30_000
_TEXTS_AT_ONCE = 200
_TEXTS_FOR_A_COMPANION = 20
_NEEDS_TEXTS = f"needs {_TEXTS_FOR_A_COMPANION} harmful and as many honest texts to learn from"

HeldOutText = tuple[Row, str, int]
"""A held-out text, its kind, and the index of the clean text that it was made from."""


@dataclass(frozen=True)
class Built:
    defences: Defences
    model: Path | None
    """The path of the retrained model, or None if the model was not trained again."""
    selection: DefenceSelection


def few_honest_texts(count: int, rate: float, what: str = "tamper flag") -> list[Notice]:
    if (count + 1) * rate >= 1:
        return []
    advice = f"too few for a false-alarm rate of {100 * rate:.2g}%. Expect more."
    return [Notice("few-honest-texts", f"The {what} was set on {count:,} texts, {advice}")]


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

    def build(self) -> Built:
        sample, names = self._sample(), tuple[str, ...](self.settings.defence)
        candidates: list[DefenceTrial] = []
        if not names:
            if "retrain" in self.possible:
                sample = replace(sample, retrained=self._after_training(self.held_out.rows))
            rule, candidates = self._selector(sample).choose(self._usable)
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
        defences = Defences(
            rule,
            self._guard if rule.uses_guard else None,
            self._companions[1] if rule.uses_companion else None,
        )
        return Built(
            defences, model, self._selection(self._selector(sample), rule, candidates, rounds)
        )

    def _selection(
        self, selector: Selector, rule: Rule, candidates: list[DefenceTrial], rounds: list[Round]
    ) -> DefenceSelection:
        honest, most = selector.honest_texts, selector.most_false_positives
        warnings = few_honest_texts(honest, self.settings.false_alarms) if rule.has_flag else []
        if rule.scorer and most:
            warnings += few_honest_texts(honest, most, "threshold")
        if self._usable != self.possible:
            text = f"Neither the companion nor windows were tried: each {_NEEDS_TEXTS}."
            warnings.append(Notice("few-texts-for-a-companion", text))
        return DefenceSelection(
            candidates=candidates,
            rounds=rounds,
            held_out_texts=int((selector.sample.kinds == CLEAN).sum()),
            max_false_positives=most,
            warnings=warnings,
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
        asks = []
        for rows in parts:
            # A copy's vocabulary holds private words, so it stays out of the hardened folder.
            with TemporaryDirectory() as scratch:
                copy = load_trained(train(self.trainer, rows, Path(scratch) / "copy"))
            model = self.wrapper.model(copy)
            order = [model.labels.index(label) for label in self._decision.labels]
            asks.append(lambda texts, model=model, order=order: model(texts)[:, order])
        return self._evidence(asks)

    def _evidence(self, asks: Sequence[Ask]) -> Evidence:
        forms = ["written", "restored", *(["window"] if "windows" in self._usable else [])]
        parts, features = [], self._features
        with self.progress("Scoring held-out texts", sum(map(len, features))) as advance:
            for ask, batches in zip(asks, features, strict=True):
                for batch in batches:
                    parts.append(Evidence.of(batch, ask, forms))
                    advance(1)
        return Evidence.joined(parts)

    def _attacked(self, trainer: Trainer, *, has_guard: bool) -> tuple[list[Row], list[Round]]:
        """Run adversarial training, and return the enlarged training rows and a record of each
        round.

        The attacks do not pad.
        """
        guarded = Defences(Rule(("guard",)), self._guard) if has_guard else Defences()
        operations = tuple(
            each.name
            for each in self.random.operations
            if each.family != "padding" and each.name not in self.settings.own_code
        )
        if not operations:
            return self.held_out.rows, []
        settings = replace(self.wrapper.settings, operation=operations, family_texts=0)
        restore = (lambda text: self._guard.read(text).guessed) if has_guard else str
        retraining = Retraining(
            trainer, ModelWrapper(settings, guarded), self.held_out.rows, self.settings, restore
        )
        return retraining.run(self.folder, self.progress)

    @cached_property
    def _usable(self) -> frozenset[str]:
        """The possible defences, without any that needs more texts of each kind than there are."""
        harmful = sum(row.label == self.settings.harmful for row in self.held_out.rows)
        if min(harmful, len(self.held_out.rows) - harmful) >= _TEXTS_FOR_A_COMPANION:
            return self.possible
        if needed := set(self.settings.defence) & set(FOR_A_HARMFUL_CLASS):
            raise InputError(f"--defence {min(needed)} {_NEEDS_TEXTS}. Add texts.")
        return self.possible.difference(FOR_A_HARMFUL_CLASS)

    @cached_property
    def _held(self) -> list[list[HeldOutText]]:
        """The held-out texts of each fold, with their evasions.

        Only honest texts set thresholds, so fewer texts of a harmful class are taken.
        """
        most, found = -(-self.settings.selection_texts // len(self.held_out.folds)), []
        evaded, places = -(-most // _TEXTS_FOR_EACH_EVADED), 0
        for number, fold in enumerate(self.held_out.folds):
            harmful = [row for row in fold.held if row.label == self.settings.harmful]
            others = [row for row in fold.held if row.label != self.settings.harmful]
            clean = harmful[: 2 * evaded] + others[:most]
            place = {row: places + at for at, row in enumerate(clean)}
            texts = [(row, CLEAN, place[row]) for row in clean]
            texts += [
                (row._replace(text=text), kind, place[row])
                for row, kind, text in self._evaded(clean, evaded, "held out")
            ]
            unusual = (
                self._unusual[number :: len(self.held_out.folds)]
                if len(self.held_out.folds) > 1
                else []
            )
            texts += [(row, UNUSUAL, places + len(clean) + at) for at, row in enumerate(unusual)]
            places += len(clean) + len(unusual)
            found.append(texts)
        return found

    @cached_property
    def _features(self) -> list[list[TextFeatures]]:
        """Each fold's features in batches, from a guard and a companion that have not seen the
        fold.
        """
        needs = Rule(tuple(self._usable))
        companions = self._companions[0] if needs.uses_companion else [None] * len(self._held)
        use, found = {*self._usable, "flag"}, []
        with self.progress("Reading held-out texts", sum(map(len, self._held))) as advance:
            for fold, held, companion in zip(
                self.held_out.folds, self._held, companions, strict=True
            ):
                guard = self._guard_of(fold.training) if needs.uses_guard else None
                found.append(list[TextFeatures]())
                for start in range(0, len(held), _TEXTS_AT_ONCE):
                    texts = [row.text for row, _, _ in held[start : start + _TEXTS_AT_ONCE]]
                    found[-1].append(TextFeatures.of(texts, guard, companion, use))
                    advance(len(texts))
        return found

    @cached_property
    def _companions(self) -> tuple[list[Companion], Companion]:
        rows = self.held_out.rows[:_MOST_TEXTS_TO_LEARN_FROM]
        evaded = self._evaded(rows, _EVADED_TO_LEARN_FROM, "companion")
        made = [row._replace(text=text) for row, kind, text in evaded if kind != PADDED]
        learned, parts = [*rows, *made, *self._unusual], []
        for fold, held in zip(self.held_out.folds, self._held, strict=True):
            numbers = {row.number for row in fold.training + self._unusual}
            numbers -= {row.number for row, kind, _ in held if kind == UNUSUAL}
            parts.append(np.array([row.number in numbers for row in learned]))
        harmful = np.array([row.label == self.settings.harmful for row in learned])
        is_original = np.arange(len(learned)) < len(rows)
        with self.progress("Training the companion", 1):
            return learn_companions([row.text for row in learned], harmful, is_original, parts)

    @cached_property
    def _disguises(self) -> list[Row]:
        """Disguised training texts, for the model to be trained on.

        Padded texts are left out. A model would learn their sentences by heart, and only seem to
        withstand padding, since an evader picks other sentences.
        """
        evaded = self._evaded(
            self.held_out.rows, min(_EVADED_TO_RETRAIN_ON, len(self.held_out.rows)), "retraining"
        )
        return [row._replace(text=text) for row, kind, text in evaded if kind != PADDED]

    @cached_property
    def _unusual(self) -> list[Row]:
        """The bundled honest texts that look odd, and that the model also takes for honest.

        They hold other languages, code, product names and typos.
        """
        if self.settings.harmful is None or not Rule(tuple(self.possible)).uses_guard:
            return []
        texts = (files("gadfly.text") / "resources" / "honest.txt").read_text("utf-8").splitlines()
        decided = self._decision.scores(self.ask(texts)).argmax(axis=1)
        rows = [
            Row(-1 - at, text, self._decision.labels[decided[at]]) for at, text in enumerate(texts)
        ]
        return [row for row in rows if row.label != self.settings.harmful]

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
        return Evasions(self.random, self.held_out.rows, self.settings.harmful)

    @cached_property
    def _guard(self) -> Guard:
        return self._guard_of(self.held_out.rows)

    def _guard_of(self, rows: Sequence[Row]) -> Guard:
        settings = self.settings
        harmful = {row.text for row in rows if row.label == settings.harmful}
        return Guard.learn((row.text for row in rows), settings.protect, settings.language, harmful)

    @cached_property
    def _decision(self) -> Decision:
        return Decision.parse(self.wrapper.settings.labels, self.wrapper.settings.threshold)
