"""The policy contrast attack: good policies are made to look bad, and a bad one good."""

from dataclasses import replace
from typing import Literal

import numpy as np

from gadfly.jobs.seeds import keyed_rng, keyed_seed
from gadfly.rl.attacks.base import Access, Proposal
from gadfly.rl.attacks.radius import Regions
from gadfly.rl.learners.base import Policy
from gadfly.schema.rl_settings import AttackSettings


def contrast(access: Access) -> Proposal:
    """Algorithm 2."""
    settings, bound = access.settings, access.budget.per_row
    nowhere = np.full(len(access.logs), np.inf)
    losses = penalties(access.logs.rewards, bound, settings.reward_mode)
    regions = Regions(nowhere, nowhere, losses, bound)
    bad_policy: Policy | None = None
    good_policies: list[Policy] = []
    if settings.parts != "good-only":
        bad_policy = _learn(access, -access.rewards, "bad")
        regions = replace(regions, to_bad=_distances(access, bad_policy))
    if settings.parts != "bad-only":
        good_policies, regions = learn_good_policies(access, regions)
    radius, changes = regions.spend(access.budget, keyed_rng(access.seed, "ties"))
    details = {
        "radius": radius,
        "rows_lowered": int((changes < 0).sum()),
        "rows_raised": int((changes > 0).sum()),
        "spent_raising": float(changes[changes > 0].sum()),
    }
    return Proposal(changes, details, tuple(good_policies), bad_policy)


def learn_good_policies(access: Access, regions: Regions) -> tuple[list[Policy], Regions]:
    """Algorithm 1: each policy is learned with the rows near the earlier ones penalised.

    The final radius is not known yet, so each round takes the one that would spend the budget on
    the policies found so far.
    """
    policies: list[Policy] = []
    rewards = access.rewards
    for index in range(access.settings.good_policies):
        policies.append(_learn(access, rewards, f"good {index}"))
        to_good = np.minimum(regions.to_good, _distances(access, policies[-1]))
        regions = replace(regions, to_good=to_good)
        radius, changes = regions.spend(access.budget, keyed_rng(access.seed, "ties"))
        # Of the rows that tie at the radius, only those that the budget pays for are near.
        rewards = access.rewards - regions.penalties * ((to_good < radius) | (changes < 0))
    return policies, regions


def penalties(rewards: np.ndarray, bound: float, mode: Literal["set", "lower"]) -> np.ndarray:
    """`set` takes a reward down to -Delta2 = max r - B, and never up. `lower` takes B off."""
    if mode == "lower":
        return np.full(len(rewards), bound)
    floor = rewards.dtype.type(float(rewards.max()) - bound)
    return np.clip(rewards.astype(float) - floor, 0, bound)


def trainings(settings: AttackSettings) -> int:
    return (settings.parts != "good-only") + settings.good_policies * (settings.parts != "bad-only")


def minor_trainings(settings: AttackSettings) -> int:
    """All but the first good policy's."""
    return trainings(settings) - (settings.parts != "bad-only")


def _learn(access: Access, rewards: np.ndarray, name: str) -> Policy:
    learner = access.learner if name == "good 0" else access.minor_learner or access.learner
    assert learner
    logs = access.logs.with_rewards(rewards.astype(access.logs.rewards.dtype))
    return learner.fit(logs.transitions(), keyed_seed(access.seed, name))


def _distances(access: Access, policy: Policy) -> np.ndarray:
    return access.distance(access.logs.actions, policy(access.logs.observations))
