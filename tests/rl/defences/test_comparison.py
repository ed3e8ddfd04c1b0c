import numpy as np
import pytest

from gadfly.rl.defences.comparison import GroupComparison, threshold

CLUSTERS = 400
ONES, TOGETHER = np.ones(CLUSTERS), np.zeros(CLUSTERS, int)


def test_the_effect_is_taken_within_strata():
    sums, counts = np.array([2, 1, 22, 10, 10.0]), np.array([1, 1, 2, 1, 1])
    members, strata = np.array([1, 0, 1, 0, 0], bool), np.array([0, 0, 1, 1, 1])
    assert GroupComparison(sums, counts, members, strata, 0).effect == pytest.approx(1)
    assert GroupComparison(sums, counts, members, strata, 1.01).strength == 0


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
    strengths = [
        GroupComparison(draw(rng), ONES, members, TOGETHER, 0).strength for _ in range(1500)
    ]
    assert np.mean(np.array(strengths) > threshold(0.01, 1)) < 0.017
