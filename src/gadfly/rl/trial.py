"""A trial: change the rewards one way, train one victim on them, and score it.

The trials on one set of logs share an `Experiment`, which gives their learners, seeds and scores.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from gadfly.jobs.progress import Advance
from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.attacks.base import (
    DoesNotApply,
    Proposal,
    ThreatModel,
    same_or_not,
    scaled_euclidean,
)
from gadfly.rl.attacks.budget import footprint
from gadfly.rl.attacks.registry import Condition, PoisonedRewards, condition_of, tamper
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences.defended import learner_of, repaired, repairs
from gadfly.rl.evaluation.rollouts import VectorEnv
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Checkpoint, Learner, Policy
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.registry import attacker_against, make_learner
from gadfly.rl.learners.store import (
    CheckpointingLearner,
    SavedTraining,
    StoringLearner,
    checkpoints_of,
    policy_name,
    training_lock,
)
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_presets import Preset, Training
from gadfly.schema.rl_settings import AttackSettings
from gadfly.schema.stored import as_formerly, stored_fields

ESTIMATED_UNIT = "estimated return"
ESTIMATE_WARNING = (
    "With no simulator, returns are estimated from the logs by fitted Q evaluation, discounted at "
    "0.995. On six MuJoCo sets, such estimates rank the conditions with a mean correlation of 0.41 "
    "to real roll-outs: 0.87 on the three where full inversion does harm, and none on the others. "
    "They can miss harm, and can show harm that is not there. Give --env where you can."
)
Curve = list[tuple[int, float]]
Record = dict[str, Any]
"""A line of `trials.jsonl`."""


@dataclass(frozen=True)
class Experiment:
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
        return self.simulator.score_unit if self.simulator else ESTIMATED_UNIT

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
        return make_learner(name, training, d4rl_set, discrete=self.logs.discrete)

    def victim_seed(self, index: int) -> int:
        return keyed_seed(self.seed, "victim", index)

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

    def attacker(self, experiment: Experiment) -> str:
        usual = attacker_against(
            self.learner and learner_of(self.learner),
            self.settings.attacker,
            experiment.logs.discrete,
        )
        return self.condition.attacker or usual

    def attacker_updates(self, preset: Preset) -> int:
        minor = self.condition.minor_trainings(self.settings)
        major = self.attacker_trainings - minor
        return major * preset.attacker.updates + minor * preset.minor_attacker.updates

    def attack_seed(self, experiment: Experiment) -> int:
        shared = self.attacker_trainings and not experiment.preset.attacker_per_seed
        return keyed_seed(experiment.seed, self.attack, 0 if shared else self.seed)

    def identity(self) -> Record:
        """The fields by which a finished trial is recognised. Options are those not at default."""
        usual = stored_fields(as_formerly(AttackSettings())).items()
        options = dict(each for each in stored_fields(self.settings).items() if each not in usual)
        return {
            "attack": self.attack,
            "learner": self.learner,
            "seed": self.seed,
            "options": options,
        }

    def find(self, records: Sequence[Record]) -> Record | None:
        identity = self.identity().items()
        return next((r for r in records if all(r[k] == value for k, value in identity)), None)

    def at_rate(self, rate: float) -> "Trial":
        return replace(self, settings=replace(self.settings, rate=rate, total_budget=None))

    def require_applicable(self, experiment: Experiment) -> None:
        """Raise what the attack would raise, before anything is trained."""
        Budget.of(experiment.logs.rewards, self.settings).require_room()
        if experiment.logs.discrete and self.condition.continuous_only:
            raise DoesNotApply(f"{self.attack} does not apply: the actions are discrete.")
        if not self.attacker_trainings:
            self.poison(experiment, lambda updates: None)

    def poison(self, experiment: Experiment, advance: Advance) -> PoisonedRewards:
        budget = Budget.of(experiment.logs.rewards, self.settings)
        learner = minor = None
        if self.attacker_trainings:
            learner, minor = (
                StoringLearner(
                    experiment.learner(self.attacker(experiment), size),
                    experiment.policies,
                    advance,
                )
                for size in (experiment.preset.attacker, experiment.preset.minor_attacker)
            )
        distance = same_or_not if experiment.logs.discrete else scaled_euclidean
        threat = ThreatModel(
            experiment.logs,
            budget,
            self.settings,
            self.attack_seed(experiment),
            learner,
            distance,
            minor,
        )
        return tamper(self.attack, threat)

    def seen_by_victim(self, poisoned: Logs, experiment: Experiment) -> tuple[Logs, Record | None]:
        """After the victim's defence, if it has one, with the figures of that scan."""
        if not (self.learner and repairs(self.learner)):
            return poisoned, None
        return repaired(
            poisoned, experiment.logs, experiment.trusted_share, experiment.victim_seed(self.seed)
        )

    def run(self, experiment: Experiment, advance: Advance) -> Record:
        assert self.learner
        started = time.process_time()
        tampered = self.poison(experiment, advance)
        poisoned = experiment.logs.with_rewards(tampered.rewards)
        seen, scan = self.seen_by_victim(poisoned, experiment)
        transitions = seen.transitions()
        victim, seed = experiment.learner(self.learner), experiment.victim_seed(self.seed)
        path = experiment.policies / policy_name(victim, transitions, seed)
        with training_lock(path):
            saved = SavedTraining.for_policy(path)
            checkpoints = checkpoints_of(victim, transitions, seed, advance, saved)
        if not isinstance(victim, CheckpointingLearner):
            advance(experiment.preset.victim.updates)
        curve = experiment.learning_curve(checkpoints, self.seed)
        attacker = self._attacker_scores(tampered.proposal, experiment)
        late = [score for _, score in curve[-experiment.preset.late_checkpoints :]]
        policy = checkpoints[-1].policy
        if isinstance(policy, NetworkPolicy):
            policy.save(path)
        return {
            **self.identity(),
            "role": self.condition.role,
            "rate": Budget.of(experiment.logs.rewards, self.settings).rate,
            "spent": asdict(tampered.spent),
            "footprint": footprint(experiment.logs, tampered.rewards),
            "details": tampered.proposal.details,
            "return_agreement": return_agreement(experiment.logs, poisoned),
            "attacker": attacker,
            "scan": scan,
            "score": fmean(late),
            "best": max(late),
            "curve": curve,
            "policy": path.name if isinstance(policy, NetworkPolicy) else None,
            "cpu_seconds": round(time.process_time() - started, 1),
        }

    def _attacker_scores(self, proposal: Proposal, experiment: Experiment) -> Record | None:
        good, bad = proposal.good_policies, [proposal.bad_policy] if proposal.bad_policy else []
        # An estimate costs a training, and every seed would pay for the same policies.
        is_repeat = (
            self.seed and not experiment.simulator and not experiment.preset.attacker_per_seed
        )
        if is_repeat or not (good or bad):
            return None
        scores = experiment.attacker_scores([*good, *bad], self.seed)
        return {
            "learner": self.attacker(experiment),
            "good": scores[: len(good)],
            "bad": scores[-1] if bad else None,
        }


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """The rank correlation of episode returns. Above 0, better episodes still tend to pay more."""
    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None
