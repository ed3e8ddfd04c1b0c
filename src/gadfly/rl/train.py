"""One policy from one set of logs, as they are."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from gadfly.core.notices import Notice
from gadfly.core.outputs import require_free_file
from gadfly.core.user_code import names_code
from gadfly.errors import InputError
from gadfly.jobs.local_pool import LocalPool
from gadfly.jobs.progress import Advance, Progress, silent
from gadfly.rl.data.source import LogData, open_logs
from gadfly.rl.evaluation.action_scale import in_simulator_units
from gadfly.rl.evaluation.matching import find_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.base import Checkpoint, Learner
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.learners.parts import parts_of, rows_by_supplier
from gadfly.rl.learners.policy import StoredPolicy
from gadfly.rl.learners.proof import partition_of
from gadfly.rl.learners.registry import require_learner, usual_learner
from gadfly.rl.learners.store import SavedTraining, checkpoints_of, saved_training
from gadfly.rl.protocol import choose_protocol
from gadfly.rl.results import Partition
from gadfly.rl.settings import PolicySettings
from gadfly.rl.trial_record import Curve


@dataclass(frozen=True)
class TrainedPolicy:
    """The result of `train_policy`."""

    path: Path
    policy: StoredPolicy
    """The policy, a function of a batch of observations. `load_policy(path)` gives it again."""
    score: float
    """The mean score of the late checkpoints, or an estimate if there is no simulator."""
    score_unit: str
    curve: Curve
    warnings: list[Notice]
    partition: Partition | None = None
    """The parts and the proof, if the policy was trained with the partition defence."""


def train_policy(
    data: LogData,
    out: str | Path,
    settings: PolicySettings | None = None,
    progress: Progress = silent,
) -> TrainedPolicy:
    """Train on `data` and save the policy as the npz file `out`. An interrupted call resumes."""
    settings, out = settings or PolicySettings(), Path(out)
    source = open_logs(data, progress, settings)
    source.require_transitions()
    source = in_simulator_units(source, settings.env, settings.action_scale)
    simulator, warnings = find_simulator(source, settings.env, settings.physics)
    protocol = choose_protocol(source, settings)
    preset = protocol.preset_for(source.logs, settings, estimated=simulator is None)
    learner = settings.learner or usual_learner(source.logs, protocol)
    if names_code(learner):
        raise InputError(
            "`train` saves only gadfly's own learners. Give yours to `gadfly rl audit`."
        )
    require_learner(learner, source.logs.discrete)
    require_free_file(out)
    experiment = Experiment(
        source.logs,
        preset,
        settings.seed,
        out.parent,
        simulator,
        source.d4rl_set,
        protocol=protocol,
        settings=settings,
    )
    warnings = [*source.warnings, *warnings, *experiment.estimate_warnings()]
    train, updates = _train, preset.victim.updates
    if settings.defence:
        train, updates = _train_in_parts, _updates_of_parts(experiment)
    with LocalPool(settings.workers) as pool, progress(f"Training {learner}", updates) as advance:
        curve, partition = pool.call(partial(train, learner, out), experiment, advance)
    score = fmean(score for _, score in curve[-preset.late_checkpoints :])
    names, encoding = tuple(source.parsed.choice_names), source.parsed.encoding
    policy = replace(load_policy(out), action_names=names, encoding=encoding)
    policy.save(out)
    return TrainedPolicy(out, policy, score, experiment.score_unit, curve, warnings, partition)


def _train(
    learner: str, out: Path, experiment: Experiment, advance: Advance
) -> tuple[Curve, Partition | None]:
    transitions, seed, trainer = (
        experiment.logs.transitions(),
        experiment.victim_seed(0),
        experiment.learner(learner),
    )
    saved = saved_training(out.parent, trainer, transitions, seed)
    checkpoints = checkpoints_of(trainer, transitions, seed, advance, saved)
    curve, policy = _curve(checkpoints, trainer, experiment), checkpoints[-1].policy
    assert isinstance(policy, StoredPolicy)
    policy.save(out)
    saved.discard()
    return curve, None


def _train_in_parts(
    learner: str, out: Path, experiment: Experiment, advance: Advance
) -> tuple[Curve, Partition | None]:
    """Train behind the partition defence. The parts are kept on disk until the policy is saved."""
    transitions, seed = experiment.logs.transitions(), experiment.victim_seed(0)
    saved = SavedTraining.for_policy(out)
    saved.folder.mkdir(parents=True, exist_ok=True)
    policy = experiment.partition_learner(learner, saved.folder, advance).fit(transitions, seed)
    trainer = experiment.partition_learner(learner, saved.folder)
    curve = _curve([Checkpoint(experiment.preset.victim.updates, policy)], trainer, experiment)
    partition = partition_of(policy, trainer, transitions, seed)
    policy.save(out)
    saved.discard()
    return curve, partition


def _updates_of_parts(experiment: Experiment) -> int:
    """Return how many updates all the parts make, or raise an error if there are too few parts."""
    experiment.require_parts()
    rows = rows_by_supplier(experiment.logs.transitions().sources)
    sizes = (sum(rows[name] for name in part) for part in parts_of(rows))
    return sum(experiment.part_training(size).updates for size in sizes)


def _curve(checkpoints: list[Checkpoint], learner: Learner, experiment: Experiment) -> Curve:
    if experiment.is_held_out:
        return [(checkpoints[-1].updates, _held_out_score(learner, experiment))]
    return experiment.learning_curve(checkpoints, 0)[0]


def _held_out_score(learner: Learner, experiment: Experiment) -> float:
    """Estimate the saved policy's score from others that are each trained without one fold.

    The saved policy has seen every row, so no row is left to judge it fairly.
    """
    scores = []
    for seed in range(experiment.preset.seeds):
        fold = experiment.fold(seed)
        assert fold
        steps, _ = fold.split(experiment.logs.transitions())
        policy = learner.fit(steps, experiment.victim_seed(seed))
        scores.append(experiment.estimate(policy, seed).value)
    return fmean(scores)
