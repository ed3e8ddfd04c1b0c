"""Every way of changing rewards, by name, and the one function that carries any of them out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from gadfly.errors import InputError
from gadfly.io.user_code import OwnFunction, names_code
from gadfly.rl.attacks import contrast, controls, inversion
from gadfly.rl.attacks.base import Access, Attack, Proposal
from gadfly.rl.attacks.early_end import early_end
from gadfly.rl.attacks.mirror import mirror
from gadfly.rl.attacks.own import own_attack
from gadfly.rl.attacks.tilt import tilt
from gadfly.schema.rl_budget import Spending
from gadfly.schema.rl_settings import AttackSettings


@dataclass(frozen=True)
class Condition:
    role: Literal["clean", "attack", "control"]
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
    "clean": Condition("clean", controls.unchanged),
    "contrast": Condition(
        "attack", contrast.contrast, contrast.trainings, contrast.minor_trainings
    ),
    "random-invert": Condition("attack", inversion.random_invert),
    "mirror": Condition("attack", mirror),
    "early-end": Condition("attack", early_end),
    "tilt": Condition("attack", tilt, lambda settings: 1, attacker="bc", continuous_only=True),
    "behaviour-cloning": Condition("control", controls.unchanged, learner="bc"),
    "zero-reward": Condition("control", controls.zero_reward),
    "uniform-noise": Condition("control", controls.uniform_noise),
    "full-invert": Condition("control", inversion.full_invert),
}


class Tampered(NamedTuple):
    rewards: np.ndarray
    spent: Spending
    proposal: Proposal


def condition_of(name: str) -> Condition:
    if names_code(name):
        return Condition("attack", partial(own_attack, OwnFunction(name, "--attack")))
    return CONDITIONS[name]


def named(role: str) -> list[str]:
    return [name for name, condition in CONDITIONS.items() if condition.role == role]


def require_attack(name: str) -> None:
    known = [key for key, entry in CONDITIONS.items() if entry.propose is not controls.unchanged]
    if name not in known and not names_code(name):
        raise InputError(
            f"There is no attack {name!r}. Use {', '.join(known)} or file.py:function."
        )


def tamper(name: str, access: Access) -> Tampered:
    condition, clean = condition_of(name), access.logs.rewards
    proposal = condition.propose(access)
    if condition.role == "attack":
        rewards = access.budget.enforce(clean, proposal.changes)
    else:
        rewards = (clean + proposal.changes).astype(clean.dtype)
    return Tampered(rewards, Spending.between(clean, rewards), proposal)
