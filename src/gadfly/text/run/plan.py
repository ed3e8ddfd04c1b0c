"""All that an audit settles, and can refuse, before it sends a query or writes a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.errors import InputError
from gadfly.runs.files import file_digest
from gadfly.runs.identity import stored_fields
from gadfly.runs.user_code import OwnFunction
from gadfly.text.attacks.attack import Attack, Learner
from gadfly.text.attacks.catalogue import chosen_attacks
from gadfly.text.attacks.store import POLICY_FILE, SavedPolicy, find_policy, load_policy
from gadfly.text.corpus.corpus import Corpus, Row, sorted_labels
from gadfly.text.corpus.parts import Parts, make_parts
from gadfly.text.corpus.reading import Data, read_corpus
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.language.vectors import load_vectors
from gadfly.text.limits.names import names_by_rule, spacy_names
from gadfly.text.limits.neutral import neutral_words
from gadfly.text.limits.profiles import PROFILES
from gadfly.text.limits.protected import compile_patterns
from gadfly.text.limits.rulebook import Rulebook
from gadfly.text.settings import TextSettings
from gadfly.text.targets.classes import class_order
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.loading import Model, load_target
from gadfly.text.targets.target import Target

_NO_EFFECT_ON_RESULTS = (
    *("fail_under", "force", "trust_model", "batch_size", "workers"),
    *("header", "concurrency", "rate", "timeout", "retries"),
)
# A request may hold a key, so it counts through the model's hash.
_HASHED = ("glove", "counter_fitted", "policy", "request")


@dataclass(frozen=True)
class Plan:
    settings: TextSettings
    corpus: Corpus
    target: Target | None
    """None when a linear model is to be trained."""
    decision: Decision
    rulebook: Rulebook
    parts: Parts
    attacks: dict[str, Attack | Learner]
    reused: dict[str, SavedPolicy]
    inputs: dict[str, str]
    """A hash of each."""
    warnings: list[str]

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that a resumed run must share."""
        ignored = _NO_EFFECT_ON_RESULTS + _HASHED
        stored = stored_fields(self.settings)
        return {name: value for name, value in stored.items() if name not in ignored}

    @property
    def threshold(self) -> str | None:
        return _threshold(self.settings, self.target)

    @property
    def learners(self) -> dict[str, Learner]:
        """The attacks that have yet to learn."""
        return {
            name: attack
            for name, attack in self.attacks.items()
            if isinstance(attack, Learner) and name not in self.reused
        }

    def lessons_of(self, learner: Learner) -> list[Row]:
        most = self.settings.learn_texts
        return self.parts.learning[: learner.usual_texts if most is None else most]


def make_plan(data: Data, test: Data | None, model: Model | None, settings: TextSettings) -> Plan:
    corpus = read_corpus(data, settings)
    second = None if test is None else read_corpus(test, settings)
    rows = corpus.rows + (second.rows if second else ())
    rulebook = _make_rulebook(rows, settings)
    attacks = chosen_attacks(settings, rulebook.lexicon)
    learners = [name for name, attack in attacks.items() if isinstance(attack, Learner)]
    folders = _policy_folders(settings.policy, learners)
    reused = {name: load_policy(folder) for name, folder in folders.items()}
    target = None if model is None else load_target(model, settings)

    has_learned = target is not None and bool(reused) and len(reused) == len(learners)
    parts = make_parts(
        corpus.rows,
        second.rows if second else None,
        learn_share=0 if has_learned else settings.learn_share,
        builds_model=target is None,
        seen=frozenset().union(*(saved.seen for saved in reused.values())),
        seed=settings.seed,
    )
    labels, warnings = _classes(rows, parts, target, settings)
    decision = Decision.parse(labels, _threshold(settings, target))
    _check_classes(decision, parts, reused, settings)

    inputs = {"data": corpus.digest, "model": target.digest if target else "linear"}
    inputs |= {"second file": second.digest} if second else {}
    inputs |= {f"{name} policy": file_digest(at / POLICY_FILE) for name, at in folders.items()}
    inputs |= {spec: OwnFunction(spec, flag).digest for spec, flag in settings.own_code.items()}
    for name in ("glove", "counter_fitted"):
        if path := getattr(settings, name):
            inputs[f"{name} file"] = file_digest(path)
    warnings += [*corpus.warnings, *(second.warnings if second else ())]
    return Plan(
        settings, corpus, target, decision, rulebook, parts, attacks, reused, inputs, warnings
    )


def _threshold(settings: TextSettings, target: Target | None) -> str | None:
    return settings.threshold or (target.threshold if target else None)


def _make_rulebook(rows: tuple[Row, ...], settings: TextSettings) -> Rulebook:
    labelled = [row for row in rows if row.label]
    return Rulebook(
        PROFILES[settings.limits],
        Lexicon(
            counter_fitted=load_vectors(settings.counter_fitted)
            if settings.counter_fitted
            else None,
            glove=load_vectors(settings.glove) if settings.glove else None,
        ),
        neutral_words([row.text for row in labelled], [row.label for row in labelled]),
        compile_patterns(settings.protect),
        spacy_names() if settings.names == "spacy" else names_by_rule,
    )


def _policy_folders(place: Path | None, learners: list[str]) -> dict[str, Path]:
    if place is None:
        return {}
    if not learners:
        raise InputError("None of these attacks uses --policy. Add --attack reinforcebug.")
    found = {name: folder for name in learners if (folder := find_policy(place, name))}
    if not found:
        raise InputError(
            f"{place} holds no policy for {' or '.join(learners)}. "
            "Give --policy the --out of an audit that ran that attack."
        )
    return found


def _classes(
    rows: tuple[Row, ...], parts: Parts, target: Target | None, settings: TextSettings
) -> tuple[tuple[str, ...], list[str]]:
    """The classes in the order of the model's answers, and warnings."""
    in_data = sorted_labels(row.label for row in rows if row.label)
    if target:
        labels, warnings = class_order(target, in_data, settings)
    elif not all(row.label for row in parts.building + parts.testing):
        raise InputError("These texts have no labels. Give a --model, or a --label-column.")
    else:
        labels, warnings = tuple(sorted(in_data)), []
    if len(labels) < 2:
        fix = "name the model's classes with --labels" if target else "give a --model"
        raise InputError(f"Every text has the label {labels[0]!r}. Add another class, or {fix}.")
    if unknown := [label for label in in_data if label not in labels]:
        raise InputError(
            f"The data has the label {unknown[0]!r}, but the model's classes are "
            f"{', '.join(labels)}. Check --labels and --label-column."
        )
    if not target and (missing := set(labels) - {row.label for row in parts.building}):
        raise InputError(
            f"There are too few texts of {min(missing)!r} to train a model on. "
            "Add texts, or give a --model."
        )
    if not parts.testing[0].label:
        warnings.append("The texts have no labels, so the model's own answers stand in for them.")
    return labels, warnings


def _check_classes(
    decision: Decision, parts: Parts, reused: dict[str, SavedPolicy], settings: TextSettings
) -> None:
    for flag, label in (("--only-class", settings.only_class), ("--toward", settings.toward)):
        if label is not None:
            decision.index(label, flag)
    if not any(settings.concerns(row.label) for row in parts.testing):
        raise InputError("No text to attack is of a class that --only-class and --toward leave.")
    for saved in reused.values():
        if saved.labels != decision.labels:
            raise InputError(
                f"The policy was learned for the classes {', '.join(saved.labels)}, and this "
                f"model has {', '.join(decision.labels)}. Drop --policy to learn anew."
            )
