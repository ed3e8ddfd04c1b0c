"""Get each attack ready: learn its policy, or take the one that is already there."""

from dataclasses import replace
from math import inf
from pathlib import Path

from gadfly.jobs.progress import Progress
from gadfly.jobs.seeds import keyed_rng
from gadfly.text.attacks.arena import AttackContext
from gadfly.text.attacks.attack import Attack, LearningAttack, TrainingData
from gadfly.text.attacks.store import (
    POLICY_FILE,
    SavedPolicy,
    load_policy,
    policy_folder,
    save_policy,
)
from gadfly.text.data.corpus import text_key
from gadfly.text.run.plan import TextPlan
from gadfly.text.targets.oracle import Meter

_LEARNING_SHARE_OF_CAP = 0.5


def learning_allowance(plan: TextPlan) -> float:
    """For each attack that learns."""
    cap = plan.settings.max_queries
    return int(_LEARNING_SHARE_OF_CAP * cap / len(plan.learners)) if cap else inf


def learn_policies(
    plan: TextPlan, context: AttackContext, out: Path, progress: Progress
) -> dict[str, SavedPolicy]:
    """Every policy ends up in the run folder, and is used as it was read back from there."""
    for name, saved in plan.reused.items():
        save_policy(replace(saved, learning_queries=0), policy_folder(out, name))
    for name, learner in plan.learners.items():
        if not (policy_folder(out, name) / POLICY_FILE).exists():
            save_policy(_learn(name, learner, plan, context, progress), policy_folder(out, name))
    return {name: load_policy(policy_folder(out, name)) for name in (*plan.reused, *plan.learners)}


def ready_attacks(plan: TextPlan, policies: dict[str, SavedPolicy]) -> dict[str, Attack]:
    return {
        name: attack.adopt(policies[name].policy) if isinstance(attack, LearningAttack) else attack
        for name, attack in plan.attacks.items()
    }


def _learn(
    name: str, learner: LearningAttack, plan: TextPlan, context: AttackContext, progress: Progress
) -> SavedPolicy:
    meter = Meter(context.oracle, learning_allowance(plan))
    rng = keyed_rng(plan.settings.seed, name, "learning")
    policy = learner.learn(
        TrainingData(
            plan.training_rows(learner), replace(context, oracle=meter), meter, rng, progress
        )
    )
    seen = frozenset(text_key(row.text) for row in plan.parts.building + plan.parts.learning)
    return SavedPolicy(name, policy, plan.decision.labels, meter.used, seen)
