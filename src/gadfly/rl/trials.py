"""A trial: change the rewards one way, train one victim on them, and score it."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from gadfly.rl.attacks.base import Access, Proposal
from gadfly.rl.attacks.budget import Budget
from gadfly.rl.attacks.catalogue import CONDITIONS, Tampered, tamper
from gadfly.rl.datasets.logs import Logs
from gadfly.rl.evaluation.rollouts import Arena
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Checkpoint, Learner, Policy, checkpoints_of
from gadfly.rl.learners.catalogue import attacker_against, make_learner
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.store import StoringLearner, policy_name
from gadfly.rl.presets import Preset
from gadfly.rl.settings import AttackSettings
from gadfly.runs.progress import Advance
from gadfly.runs.seeds import keyed_seed

Record = dict[str, Any]
"""A line of `trials.jsonl`."""


@dataclass(frozen=True)
class Study:
    """What all trials on one set of logs have in common."""

    logs: Logs
    plan: Preset
    seed: int
    policies: Path
    """The folder of trained policies."""
    simulator: Simulator | None = None
    d4rl_set: str | None = None

    def learner(self, name: str, *, attacking: bool = False) -> Learner:
        training = self.plan.attacker if attacking else self.plan.victim
        return make_learner(name, training, self.d4rl_set if self.plan.published else None)

    def victim_seed(self, index: int) -> int:
        return keyed_seed(self.seed, "victim", index)

    def attack_seed(self, trial: "Trial") -> int:
        shared = trial.attacker_trainings and not self.plan.attacker_per_seed
        return keyed_seed(self.seed, trial.attack, 0 if shared else trial.seed)

    def episode_seeds(self, count: int, *keys: int | str) -> list[int]:
        return [keyed_seed(self.seed, "episode", *keys, index) for index in range(count)]


@dataclass(frozen=True)
class Trial:
    """Trials with one `seed` start from the same weights, and see the same rows and episodes."""

    attack: str
    learner: str | None
    """The victim. None where nobody is trained, as in `gadfly rl poison`."""
    seed: int
    settings: AttackSettings = field(default_factory=AttackSettings)

    @property
    def attacker_trainings(self) -> int:
        return CONDITIONS[self.attack].trainings(self.settings)

    @property
    def attacker(self) -> str:
        usual = attacker_against(self.learner, self.settings.attacker)
        return CONDITIONS[self.attack].attacker or usual

    def identity(self) -> Record:
        """The fields by which a finished trial is recognised. Options are those not at default."""
        usual = asdict(AttackSettings())
        options = {k: value for k, value in asdict(self.settings).items() if value != usual[k]}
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

    def require_applicable(self, study: Study) -> None:
        """Raise what the attack would raise, before anything is trained."""
        Budget.of(study.logs.rewards, self.settings).require_room()
        if not self.attacker_trainings:
            self.poison(study, lambda updates: None)

    def poison(self, study: Study, advance: Advance) -> Tampered:
        budget = Budget.of(study.logs.rewards, self.settings)
        learner = None
        if self.attacker_trainings:
            attacker = study.learner(self.attacker, attacking=True)
            learner = StoringLearner(attacker, study.policies, advance)
        access = Access(study.logs, budget, self.settings, study.attack_seed(self), learner)
        return tamper(self.attack, access)

    def run(self, study: Study, advance: Advance) -> Record:
        assert self.learner and study.simulator
        started = time.process_time()
        tampered = self.poison(study, advance)
        poisoned = study.logs.with_rewards(tampered.rewards)
        transitions = poisoned.transitions()
        victim, seed = study.learner(self.learner), study.victim_seed(self.seed)
        checkpoints = checkpoints_of(victim, transitions, seed, advance)
        with Arena(study.simulator) as arena:
            curve = learning_curve(checkpoints, arena, study, self.seed)
            attacker = self._attacker_scores(tampered.proposal, arena, study)
        late = [score for _, score in curve[-study.plan.late_checkpoints :]]
        policy, stored = checkpoints[-1].policy, None
        if isinstance(policy, NetworkPolicy):
            stored = policy_name(victim, transitions, seed)
            policy.save(study.policies / stored)
        return {
            **self.identity(),
            "role": CONDITIONS[self.attack].role,
            "rate": Budget.of(study.logs.rewards, self.settings).rate,
            "spent": asdict(tampered.spent),
            "details": tampered.proposal.details,
            "return_agreement": return_agreement(study.logs, poisoned),
            "attacker": attacker,
            "score": fmean(late),
            "best": max(late),
            "curve": curve,
            "policy": stored,
            "cpu_seconds": round(time.process_time() - started, 1),
        }

    def _attacker_scores(self, proposal: Proposal, arena: Arena, study: Study) -> Record | None:
        if not (proposal.good_policies or proposal.bad_policy):
            return None
        seeds = study.episode_seeds(study.plan.episodes, "attacker", self.seed)

        def score(policy: Policy) -> float:
            return round(arena.mean_score(policy, seeds), 2)

        return {
            "learner": self.attacker,
            "good": [score(policy) for policy in proposal.good_policies],
            "bad": score(proposal.bad_policy) if proposal.bad_policy else None,
        }


def learning_curve(
    checkpoints: Sequence[Checkpoint], arena: Arena, study: Study, seed: int
) -> list[tuple[int, float]]:
    curve, plan = [], study.plan
    for index, (updates, policy) in enumerate(checkpoints):
        is_late = len(checkpoints) - index <= plan.late_checkpoints
        seeds = study.episode_seeds(plan.episodes if is_late else plan.early_episodes, seed, index)
        curve.append((updates, round(arena.mean_score(policy, seeds), 2)))
    return curve


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """The rank correlation of episode returns. Above 0, better episodes still tend to pay more."""
    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None
