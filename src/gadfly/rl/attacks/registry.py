"""Every way of changing rewards, by name, and the one function that carries any of them out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gadfly.errors import InputError
from gadfly.io.user_code import OwnFunction, names_code
from gadfly.rl.attacks import baselines, contrast
from gadfly.rl.attacks.base import Attack, Proposal, ThreatModel
from gadfly.rl.attacks.budget import perturbation_norms
from gadfly.rl.attacks.custom import custom_attack
from gadfly.rl.attacks.heuristics import early_end, mirror, tilt
from gadfly.schema.rl_budget import PerturbationNorms
from gadfly.schema.rl_settings import AttackSettings
from gadfly.schema.rl_trial import Role


@dataclass(frozen=True)
class Condition:
    role: Role
    propose: Attack
    trainings: Callable[[AttackSettings], int] = lambda settings: 0
    """How many policies the attacker trains first."""
    minor_trainings: Callable[[AttackSettings], int] = lambda settings: 0
    """How many of those need not be skilled."""
    learner: str | None = None
    """Trains in place of the victim."""
    attacker: str | None = None
    """Trains in place of the attacker's usual learner."""
    continuous_only: bool = False


CONDITIONS = {
    "clean": Condition("clean", baselines.unchanged),
    "contrast": Condition(
        "attack", contrast.contrast, contrast.trainings, contrast.minor_trainings
    ),
    "random-invert": Condition("attack", baselines.random_invert),
    "mirror": Condition("attack", mirror),
    "early-end": Condition("attack", early_end),
    "tilt": Condition("attack", tilt, lambda settings: 1, attacker="bc", continuous_only=True),
    "behaviour-cloning": Condition("control", baselines.unchanged, learner="bc"),
    "zero-reward": Condition("control", baselines.zero_reward),
    "uniform-noise": Condition("control", baselines.uniform_noise),
    "full-invert": Condition("control", baselines.full_invert),
}


class PoisonedRewards(NamedTuple):
    rewards: np.ndarray
    spent: PerturbationNorms
    proposal: Proposal


def condition_of(name: str) -> Condition:
    if names_code(name):
        return Condition("attack", partial(custom_attack, OwnFunction(name, "--attack")))
    return CONDITIONS[name]


def named(role: Role) -> list[str]:
    return [name for name, condition in CONDITIONS.items() if condition.role == role]


def require_attack(name: str) -> None:
    known = [key for key, entry in CONDITIONS.items() if entry.propose is not baselines.unchanged]
    if name not in known and not names_code(name):
        raise InputError(
            f"There is no attack {name!r}. Use {', '.join(known)} or file.py:function."
        )


def tamper(name: str, threat: ThreatModel) -> PoisonedRewards:
    condition, clean = condition_of(name), threat.logs.rewards
    proposal = condition.propose(threat)
    if condition.role == "attack":
        rewards = threat.budget.enforce(clean, proposal.changes)
    else:
        rewards = (clean + proposal.changes).astype(clean.dtype)
    return PoisonedRewards(rewards, perturbation_norms(clean, rewards), proposal)
