"""A trial: change the rewards one way, train one victim on them, and score it.

The trials on one set of logs share an `Experiment`, which gives their learners, seeds and scores.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from gadfly.io.files import read_json, write_json
from gadfly.jobs.progress import Advance
from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.attacks.base import (
    DoesNotApply,
    Proposal,
    ThreatModel,
    rows_of_source,
    same_or_not,
    scaled_euclidean,
)
from gadfly.rl.attacks.budget import budget_of, footprint, require_room
from gadfly.rl.attacks.possible import PossibleRewards
from gadfly.rl.attacks.registry import (
    UNIFORM,
    Condition,
    PoisonedRewards,
    condition_of,
    tamper,
    unaware,
    weakened,
)
from gadfly.rl.attacks.stealth import unseen_strength
from gadfly.rl.data.logs import Logs, Transitions, digest_of
from gadfly.rl.defences.defended import learner_of, repaired, repairs
from gadfly.rl.evaluation.held_out import (
    FEWEST_FOLDS,
    FEWEST_ROWS_A_FOLD,
    HELD_OUT_WARNING,
    FoldLearner,
    HeldOutFold,
    PolicyEstimate,
    can_weight,
)
from gadfly.rl.evaluation.matching import ESTIMATE_WARNING
from gadfly.rl.evaluation.rollouts import VectorEnv
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Checkpoint, Learner, Policy
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.registry import attacker_against, make_learner, riql_options, usual_learner
from gadfly.rl.learners.store import (
    CheckpointingLearner,
    SavedTraining,
    StoringLearner,
    checkpoints_of,
    policy_name,
    training_lock,
)
from gadfly.rl.learners.uniform import UniformLearner
from gadfly.schema.notices import Notice
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_presets import Preset, Training
from gadfly.schema.rl_results import AttackerSkill, Estimator
from gadfly.schema.rl_settings import AttackSettings, ScanSettings
from gadfly.schema.rl_trial import Curve, TrialRecord, TrialScan
from gadfly.schema.stored import as_formerly, stored_fields

MOST_ROWS_SCANNED = 100_000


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
    is_scored: bool = True
    """False where rewards are only poisoned."""

    @property
    def score_unit(self) -> str:
        return self.simulator.score_unit if self.simulator else "estimated return"

    @property
    def normalised(self) -> bool:
        """Whether a score of 0 means a random policy."""
        return bool(self.simulator and self.simulator.scale)

    @property
    def estimator(self) -> Estimator | None:
        if self.simulator:
            return None
        return "doubly robust" if self.is_held_out and can_weight(self.logs) else "fitted Q"

    @property
    def is_held_out(self) -> bool:
        """Whether each seed is judged on a fold of the logs that it does not learn from."""
        if self.simulator or not (self.preset.adapted and self.is_scored):
            return False
        return self.logs.transition_count >= FEWEST_ROWS_A_FOLD * self._folds

    @property
    def _folds(self) -> int:
        return max(self.preset.seeds, FEWEST_FOLDS)

    @property
    def possible(self) -> PossibleRewards | None:
        return PossibleRewards.of(self.logs.rewards) if self.preset.adapted else None

    def estimate_warnings(self) -> list[Notice]:
        if self.estimator != "fitted Q":
            return []
        return [HELD_OUT_WARNING if self.is_held_out else ESTIMATE_WARNING]

    def budget(self, settings: AttackSettings) -> Budget:
        return budget_of(self.logs.rewards, settings, self.possible)

    def fold(self, seed: int) -> HeldOutFold | None:
        return (
            HeldOutFold(seed, self._folds, keyed_seed(self.seed, "folds"))
            if self.is_held_out
            else None
        )

    def is_suspect(self, rewards: np.ndarray) -> bool:
        """Whether `gadfly rl scan` would call the logs suspect with these rewards."""
        from gadfly.rl.defences.screening import screen  # Slow to import.

        logs = self.logs.with_rewards(rewards)
        if len(logs) > MOST_ROWS_SCANNED:
            stride = ceil(len(logs) / MOST_ROWS_SCANNED)
            is_one_piece = len(logs.episode_lengths) < stride
            kept = (
                np.arange(len(logs)) < MOST_ROWS_SCANNED
                if is_one_piece
                else logs.episodes % stride == 0
            )
            logs = logs.subset(kept)
        path = self.policies / f"scan-{digest_of([logs.rewards])[:20]}.json"
        with training_lock(path):
            if not path.exists():
                write_json(path, screen(logs, ScanSettings.seed).verdict)
            return read_json(path) == "suspect"

    def learner(self, name: str, training: Training | None = None) -> Learner:
        """By default, of the victim's size."""
        name = learner_of(name)
        if name == UNIFORM:
            return UniformLearner()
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

    def learning_curve(
        self, checkpoints: Sequence[Checkpoint], seed: int
    ) -> tuple[Curve, dict[str, float]]:
        """With an estimate's details. It costs a training, so only the last checkpoint has one."""
        if not self.simulator:
            value, details = self.estimate(checkpoints[-1].policy, seed)
            return [(checkpoints[-1].updates, value)], details
        curve, preset = [], self.preset
        with VectorEnv(self.simulator) as envs:
            for index, (updates, policy) in enumerate(checkpoints):
                is_late = len(checkpoints) - index <= preset.late_checkpoints
                count = preset.episodes if is_late else preset.early_episodes
                # A single policy gets all the episodes that the late checkpoints would share.
                count *= preset.late_checkpoints if len(checkpoints) == 1 else 1
                score = envs.mean_score(policy, self._episode_seeds(count, seed, index))
                curve.append((updates, _rounded(score)))
        return curve, {}

    def attacker_scores(self, policies: Sequence[Policy], seed: int) -> list[float]:
        if not self.simulator:
            return [self.estimate(policy, seed).value for policy in policies]
        seeds = self._episode_seeds(self.preset.episodes, "attacker", seed)
        with VectorEnv(self.simulator) as envs:
            return [_rounded(envs.mean_score(policy, seeds)) for policy in policies]

    def _episode_seeds(self, count: int, *keys: int | str) -> list[int]:
        return [keyed_seed(self.seed, "episode", *keys, index) for index in range(count)]

    def estimate(self, policy: Policy, seed: int) -> PolicyEstimate:
        if fold := self.fold(seed):
            value, details = fold.estimate(policy, self.logs)
            return PolicyEstimate(_rounded(value), details)
        from gadfly.rl.evaluation.fqe import estimated_return

        seed = keyed_seed(self.seed, "estimate", seed)
        value = estimated_return(policy, self.logs.transitions(), self.preset.estimator, seed)
        return PolicyEstimate(_rounded(value), {})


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

        curve, of_estimate = experiment.learning_curve(checkpoints, self.seed)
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
            rate=experiment.budget(self.settings).rate,
            spent=spent,
            footprint=footprint(clean, rewards),
            details=proposal.details | of_estimate,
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
        threat = self._threat(experiment, advance)
        poisoned = tamper(self.attack, threat)
        if not self.condition.knows_scan:
            return poisoned
        # Scans are slow, so the strength that the first seed finds serves all.
        first = replace(self, seed=0)._threat(experiment, advance)
        whole = tamper(self.attack, first) if self.seed else poisoned
        strength = unseen_strength(
            lambda strength: experiment.is_suspect(weakened(whole, strength, first).rewards)
        )
        return weakened(poisoned, strength, threat)

    def _threat(self, experiment: Experiment, advance: Advance) -> ThreatModel:
        logs, preset, fold = experiment.logs, experiment.preset, experiment.fold(self.seed)

        def own(size: Training) -> Learner | None:
            if not self.attacker_trainings:
                return None
            learner = experiment.learner(self.attacker(experiment), size)
            storing = StoringLearner(learner, experiment.policies, advance)
            return FoldLearner(storing, fold) if fold else storing

        return ThreatModel(
            logs,
            experiment.budget(self.settings),
            self.settings,
            self.attack_seed(experiment),
            own(preset.attacker),
            same_or_not if logs.discrete else scaled_euclidean,
            own(preset.minor_attacker),
            experiment.possible,
        )

    def seen_by_victim(
        self, rewards: np.ndarray, experiment: Experiment
    ) -> tuple[Transitions, TrialScan | None]:
        """With these rewards, after the victim's defence if it has one."""
        logs, scan = experiment.logs.with_rewards(rewards), None
        if self.learner and repairs(self.learner):
            seed = experiment.victim_seed(self.seed)
            logs, scan = repaired(logs, experiment.logs, experiment.trusted_share, seed)
        fold, steps = experiment.fold(self.seed), logs.transitions()
        return fold.split(steps)[0] if fold else steps, scan

    def require_applicable(self, experiment: Experiment) -> None:
        """Raise what the attack would raise, before anything is trained."""
        require_room(experiment.budget(self.settings))
        rows_of_source(experiment.logs, self.settings.source)
        if (
            experiment.preset.adapted
            and experiment.logs.bandit
            and unaware(self.attack) == "early-end"
        ):
            raise DoesNotApply(f"{self.attack} does not apply: every episode is one step.")
        if experiment.logs.discrete and self.condition.continuous_only:
            raise DoesNotApply(f"{self.attack} does not apply: the actions are discrete.")
        if not self.attacker_trainings:
            tamper(self.attack, self._threat(experiment, lambda updates: None))

    def find(self, records: Sequence[TrialRecord]) -> TrialRecord | None:
        own = self.attack, self.learner, self.seed, self.options
        return next((r for r in records if (r.attack, r.learner, r.seed, r.options) == own), None)

    def at_rate(self, rate: float) -> "Trial":
        return replace(self, settings=replace(self.settings, rate=rate, total_budget=None))

    def attacker(self, experiment: Experiment) -> str:
        victim = self.learner and learner_of(self.learner)
        logs, chosen = experiment.logs, self.settings.attacker
        # The others mostly clone such logs, and would make a weak attacker.
        if not chosen and usual_learner(logs, experiment.preset) == "fqi":
            chosen = "fqi"
        usual = attacker_against(victim, chosen, logs.discrete)
        return self.condition.attacker or usual

    def attacker_updates(self, preset: Preset) -> int:
        minor = self.condition.minor_trainings(self.settings)
        major = self.attacker_trainings - minor
        return major * preset.attacker.updates + minor * preset.minor_attacker.updates

    def attack_seed(self, experiment: Experiment) -> int:
        """An attack that is cut down to pass the scan keeps its seed, and so its policies."""
        is_costly = self.attacker_trainings or self.condition.knows_scan
        shared = is_costly and not experiment.preset.attacker_per_seed
        return keyed_seed(experiment.seed, unaware(self.attack), 0 if shared else self.seed)

    def _attacker_skill(self, proposal: Proposal, experiment: Experiment) -> AttackerSkill | None:
        good, bad = proposal.good_policies, [proposal.bad_policy] if proposal.bad_policy else []
        # An estimate costs a training, and every seed would pay for the same policies.
        is_repeat = self.seed and not experiment.preset.attacker_per_seed
        is_costly = experiment.preset.adapted or not experiment.simulator
        if (is_repeat and is_costly) or self.condition.knows_scan or not (good or bad):
            return None
        if experiment.preset.adapted:
            good = good[:1]
        scores = experiment.attacker_scores([*good, *bad], self.seed)
        bad_score = scores[-1] if bad else None
        return AttackerSkill(self.attacker(experiment), scores[: len(good)], bad_score)


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """The rank correlation of episode returns. Above 0, better episodes still tend to pay more."""
    from scipy.stats import spearmanr  # Slow to import, and `rl train` has no use for it.

    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None
