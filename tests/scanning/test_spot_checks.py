import numpy as np

from gadfly.scanning.spot_checks import SpotCheck

ROWS = 3000
WEIGHTS = np.random.default_rng(0).lognormal(size=ROWS)


def check_of(seed):
    return SpotCheck.of(WEIGHTS, 0.03, np.random.default_rng(seed).exponential(size=ROWS))


def marked(rows):
    return np.isin(np.arange(ROWS), rows)


def test_rows_that_hold_the_stated_bound_are_missed_no_more_than_one_time_in_twenty():
    bound = check_of(0).bound(marked(check_of(0).drawn))
    lightest = np.argsort(WEIGHTS)
    wrong = marked(lightest[: np.searchsorted(WEIGHTS[lightest].cumsum(), bound * WEIGHTS.sum())])
    missed = np.mean([not wrong[check_of(seed).drawn].any() for seed in range(600)])
    assert 0.02 < bound <= 0.03 and 0.01 < missed < 0.065


def test_only_the_drawn_rows_clear_and_a_skipped_one_counts_as_wrong():
    check = check_of(1)
    assert check.is_cleared(marked(check.drawn))
    assert not check.is_cleared(marked(check.drawn[3:]))
    assert not check.is_cleared(marked(np.arange(1000)))
    assert check.bound(marked(np.arange(ROWS))) == 0
