import numpy as np
import pytest
from rl.support import logs_of, threat_to

from gadfly.rl.attacks.registry import tamper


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
