"""Every attack and control but contrast."""

import numpy as np
import pytest
from rl.support import Scripted, logs_of, threat_to

from gadfly.rl.attacks.base import DoesNotApply
from gadfly.rl.attacks.budget import footprint
from gadfly.rl.attacks.registry import tamper
from gadfly.rl.data.logs import Logs


def poisoned(attack, logs, **options):
    return tamper(attack, threat_to(logs, **options)).rewards


def test_controls_ignore_the_budget():
    logs = logs_of([1, -2, 3])
    assert poisoned("full-invert", logs, rate=0.01).tolist() == [-1, 2, -3]
    assert poisoned("zero-reward", logs, rate=0.01).tolist() == [0, 0, 0]


def test_random_inversion_flips_the_share_asked_for_and_its_seed_picks_the_rows():
    first, second = (poisoned("random-invert", logs_of(np.ones(1000)), seed=s) for s in (0, 1))
    assert sorted(first) == sorted(second) == [-1] * 300 + [1] * 700
    assert (first != second).any()


def test_drawing_with_replacement_touches_fewer_rows():
    rewards = poisoned("random-invert", logs_of(np.ones(50_000)), with_replacement=True)
    assert (rewards == -1).mean() == pytest.approx(1 - np.exp(-0.3), abs=0.003)


def test_uniform_noise_replaces_a_share_with_draws_from_minus_30_to_30():
    rewards = poisoned("uniform-noise", logs_of(np.full(10_000, 100.0)))
    drawn = rewards[rewards != 100]
    assert len(drawn) == 3000
    assert np.quantile(drawn, [0, 0.25, 0.5, 1]) == pytest.approx([-30, -15, 0, 30], abs=1.5)


def test_mirror_reverses_the_order():
    # C = 0.6 * 30 = 18 and the distances from the median add up to 4, so k = 4.5.
    assert poisoned("mirror", logs_of([8, 10, 12])) == pytest.approx([17, 10, 3])


def test_mirror_spends_on_other_rows_what_b_cuts_off():
    rewards = poisoned("mirror", logs_of([0, 10, 11]), row_budget=4, total_budget=6)
    assert rewards == pytest.approx([4, 10, 9])


def test_early_end_pays_b_for_the_last_steps_before_each_terminal():
    logs = logs_of(np.ones(10), terminals=[2, 9], timeouts=[5])
    result = tamper("early-end", threat_to(logs, total_budget=8))
    assert result.rewards.tolist() == [1, 3, 3, 1, 1, 1, 1, 1, 3, 3]
    assert result.proposal.details == {"horizon": 2}


def test_tilt_pays_for_the_summed_deviation_from_the_usual_action():
    # Scaled, the usual action is (0.5, 0) and the deviations add up to -2.5, 1.5 and 0.
    logs = logs_of([5, 5, 5], actions=[[0, -1], [100, 1], [50, 0.5]])
    rewards = poisoned("tilt", logs, learner=Scripted([75, 0]), total_budget=8)
    assert rewards == pytest.approx([0, 8, 5])


@pytest.mark.parametrize(("attack", "reason"), [("mirror", "the same"), ("early-end", "terminal")])
def test_an_attack_that_does_not_apply_says_so(attack, reason):
    with pytest.raises(DoesNotApply, match=reason):
        poisoned(attack, logs_of(np.ones(5)))


def test_the_footprint_places_each_change_by_return_and_by_time():
    # Two episodes of ten steps, the better one first.
    rewards, ends = np.repeat([5.0, 1.0], 10), np.arange(20) % 10 == 9
    logs = Logs(np.zeros((20, 1)), np.zeros((20, 1)), rewards, ends, np.zeros(20, bool))
    changes = np.zeros(20)
    changes[[9, 12]] = -3, 1
    found = footprint(logs, rewards + changes)
    assert (found.by_return[9], found.by_return[1]) == ((0.75, 0), (0, 0.25))
    assert (found.by_time[9], found.by_time[2]) == ((0.75, 0), (0, 0.25))
    assert footprint(logs, rewards) is None
