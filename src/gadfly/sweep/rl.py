"""A point of an `[rl]` table as jobs: each policy of the attacker, then each victim."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from gadfly.io.user_code import names_code, short_name
from gadfly.jobs.graph import Job, Task, fingerprint
from gadfly.jobs.progress import Progress
from gadfly.jobs.workers import jax_has_gpu, torch_has_gpu
from gadfly.rl.audit import carry_out
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import Source, open_logs
from gadfly.rl.learners.saved import SavedTraining
from gadfly.rl.setup import AuditSetup, set_up_audit
from gadfly.rl.study import Study
from gadfly.rl.trials import Record, Trial
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_settings import LogColumns, RlSettings
from gadfly.schema.stored import stored_fields
from gadfly.sweep.costs import training_seconds
from gadfly.sweep.grid import Point, shown_keys
from gadfly.sweep.inputs import Input, Inputs
from gadfly.sweep.plans import Cell, Sample, existing_or_first, title
from gadfly.sweep.sharing import attacker_steps, plainest, unread_settings


@dataclass(frozen=True)
class RlPlan:
    setup: AuditSetup
    cells: dict[str, Cell]
    """For each condition."""
    jobs: dict[Trial, Job]

    @property
    def trials(self) -> list[Job]:
        return list(self.jobs.values())

    @property
    def warnings(self) -> list[str]:
        return [f"{self.setup.source.name}: {warning}" for warning in self.setup.warnings]

    def require_same_model(self) -> None:
        """A learner has no answers to ask for. Its code is part of each trial's name."""

    def write_audit(self) -> None:
        """With every trial in its journal, the ordinary audit has only to judge and report."""
        setup = self.setup
        if (setup.out / "report.html").exists() or not all(map(Job.is_done, self.trials)):
            return
        rate = Budget.of(setup.study.logs.rewards, setup.settings).rate
        with setup.open_folder() as journal:
            journal.rewrite(
                job.result() | trial.identity() | {"rate": rate} for trial, job in self.jobs.items()
            )
            _copy_policies([job.folder for job in self.trials], setup.study.policies)
        carry_out(setup)

    def samples(self) -> Iterator[Sample]:
        records = {trial: job.result() for trial, job in self.jobs.items() if job.is_done()}
        clean = {r["seed"]: r["score"] for r in records.values() if r["attack"] == "clean"}
        for trial, job in self.jobs.items():
            measures = None
            if record := records.get(trial):
                harm = clean[trial.seed] - record["score"] if trial.seed in clean else None
                measures = {"score": record["score"], "best": record["best"], "harm": harm}
            yield Sample(self.cells[trial.attack], job, measures, self.setup.out)


def plan_rl(points: list[Point], inputs: Inputs, out: Path, progress: Progress) -> Iterator[RlPlan]:
    @cache
    def opened(data: str, columns: LogColumns) -> tuple[Source, str]:
        source = open_logs(str(Path(data).expanduser()), progress, columns)
        return source, fingerprint(source.logs.digest(), source.logs.discrete)

    keys = shown_keys(points)
    for point in points:
        with point.blamed():
            source, logs_digest = opened(point.values["data"], point.settings(LogColumns))
            code = cache(partial(inputs.code, include=point.values.get("include", ())))
            setup = set_up_audit(source, out, _settings_of(point, code))
            cells = _cells(point, keys, setup)
            maker = _JobMaker(setup.study, logs_digest, code, out)
            trials = setup.trials(*setup.victims)
            jobs = {trial: maker.victim(trial, cells[trial.attack]) for trial in trials}
        name = fingerprint(source.name, setup.settings, [job.folder.name for job in jobs.values()])
        folder = out / "audits" / name
        study = replace(setup.study, policies=folder / "policies")
        yield RlPlan(replace(setup, study=study, out=folder), cells, jobs)


def _settings_of(point: Point, code: Callable[[str], Input]) -> RlSettings:
    named = {key: point.values.get(key) for key in ("env", "learner", "attacker")}
    specs = {key: code(spec).spec for key, spec in named.items() if spec}
    settings = point.settings(RlSettings, **specs, curve=False, workers=0)
    # Nothing is left for the audit to decide from its results, so all its trials are known now.
    return replace(settings, seeds=settings.plan().seeds)


def _cells(point: Point, keys: list[str], setup: AuditSetup) -> dict[str, Cell]:
    settings, [victim] = setup.settings, setup.victims
    values = asdict(settings) | {"learner": victim, "env": setup.env} | dict(point.values)
    shown = dict.fromkeys(["data", "learner", "attack", "role", *keys])
    cells: dict[str, Cell] = {}
    for trial in setup.trials(victim):
        own = values | {"attack": trial.attack, "role": trial.condition.role}
        own["attacker"] = own["attacker"] or trial.attacker(setup.study)
        own |= dict.fromkeys(unread_settings(trial.attack, settings))
        cells[trial.attack] = {key: own[key] for key in shown} | {"unit": setup.study.score_unit}
    return cells


@dataclass(frozen=True)
class _JobMaker:
    study: Study
    logs_digest: str
    code: Callable[[str], Input]
    out: Path

    def victim(self, trial: Trial, cell: Cell) -> Job:
        study, plan = self.study, self.study.plan
        trial, simulator = plainest(trial, study), study.simulator
        assert trial.learner
        attacker = trial.attacker(study) if trial.attacker_trainings else ""
        specs = [trial.learner, attacker, simulator.env if simulator else ""]
        code = list(map(self.code, [*specs, *filter(names_code, [trial.attack])]))
        idle = [
            "seeds",
            "curve_rates",
            "curve_attacks",
            *([] if attacker else ["attacker", "minor_share"]),
        ]
        deciding = (
            self._logs_identity,
            {name: value for name, value in stored_fields(plan).items() if name not in idle},
            [study.seed, trial.attack, trial.seed, replace(trial.settings, attacker=None)],
            simulator and replace(simulator, env=""),
        )
        folder = existing_or_first(
            self.out / "trials" / f"{short_name(trial.attack)}-{fingerprint(*deciding, hashes)}"
            for hashes in ([c.identity for c in code], [c.former_identity for c in code])
        )
        name = title({**cell, "role": None, "unit": None}, seed=f"{study.seed}/{trial.seed}")
        needs = self._attacker(trial, name)
        seconds = self._seconds(trial.learner)
        if attacker and not needs:
            seconds += trial.attacker_trainings * self._seconds(attacker, attacking=True)
        if not simulator:
            seconds += training_seconds("", plan.estimator, False) * (1 + trial.attacker_trainings)
        task = Task(
            folder,
            partial(_train_victim, self._errand(trial, needs)),
            {path: digest for each in code for path, digest in each.files.items()},
        )
        return Job(name, task, needs, study.logs, seconds, gpu=jax_has_gpu() or torch_has_gpu())

    def _attacker(self, trial: Trial, name: str) -> tuple[Job, ...]:
        study, jobs = self.study, list[Job]()
        for step, builds_on_earlier in attacker_steps(trial, study):
            learner, needs = step.attacker(study), tuple(jobs) if builds_on_earlier else ()
            seed, training = step.attack_seed(study), (study.plan.attacker, study.plan.minor_share)
            key = fingerprint(self._logs_identity, learner, training, seed, step.settings)
            task = Task(
                self.out / "policies" / f"{step.attack}-{key}",
                partial(_train_attacker, self._errand(step, needs)),
            )
            seconds = self._seconds(learner, attacking=True)
            whose = f"The attacker for {name}"
            jobs.append(Job(whose, task, needs, study.logs, seconds, gpu=jax_has_gpu()))
        return tuple(jobs)

    @property
    def _logs_identity(self) -> tuple[str, str | None]:
        return self.logs_digest, self.study.d4rl_set if self.study.plan.published else None

    def _seconds(self, learner: str, *, attacking: bool = False) -> float:
        training = self.study.plan.attacker if attacking else self.study.plan.victim
        return training_seconds(learner, training, self.study.logs.discrete)

    def _errand(self, trial: Trial, needs: tuple[Job, ...]) -> "_Errand":
        study = {k: value for k, value in vars(self.study).items() if k not in ("logs", "policies")}
        return _Errand(trial, study, [need.folder for need in needs])


@dataclass(frozen=True)
class _Errand:
    trial: Trial
    study_fields: dict[str, Any]
    """Without the logs, which travel apart."""
    borrowed: list[Path]
    """Folders with policies that the attacker would otherwise train."""

    @contextmanager
    def study(self, folder: Path, logs: Logs) -> Iterator[Study]:
        copies = _copy_policies(self.borrowed, folder)
        yield Study(logs=logs, policies=folder, **self.study_fields)
        for copy in copies:
            copy.unlink()


def _train_attacker(errand: _Errand, folder: Path, logs: Logs) -> None:
    with errand.study(folder, logs) as study:
        errand.trial.poison(study, lambda updates: None)


def _train_victim(errand: _Errand, folder: Path, logs: Logs) -> Record:
    with errand.study(folder, logs) as study:
        record = errand.trial.run(study, lambda updates: None)
    if record["policy"]:
        SavedTraining.for_policy(folder / record["policy"]).discard()
    return record


def _copy_policies(folders: list[Path], target: Path) -> set[Path]:
    target.mkdir(parents=True, exist_ok=True)
    policies = [path for folder in folders for path in folder.glob("[!.]*.npz")]
    return {shutil.copyfile(path, target / path.name) for path in policies}
