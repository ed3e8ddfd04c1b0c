from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from gadfly.scanning.randomisation import gap_of, threshold, usual_step
from gadfly.scanning.spread import honest_spread

CLUSTERS = 400
ONES, TOGETHER = np.ones(CLUSTERS), np.zeros(CLUSTERS, int)


def test_the_effect_is_taken_within_strata():
    sums, sizes = np.array([2, 1, 22, 10, 10.0]), np.array([1, 1, 2, 1, 1])
    members, strata = np.array([1, 0, 1, 0, 0], bool), np.array([0, 0, 1, 1, 1])
    gap = gap_of(sums, sizes, members, strata)
    assert gap.effect == pytest.approx(1)
    assert replace(gap, margin=1.01).strength == 0
    assert gap_of(sums, sizes, members, 1 * members).error == np.inf


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=CLUSTERS),
        lambda rng: 1.0 * (rng.random(CLUSTERS) < 0.01),
        lambda rng: rng.pareto(1.1, CLUSTERS),
    ],
    ids=["Gaussian", "rare", "heavy-tailed"],
)
def test_a_small_group_passes_the_threshold_no_more_often_than_stated(draw):
    """Gaussian tails would give the rare and the heavy-tailed ones 3% or more."""
    rng, members = np.random.default_rng(0), np.arange(CLUSTERS) < 12
    gaps = [gap_of(draw(rng), ONES, members, TOGETHER) for _ in range(1000)]
    contrasts = [first.minus(second) for first, second in pairwise(gaps)]
    for some in (gaps, contrasts):
        assert np.mean([gap.strength > threshold(0.01, 1) for gap in some]) < 0.017


def test_a_made_up_click_adds_as_much_variance_as_it_adds_to_the_sum():
    assert usual_step(np.array([0, 0, 0, 1.0])) == pytest.approx(1)


def test_the_spread_between_groups_leaves_out_their_sampling_noise():
    rng, variances = np.random.default_rng(0), np.full((200, 1), 4.0)
    noise, true = rng.normal(0, [[[2]], [[3]]], (2, 200, 1))
    assert honest_spread(noise, variances) == 0
    assert honest_spread(noise + true, variances) == pytest.approx(3, abs=0.4)
