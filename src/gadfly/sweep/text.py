"""A point of a `[text]` table as jobs: the model, each attack's learning, then each attack."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from math import inf
from pathlib import Path
from typing import Any

from gadfly.io.files import replacing
from gadfly.io.run_folder import open_run, resumed_settings
from gadfly.io.user_code import short_name
from gadfly.jobs.graph import Job, Task, fingerprint
from gadfly.jobs.progress import silent
from gadfly.jobs.workers import jax_has_gpu, torch_has_gpu
from gadfly.schema.notices import Notice
from gadfly.schema.stored import as_formerly
from gadfly.schema.text_settings import (
    FAMILY_ATTACKS,
    PUBLISHED_ATTACKS,
    TextSettings,
    TrainSettings,
)
from gadfly.sweep.grid import Point, shown_keys
from gadfly.sweep.inputs import Inputs
from gadfly.sweep.plans import (
    QUERY_SECONDS,
    TEXT_MODEL_SECONDS,
    Cell,
    Sample,
    about,
    existing_or_first,
    title,
)
from gadfly.text.audit import audit_text
from gadfly.text.data.corpus import as_one_text
from gadfly.text.data.splits import Parts
from gadfly.text.models.store import save_classifier
from gadfly.text.models.training import fit_classifier
from gadfly.text.plan import deciding_settings, make_plan
from gadfly.text.resuming import require_same_model
from gadfly.text.targets.onnx import onnx_files
from gadfly.text.targets.oracle import JOURNAL_FILE, Oracle
from gadfly.text.targets.parser import AnswerParser
from gadfly.text.targets.scikit import PICKLE_SUFFIXES

_PAPER_ONLY = ("paper_episodes", "paper_words", "paper_phi", "paper_queries")
_FIGURES = ("success_rate", "clean_accuracy", "accuracy_under_attack")
_COUNTS = ("attacked", "mean_queries", "learning_queries")
_LEARNED = (JOURNAL_FILE, "policies")


@dataclass(frozen=True)
class TextPointPlan:
    cell: Cell
    job: Job
    warnings: list[Notice]
    check: Callable[[Path], None]
    """Given a finished trial's folder."""

    def require_same_model(self) -> None:
        if self.job.is_done():
            self.check(self.job.folder)

    @property
    def trials(self) -> list[Job]:
        return [self.job]

    def write_audit(self) -> None:
        """The trial's folder is a run folder already."""

    def samples(self) -> Iterator[Sample]:
        measures = self.job.result() if self.job.is_done() else None
        yield Sample(self.cell, self.job, measures, self.job.folder)


@dataclass(frozen=True)
class _Audit:
    """The arguments of `audit_text`."""

    data: str
    test: str | None
    model: str | None
    settings: TextSettings

    def changed(self, **settings: Any) -> "_Audit":
        return replace(self, settings=replace(self.settings, **settings))


@dataclass(frozen=True)
class _Survey:
    """What is kept of an audit's plan, which holds the whole corpus and the model."""

    model_name: str | None
    inputs: dict[str, str]
    former_inputs: dict[str, str]
    texts: int
    learning_queries: dict[str, int]
    """At most, for each attack that learns."""
    warnings: Sequence[Notice]


def plan_text(
    points: list[Point], inputs: Inputs, out: Path, *, is_older: bool
) -> Iterator[TextPointPlan]:
    keys, surveyed, checked = shown_keys(points), cache(_survey), set[_Audit]()
    for point in points:
        with point.blamed():
            audit, files, code = _audit_of(point, inputs)
            if is_older:
                audit = replace(audit, settings=as_formerly(audit.settings))
            survey = surveyed(plain := audit.changed(seed=0, budget=0, max_texts=None))
        training = None if audit.model else point.settings(TrainSettings)
        values = asdict(audit.settings) | (asdict(training) if training else {}) | {**point.values}
        values["model"] = survey.model_name or values["arch"]
        shown = dict.fromkeys(["data", "model", "attack", *(key for key in keys if key != "arch")])
        maker = _JobMaker(survey, files, code, out)
        warnings = about(point.values["data"], survey.warnings)
        for attack in audit.settings.attack:
            unread = [] if attack == "reinforcebug-paper" else [*_PAPER_ONLY]
            unread += [] if attack in survey.learning_queries else ["learn_texts"]
            unread += ["family", "operation"] if attack in PUBLISHED_ATTACKS else []
            unread += [] if attack in FAMILY_ATTACKS else ["rewrite"]
            own = values | dict.fromkeys(unread) | {"attack": attack}
            cell = {key: own.get(key) for key in shown}
            plainest = as_formerly(TextSettings()) if is_older else TextSettings()
            usual = {key: getattr(plainest, key) for key in unread}
            job = maker.trial(audit.changed(attack=attack, **usual), training, cell)
            yield TextPointPlan(cell, job, warnings, partial(_check_once, plain, checked))


def _check_once(audit: _Audit, checked: set[_Audit], folder: Path) -> None:
    """One trial speaks for all of its model's. A model that the sweep trains cannot change."""
    if audit.model and audit not in checked:
        checked.add(audit)
        plan = make_plan(audit.data, audit.test, audit.model, audit.settings)
        assert plan.target
        parser = AnswerParser(plan.target, plan.decision.labels, audit.settings)
        journal = Oracle(parser, folder / JOURNAL_FILE)
        require_same_model(folder, plan.parts.testing, journal, plan.decision.labels)


def _audit_of(point: Point, inputs: Inputs) -> tuple[_Audit, dict[Path, str], list[str]]:
    """Also the files that it reads, and the hashes of those that are code."""
    keys = ("data", "test", "model", "glove", "counter_fitted", "prompt")
    found = {key: inputs.stored(point.values[key]) for key in keys if key in point.values}
    code = []
    if "model" in found and not found["model"].files:
        if not found["model"].spec.lower().startswith(("hf:", "http:", "https:")):
            found["model"] = inputs.code(found["model"].spec, point.values.get("include", ()))
        code = list(found["model"].files.values())
    elif "model" in found and (path := Path(found["model"].spec)).suffix == ".onnx":
        found["model"] = inputs.with_files(found["model"].spec, onnx_files(path))
    specs = {key: each.spec for key, each in found.items()}
    data, test, model = specs.pop("data"), specs.pop("test", None), specs.pop("model", None)
    audit = _Audit(
        data, test, model, point.settings(TextSettings, **specs, workers=1, family_texts=0)
    )
    own = [inputs.code(spec, point.values.get("include", ())) for spec in audit.settings.own_code]
    code += [digest for each in own for digest in each.files.values()]
    files = {path: sha for each in (*found.values(), *own) for path, sha in each.files.items()}
    return audit, files, code


def _survey(audit: _Audit) -> _Survey:
    plan = make_plan(audit.data, audit.test, audit.model, audit.settings)
    parts, target = plan.parts, plan.target
    plan = replace(plan, parts=Parts([], parts.building + parts.learning, parts.testing))
    name = audit.model
    if target and name and "://" in name and (name != target.name or audit.settings.request):
        # The rest of the address may hold a key, and may be all that tells two models apart.
        name = f"{target.name} ({(target.former_digest or target.digest)[:6]})"
    return _Survey(
        name,
        plan.inputs,
        plan.inputs | plan.former_inputs,
        sum(audit.settings.concerns(row.label) for row in parts.testing),
        {name: own.most_queries(plan.training_rows(own)) for name, own in plan.learners.items()},
        plan.warnings,
    )


@dataclass(frozen=True)
class _JobMaker:
    survey: _Survey
    files: dict[Path, str]
    code: list[str]
    out: Path

    def trial(self, audit: _Audit, training: TrainSettings | None, cell: Cell) -> Job:
        settings, needs = audit.settings, list[Job]()
        [attack], name = settings.attack, title(cell, seed=settings.seed)
        gpu = _uses_gpu(audit, training)
        model = self._model(audit, training, name) if training else None
        if model:
            audit = replace(audit, model=str(model.folder))
            needs.append(model)
        learned = None
        if (most := self.survey.learning_queries.get(attack)) is not None:
            # An audit that attacks nothing leaves its policy and the answers behind it.
            lesson = audit.changed(budget=0, max_texts=1)
            folder = self._folder("policies", lesson, model)
            task = Task(folder, partial(_learn, lesson), self.files)
            needs.append(_job(f"The learning for {name}", task, needs, most, settings, gpu))
            learned = folder
        texts = min(self.survey.texts, settings.max_texts or self.survey.texts)
        folder = self._folder("trials", audit, model)
        task = Task(folder, partial(_attack, audit, learned), self.files)
        return _job(name, task, needs, texts * (settings.budget + 2), settings, gpu)

    def _model(self, audit: _Audit, training: TrainSettings, name: str) -> Job:
        texts = [self.survey.inputs.get(part) for part in ("data", "second file")]
        key = fingerprint(texts, audit.settings.learn_share, training)
        folder = self.out / "models" / f"{training.arch}-{key}"
        task = Task(folder, partial(_train_model, audit, training), self.files)
        gpu = _uses_gpu(audit, training)
        return Job(f"The model for {name}", task, seconds=TEXT_MODEL_SECONDS, gpu=gpu)

    def _folder(self, kind: str, audit: _Audit, model: Job | None) -> Path:
        settings = deciding_settings(audit.settings)
        keys = (
            fingerprint(settings, inputs, self.code, model and model.folder.name)
            for inputs in (self.survey.inputs, self.survey.former_inputs)
        )
        attack = short_name(audit.settings.attack[0])
        return existing_or_first(self.out / kind / f"{attack}-{key}" for key in keys)


def _job(
    name: str, task: Task, needs: list[Job], queries: int, settings: TextSettings, gpu: bool
) -> Job:
    queries = int(min(queries, settings.max_queries or inf))
    return Job(name, task, tuple(needs), seconds=queries * QUERY_SECONDS, queries=queries, gpu=gpu)


def _uses_gpu(audit: _Audit, training: TrainSettings | None) -> bool:
    if training:
        return training.arch != "linear" and jax_has_gpu()
    model = str(audit.model)
    if "://" in model or model.endswith((".onnx", ".skops", *PICKLE_SUFFIXES)):
        return False
    return torch_has_gpu() or jax_has_gpu()


def _train_model(audit: _Audit, training: TrainSettings, folder: Path, data: None) -> None:
    """On every text that the audit will not attack."""
    parts = make_plan(audit.data, audit.test, None, audit.settings).parts
    rows = sorted(parts.building + parts.learning)
    texts = [as_one_text(row.query) for row in rows]
    fitted = fit_classifier(texts, [row.label for row in rows], training, silent)
    save_classifier(fitted.classifier, folder)


def _learn(audit: _Audit, folder: Path, data: None) -> None:
    audit_text(audit.data, folder, audit.settings, model=audit.model, test=audit.test)


def _attack(audit: _Audit, learned: Path | None, folder: Path, data: None) -> dict[str, Any]:
    if learned and not (folder / _LEARNED[-1]).exists():
        _start_from(learned, audit, folder)
    done = audit_text(audit.data, folder, audit.settings, model=audit.model, test=audit.test)
    [result] = done.attacks.values()
    figures = {name: getattr(result, name) for name in (*_FIGURES, *_COUNTS)}
    return figures | {name: measure.mean for name, measure in result.measures.items()}


def _start_from(learned: Path, audit: _Audit, folder: Path) -> None:
    """Make the folder that this audit would have left, had it been stopped after learning."""
    plan = make_plan(audit.data, audit.test, audit.model, resumed_settings(folder, audit.settings))
    journal, policies = _LEARNED
    with open_run(folder, "text", plan.identity, plan.inputs, plan.former_inputs):
        shutil.copyfile(learned / journal, folder / journal)
        with replacing(folder / policies) as scratch:
            shutil.copytree(learned / policies, scratch)
