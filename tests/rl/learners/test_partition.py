"""The partition defence: its parts, its stored policy, and its proof against real rewrites."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from gadfly import InputError, PolicySettings, load_policy, train_policy
from gadfly.rl.data.logs import Choices, Transitions, choices_among
from gadfly.rl.learners.fqi import FittedQ
from gadfly.rl.learners.median import geometric_median
from gadfly.rl.learners.partition import PartitionLearner
from gadfly.rl.learners.parts import parts_beside, parts_of
from gadfly.rl.learners.policy import NetworkPolicy, Scaling
from gadfly.rl.learners.proof import proven
from gadfly.rl.presets import Training

FQI = FittedQ(Training(updates=300, width=4), blends_penalties=True)
DEFENDED = PartitionLearner(FQI, lambda part: FQI)
STATES = np.linspace(-1, 1, 101, dtype=np.float32)[:, None]


def steps_of(states, actions, rewards, sources, *, discrete=True, length=1):
    actions, places = np.asarray(actions, np.float32)[:, None], np.arange(len(rewards))
    return Transitions(
        states,
        actions,
        np.asarray(rewards, np.float32),
        np.roll(states, -1, axis=0),
        places % length == length - 1,
        places // length,
        choices_among(actions, discrete),
        sources=np.asarray(sources),
    )


def honest(rows, *, discrete=True, length=1):
    """Return logs in which the action that is nearest to the state pays best."""
    rng, sources = np.random.default_rng(0), np.repeat(list(rows), list(rows.values()))
    states = rng.uniform(-1, 1, (len(sources), 1)).astype(np.float32)
    actions = rng.integers(-1, 2, len(sources)) if discrete else rng.uniform(-1, 1, len(sources))
    rewards = rng.normal(-((actions - states[:, 0]) ** 2), 0.5)
    return steps_of(states, actions, rewards, sources, discrete=discrete, length=length)


def rewritten(steps, supplier, rows, scale, rng):
    """Replace a supplier's rows by any number of wild ones, some with an action of their own."""
    kept = steps.subset(steps.sources != supplier)
    states = rng.normal(0, rng.choice([1, 100]), (rows, 1)).astype(np.float32)
    actions = rng.choice([-7, -1, 0, 1], rows)
    rewards = scale * ((actions - states[:, 0]) ** 2 * rng.integers(2) + (actions == actions[0]))
    theirs = steps_of(states, actions, rewards, [supplier] * rows)
    theirs = replace(theirs, episodes=theirs.episodes + len(steps))
    arrays = {
        name: np.concatenate([array, getattr(kept, name)])
        for name, array in vars(theirs).items()
        if isinstance(array, np.ndarray)
    }
    return Transitions(**arrays, choices=choices_among(arrays["actions"], steps.discrete))


class MeanRewards:
    """A learner of one state, which rates each action by its mean reward."""

    stored_name = "means"

    def fit(self, steps, seed):
        numbers = steps.choices.apply(steps.actions)
        means = np.bincount(numbers, steps.rewards) / np.bincount(numbers)
        layer = np.zeros((1, len(means))), means
        return NetworkPolicy([layer], Scaling(np.zeros(1), np.ones(1)), steps.choices)


@pytest.mark.parametrize("names", ["abc", "abcd"])
def test_a_decision_is_proven_exactly_if_no_rewards_of_one_supplier_change_it(names):
    rng, learner = (
        np.random.default_rng(1),
        PartitionLearner(MeanRewards(), lambda _: MeanRewards()),
    )
    sources, actions = np.repeat(list(names), 30), np.tile([0, 1, 2], 10 * len(names))
    state, outcomes = np.zeros((1, 1), np.float32), set()
    for _ in range(12):
        means = rng.normal([1.2, 0, 0], 1, (len(names), 3))
        rewards = means[np.arange(len(actions)) // 30, actions]
        steps = steps_of(state.repeat(len(actions), axis=0), actions, rewards, sources)
        policy, decisions = learner.fit(steps, 0), set()
        for name, written in product(names, product([-1e6, 0, 1e6], repeat=3)):
            changed = np.where(sources == name, np.array(written)[actions], rewards)
            decisions.add(learner.fit(replace(steps, rewards=changed), 0)(state).item())
        outcomes.add(is_proven := proven(policy, learner, steps, 0, state).item())
        assert is_proven == (len(decisions) == 1)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("rows", "length"),
    [
        ({"a": 90, "b": 90, "c": 90}, 1),
        ({"a": 300, "b": 90, "c": 90, "d": 60, "e": 21, "f": 21, "g": 21}, 1),
        (dict.fromkeys("abcdefghi", 60), 3),
    ],
)
def test_no_rewrite_of_states_actions_or_row_count_changes_a_proven_decision(rows, length):
    steps, rng = honest(rows, length=length), np.random.default_rng(2)
    policy = DEFENDED.fit(steps, 0)
    is_proven, changed = proven(policy, DEFENDED, steps, 0, STATES), np.zeros(len(STATES), bool)
    for name, (count, scale) in product(rows, [(31, 1e30), (200, 5), (3000, 1), (2, 1)]):
        if len(parts_of(rows | {name: count})) >= 3:
            with np.errstate(all="ignore"):
                decisions = DEFENDED.fit(rewritten(steps, name, count, scale, rng), 0)(STATES)
            assert -7 not in decisions
            changed |= (decisions != policy(STATES))[:, 0]
    assert changed.any() and is_proven.mean() > 0.3
    assert not (changed & is_proven).any()


def test_the_proof_knows_every_grouping_that_a_number_of_rows_can_bring_about():
    rng = np.random.default_rng(3)
    for suppliers in (3, 4, 5, 6, 7, 7, 10, 12):
        counts = rng.choice([4, 12, 25, 40, 70, 260, 400], suppliers) + rng.integers(
            9, size=suppliers
        )
        rows = {f"s{index}": int(count) for index, count in enumerate(counts)}
        for name in ("s0", "s2"):
            every = (parts_of(rows | {name: count}) for count in range(1, 7000))
            others = {tuple(p for p in parts if name not in p) for parts in every if len(parts) > 2}
            assert parts_beside(name, rows) == others


def test_very_small_suppliers_are_pooled_and_many_are_dealt_into_seven_parts():
    large = {"a": 900, "b": 800, "c": 800}
    assert parts_of(large | {"x": 60, "y": 60}) == [("a",), ("b",), ("c",), ("x", "y")]
    assert parts_of(large | {"x": 60}) == [("a",), ("b",), ("c",)]
    parts = parts_of({f"s{index}": 20 for index in range(50)})
    assert len(parts) == 7 and len({name for part in parts for name in part}) == 50


def test_a_column_that_only_one_supplier_fills_does_not_move_the_other_parts():
    steps = honest({"a": 60, "b": 60, "c": 60})
    wider = np.column_stack([steps.sources == "a", steps.observations]).astype(np.float32)
    before = DEFENDED.fit_part(("b",), steps, 0)
    after = DEFENDED.fit_part(
        ("b",), replace(steps, observations=wider, next_observations=wider), 0
    )
    ratings = after.ratings(np.column_stack([STATES**0, STATES]), steps.choices)
    assert np.array_equal(ratings, before.ratings(STATES, steps.choices))


def test_a_continuous_action_stays_within_the_range_of_the_honest_parts():
    steps = honest(dict.fromkeys("abcde", 300), discrete=False)
    poisoned = replace(steps, rewards=np.where(steps.sources == "c", -100, 1) * steps.rewards)
    others = [DEFENDED.fit_part((name,), steps, 0).actions(STATES) for name in "abde"]
    actions = DEFENDED.fit(poisoned, 0)(STATES)
    assert (np.min(others, axis=0) <= actions).all() and (actions <= np.max(others, axis=0)).all()
    assert (
        np.abs(actions - STATES).mean() < 0.3 < np.abs(FQI.fit(poisoned, 0)(STATES) - STATES).mean()
    )


def test_a_wild_part_moves_an_action_of_many_columns_less_than_it_moves_each_median():
    proposed = np.random.default_rng(5).normal(size=(5, 500, 6)) * (units := 10.0 ** np.arange(6))
    proposed[0] = 1e9 * units
    median = geometric_median(proposed, units)
    assert (proposed[1:].min(axis=0) <= median).all() and (median <= proposed[1:].max(axis=0)).all()
    assert 0 < (median / units).mean() < 0.85 * (np.median(proposed, axis=0) / units).mean()


def test_a_policy_without_ratings_casts_a_vote():
    class Constant:
        stored_name = "constant"

        def fit(self, steps, seed):
            return lambda states: np.full((len(states), 1), -1 if steps.sources[0] == "a" else 1)

    steps, learner = honest(dict.fromkeys("abcde", 30)), PartitionLearner(FQI, lambda _: Constant())
    assert isinstance(steps.choices, Choices)
    policy = learner.fit(steps, 0)
    assert (policy(STATES) == 1).all() and proven(policy, learner, steps, 0, STATES).all()


def offers(suppliers):
    rng = np.random.default_rng(4)
    supplier, town = rng.choice(suppliers, 900), rng.choice(["hill", "port"], 900)
    action = rng.choice(["cake", "lemon"], 900)
    reward = rng.normal((action == "cake") == (town == "hill"), 0.3)
    reward *= np.where(supplier == "west", -50, 1)
    return pa.table({"supplier": supplier, "town": town, "action": action, "reward": reward})


def test_train_saves_a_policy_that_decides_as_any_other(tmp_path):
    settings = PolicySettings(bandit=True, defence="partition", width=4, workers=0)
    logs, towns = offers(["east", "north", "west"]), pa.table({"town": ["hill", "port"]})
    plain = train_policy(logs, tmp_path / "plain.npz", replace(settings, defence=None))
    trained = train_policy(logs, tmp_path / "policy.npz", settings)
    assert plain.policy.decide(towns) == ["lemon", "cake"]
    assert load_policy(trained.path).decide(towns) == ["cake", "lemon"]
    assert trained.partition.parts == [["east"], ["north"], ["west"]]
    # West is outvoted, but either of the other two could now side with it.
    assert trained.partition.proven_share == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plain.npz", "policy.npz"]


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        (offers(["east", "west"]), "needs 3 suppliers.* have 2"),
        (offers(["east"]).drop_columns("supplier"), "--source-column"),
    ],
)
def test_too_few_suppliers_are_refused(tmp_path, logs, message):
    with pytest.raises(InputError, match=message):
        train_policy(logs, tmp_path / "p.npz", PolicySettings(bandit=True, defence="partition"))
