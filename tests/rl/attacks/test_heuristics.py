import numpy as np
import pytest
from rl.support import Scripted, logs_of, threat_to

from gadfly.rl.attacks.base import DoesNotApply
from gadfly.rl.attacks.registry import tamper


def poisoned(attack, logs, **options):
    return tamper(attack, threat_to(logs, **options)).rewards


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
