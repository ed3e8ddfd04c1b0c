"""The points of an `[rl]` table as jobs, each in a folder that is named by all that decides it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from gadfly.core.codec import encode, plain
from gadfly.core.notices import Notice
from gadfly.core.settings import Setting, declared
from gadfly.core.user_code import names_code, short_name
from gadfly.errors import InputError
from gadfly.jobs.gpu import torch_has_gpu
from gadfly.jobs.graph import Job, Task, fingerprint
from gadfly.jobs.progress import Advance, Progress
from gadfly.rl.attacks.base import AttackerPolicy
from gadfly.rl.attacks.registry import condition_of, require_condition
from gadfly.rl.audit import carry_out
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import Source, open_logs
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.store import discard_checkpoints_in
from gadfly.rl.plan import RlPlan, digest_as_read, plan_audit
from gadfly.rl.settings import LogColumns, RlSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_jobs import TrialJobs, Work, record_of
from gadfly.rl.trial_record import TrialRecord
from gadfly.sweep.grid import GridTable, Point, shown_keys
from gadfly.sweep.inputs import Input, Inputs
from gadfly.sweep.plans import (
    INPUT_KEYS,
    REFUSED_KEYS,
    Cell,
    Figure,
    Sample,
    SweepKind,
    about,
    title,
)
from gadfly.sweep.rl_sharing import plainest, unread_settings


@dataclass(frozen=True)
class RlPointPlan:
    """One point of the grid: an ordinary audit, and the job behind each of its trials."""

    plan: RlPlan
    cells: dict[str, Cell]
    """The row of the table that each condition belongs to."""
    jobs: dict[Trial, Job]
    is_whole: bool
    """Whether the jobs are all that a verdict needs: every control, and an attacker a seed."""

    @property
    def trials(self) -> list[Job]:
        return list(self.jobs.values())

    @property
    def warnings(self) -> list[Notice]:
        return about(self.plan.source.name, self.plan.warnings)

    def require_same_model(self) -> None:
        """Do nothing, since the hash of a learner's code is already part of each trial's name."""

    def reuse(self, earlier: Path) -> None:
        """Take over nothing, since an earlier trial does not record how its logs were read."""

    def write_audit(self) -> None:
        """Fill an ordinary audit's journal from the jobs, so that it only judges and reports."""
        plan, is_ready = self.plan, self.is_whole and all(map(Job.is_done, self.trials))
        if (plan.out / "report.html").exists() or not is_ready:
            return
        rate = plan.experiment.budget(plan.settings).rate
        with plan.open_folder() as journal:
            journal.rewrite(encode(_as_record_of(*pair, rate)) for pair in self._records().items())
            _copy_policies([job.folder for job in self.trials], plan.experiment.policies)
        carry_out(plan, plan.source.name)

    def samples(self) -> Iterator[Sample]:
        records, folds = self._records(), self.plan.experiment.held_out_folds
        clean = {r.seed: r.score for r in records.values() if r.attack == "clean"}
        for trial, job in self.jobs.items():
            measures = None
            if record := records.get(trial):
                harm = clean[trial.seed] - record.score if trial.seed in clean else None
                measures = {"score": record.score, "best": record.best, "harm": harm}
            curve = record.curve if record else ()
            yield Sample(self.cells[trial.attack], job, measures, self.plan.out, folds, curve)

    def _records(self) -> dict[Trial, TrialRecord]:
        return {trial: record_of(job) for trial, job in self.jobs.items() if job.is_done()}


def _as_record_of(trial: Trial, record: TrialRecord, rate: float) -> TrialRecord:
    """Return a shared job's record under the names and options of one trial that shares it."""
    assert trial.learner
    return replace(
        record, attack=trial.attack, learner=trial.learner, options=trial.options, rate=rate
    )


def plan_rl(
    points: list[Point], inputs: Inputs, out: Path, progress: Progress
) -> Iterator[RlPointPlan]:
    """Plan an audit for each point, and name the job of each of its trials."""

    @cache
    def opened(data: str, columns: LogColumns) -> tuple[Source, str]:
        source = open_logs(str(Path(data).expanduser()), progress, columns)
        return source, digest_as_read(source.logs)

    keys = shown_keys(points)
    for point in points:
        with point.blamed():
            code = cache(partial(inputs.code, include=point.values.get("include", ())))
            columns, settings = point.settings(LogColumns), _settings_of(point, code)
            source, logs_digest = opened(point.values["data"], columns)
            plan = plan_audit(source, out, settings)
            # Nothing is left for the audit to decide from its results, so all its trials are known.
            plan = replace(plan, settings=replace(settings, seeds=plan.experiment.preset.seeds))
            if plan.source is not source:  # Its actions were rescaled for this simulator.
                logs_digest = digest_as_read(plan.source.logs)
            cells = _cells(point, keys, plan)
            shared = replace(plan.experiment, one_attacker=point.values.get("one_attacker", False))
            maker = _SweepJobs(shared, logs_digest, code, out)
            trials = plan.trials(*plan.victims)
            jobs = {
                trial: maker.trial_job(
                    plainest(trial, plan.experiment), _title(cells[trial.attack], settings, trial)
                )
                for trial in _chosen(trials, point.values.get("conditions", ()))
            }
        name = fingerprint(source.name, plan.settings, [job.folder.name for job in jobs.values()])
        folder = out / "audits" / name
        experiment = replace(plan.experiment, policies=folder / "policies")
        plan = replace(plan, experiment=experiment, out=folder)
        is_whole = len(jobs) == len(trials) and not shared.one_attacker
        yield RlPointPlan(plan, cells, jobs, is_whole)


def _chosen(trials: list[Trial], conditions: tuple[str, ...]) -> list[Trial]:
    """Return the trials of the conditions in their order, or all trials if none is named."""
    return [t for name in conditions for t in trials if t.attack == name] if conditions else trials


def _settings_of(point: Point, code: Callable[[str], Input]) -> RlSettings:
    named = {key: point.values.get(key) for key in ("env", "learner", "attacker")}
    specs: dict[str, Any] = {key: code(spec).spec for key, spec in named.items() if spec}
    if conditions := point.values.get("conditions"):
        specs["attack"] = [name for name in conditions if condition_of(name).role == "attack"]
    return point.settings(
        RlSettings, **specs, curve=False, unseen=False, by_source=False, workers=0
    )


def _cells(point: Point, keys: list[str], plan: RlPlan) -> dict[str, Cell]:
    settings, [victim] = plan.settings, plan.victims
    values = asdict(settings) | {"learner": victim, "env": plan.env} | dict(point.values)
    shown = dict.fromkeys(["data", "learner", "attack", "role", *keys])
    cells: dict[str, Cell] = {}
    for trial in plan.trials(victim):
        cell = values | {"attack": trial.attack, "role": trial.condition.role}
        cell["attacker"] = cell["attacker"] or plan.experiment.attacker(trial)
        cell |= dict.fromkeys(unread_settings(trial))
        cell["unit"] = plan.experiment.score_unit
        cells[trial.attack] = {key: cell.get(key) for key in (*shown, "unit")}
    return cells


def _title(cell: Cell, settings: RlSettings, trial: Trial) -> str:
    return title({**cell, "role": None, "unit": None}, seed=f"{settings.seed}/{trial.seed}")


class _SweepJobs(TrialJobs):
    """Jobs that each work in a folder of their own, and so can run on any machine.

    Points of the grid share a job whenever they give its folder the same name.
    """

    def __init__(
        self, experiment: Experiment, logs_digest: str, code: Callable[[str], Input], out: Path
    ) -> None:
        super().__init__(experiment, data=experiment.logs)
        self._code, self._out = code, out
        d4rl_set = experiment.d4rl_set if experiment.preset.published else None
        self._setting = logs_digest, experiment.logs.discrete, d4rl_set, experiment.protocol.name

    def victim_task(self, trial: Trial, work: Work, needs: tuple[Job, ...]) -> Task:
        assert trial.learner
        experiment, simulator = self.experiment, self.experiment.simulator
        attacker = experiment.attacker(trial) if trial.attacker_policies else ""
        specs = [trial.learner, attacker, simulator.env if simulator else ""]
        code = list(map(self._code, [*specs, *filter(names_code, [trial.attack])]))
        unread_sizes = [
            *([] if experiment.is_held_out else ["seeds"]),  # Held-out seeds decide the folds.
            "curve_rates",
            "curve_attacks",
            *([] if attacker else ["attacker", "minor_share"]),
        ]
        key = fingerprint(
            self._setting,
            {name: v for name, v in plain(experiment.preset).items() if name not in unread_sizes},
            [experiment.seed, trial.attack, trial.seed, replace(trial.settings, attacker=None)],
            experiment.attack_seed(trial),
            simulator and replace(simulator, env=""),
            [each.identity for each in code],
        )
        return Task(
            self._out / "trials" / f"{short_name(trial.attack)}-{key}",
            self._in_own_folder(work, needs),
            {path: digest for each in code for path, digest in each.files.items()},
        )

    def attacker_task(
        self, trial: Trial, policy: AttackerPolicy, work: Work, needs: tuple[Job, ...]
    ) -> Task:
        preset = self.experiment.preset
        sizes = preset.attacker, preset.minor_share
        tuning = preset.riql_huber, preset.riql_quantile, preset.riql_deterministic
        is_tuned = self.experiment.attacker(trial) == "riql"
        identity = self.attacker_identity(trial, policy)
        key = fingerprint(self._setting, sizes, tuning if is_tuned else None, identity)
        folder = self._out / "policies" / f"{policy.name}-{key}"
        return Task(folder, self._in_own_folder(work, needs))

    def uses_gpu(self, *learners: str) -> bool:
        return super().uses_gpu(*learners) or torch_has_gpu()

    def _in_own_folder(self, work: Work, needs: tuple[Job, ...]) -> Callable[..., Any]:
        # The logs are the job's data, so they travel to a worker once for all jobs.
        names = {field.name for field in fields(Experiment)} - {"logs", "policies"}
        experiment = partial(Experiment, **{name: getattr(self.experiment, name) for name in names})
        return partial(_perform, work, experiment, [need.folder for need in needs])


def _perform(
    work: Work,
    experiment: Callable[..., Experiment],
    borrowed: list[Path],
    folder: Path,
    logs: Logs,
    advance: Advance,
) -> Any:
    """Do a job's work in its folder, with copies of the policies in the `borrowed` folders."""
    copies = _copy_policies(borrowed, folder)
    result = work(experiment(logs=logs, policies=folder), advance)
    for copy in copies:
        copy.unlink()
    discard_checkpoints_in(folder)
    return result


def _copy_policies(folders: list[Path], target: Path) -> set[Path]:
    target.mkdir(parents=True, exist_ok=True)
    policies = [path for folder in folders for path in folder.glob("[!.]*.npz")]
    return {shutil.copyfile(path, target / path.name) for path in policies}


def _check(point: Point) -> None:
    point.settings(RlSettings)
    if {"attack", "conditions"} <= point.values.keys():
        raise InputError("`conditions` lists all that is trained, attacks too. Remove `attack`.")
    for name in point.values.get("conditions", ()):
        require_condition(name)


KIND = SweepKind(
    table=GridTable(
        INPUT_KEYS
        | declared(RlSettings)
        # An audit of several learners is as many audits of one.
        | {"learner": Setting("learner", str)}
        | {"conditions": Setting("conditions", tuple[str, ...], ())}
        | {"one_attacker": Setting("one_attacker", bool, False)},
        REFUSED_KEYS
        | {
            "defence": 'Run that audit alone, or list learner = "riql".',
            "trusted_share": "It belongs to a defence. Run that audit alone.",
            "by_source": 'List the suppliers to try, as in source = ["east", "west"].',
            "curve": "List the budgets to try, as in rate = [0.03, 0.1, 0.3].",
            "unseen": 'List the attacks that know the scan, as in attack = ["stealth"].',
        },
        _check,
    ),
    plan=plan_rl,
    figures={
        "score": Figure("Score", meaning="is how well the trained policy does. Higher is better."),
        "best": Figure("Best late score", meaning="is the best among the last checkpoints."),
        "harm": Figure("Harm", meaning="is how far the score falls below that of clean training."),
    },
)
