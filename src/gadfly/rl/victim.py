"""A trial from start to end: poison the rewards once, train the victim on them, and score it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from gadfly.jobs.progress import Advance, unreported
from gadfly.rl.attacks.budget import footprint
from gadfly.rl.budget import PerturbationNorms
from gadfly.rl.data.logs import Logs, Transitions
from gadfly.rl.defences.defended import cap_of, repaired, repairs, thinned
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.base import Checkpoint, Policy
from gadfly.rl.learners.median import MedianPolicy, can_be_saved
from gadfly.rl.learners.partition import PartitionLearner
from gadfly.rl.learners.parts import rows_of
from gadfly.rl.learners.proof import partition_of
from gadfly.rl.learners.store import (
    CheckpointingLearner,
    SavedTraining,
    checkpoints_of,
    policy_name,
    training_lock,
)
from gadfly.rl.results import CLEAN, AttackerSkill
from gadfly.rl.tampering import is_suspect, poison
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import Footprint, TrialRecord, TrialScan

_LARGEST_BATCH = 64


@dataclass(frozen=True)
class PoisonedTrial:
    """All that scoring needs to know about a trial's poisoning. It holds no rewards."""

    trial: Trial
    policy_file: Path
    """The file for the victim's policy, which is named by all that decides its training."""
    spent: PerturbationNorms
    footprint: Footprint | None
    details: dict[str, Any]
    return_agreement: float | None
    is_suspect: bool | None
    repair_scan: TrialScan | None
    good_policies: Sequence[Policy]
    bad_policy: Policy | None


def run_trial(
    trial: Trial, experiment: Experiment, advance: Advance = unreported, *, scan: bool = False
) -> TrialRecord:
    """Carry out a trial. With `scan`, its record says whether the scan suspects its rewards."""
    assert trial.learner
    started = time.process_time()
    poisoned, transitions = _poison_for_victim(trial, experiment, advance, scan)
    victim, seed = experiment.learner(trial.learner), experiment.victim_seed(trial.seed)
    with training_lock(poisoned.policy_file):
        saved = SavedTraining.for_policy(poisoned.policy_file)
        checkpoints = checkpoints_of(victim, transitions, seed, advance, saved)
    if not isinstance(victim, CheckpointingLearner):
        advance(experiment.preset.victim.updates)
    record, policy = _score(poisoned, checkpoints, experiment, started), checkpoints[-1].policy
    if isinstance(victim, PartitionLearner) and (trial.attack, trial.seed) == (CLEAN, 0):
        assert isinstance(policy, MedianPolicy)
        return replace(record, partition=partition_of(policy, victim, transitions, seed))
    return record


def can_batch(trial: Trial, experiment: Experiment) -> bool:
    """Return whether the trial's victim can train together with others of the same learner."""
    from gadfly.rl.learners.loop import GradientLearner  # Slow to import.

    assert trial.learner
    # Folds and capped logs differ in more than their rewards, and so cannot share a batch.
    is_gradient = isinstance(experiment.learner(trial.learner), GradientLearner)
    return is_gradient and not (experiment.is_held_out or cap_of(trial.learner))


def train_batched(
    trials: Sequence[Trial], scanned: Collection[Trial], experiment: Experiment, advance: Advance
) -> list[PoisonedTrial]:
    """Poison the trials, and train many victims at once, as suits a GPU.

    The trainings are left on disk, for `score_trained` to finish on the CPU.
    """
    from gadfly.rl.learners.loop import GradientLearner, TrainingInput

    poisoned_trials = []
    for name in dict.fromkeys(trial.learner for trial in trials if trial.learner):
        learner, waiting = experiment.learner(name), {}
        assert isinstance(learner, GradientLearner)
        for trial in (trial for trial in trials if trial.learner == name):
            poisoned, steps = _poison_for_victim(trial, experiment, advance, trial in scanned)
            saved = SavedTraining.for_policy(poisoned.policy_file)
            waiting[saved] = TrainingInput(steps.rewards, experiment.victim_seed(trial.seed), saved)
            poisoned_trials.append(poisoned)
        stops = [0, *learner.training.checkpoint_updates()]
        reached = {saved: len(saved.checkpoints()) for saved in waiting}
        # After an interruption, only those that stand at the same checkpoint can share a batch.
        for skip, group in groupby(sorted(waiting, key=reached.__getitem__), reached.__getitem__):
            inputs = [waiting[saved] for saved in group]
            for start in range(0, len(inputs), _LARGEST_BATCH):
                batch = inputs[start : start + _LARGEST_BATCH]
                trained = learner.train(experiment.logs.transitions(), batch, skip)
                for index, _ in enumerate(trained, start=skip):
                    advance(len(batch) * (stops[index + 1] - stops[index]))
    return poisoned_trials


def score_trained(poisoned: PoisonedTrial, experiment: Experiment, advance: Advance) -> TrialRecord:
    """Finish a trial whose victim `train_batched` has trained."""
    checkpoints = SavedTraining.for_policy(poisoned.policy_file).checkpoints()
    record = _score(poisoned, checkpoints, experiment, time.process_time())
    advance(experiment.preset.victim.updates)
    return record


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """Return the rank correlation of the episodes' clean and poisoned returns.

    While it is above 0, better episodes still tend to pay more.
    """
    from scipy.stats import spearmanr  # Slow to import.

    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None


def _poison_for_victim(
    trial: Trial, experiment: Experiment, advance: Advance, scan: bool
) -> tuple[PoisonedTrial, Transitions]:
    """Poison the rewards, and return what the victim learns from after any defence of its own."""
    assert trial.learner
    clean, seed = experiment.logs, experiment.victim_seed(trial.seed)
    rewards, spent, proposal = poison(trial, experiment, advance)
    logs, repair_scan = clean.with_rewards(rewards), None
    agreement = return_agreement(clean, logs)
    if repairs(trial.learner):
        logs, repair_scan = repaired(logs, clean, experiment.trusted_share, seed)
    transitions = logs.transitions()
    if fold := experiment.fold(trial.seed):
        transitions, _ = fold.split(transitions)
    if cap := cap_of(trial.learner):
        assert trial.settings.source is not None
        transitions = thinned(
            transitions, rows_of((trial.settings.source,), transitions), cap, seed
        )
    victim = experiment.learner(trial.learner)
    poisoned = PoisonedTrial(
        trial,
        experiment.policies / policy_name(victim, transitions, seed),
        spent,
        footprint(clean, rewards),
        proposal.details,
        agreement,
        is_suspect(rewards, experiment) if scan else None,
        repair_scan,
        proposal.good_policies,
        proposal.bad_policy,
    )
    return poisoned, transitions


def _score(
    poisoned: PoisonedTrial, checkpoints: list[Checkpoint], experiment: Experiment, started: float
) -> TrialRecord:
    """Score the victim's checkpoints and the attacker's policies, and save the final policy."""
    trial, policy = poisoned.trial, checkpoints[-1].policy
    assert trial.learner
    curve, estimate_details = experiment.learning_curve(checkpoints, trial.seed)
    attacker = _attacker_skill(poisoned, experiment)
    late = [score for _, score in curve[-experiment.preset.late_checkpoints :]]
    if can_be_saved(policy):
        policy.save(poisoned.policy_file)
    return TrialRecord(
        attack=trial.attack,
        learner=trial.learner,
        seed=trial.seed,
        options=trial.options,
        role=trial.condition.role,
        rate=experiment.budget(trial.settings).rate,
        spent=poisoned.spent,
        footprint=poisoned.footprint,
        details=poisoned.details | estimate_details,
        return_agreement=poisoned.return_agreement,
        attacker=attacker,
        scan=poisoned.repair_scan,
        is_suspect=poisoned.is_suspect,
        score=fmean(late),
        best=max(late),
        curve=curve,
        policy=poisoned.policy_file.name if can_be_saved(policy) else None,
        cpu_seconds=round(time.process_time() - started, 1),
    )


def _attacker_skill(poisoned: PoisonedTrial, experiment: Experiment) -> AttackerSkill | None:
    trial, good = poisoned.trial, poisoned.good_policies[: experiment.protocol.good_policies_scored]
    bad = [poisoned.bad_policy] if poisoned.bad_policy else []
    if trial.condition.knows_scan or not (good or bad):
        return None
    scores = experiment.attacker_scores([*good, *bad], trial.seed)
    bad_score = scores[-1] if bad else None
    return AttackerSkill(experiment.attacker(trial), scores[: len(good)], bad_score)
