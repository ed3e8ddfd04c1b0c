"""A point of a `[text]` table as jobs: the model, the learning, the attack and its transfer."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from math import inf
from pathlib import Path
from statistics import fmean
from typing import Any

from gadfly.core.files import read_json, replacing
from gadfly.core.notices import Notice
from gadfly.core.run_folder import differences_from, read_run
from gadfly.core.settings import Role, Setting, Topic, declared
from gadfly.core.stats import Interval, rate_interval
from gadfly.core.user_code import short_name
from gadfly.errors import InputError
from gadfly.jobs.gpu import jax_has_gpu, torch_has_gpu
from gadfly.jobs.graph import Job, Task, fingerprint
from gadfly.jobs.progress import Advance, Progress, silent
from gadfly.models.local.onnx import onnx_files
from gadfly.models.local.scikit import PICKLE_SUFFIXES
from gadfly.models.oracle import JOURNAL_FILE
from gadfly.models.queries import as_one_text
from gadfly.models.settings import ModelSettings
from gadfly.report.formatting import count
from gadfly.sweep.grid import GridTable, Point, shown_keys
from gadfly.sweep.inputs import Inputs
from gadfly.sweep.plans import (
    INPUT_KEYS,
    QUERY_SECONDS,
    REFUSED_KEYS,
    TEXT_MODEL_SECONDS,
    Cell,
    Figure,
    Sample,
    SweepKind,
    about,
    share,
    title,
)
from gadfly.text.audit.resuming import open_text_run, require_same_model
from gadfly.text.audit.run import audit_text
from gadfly.text.classifiers.store import save_classifier
from gadfly.text.classifiers.training import fit_classifier
from gadfly.text.data.splits import Parts
from gadfly.text.finished import ExampleScorer, FinishedAudit
from gadfly.text.plan import TextPlan, deciding_settings, make_plan
from gadfly.text.settings import (
    ARCHITECTURES,
    FAMILY_ATTACKS,
    PUBLISHED_ATTACKS,
    Architecture,
    TextSettings,
    TrainSettings,
)
from gadfly.text.transfer import transfer_to

_PAPER_ONLY = ("paper_episodes", "paper_words", "paper_phi", "paper_queries", "paper_share")
_FIGURES = ("success_rate", "clean_accuracy", "accuracy_under_attack")
_COUNTS = ("attacked", "mean_queries", "learning_queries")
_TRANSFER = {
    "transfer_rate": share("Transfer"),
    **{f"transfer_to_{arch}": share(f"Transfer to {arch}") for arch in ARCHITECTURES},
}
_COUNTED_ON = {"success_rate": "attacked"} | dict.fromkeys(_TRANSFER, "transfer_examples")
"""For each rate, the measure that says how many texts it rests on."""
_LEARNED = (JOURNAL_FILE, "policies")


@dataclass(frozen=True)
class TextPointPlan:
    cell: Cell
    job: Job
    transfer: Job | None
    warnings: list[Notice]
    audit: "_Audit"
    survey: "_Survey"
    checked: set["_Audit"]
    """The models that have been asked again. One trial speaks for all of its model's."""

    def require_same_model(self) -> None:
        audit = self.audit.plainest()
        if self.job.is_done() and audit.model and audit not in self.checked:
            self.checked.add(audit)
            require_same_model(self.job.folder, audit.plan())

    def reuse(self, earlier: Path) -> None:
        """Start each job from the answers that the same job was given under the earlier release."""
        jobs = {self.job: self.audit} | dict.fromkeys(self.job.needs, self.audit.for_learning())
        for job, audit in jobs.items() if self.audit.model else ():
            folders = sorted((earlier / job.folder.parent.name).glob(f"*/{JOURNAL_FILE}"))
            same = (at.parent for at in folders if self._was_same_job(at.parent, audit))
            if not job.folder.exists() and (found := next(same, None)):
                with open_text_run(job.folder, "text", audit.plan()):
                    shutil.copyfile(found / JOURNAL_FILE, job.folder / JOURNAL_FILE)

    def _was_same_job(self, folder: Path, audit: "_Audit") -> bool:
        stored, inputs = read_run(folder), self.survey.inputs
        if differences_from(stored, "text", deciding_settings(audit.settings), inputs):
            return False
        summary = read_json(path) if (path := folder / "summary.json").exists() else {}
        is_named = stored.inputs["model"] == inputs["model"] or summary.get("model") == audit.model
        if not is_named or stored.settings["attack"] != list(audit.settings.attack):
            return False
        try:
            require_same_model(folder, audit.plan())
        except InputError:
            return False
        return True

    @property
    def trials(self) -> list[Job]:
        return [self.job, self.transfer] if self.transfer else [self.job]

    def write_audit(self) -> None:
        """Do nothing, because a text trial's folder is a run folder already."""

    def samples(self) -> Iterator[Sample]:
        last = self.trials[-1]
        measures = self.job.result() | last.result() if all(map(Job.is_done, self.trials)) else None
        yield Sample(self.cell, last, measures, self.job.folder)


@dataclass(frozen=True)
class _Audit:
    """The arguments of `audit_text`."""

    data: str
    test: str | None
    model: str | None
    settings: TextSettings

    def changed(self, **settings: Any) -> "_Audit":
        return replace(self, settings=replace(self.settings, **settings))

    def plainest(self) -> "_Audit":
        """Return the audit without what varies between the trials of one model and one file."""
        return self.for_learning().changed(seed=0, max_texts=None)

    def for_learning(self) -> "_Audit":
        """Return an audit that attacks nothing, and so leaves only a policy and its answers."""
        usual = {name: getattr(TextSettings, name) for name in ("confidence", "paper_share")}
        return self.changed(budget=0, max_texts=1, **usual)

    def plan(self) -> TextPlan:
        return make_plan(self.data, self.test, self.model, self.settings)


@dataclass(frozen=True)
class _Survey:
    """What is kept of an audit's plan, which holds the whole corpus and the model."""

    model_name: str | None
    inputs: dict[str, str]
    texts: int
    learning_queries: dict[str, int]
    """This is the most queries that each learning attack may spend on its policy."""
    warnings: Sequence[Notice]


def plan_text(
    points: list[Point], inputs: Inputs, out: Path, progress: Progress
) -> Iterator[TextPointPlan]:
    keys, surveyed, checked = shown_keys(points), cache(_survey), set[_Audit]()
    for point in points:
        with point.blamed():
            audit, files, code = _audit_of(point, inputs)
            survey = surveyed(audit.plainest())
        training = None if audit.model else point.settings(TrainSettings)
        values = asdict(audit.settings) | (asdict(training) if training else {}) | {**point.values}
        values["model"] = survey.model_name or values["arch"]
        shown = dict.fromkeys(["data", "model", "attack", *(key for key in keys if key != "arch")])
        maker, others = _JobMaker(survey, files, code, out), _other_models(point, training)
        warnings = about(point.values["data"], survey.warnings)
        for attack in audit.settings.attacks:
            unread = [] if attack == "reinforcebug-paper" else [*_PAPER_ONLY]
            unread += [] if attack in survey.learning_queries else ["learn_texts"]
            unread += ["family", "operation"] if attack in PUBLISHED_ATTACKS else []
            unread += [] if attack in FAMILY_ATTACKS else ["rewrite"]
            relevant = values | dict.fromkeys(unread) | {"attack": attack}
            cell = {key: relevant.get(key) for key in shown}
            if "confidence" in cell:  # A figure has that name, and table.csv holds both.
                del cell["confidence"]
                cell["wanted_confidence"] = audit.settings.confidence_of(attack)
            usual = {key: getattr(TextSettings, key) for key in unread}
            one = audit.changed(attack=attack, **usual)
            trial = maker.trial(one, training, cell)
            transfer = maker.transfer(one, trial, others) if others else None
            yield TextPointPlan(cell, trial, transfer, warnings, one, survey, checked)


def _other_models(point: Point, attacked: TrainSettings | None) -> list[TrainSettings]:
    """Return how to train the classifiers that `transfer` names, without the attacked one."""
    unsized = dict.fromkeys(("epochs", "width", "max_length"))
    return [
        point.settings(TrainSettings, arch=arch, **(unsized if arch == "linear" else {}))
        for arch in dict.fromkeys(point.values.get("transfer", ()))
        if not attacked or arch != attacked.arch
    ]


def _audit_of(point: Point, inputs: Inputs) -> tuple[_Audit, dict[Path, str], list[str]]:
    """Return a point's audit, the files that it reads, and the hashes of those that are code."""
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
        data,
        test,
        model,
        point.settings(TextSettings, **specs, workers=1, family_texts=0, prune_texts=0),
    )
    user_code = [
        inputs.code(spec, point.values.get("include", ())) for spec in audit.settings.own_code
    ]
    code += [digest for each in user_code for digest in each.files.values()]
    files = {
        path: sha for each in (*found.values(), *user_code) for path, sha in each.files.items()
    }
    return audit, files, code


def _survey(audit: _Audit) -> _Survey:
    plan = audit.plan()
    parts, target = plan.parts, plan.target
    plan = replace(plan, parts=Parts([], parts.building + parts.learning, parts.testing))
    name = audit.model
    if target and name and "://" in name and (name != target.name or audit.settings.request):
        # The rest of the address may hold a key, and may be all that tells two models apart.
        name = f"{target.name} ({target.digest[:6]})"
    return _Survey(
        name,
        plan.inputs,
        sum(audit.settings.concerns(row.label) for row in parts.testing),
        {
            name: learner.most_queries(plan.training_rows(learner))
            for name, learner in plan.learners.items()
        },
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
            lesson = audit.for_learning()
            folder = self._folder("policies", lesson, model)
            task = Task(folder, partial(_learn, lesson), self.files)
            needs.append(_job(f"The learning for {name}", task, needs, most, settings, gpu))
            learned = folder
        texts = min(self.survey.texts, settings.max_texts or self.survey.texts)
        folder = self._folder("trials", audit, model)
        task = Task(folder, partial(_attack, audit, learned), self.files)
        return _job(name, task, needs, texts * (settings.budget + 2), settings, gpu)

    def transfer(self, audit: _Audit, trial: Job, others: list[TrainSettings]) -> Job:
        models = {other.arch: self._model(audit, other, trial.name) for other in others}
        folders = {arch: model.folder for arch, model in models.items()}
        key = fingerprint(trial.folder.name, [folder.name for folder in folders.values()])
        task = Task(self.out / "transfers" / key, partial(_transfer, trial.folder, folders))
        return Job(f"The transfer for {trial.name}", task, (trial, *models.values()))

    def _model(self, audit: _Audit, training: TrainSettings, name: str) -> Job:
        texts = [self.survey.inputs.get(part) for part in ("data", "second file")]
        key = fingerprint(texts, audit.settings.learn_share, training)
        folder = self.out / "models" / f"{training.arch}-{key}"
        task = Task(folder, partial(_train_model, audit, training), self.files)
        gpu = _uses_gpu(audit, training)
        return Job(f"The model for {name}", task, seconds=TEXT_MODEL_SECONDS, gpu=gpu)

    def _folder(self, kind: str, audit: _Audit, model: Job | None) -> Path:
        settings = deciding_settings(audit.settings)
        key = fingerprint(settings, self.survey.inputs, self.code, model and model.folder.name)
        return self.out / kind / f"{short_name(audit.settings.attack[0])}-{key}"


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


def _train_model(
    audit: _Audit, training: TrainSettings, folder: Path, data: None, advance: Advance
) -> None:
    """Train a point's model on every text that its audit will not attack."""
    parts = make_plan(audit.data, audit.test, None, audit.settings).parts
    rows = sorted(parts.building + parts.learning)
    texts = [as_one_text(row.query) for row in rows]
    fitted = fit_classifier(texts, [row.label for row in rows], training, silent)
    save_classifier(fitted.classifier, folder)


def _learn(audit: _Audit, folder: Path, data: None, advance: Advance) -> None:
    audit_text(audit.data, folder, audit.settings, model=audit.model, test=audit.test)


def _attack(
    audit: _Audit, learned: Path | None, folder: Path, data: None, advance: Advance
) -> dict[str, Any]:
    if learned and not (folder / _LEARNED[-1]).exists():
        _start_from(learned, audit, folder)
    done = audit_text(audit.data, folder, audit.settings, model=audit.model, test=audit.test)
    [result] = done.attacks.values()
    figures = {name: getattr(result, name) for name in (*_FIGURES, *_COUNTS)}
    return figures | {name: measure.mean for name, measure in result.measures.items()}


def _transfer(
    trial: Path, models: dict[Architecture, Path], folder: Path, data: None, advance: Advance
) -> dict[str, Any]:
    """Score a trial's successes with the other models. Each has the same weight in the mean."""
    audit, rates, counts = FinishedAudit(trial), {}, []
    for arch, model in models.items():
        [result] = transfer_to(ExampleScorer(str(model), audit, ModelSettings()), audit).values()
        if result.rate is not None:
            rates[f"transfer_to_{arch}"] = result.rate
            counts.append(result.eligible)
    if not rates:
        return {}
    return {"transfer_rate": fmean(rates.values()), **rates, "transfer_examples": min(counts)}


def _start_from(learned: Path, audit: _Audit, folder: Path) -> None:
    """Make the folder that this audit would have left, had it been stopped after learning."""
    journal, policies = _LEARNED
    with open_text_run(folder, "text", audit.plan()):
        with (folder / journal).open("ab") as answers:
            answers.write((learned / journal).read_bytes())
        with replacing(folder / policies) as scratch:
            shutil.copytree(learned / policies, scratch)


def _check(point: Point) -> None:
    point.settings(TextSettings)
    point.settings(TrainSettings)
    training = [name for name in declared(TrainSettings) if name in point.values.keys() - {"seed"}]
    if training and "model" in point.values:
        raise InputError(
            f"`model` names a finished model, and `{training[0]}` is for one to train. "
            "Give each a [[text]] table of its own."
        )


def _interval(
    name: str, measures: Mapping[str, list[float]], over_seeds: Interval | None
) -> Interval | None:
    """Keep an interval in its measure's range, and a rate's as wide as Wilson's."""
    interval = over_seeds
    if name in _COUNTED_ON:
        # Seeds that agree, as when none finds anything, do not make a few texts certain.
        # Seeds may draw the same texts, so only one seed's are sure to be different ones.
        texts = round(max(measures[_COUNTED_ON[name]]))
        low, high = rate_interval(round(fmean(measures[name]) * texts), texts)
        interval = (min(low, interval[0]), max(high, interval[1])) if interval else (low, high)
    most = 1.0 if name in (*_FIGURES, *_TRANSFER) else inf
    return interval and (max(interval[0], 0.0), min(interval[1], most))


KIND = SweepKind(
    table=GridTable(
        INPUT_KEYS
        | {"test": Setting("test", str), "model": Setting("model", str, role=Role.SECRET)}
        | {"transfer": Setting("transfer", tuple[Architecture, ...], ())}
        | declared(TrainSettings)
        | declared(TextSettings),
        REFUSED_KEYS
        | {
            "max_false_positives": REFUSED_KEYS["fail_under"],
            "gate_on": REFUSED_KEYS["fail_under"],
            "slice": "Run that audit alone.",
            "prune_texts": "A sweep prunes every success or none. Set prune = true.",
            "family_texts": 'List the families to try, as in family = [["typo"], ["unicode"]].',
            "policy": "A sweep shares what the attacks learn by itself.",
        }
        | {
            name: "Run that audit alone."
            for name, setting in declared(TextSettings).items()
            if setting.topic is Topic.ADVISERS
        },
        _check,
    ),
    plan=plan_text,
    figures={
        "success_rate": share(
            "Success", "is the share of the attacked texts that fooled the model."
        ),
        "clean_accuracy": share("Clean accuracy"),
        "accuracy_under_attack": share("Accuracy under attack"),
        "attacked": Figure("Texts attacked", count),
        "mean_queries": Figure("Queries for a text"),
        "learning_queries": Figure("Queries to learn", count),
        "perturbation": share("Words edited"),
        "confidence": share("Confidence in the wrong class"),
        "similarity": share("Similarity"),
        "spelling_errors": share("Spelling errors"),
        "grammar_errors": share("Grammar errors"),
        "link_changed": share("Links changed"),
        **_TRANSFER,
        "transfer_examples": Figure("Examples tried on other models", count),
    },
    interval=_interval,
)
