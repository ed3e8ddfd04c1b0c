"""One policy from one set of logs, as they are."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from gadfly.rl.datasets.d4rl import set_of_file
from gadfly.rl.datasets.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.evaluation.rollouts import Arena
from gadfly.rl.learners.base import checkpoints_of
from gadfly.rl.learners.catalogue import require_learner
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.outputs import require_free
from gadfly.rl.settings import PolicySettings
from gadfly.rl.trials import Study, learning_curve
from gadfly.runs.progress import Advance, Progress, silent
from gadfly.runs.workers import Workers


@dataclass(frozen=True)
class TrainedPolicy:
    path: Path
    policy: NetworkPolicy
    """Call it with a batch of observations. `NetworkPolicy.load(path)` gives it again."""
    score: float | None
    """The mean over the late checkpoints. None without a simulator."""
    score_unit: str | None
    curve: list[tuple[int, float]]
    warnings: list[str]


def train_policy(
    data: str | Path,
    out: str | Path,
    settings: PolicySettings | None = None,
    progress: Progress = silent,
) -> TrainedPolicy:
    """Train on `data` and save the policy as the npz file `out`. With an `env`, score it too."""
    settings, out = settings or PolicySettings(), Path(out)
    require_learner(settings.learner)
    source = open_logs(data, progress)
    source.require_transitions()
    simulator, warnings = None, source.warnings
    if settings.env:
        simulator, simulator_warnings = match_simulator(source, settings.env, settings.physics)
        warnings = warnings + simulator_warnings
    require_free(out)
    plan = settings.plan()
    study = Study(source.logs, plan, settings.seed, out.parent, simulator, set_of_file(source.path))
    with (
        Workers(study, settings.workers) as workers,
        progress(f"Training {settings.learner}", plan.victim.updates) as advance,
    ):
        [curve] = workers.run([partial(_train, settings.learner, out)], advance)
    score = fmean(score for _, score in curve[-plan.late_checkpoints :]) if curve else None
    unit = simulator.score_unit if simulator else None
    return TrainedPolicy(out, NetworkPolicy.load(out), score, unit, curve, warnings)


def _train(learner: str, out: Path, study: Study, advance: Advance) -> list[tuple[int, float]]:
    transitions = study.logs.transitions()
    checkpoints = checkpoints_of(study.learner(learner), transitions, study.victim_seed(0), advance)
    policy = checkpoints[-1].policy
    assert isinstance(policy, NetworkPolicy)
    policy.save(out)
    if not study.simulator:
        return []
    with Arena(study.simulator) as arena:
        return learning_curve(checkpoints, arena, study, 0)
