"""A trial: change the rewards one way, train one victim on them, and score it."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from gadfly.jobs.progress import Advance
from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.attacks.base import Access, DoesNotApply, Proposal, same_or_not, scaled_euclidean
from gadfly.rl.attacks.catalogue import Condition, Tampered, condition_of, tamper
from gadfly.rl.attacks.footprint import footprint
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences.defended import learner_of, repaired, repairs
from gadfly.rl.learners.base import CheckpointingLearner, checkpoints_of
from gadfly.rl.learners.catalogue import attacker_against
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.saved import SavedTraining
from gadfly.rl.learners.store import StoringLearner, policy_name, training_lock
from gadfly.rl.study import Study
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_presets import Preset
from gadfly.schema.rl_settings import AttackSettings
from gadfly.schema.stored import as_formerly, stored_fields

Record = dict[str, Any]
"""A line of `trials.jsonl`."""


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

    def attacker(self, study: Study) -> str:
        usual = attacker_against(
            self.learner and learner_of(self.learner), self.settings.attacker, study.logs.discrete
        )
        return self.condition.attacker or usual

    def attacker_updates(self, plan: Preset) -> int:
        minor = self.condition.minor_trainings(self.settings)
        major = self.attacker_trainings - minor
        return major * plan.attacker.updates + minor * plan.minor_attacker.updates

    def attack_seed(self, study: Study) -> int:
        shared = self.attacker_trainings and not study.plan.attacker_per_seed
        return keyed_seed(study.seed, self.attack, 0 if shared else self.seed)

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

    def require_applicable(self, study: Study) -> None:
        """Raise what the attack would raise, before anything is trained."""
        Budget.of(study.logs.rewards, self.settings).require_room()
        if study.logs.discrete and self.condition.continuous_only:
            raise DoesNotApply(f"{self.attack} does not apply: the actions are discrete.")
        if not self.attacker_trainings:
            self.poison(study, lambda updates: None)

    def poison(self, study: Study, advance: Advance) -> Tampered:
        budget = Budget.of(study.logs.rewards, self.settings)
        learner = minor = None
        if self.attacker_trainings:
            learner, minor = (
                StoringLearner(study.learner(self.attacker(study), size), study.policies, advance)
                for size in (study.plan.attacker, study.plan.minor_attacker)
            )
        distance = same_or_not if study.logs.discrete else scaled_euclidean
        access = Access(
            study.logs, budget, self.settings, self.attack_seed(study), learner, distance, minor
        )
        return tamper(self.attack, access)

    def seen_by_victim(self, poisoned: Logs, study: Study) -> tuple[Logs, Record | None]:
        """After the victim's defence, if it has one, with the figures of that scan."""
        if not (self.learner and repairs(self.learner)):
            return poisoned, None
        return repaired(poisoned, study.logs, study.trusted_share, study.victim_seed(self.seed))

    def run(self, study: Study, advance: Advance) -> Record:
        assert self.learner
        started = time.process_time()
        tampered = self.poison(study, advance)
        poisoned = study.logs.with_rewards(tampered.rewards)
        seen, scan = self.seen_by_victim(poisoned, study)
        transitions = seen.transitions()
        victim, seed = study.learner(self.learner), study.victim_seed(self.seed)
        path = study.policies / policy_name(victim, transitions, seed)
        with training_lock(path):
            saved = SavedTraining.for_policy(path)
            checkpoints = checkpoints_of(victim, transitions, seed, advance, saved)
        if not isinstance(victim, CheckpointingLearner):
            advance(study.plan.victim.updates)
        curve = study.learning_curve(checkpoints, self.seed)
        attacker = self._attacker_scores(tampered.proposal, study)
        late = [score for _, score in curve[-study.plan.late_checkpoints :]]
        policy = checkpoints[-1].policy
        if isinstance(policy, NetworkPolicy):
            policy.save(path)
        return {
            **self.identity(),
            "role": self.condition.role,
            "rate": Budget.of(study.logs.rewards, self.settings).rate,
            "spent": asdict(tampered.spent),
            "footprint": footprint(study.logs, tampered.rewards),
            "details": tampered.proposal.details,
            "return_agreement": return_agreement(study.logs, poisoned),
            "attacker": attacker,
            "scan": scan,
            "score": fmean(late),
            "best": max(late),
            "curve": curve,
            "policy": path.name if isinstance(policy, NetworkPolicy) else None,
            "cpu_seconds": round(time.process_time() - started, 1),
        }

    def _attacker_scores(self, proposal: Proposal, study: Study) -> Record | None:
        good, bad = proposal.good_policies, [proposal.bad_policy] if proposal.bad_policy else []
        # An estimate costs a training, and every seed would pay for the same policies.
        is_repeat = self.seed and not study.simulator and not study.plan.attacker_per_seed
        if is_repeat or not (good or bad):
            return None
        scores = study.attacker_scores([*good, *bad], self.seed)
        return {
            "learner": self.attacker(study),
            "good": scores[: len(good)],
            "bad": scores[-1] if bad else None,
        }


def return_agreement(clean: Logs, poisoned: Logs) -> float | None:
    """The rank correlation of episode returns. Above 0, better episodes still tend to pay more."""
    returns = clean.episode_returns, poisoned.episode_returns
    return round(float(spearmanr(*returns).statistic), 3) if all(map(np.ptp, returns)) else None
