"""The plan of a policy from format 1, whose actor read the ids of all words at once."""

import numpy as np

from gadfly.text.attacks.base import AttackPolicy
from gadfly.text.attacks.network import forward
from gadfly.text.attacks.paper.environment import Action
from gadfly.text.transformations.edit import Kind


def plan_of(policy: AttackPolicy) -> list[Action]:
    stored = policy.description["actions"]
    actions = [Action(word, name, Kind(kind), new) for word, name, kind, new in stored]
    words = {word: slot for slot, word in enumerate(dict.fromkeys(a.word for a in actions))}
    slots, ids = np.array([words[action.word] for action in actions]), np.arange(len(words))
    mask, plan = np.ones(len(actions), dtype=bool), []
    while mask.any():
        state = (ids / (len(words) + len(actions))).astype(np.float32)
        index = int(
            np.where(mask, forward(policy.weights, "actor", state[None])[0], -np.inf).argmax()
        )
        ids[slots[index]] = len(words) + index
        mask &= slots != slots[index]
        plan.append(actions[index])
    return plan
