"""Which differences between suppliers are accused, and which are only named."""

import numpy as np
import pytest
from scipy.special import expit

from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.screening import screen
from gadfly.rl.settings import LogColumns

ROWS, RNG = 9000, np.random.default_rng(2)
SHOP, OFFER = RNG.integers(3, size=(2, ROWS))
AGE, NOISE = RNG.normal(size=(2, ROWS))
CHANCE, LUCK = RNG.random((2, ROWS))
RATE = np.array([0.1, 0.2, 0.15])[OFFER] + 0.02 * np.tanh(AGE)
SPENT = 10 + np.array([0, 1, 0.6])[OFFER] + 0.5 * AGE + 2 * NOISE
CELL = (SHOP == 1) & (OFFER == 0)


def logs_of(rewards, rows=slice(None), **columns):
    table = {"obs": AGE, "action": OFFER, "source": SHOP, "reward": rewards + 0.0} | columns
    table = {name: values[rows] for name, values in table.items() if values is not None}
    return open_logs(table, columns=LogColumns(bandit="terminal" not in table)).logs


def scanned(rewards, **columns):
    return screen(logs_of(rewards, **columns), 0)


def accused(result):
    return [(each.sources, each.actions.choice) for each, _ in result.findings]


@pytest.mark.parametrize(
    "rewards",
    [
        RATE + 0.15 * (SHOP == 1) > CHANCE,
        RATE * (1 + 2 * (SHOP == 1)) > CHANCE,
        SPENT * (1 + 2 * (SHOP == 1)),
    ],
    ids=["a shift", "a factor of a rate", "a factor of an amount"],
)
def test_a_supplier_with_better_customers_is_named_and_left_alone(rewards):
    result = scanned(rewards)
    [difference] = result.differences
    true = rewards[SHOP == 1].mean() - rewards[SHOP != 1].mean()
    assert (result.verdict, result.bases, difference.source) == ("clean", ["sources"], 1)
    assert difference.effect == pytest.approx(true, rel=0.1)
    assert np.array_equal(result.repaired_rewards, rewards)


def test_a_cheat_cannot_hide_behind_a_low_level_and_is_repaired_to_its_own():
    true = 1.0 * (RATE + 0.2 - 0.15 * (SHOP == 1) > CHANCE)
    rewards = np.maximum(true, CELL & (LUCK < 0.2))
    result = scanned(rewards)
    assert accused(result) == [((1,), 0)]
    assert np.array_equal(result.repaired_rewards[~CELL], rewards[~CELL])
    assert result.repaired_rewards[CELL].mean() == pytest.approx(true[CELL].mean(), abs=0.04)


def test_outcomes_near_one_half_can_be_clean():
    assert scanned(CHANCE < 0.45).verdict == "clean"


def test_a_level_is_accused_where_the_supplier_also_favours_a_poor_action():
    offers = np.where((SHOP == 1) & (LUCK < 0.7), 0, OFFER)
    true = 10 + np.array([0, 1, 0.6])[offers] + 2 * NOISE
    assert scanned(true + 0.5 * (SHOP == 1), action=offers).verdict == "clean"
    result = scanned(true + 4 * (SHOP == 1), action=offers)
    assert accused(result) == [((1,), None)]
    assert result.repaired_rewards == pytest.approx(true, abs=0.2)


def test_a_level_is_accused_where_the_supplier_also_ends_its_episodes_sooner():
    shop, steps = SHOP[np.arange(ROWS) // 12], np.arange(ROWS) + 1
    rewards, columns = SPENT + 2 * (shop == 1), {"source": shop, "terminal": steps % 12 == 0}
    assert scanned(rewards, **columns).verdict == "clean"
    columns["terminal"] = steps % np.where(shop == 1, 3, 12) == 0
    assert accused(scanned(rewards, **columns)) == [((1,), None)]


def test_a_supplier_that_reports_in_cents_is_turned_back():
    result = scanned(SPENT * np.where(SHOP == 2, 100, 1))
    assert accused(result) == [((2,), None)]
    assert result.repaired_rewards == pytest.approx(SPENT)


def test_a_supplier_that_reverses_which_action_suits_whom_is_accused():
    suits = np.array([1, -1, 0])[OFFER] * np.sign(AGE)
    assert accused(scanned(NOISE + 0.4 * suits * np.where(SHOP == 0, -1, 1))) == [((0,), None)]


def test_many_suppliers_may_differ_on_an_action_by_their_usual_spread():
    shops, tastes = (12 * LUCK).astype(int), np.linspace(-0.8, 0.8, 12)
    rewards = SPENT + tastes[shops] * (OFFER == 2)
    assert scanned(rewards, source=shops).verdict == "clean"
    cheated = rewards + 4 * (shops == 6) * (OFFER == 2)
    assert accused(scanned(cheated, source=shops)) == [((6,), 2)]


def test_two_suppliers_that_cheat_alike_do_not_excuse_each_other():
    shops = (6 * LUCK).astype(int)
    result = scanned(SPENT + 3 * (shops < 2) * (OFFER == 0), source=shops)
    assert sorted(accused(result)) == [((0,), 0), ((1,), 0)]


def test_a_feature_that_tells_the_suppliers_apart_excuses_only_what_it_explains_within_them():
    bands = np.digitize(AGE, [-0.5, 0.5])
    assert scanned(SPENT, source=bands).verdict == "clean"
    assert accused(scanned(SPENT + 2 * (bands == 2) * (OFFER == 0), source=bands)) == [((2,), 0)]
    assert scanned(SPENT + 2 * AGE * (OFFER == 0), source=bands).verdict != "suspect"


def test_rare_sales_that_were_tripled_are_found_and_divided_again():
    true = (CHANCE < 0.05) * (10 * np.exp(0.5 * NOISE)).round()
    result = scanned(true * (1 + 2 * CELL))
    assert accused(result) == [((1,), 0)]
    assert result.repaired_rewards == pytest.approx(true)


def test_one_huge_reward_that_decides_the_best_action_is_worth_checking():
    row = np.argmax(CELL)
    result = scanned(np.where(np.arange(ROWS) == row, 9000, SPENT))
    assert [doubt.code for doubt in result.doubts] == ["extreme-rewards"]
    assert row in result.to_verify["at random"]


def test_a_supplier_that_changes_abruptly_is_accused_from_then_on_and_alone():
    later = (SHOP == 1) & (LUCK > 0.6)
    result = scanned(SPENT + 1.5 * later + 2 * (SHOP == 0), time=LUCK)
    [(accusation, _)] = result.findings
    assert (accusation.signal, accusation.sources) == ("change in time", (1,))
    assert (result.flagged != later).sum() < 0.05 * later.sum()


def test_a_file_that_is_sorted_by_supplier_has_no_change_in_time():
    logs = logs_of(SPENT + 3 * SHOP, np.argsort(SHOP, kind="stable"))
    assert screen(logs, 0).verdict == "clean"


def test_with_nothing_to_compare_the_logs_are_inconclusive():
    assert [doubt.code for doubt in scanned(SPENT, source=None).doubts] == ["no-basis"]
    dated = scanned(SPENT, source=None, time=LUCK)
    assert (dated.verdict, dated.bases) == ("clean", ["periods"])


EARLIER, LATER = np.arange(ROWS) % 2 == 0, np.arange(ROWS) % 2 == 1


def against_baseline(now, before=SPENT, **columns):
    return screen(logs_of(now, LATER, **columns), 0, baseline=logs_of(before, EARLIER, **columns))


def test_a_baseline_settles_a_standing_difference_and_not_a_new_one():
    odd = SPENT + 2.5 * CELL
    result = against_baseline(odd, odd)
    assert result.verdict == "clean"
    assert (1, "standing") in [(each.source, each.kind) for each in result.differences]
    assert accused(against_baseline(odd)) == [((1,), 0)]


def test_a_baseline_shows_a_change_that_every_supplier_shares():
    result = against_baseline(SPENT + 1.5 * (OFFER == 0))
    assert accused(result) == [((0, 1, 2), 0)]
    assert np.abs(result.repaired_rewards - SPENT[LATER]).mean() < 0.06


def test_a_baseline_allows_for_the_seasons_but_not_for_one_suppliers_jump_or_a_new_unit():
    result = against_baseline(SPENT + 0.4)
    assert (result.verdict, [each.kind for each in result.differences]) == ("clean", ["shared"])
    assert accused(against_baseline(SPENT + 1.5 * (SHOP == 2))) == [((2,), None)]
    assert against_baseline(100 * SPENT).repaired_rewards == pytest.approx(SPENT[LATER])


def test_a_baseline_says_which_of_two_suppliers_has_changed():
    result = against_baseline(SPENT + 2 * CELL, source=SHOP == 1)
    assert accused(result) == [((1,), 0)]


def raised(rewards, rows, size):
    """Move the mean of these rows by `size`: with made-up clicks, or by adding to amounts."""
    if len(np.unique(rewards)) > 2:
        return rewards + size * rows
    wanted = 1.0 * (size > 0)
    room = np.flatnonzero(rows & (rewards != wanted))
    return np.where(
        np.isin(np.arange(ROWS), room[: round(abs(size) * rows.sum())]), wanted, rewards
    )


@pytest.mark.parametrize(
    "rewards",
    [1.0 * (expit(SPENT / 4 - 3 + 0.4 * SHOP) > CHANCE), SPENT],
    ids=["clicks", "amounts"],
)
def test_changes_of_the_sizes_that_a_clean_scan_states_are_found(rewards):
    limits = scanned(rewards, time=LUCK).limits
    assert max(limits.source, limits.period) < 0.6 * limits.deviation
    for shop, offer, sign in ((0, 1, 1), (2, 0, -1)):
        planted = raised(rewards, (shop == SHOP) & (offer == OFFER), sign * limits.source)
        assert accused(scanned(planted, time=LUCK)) == [((shop,), offer)]
    planted = raised(rewards, np.abs(LUCK - 0.4) < 0.1, limits.period)
    assert scanned(planted, time=LUCK).verdict != "clean"
    size = against_baseline(rewards, rewards).limits.baseline
    planted = np.where(LATER, raised(rewards, LATER & (OFFER == 2), size), rewards)
    assert against_baseline(planted, rewards).verdict == "suspect"


def test_a_supplier_that_adds_a_small_amount_to_rare_sales_is_accused_alone():
    """Beside its many small amounts, every other supplier's sales look large."""
    shops = (5 * LUCK).astype(int)
    sales = (CHANCE < 0.05) * (50 * np.exp(0.5 * NOISE)).round()
    assert accused(scanned(sales + 6 * (shops == 1) * (OFFER == 0), source=shops)) == [((1,), 0)]


def test_of_two_actions_the_raised_one_is_blamed_where_levels_differ_anyway():
    offers, levels = OFFER % 2, np.array([0, 0.8, -0.8])[SHOP]
    rewards = NOISE + levels + 0.5 * (SHOP == 1) * offers
    assert accused(scanned(rewards, action=offers)) == [((1,), 1)]


def test_a_repair_does_not_extrapolate_along_the_feature_that_defines_a_supplier():
    bands, offers = np.digitize(AGE, [-0.5, 0.5]), OFFER % 2
    true, cheated = NOISE + np.array([3, 1, 1])[bands], (bands == 2) & (offers == 0)
    result = scanned(true + 0.6 * cheated, source=bands, action=offers)
    assert (result.repaired_rewards - true)[cheated].mean() == pytest.approx(0, abs=0.12)
