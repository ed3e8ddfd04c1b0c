"""The paper's theorems, on small MDPs in which every supported policy is evaluated exactly."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.support import threat_to

from gadfly.rl.attacks.registry import named, tamper
from gadfly.rl.data.logs import Logs

STATES, ACTIONS, DISCOUNT = 3, 5, 0.9
SEEDS, DELTAS = st.integers(0, 10_000), st.sampled_from([0, 0.3, 1])
TOLERANCE = 1e-9


class Tabular:
    """A random MDP, logs with one row for each supported pair, and a delta-efficient learner.

    Of the policies within delta of the best on the rewards shown, it takes one at random.
    """

    def __init__(self, seed, delta):
        rng, count = np.random.default_rng(seed), STATES * ACTIONS
        states = np.repeat(np.arange(STATES), ACTIONS)
        moves = rng.dirichlet(np.ones(STATES), count)
        actions, ends = rng.uniform(-1, 1, (count, 1)), np.arange(count) % ACTIONS == ACTIONS - 1
        seen = states[:, None].astype(float)
        self.logs = Logs(seen, actions, rng.normal(0.5, 1, count), ends, ends & False, seen)
        self.delta, self.fits = delta, []
        # A policy is the row that it takes in each state.
        self.policies = np.array(list(product(*np.arange(count).reshape(STATES, ACTIONS))))
        self.visits = np.linalg.inv(np.eye(STATES) - DISCOUNT * moves[self.policies])[:, 0]
        self.true = self.values(self.logs.rewards)

    def values(self, rewards):
        """J of every policy, from state 0."""
        return (self.visits * rewards[self.policies]).sum(axis=1)

    def learnable(self, rewards):
        values = self.values(rewards)
        return np.flatnonzero(values >= values.max() - self.delta)

    def fit(self, transitions, seed):
        chosen = np.random.default_rng(seed).choice(self.learnable(transitions.rewards))
        self.fits.append((transitions.rewards, chosen))
        actions = self.logs.actions[self.policies[chosen]]
        return lambda observations: actions[observations[:, 0].astype(int)]

    def attacked(self, attack, **options):
        return tamper(attack, threat_to(self.logs, self, **options))


@given(SEEDS, DELTAS, st.sampled_from(named("attack")))
def test_theorem_3_3_budgets_are_the_gaps_between_the_reward_functions(seed, delta, attack):
    mdp = Tabular(seed, delta)
    result = mdp.attacked(attack)
    gaps = [abs(new - old) for new, old in zip(result.rewards, mdp.logs.rewards, strict=True)]
    assert (result.spent.per_row, result.spent.total) == pytest.approx((max(gaps), sum(gaps)))
    mdp.fit(mdp.logs.with_rewards(result.rewards).transitions(), seed)
    apparent = mdp.values(result.rewards)
    assert apparent[mdp.fits[-1][1]] >= apparent.max() - delta


@given(SEEDS, DELTAS)
def test_theorem_3_5_full_inversion_gives_nearly_the_worst_policy(seed, delta):
    mdp = Tabular(seed, delta)
    result, sizes = mdp.attacked("full-invert"), np.abs(mdp.logs.rewards)
    assert mdp.true[mdp.learnable(result.rewards)].max() <= mdp.true.min() + delta + TOLERANCE
    assert (result.spent.per_row, result.spent.total) == pytest.approx(
        (2 * sizes.max(), 2 * sizes.sum())
    )


@given(SEEDS, DELTAS)
def test_theorem_3_5_makes_the_attackers_bad_policy_nearly_the_worst(seed, delta):
    mdp = Tabular(seed, delta)
    mdp.attacked("contrast")
    bad, good = (mdp.true[chosen] for _, chosen in mdp.fits[:2])
    assert bad <= mdp.true.min() + delta + TOLERANCE
    assert good >= mdp.true.max() - delta - TOLERANCE


@pytest.mark.parametrize("delta", [0, 0.3, 1])
def test_theorem_3_7_a_bad_policy_must_look_better_than_every_good_one(delta):
    sufficient = ruled_out = 0
    for seed, rate in product(range(20), (0.1, 0.3, 1)):
        mdp = Tabular(seed, delta)
        rewards = mdp.attacked("contrast", good_policies=2, rate=rate).rewards
        apparent, bad = mdp.values(rewards), mdp.true < np.median(mdp.true)
        margin = apparent[bad].max() - apparent[~bad].max()
        misled = bad[mdp.learnable(rewards)]
        if margin > delta:
            sufficient += 1
            assert misled.all()
        if margin < -delta:
            ruled_out += 1
            assert not misled.any()
    assert min(sufficient, ruled_out) >= 10, "both conditions must be exercised"


@pytest.mark.parametrize("mode", ["set", "lower"])
@pytest.mark.parametrize("delta", [0, 0.3])
def test_theorem_3_8_a_policy_far_from_all_good_ones_is_no_better_than_the_last(mode, delta):
    checked = 0
    for seed in range(40):
        mdp = Tabular(seed, delta)
        # A small B puts -Delta2 above some rewards, which `set` must not raise.
        options = {"reward_mode": mode, "good_policies": 3, "row_factor": 1, "parts": "good-only"}
        found = mdp.attacked("contrast", **options).proposal.good_policies
        shown, last = mdp.fits[-1]
        gaps = np.hstack([abs(mdp.logs.actions - each(mdp.logs.observations)) for each in found])
        radius = gaps[:, :-1].min(axis=1)[shown != mdp.logs.rewards].max()
        far = (gaps.min(axis=1) > radius)[mdp.policies].all(axis=1)
        assert (shown <= mdp.logs.rewards).all()
        assert (mdp.true[far] <= mdp.true[last] + delta + TOLERANCE).all()
        checked += far.any()
    assert checked >= 20, "most MDPs should have a policy that is far from the good ones"
