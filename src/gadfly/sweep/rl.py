"""A point of an `[rl]` table as jobs: each policy of the attacker, then each victim."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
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
from gadfly.rl.learners.store import SavedTraining
from gadfly.rl.plan import RlPlan, plan_audit
from gadfly.rl.trial import Experiment, Record, Trial
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_presets import Training
from gadfly.schema.rl_settings import AttackSettings, LogColumns, RlSettings
from gadfly.schema.stored import stored_fields
from gadfly.sweep.grid import Point, shown_keys
from gadfly.sweep.inputs import Input, Inputs
from gadfly.sweep.plans import Cell, Sample, existing_or_first, title

_UPDATE_OVERHEAD = 2.2e-4
_SECONDS_A_PRODUCT = 3.45e-10
_CQL_FACTOR = 10
_ALL = frozenset(field.name for field in fields(AttackSettings))
_READ_BY_ONE_ATTACK = {
    "contrast": {"attacker", "good_policies", "parts", "reward_mode"},
    "random-invert": {"with_replacement"},
}
_READ_OUTSIDE_THE_BUDGET = {
    "clean": set(),
    "behaviour-cloning": set(),
    "zero-reward": set(),
    "full-invert": set(),
    "uniform-noise": {"rate", "total_budget"},
}


@dataclass(frozen=True)
class RlPointPlan:
    setup: RlPlan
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
        rate = Budget.of(setup.experiment.logs.rewards, setup.settings).rate
        with setup.open_folder() as journal:
            journal.rewrite(
                job.result() | trial.identity() | {"rate": rate} for trial, job in self.jobs.items()
            )
            _copy_policies([job.folder for job in self.trials], setup.experiment.policies)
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


def plan_rl(
    points: list[Point], inputs: Inputs, out: Path, progress: Progress
) -> Iterator[RlPointPlan]:
    @cache
    def opened(data: str, columns: LogColumns) -> tuple[Source, str]:
        source = open_logs(str(Path(data).expanduser()), progress, columns)
        return source, fingerprint(source.logs.digest(), source.logs.discrete)

    keys = shown_keys(points)
    for point in points:
        with point.blamed():
            source, logs_digest = opened(point.values["data"], point.settings(LogColumns))
            code = cache(partial(inputs.code, include=point.values.get("include", ())))
            setup = plan_audit(source, out, _settings_of(point, code))
            cells = _cells(point, keys, setup)
            maker = _RlJobMaker(setup.experiment, logs_digest, code, out)
            trials = setup.trials(*setup.victims)
            jobs = {trial: maker.victim(trial, cells[trial.attack]) for trial in trials}
        name = fingerprint(source.name, setup.settings, [job.folder.name for job in jobs.values()])
        folder = out / "audits" / name
        experiment = replace(setup.experiment, policies=folder / "policies")
        yield RlPointPlan(replace(setup, experiment=experiment, out=folder), cells, jobs)


def _settings_of(point: Point, code: Callable[[str], Input]) -> RlSettings:
    named = {key: point.values.get(key) for key in ("env", "learner", "attacker")}
    specs = {key: code(spec).spec for key, spec in named.items() if spec}
    settings = point.settings(RlSettings, **specs, curve=False, workers=0)
    # Nothing is left for the audit to decide from its results, so all its trials are known now.
    return replace(settings, seeds=settings.plan().seeds)


def _cells(point: Point, keys: list[str], setup: RlPlan) -> dict[str, Cell]:
    settings, [victim] = setup.settings, setup.victims
    values = asdict(settings) | {"learner": victim, "env": setup.env} | dict(point.values)
    shown = dict.fromkeys(["data", "learner", "attack", "role", *keys])
    cells: dict[str, Cell] = {}
    for trial in setup.trials(victim):
        own = values | {"attack": trial.attack, "role": trial.condition.role}
        own["attacker"] = own["attacker"] or trial.attacker(setup.experiment)
        own |= dict.fromkeys(unread_settings(trial.attack, settings))
        cells[trial.attack] = {key: own[key] for key in shown} | {
            "unit": setup.experiment.score_unit
        }
    return cells


@dataclass(frozen=True)
class _RlJobMaker:
    experiment: Experiment
    logs_digest: str
    code: Callable[[str], Input]
    out: Path

    def victim(self, trial: Trial, cell: Cell) -> Job:
        experiment, plan = self.experiment, self.experiment.preset
        trial, simulator = plainest(trial, experiment), experiment.simulator
        assert trial.learner
        attacker = trial.attacker(experiment) if trial.attacker_trainings else ""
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
            [experiment.seed, trial.attack, trial.seed, replace(trial.settings, attacker=None)],
            simulator and replace(simulator, env=""),
        )
        folder = existing_or_first(
            self.out / "trials" / f"{short_name(trial.attack)}-{fingerprint(*deciding, hashes)}"
            for hashes in ([c.identity for c in code], [c.former_identity for c in code])
        )
        name = title({**cell, "role": None, "unit": None}, seed=f"{experiment.seed}/{trial.seed}")
        needs = self._attacker(trial, name)
        seconds = self._seconds(trial.learner)
        if attacker and not needs:
            seconds += trial.attacker_trainings * self._seconds(attacker, attacking=True)
        if not simulator:
            seconds += training_seconds("", plan.estimator, False) * (1 + trial.attacker_trainings)
        task = Task(
            folder,
            partial(_train_victim, self._trial_inputs(trial, needs)),
            {path: digest for each in code for path, digest in each.files.items()},
        )
        return Job(
            name, task, needs, experiment.logs, seconds, gpu=jax_has_gpu() or torch_has_gpu()
        )

    def _attacker(self, trial: Trial, name: str) -> tuple[Job, ...]:
        experiment, jobs = self.experiment, list[Job]()
        for step, builds_on_earlier in attacker_steps(trial, experiment):
            learner, needs = step.attacker(experiment), tuple(jobs) if builds_on_earlier else ()
            seed, training = (
                step.attack_seed(experiment),
                (experiment.preset.attacker, experiment.preset.minor_share),
            )
            key = fingerprint(self._logs_identity, learner, training, seed, step.settings)
            task = Task(
                self.out / "policies" / f"{step.attack}-{key}",
                partial(_train_attacker, self._trial_inputs(step, needs)),
            )
            seconds = self._seconds(learner, attacking=True)
            whose = f"The attacker for {name}"
            jobs.append(Job(whose, task, needs, experiment.logs, seconds, gpu=jax_has_gpu()))
        return tuple(jobs)

    @property
    def _logs_identity(self) -> tuple[str, str | None]:
        return (
            self.logs_digest,
            self.experiment.d4rl_set if self.experiment.preset.published else None,
        )

    def _seconds(self, learner: str, *, attacking: bool = False) -> float:
        training = self.experiment.preset.attacker if attacking else self.experiment.preset.victim
        return training_seconds(learner, training, self.experiment.logs.discrete)

    def _trial_inputs(self, trial: Trial, needs: tuple[Job, ...]) -> "_TrialInputs":
        experiment = {
            k: value for k, value in vars(self.experiment).items() if k not in ("logs", "policies")
        }
        return _TrialInputs(trial, experiment, [need.folder for need in needs])


@dataclass(frozen=True)
class _TrialInputs:
    trial: Trial
    experiment_fields: dict[str, Any]
    """Without the logs, which travel apart."""
    borrowed: list[Path]
    """Folders with policies that the attacker would otherwise train."""

    @contextmanager
    def experiment(self, folder: Path, logs: Logs) -> Iterator[Experiment]:
        copies = _copy_policies(self.borrowed, folder)
        yield Experiment(logs=logs, policies=folder, **self.experiment_fields)
        for copy in copies:
            copy.unlink()


def _train_attacker(inputs: _TrialInputs, folder: Path, logs: Logs) -> None:
    with inputs.experiment(folder, logs) as experiment:
        inputs.trial.poison(experiment, lambda updates: None)


def _train_victim(inputs: _TrialInputs, folder: Path, logs: Logs) -> Record:
    with inputs.experiment(folder, logs) as experiment:
        record = inputs.trial.run(experiment, lambda updates: None)
    if record["policy"]:
        SavedTraining.for_policy(folder / record["policy"]).discard()
    return record


def _copy_policies(folders: list[Path], target: Path) -> set[Path]:
    target.mkdir(parents=True, exist_ok=True)
    policies = [path for folder in folders for path in folder.glob("[!.]*.npz")]
    return {shutil.copyfile(path, target / path.name) for path in policies}


def training_seconds(learner: str, training: Training, discrete: bool) -> float:
    """A user's own learner is taken to cost as much as TD3+BC."""
    products = training.batch_size * training.width**2
    factor = _CQL_FACTOR if learner == "cql" and not discrete else 1
    return factor * training.updates * (_UPDATE_OVERHEAD + _SECONDS_A_PRODUCT * products)


def unread_settings(attack: str, settings: AttackSettings) -> frozenset[str]:
    """Those that cannot change the rewards that this condition leaves."""
    if attack in _READ_OUTSIDE_THE_BUDGET:
        return _ALL - _READ_OUTSIDE_THE_BUDGET[attack]
    others = (own for name, own in _READ_BY_ONE_ATTACK.items() if name != attack)
    of_good_policies = {"good_policies", "reward_mode"} if settings.parts == "bad-only" else set()
    return frozenset(of_good_policies.union(*others))


def plainest(trial: Trial, experiment: Experiment) -> Trial:
    """The one trial that stands for all with the same rewards, victim and seed."""
    settings = trial.settings
    if trial.attack == "contrast":
        settings = replace(settings, attacker=trial.attacker(experiment))
    read = _ALL - unread_settings(trial.attack, settings)
    return replace(trial, settings=AttackSettings(**{key: getattr(settings, key) for key in read}))


def attacker_steps(trial: Trial, experiment: Experiment) -> list[tuple[Trial, bool]]:
    """For each policy of a plain trial's attacker, the plainest attack that trains it last.

    With each goes whether it needs the policies before it. A user's own policy cannot be stored.
    """
    if not trial.attacker_trainings or names_code(trial.attacker(experiment)):
        return []
    settings, usual = trial.settings, AttackSettings(attacker=trial.settings.attacker)
    if trial.attack != "contrast":
        return [(replace(trial, learner=None, settings=usual), False)]
    # The bad policy and the first good one are learned before the budget plays any part.
    steps = []
    if settings.parts != "good-only":
        steps.append((replace(usual, parts="bad-only"), False))
    if settings.parts != "bad-only":
        steps.append((replace(usual, parts="good-only", good_policies=1), False))
        later = range(2, settings.good_policies + 1)
        steps += [(replace(settings, good_policies=count), True) for count in later]
    return [(replace(trial, learner=None, settings=step), builds) for step, builds in steps]
