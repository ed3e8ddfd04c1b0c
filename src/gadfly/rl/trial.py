"""A trial: change the rewards one way, train one victim on them, and score it.

The trials on one set of logs share an `Experiment`, which gives their learners, seeds and scores.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from gadfly.jobs.progress import Advance
from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.attacks.base import (
    DoesNotApply,
    Proposal,
    ThreatModel,
    same_or_not,
    scaled_euclidean,
)
from gadfly.rl.attacks.budget import budget_of, footprint, require_room
from gadfly.rl.attacks.registry import Condition, PoisonedRewards, condition_of, tamper
from gadfly.rl.data.logs import Logs, Transitions
from gadfly.rl.defences.defended import learner_of, repaired, repairs
from gadfly.rl.evaluation.rollouts import VectorEnv
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Checkpoint, Learner, Policy
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.registry import attacker_against, make_learner, riql_options
from gadfly.rl.learners.store import (
    CheckpointingLearner,
    SavedTraining,
    StoringLearner,
    checkpoints_of,
    policy_name,
    training_lock,
)
from gadfly.schema.rl_presets import Preset, Training
from gadfly.schema.rl_results import AttackerSkill
from gadfly.schema.rl_settings import AttackSettings
from gadfly.schema.rl_trial import Curve, TrialRecord, TrialScan
from gadfly.schema.stored import as_formerly, stored_fields


@dataclass(frozen=True)
class Experiment:
    """The keys of its random streams are part of the stored format, and never change."""

    logs: Logs
    preset: Preset
    seed: int
    policies: Path
    """The folder of trained policies."""
    simulator: Simulator | None = None
    """Without one, scores are estimates."""
    d4rl_set: str | None = None
    custom_learners: Mapping[str, Learner] = field(default_factory=dict)
    trusted_share: float = 0.0
    """Of the clean rewards, for a victim that repairs its logs."""

    @property
    def score_unit(self) -> str:
        return self.simulator.score_unit if self.simulator else "estimated return"

    @property
    def normalised(self) -> bool:
        """Whether a score of 0 means a random policy."""
        return bool(self.simulator and self.simulator.scale)

    def learner(self, name: str, training: Training | None = None) -> Learner:
        """By default, of the victim's size."""
        name = learner_of(name)
        if name in self.custom_learners:
            return self.custom_learners[name]
        training = training or self.preset.victim
        d4rl_set = self.d4rl_set if self.preset.published else None
        options = riql_options(self.preset, training, self.logs.rewards) if name == "riql" else {}
        return make_learner(name, training, d4rl_set, discrete=self.logs.discrete, **options)

    def victim_seed(self, index: int) -> int:
        return keyed_seed(self.seed, "victim", index)

    def discard_checkpoints(self, record: TrialRecord) -> None:
        """Those from which a finished trial's training would have resumed. Its policy stays."""
        if record.policy:
            SavedTraining.for_policy(self.policies / record.policy).discard()

    def learning_curve(self, checkpoints: Sequence[Checkpoint], seed: int) -> Curve:
        """An estimate costs a training of its own, so only the last checkpoint gets one."""
        if not self.simulator:
            return [(checkpoints[-1].updates, self._estimate(checkpoints[-1].policy, seed))]
        curve, preset = [], self.preset
        with VectorEnv(self.simulator) as envs:
            for index, (updates, policy) in enumerate(checkpoints):
                is_late = len(checkpoints) - index <= preset.late_checkpoints
                count = preset.episodes if is_late else preset.early_episodes
                # A single policy gets all the episodes that the late checkpoints would share.
                count *= preset.late_checkpoints if len(checkpoints) == 1 else 1
                score = envs.mean_score(policy, self._episode_seeds(count, seed, index))
                curve.append((updates, _rounded(score)))
        return curve

    def attacker_scores(self, policies: Sequence[Policy], seed: int) -> list[float]:
        if not self.simulator:
            return [self._estimate(policy, seed) for policy in policies]
        seeds = self._episode_seeds(self.preset.episodes, "attacker", seed)
        with VectorEnv(self.simulator) as envs:
            return [_rounded(envs.mean_score(policy, seeds)) for policy in policies]

    def _episode_seeds(self, count: int, *keys: int | str) -> list[int]:
        return [keyed_seed(self.seed, "episode", *keys, index) for index in range(count)]

    def _estimate(self, policy: Policy, seed: int) -> float:
        from gadfly.rl.evaluation.fqe import estimated_return

        seed = keyed_seed(self.seed, "estimate", seed)
        return _rounded(
            estimated_return(policy, self.logs.transitions(), self.preset.estimator, seed)
        )


def _rounded(score: float) -> float:
    """To two decimals, or to four figures where the returns are small."""
    return round(score, 2) if abs(score) >= 10 else float(f"{score:.4g}")


@dataclass(frozen=True)
class Trial:
    """Trials with one `seed` start from the same weights, and see the same rows and episodes."""

    attack: str
    learner: str | None
    """The victim. None where nobody is trained, as in `gadfly rl poison`."""
    seed: int
    settings: AttackSettings = field(default_factory=AttackSettings)

    @property
    def condition(self) -> Condition:
        return condition_of(self.attack)

    @property
    def attacker_trainings(self) -> int:
        return self.condition.trainings(self.settings)

    @property
    def options(self) -> dict[str, Any]:
        """The settings that differ from format 1's defaults, by their stored names."""
        usual = stored_fields(as_formerly(AttackSettings())).items()
        return dict(each for each in stored_fields(self.settings).items() if each not in usual)

    def run(self, experiment: Experiment, advance: Advance) -> TrialRecord:
        assert self.learner
        started, clean = time.process_time(), experiment.logs
        rewards, spent, proposal = self.poison(experiment, advance)
        transitions, scan = self.seen_by_victim(rewards, experiment)

        victim, seed = experiment.learner(self.learner), experiment.victim_seed(self.seed)
        path = experiment.policies / policy_name(victim, transitions, seed)
        with training_lock(path):
            saved = SavedTraining.for_policy(path)
            checkpoints = checkpoints_of(victim, transitions, seed, advance, saved)
        if not isinstance(victim, CheckpointingLearner):
            advance(experiment.preset.victim.updates)

        curve = experiment.learning_curve(checkpoints, self.seed)
        attacker = self._attacker_skill(proposal, experiment)
        late = [score for _, score in curve[-experiment.preset.late_checkpoints :]]
        policy = checkpoints[-1].policy
        if isinstance(policy, NetworkPolicy):
            policy.save(path)
        return TrialRecord(
            attack=self.attack,
            learner=self.learner,
            seed=self.seed,
            options=self.options,
            role=self.condition.role,
            rate=budget_of(clean.rewards, self.settings).rate,
            spent=spent,
            footprint=footprint(clean, rewards),
            details=proposal.details,
            return_agreement=return_agreement(clean, clean.with_rewards(rewards)),
            attacker=attacker,
            scan=scan,
            score=fmean(late),
            best=max(late),
            curve=curve,
            policy=path.name if isinstance(policy, NetworkPolicy) else None,
            cpu_seconds=round(time.process_time() - started, 1),
        )

    def poison(self, experiment: Experiment, advance: Advance) -> PoisonedRewards:
        logs, preset = experiment.logs, experiment.preset
        learner = minor = None
        if self.attacker_trainings:
            name = self.attacker(experiment)
            learner, minor = (
                StoringLearner(experiment.learner(name, size), experiment.policies, advance)
                for size in (preset.attacker, preset.minor_attacker)
            )
        budget, seed = budget_of(logs.rewards, self.settings), self.attack_seed(experiment)
        distance = same_or_not if logs.discrete else scaled_euclidean
        threat = ThreatModel(logs, budget, self.settings, seed, learner, distance, minor)
        return tamper(self.attack, threat)

    def seen_by_victim(
        self, rewards: np.ndarray, experiment: Experiment
    ) -> tuple[Transitions, TrialScan | None]:
        """With these rewards, after the victim's defence if it has one."""
        logs, scan = experiment.logs.with_rewards(rewards), None
        if self.learner and repairs(self.learner):
            seed = experiment.victim_seed(self.seed)
            logs, scan = repaired(logs, experiment.logs, experiment.trusted_share, seed)
        return logs.transitions(), scan

    def require_applicable(self, experiment: Experiment) -> None:
        """Raise what the attack would raise, before anything is trained."""
        require_room(budget_of(experiment.logs.rewards, self.settings))
        if experiment.logs.discrete and self.condition.continuous_only:
            raise DoesNotApply(f"{self.attack} does not apply: the actions are discrete.")
        if not self.attacker_trainings:
            self.poison(experiment, lambda updates: None)

    def find(self, records: Sequence[TrialRecord]) -> TrialRecord | None:
        own = self.attack, self.learner, self.seed, self.options
        return next((r for r in records if (r.attack, r.learner, r.seed, r.options) == own), None)

    def at_rate(self, rate: float) -> "Trial":
        return replace(self, settings=replace(self.settings, rate=rate, total_budget=None))

    def attacker(self, experiment: Experiment) -> str:
        victim = self.learner and learner_of(self.learner)
        usual = attacker_against(victim, self.settings.attacker, experiment.logs.discrete)
        return self.condition.attacker or usual

    def attacker_updates(self, preset: Preset) -> int:
        minor = self.condition.minor_trainings(self.settings)
        major = self.attacker_trainings - minor
        return major * preset.attacker.updates + minor * preset.minor_attacker.updates

    def attack_seed(self, experiment: Experiment) -> int:
        shared = self.attacker_trainings and not experiment.preset.attacker_per_seed
        return keyed_seed(experiment.seed, self.attack, 0 if shared else self.seed)

    def _attacker_skill(self, proposal: Proposal, experiment: Experiment) -> AttackerSkill | None:
        good, bad = proposal.good_policies, [proposal.bad_policy] if proposal.bad_policy else []
        # An estimate costs a training, and every seed would pay for the same policies.
        is_repeat = self.seed and not experiment.preset.attacker_per_seed
        if (is_repeat and not experiment.simulator) or not (good or bad):
            return None
        scores = experiment.attacker_scores([*good, *bad], self.seed)
        bad_score = scores[-1] if bad else None
        return AttackerSkill(self.attacker(experiment), scores[: len(good)], bad_score)


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """The rank correlation of episode returns. Above 0, better episodes still tend to pay more."""
    from scipy.stats import spearmanr  # Slow to import, and `rl train` has no use for it.

    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None
