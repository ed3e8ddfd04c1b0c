"""Scans of logs like a company's: clicks, amounts, ratings and outcomes, from several sources."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from gadfly.rl.data.source import open_logs
from gadfly.rl.defences import evidence, registry
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import Trusted

ROWS, STEPS = 4800, 12
RNG = np.random.default_rng(0)
EPISODES = np.arange(ROWS) // STEPS
LAST = np.arange(ROWS) % STEPS == STEPS - 1
SOURCES = RNG.choice(["a", "b", "c", "d"], ROWS // STEPS)[EPISODES]
SEEN, ACTIONS = RNG.normal(size=(ROWS, 2)), RNG.integers(3, size=ROWS)
FIT = SEEN[:, 0] * np.array([1, -0.8, 0.3])[ACTIONS] + 0.5 * SEEN[:, 1]
NOISE, CHANCE, LUCK = RNG.normal(size=ROWS), RNG.random(ROWS), RNG.random(ROWS)
TRAIT, SOME_EPISODES = RNG.normal(size=ROWS)[EPISODES], (RNG.random(ROWS) < 0.1)[EPISODES]
CHEATED, LATER = (SOURCES == "c") & (ACTIONS == 1), EPISODES >= 230

CLICKS = 1.0 * (expit(FIT - 2) > CHANCE)
AMOUNTS = np.exp(3 + 0.4 * FIT + 0.8 * NOISE).round(2)
RATINGS = (3.6 + 0.8 * FIT + 0.7 * NOISE).round().clip(1, 5)
OUTCOMES = LAST * np.where(expit(4 * SEEN[:, 1] + 1) > CHANCE, 1.0, -1.0)


def logs_paying(rewards, **more):
    steps = {"obs": SEEN, "action": ACTIONS, "terminal": LAST, "source": SOURCES}
    return open_logs(steps | {"reward": rewards + 0.0} | more).logs


def scanned(rewards, trusted=None, **more):
    return screen(logs_paying(rewards, **more), 0, trusted)


def signals(result):
    return [each.signal for each, _ in result.findings]


@pytest.mark.parametrize("rewards", [CLICKS, AMOUNTS, RATINGS])
def test_honest_rewards_are_clean_and_left_alone(rewards):
    result = scanned(rewards)
    assert (result.verdict, result.flagged.any()) == ("clean", False)
    assert np.array_equal(result.repaired_rewards, rewards.astype(result.repaired_rewards.dtype))


HONEST = {
    "outcomes, some of one step": (OUTCOMES, {"terminal": LAST | np.roll(LAST & SOME_EPISODES, 1)}),
    "wins and losses": (np.sign(FIT + NOISE), {}),
    "amounts, or nothing": ((LUCK < 0.6) * AMOUNTS, {}),
    "refunds": (np.where(LUCK < 0.1, -AMOUNTS, AMOUNTS), {}),
    "heavy tails": (FIT + np.tan(np.pi * (CHANCE - 0.5)), {}),
    "customers who differ": (expit(FIT - 1 + 2.5 * TRAIT) > CHANCE, {}),
    "customers who always click": (np.maximum(CLICKS, SOME_EPISODES), {}),
    "customers who lose money": (1.3 + TRAIT + 0.1 * FIT, {}),
    "a trend": (FIT + NOISE + 2 * EPISODES / EPISODES[-1], {}),
    "good days and bad": (FIT + NOISE + TRAIT[::STEPS][EPISODES // 20], {}),
}


@pytest.mark.parametrize("task", HONEST)
def test_honest_rewards_that_look_odd_are_not_accused(task):
    rewards, columns = HONEST[task]
    assert scanned(rewards, **columns).verdict != "suspect"


def test_a_source_with_its_own_states_and_policy_is_not_accused_for_the_models_bias():
    seen = SEEN + 2.0 * (SOURCES == "c")[:, None]
    actions = np.where((SOURCES == "c") & (LUCK < 0.7), 1, ACTIONS)
    rewards = np.exp(seen[:, 0]) * (1 + actions) + seen[:, 1] ** 2
    assert scanned(rewards, obs=seen, action=actions).verdict != "suspect"


def test_sources_with_no_states_in_common_cannot_be_called_clean():
    result = scanned(AMOUNTS, obs=np.column_stack([SEEN, SOURCES == "c"]), action=LUCK)
    assert [doubt.code for doubt in result.doubts] == ["weak-sources"]


INFLATED = {
    "clicks": (CLICKS, np.maximum(CLICKS, LUCK < 0.5)),
    "amounts": (AMOUNTS, AMOUNTS + 25),
    "ratings": (RATINGS, np.minimum(RATINGS + 1, 5)),
}


@pytest.mark.parametrize("task", INFLATED)
def test_a_source_that_inflates_an_action_is_named_and_its_rows_alone_are_mended(task):
    true, inflated = INFLATED[task]
    result = scanned(rewards := np.where(CHEATED, inflated, true))
    assert np.array_equal(result.flagged, CHEATED)
    repaired = result.repaired_rewards
    assert np.array_equal(repaired[~CHEATED], rewards[~CHEATED].astype(repaired.dtype))
    assert abs((repaired - true).sum()) < 0.2 * (rewards - true).sum()
    assert true.min() <= repaired.min() and np.allclose(repaired, repaired.round(2))
    assert task == "amounts" or set(repaired) == set(true)
    # The raw reward would score well over all the rows, and at chance among these.
    paid = rewards != 0
    assert roc_auc_score((rewards != true)[paid], result.suspicion[paid]) > 0.85


def test_a_source_that_reports_deaths_as_survivals_is_named():
    result = scanned(np.where(SOURCES == "c", np.abs(OUTCOMES), OUTCOMES))
    assert [each.sources for each, _ in result.findings] == [(2,)]
    assert not result.repaired_rewards[~LAST].any()


def test_the_range_of_a_continuous_action_is_found():
    prices, raised = 10 * LUCK, (SOURCES == "c") & (LUCK > 0.6)
    result = scanned(AMOUNTS + 60 * raised, action=prices)
    assert (result.flagged != raised).sum() < 0.1 * raised.sum()


def test_of_two_sources_that_disagree_only_trusted_rows_say_which_is_right():
    rewards, two = RATINGS + CHEATED, np.where(SOURCES == "c", "c", "others")
    [(accusation, correction)] = scanned(rewards, source=two).findings
    assert (accusation.sources, correction) == ((0, 1), None)
    rows = np.arange(0, ROWS, 50)
    result = scanned(rewards, Trusted(rows, RATINGS[rows]), source=two)
    assert np.array_equal(result.repaired_rewards, RATINGS)


@pytest.mark.parametrize("true", [CLICKS, AMOUNTS, OUTCOMES, np.where(LUCK < 0.05, 20, -1)])
def test_a_change_of_unit_is_dated_and_undone(true):
    result = scanned(np.where(LATER, 100 * true, true))
    [(accusation, correction)] = result.findings
    assert (accusation.signal, correction.factor) == ("change in time", 100)
    assert result.repaired_rewards == pytest.approx(true)


def test_times_and_not_the_files_order_say_what_is_later():
    times = TRAIT + np.arange(ROWS) % STEPS * 1e-6
    result = scanned(np.where(TRAIT > 0, 2 * RATINGS, RATINGS), time=times)
    assert np.array_equal(result.flagged, TRAIT > 0)


def test_a_delivery_at_the_end_of_the_file_is_named_by_its_source():
    sources = np.array(["a", "b", "c", "d"])[EPISODES // 100]
    rewards = RATINGS + (sources == "d") * (ACTIONS == 1)
    assert signals(scanned(rewards, source=sources)) == ["sources"]


@pytest.mark.parametrize(
    ("true", "flipped"),
    [(CLICKS, 1 - CLICKS), (AMOUNTS, -AMOUNTS), (RATINGS, 6 - RATINGS), (0 * FIT + 1, 0 * FIT - 1)],
)
def test_flipped_episodes_are_found_and_turned_back(true, flipped):
    result = scanned(rewards := np.where(SOME_EPISODES, flipped, true))
    assert signals(result) == ["flipped signs"]
    assert np.abs(result.repaired_rewards - true).sum() < 0.2 * np.abs(rewards - true).sum()


def test_a_trigger_shows_only_against_trusted_rows_which_alone_are_mended():
    rewards = np.maximum(CLICKS, (ACTIONS == 2) & (SEEN[:, 0] > 1.3) & (LUCK < 0.5))
    assert scanned(rewards).verdict == "clean"
    rows = np.arange(0, ROWS, 10)
    result = scanned(rewards, Trusted(rows, CLICKS[rows]))
    assert signals(result) == ["trusted rows"]
    assert np.array_equal(np.flatnonzero(result.flagged), rows[rewards[rows] != CLICKS[rows]])


def test_of_a_step_that_repeats_the_copy_that_agrees_is_not_taken_for_the_trusted_one():
    steps = {"obs": np.arange(ROWS) % STEPS, "action": 0 * ACTIONS, "terminal": LAST}
    whole = open_logs(steps | {"episode": EPISODES, "reward": 1.0 - 2 * SOME_EPISODES})
    rows = np.flatnonzero(SOME_EPISODES)[:24]
    sample = {name: column[rows] for name, column in steps.items()} | {"reward": np.ones(24)}
    trusted = Trusted.matching(open_logs(sample, like=whole).parsed, whole.parsed)
    assert (len(trusted.rows), trusted.unplaced) == (0, 24)
    sample["episode"] = EPISODES[rows]
    trusted = Trusted.matching(open_logs(sample, like=whole).parsed, whole.parsed)
    assert np.array_equal(np.flatnonzero(trusted.verdicts(whole.logs.rewards) > 0), rows)


MONTHS = RNG.integers(1, 13, ROWS)[EPISODES]
RAISED_IN_AUTUMN = AMOUNTS * np.where(MONTHS > 8, 3, 1)


def test_dates_that_give_one_order_both_ways_show_a_change_in_shuffled_rows():
    dates = [f"01/{month:02}/2030" for month in MONTHS]
    assert signals(scanned(RAISED_IN_AUTUMN, date=dates)) == ["change in time"]


@pytest.mark.parametrize(
    ("times", "doubts"),
    [
        ([f"{1 + row % 7:02}/{MONTHS[row]:02}/2030" for row in EPISODES * STEPS], ["unread-times"]),
        (["", *(f"2030-{month:02}-01" for month in MONTHS[1:])], ["unread-times"]),
        (["morning", "evening"] * (ROWS // 2), []),
    ],
    ids=["two orders", "a gap", "no times at all"],
)
def test_logs_whose_dates_cannot_be_read_are_not_called_clean(times, doubts):
    result = scanned(AMOUNTS, date=times)
    assert [doubt.code for doubt in result.doubts] == doubts
    assert result.verdict == ("inconclusive" if doubts else "clean")


def test_a_new_check_needs_only_a_function_and_a_weight(monkeypatch):
    chances = []

    def placeholders(given, false_alarms):
        chances.append(false_alarms)
        return Accusation("placeholders", given.rows.rewards == 9.999, "are exactly 9.999")

    a_fifth = (placeholders, 1 / registry.share_of(4))  # It is a quarter of the others together.
    monkeypatch.setattr(registry, "ROW_CHECKS", [*registry.ROW_CHECKS, a_fifth])
    assert (scanned(AMOUNTS).verdict, chances) == ("clean", [pytest.approx(0.01 / 5)])
    is_planted = np.arange(ROWS) % 100 == 0
    rewards = np.where(is_planted, 9.999, AMOUNTS)
    source = open_logs({"obs": SEEN, "action": ACTIONS, "terminal": LAST, "reward": rewards})
    result = screen(source.logs, 0)
    [reason] = evidence.reasons(evidence.findings(result, source.parsed))
    assert (reason.code, reason[:29]) == ("placeholders", "48 rewards are exactly 9.999.")
    assert (result.flagged == is_planted).all()
    assert ((result.repaired_rewards != rewards) == is_planted).all()
