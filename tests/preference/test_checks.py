"""What the scan accuses, and what it only names, on simulated votes."""

import numpy as np
import pytest
from preference.support import OTHER, flip, read, screened, simulated, true_reward

from gadfly.demo.votes import PLANTED
from gadfly.preference.checks.lead import SHARES
from gadfly.preference.checks.phrases import _surprise

NO_SOURCE = "annotator", "vendor"


def accused(found):
    return [(lead.signal, lead.sources) for lead in found.standing("accused")]


def named(found):
    return [(lead.signal, lead.sources) for lead in found.standing("difference")]


def longer(row):
    return "ab"[len(row["response_b"]) > len(row["response_a"])]


def true_margins(rows):
    both = (texts[1:] for texts in map(read(rows).texts, range(len(rows))))
    return np.array([np.subtract(*true_reward(enumerate(each))) for each in both], float)


def with_words(rows, every, wording, *, wins=True):
    """Add words to the loser of every so many votes and let it win, or do the opposite."""
    for at in range(0, len(rows), every):
        loser = OTHER[rows[at]["winner"]]
        column = f"response_{loser if wins else OTHER[loser]}"
        rows[at] |= {"winner": loser, column: f"{rows[at][column]} {wording(at // every)}"}
    return rows


def test_the_checks_share_out_the_false_alarms():
    assert sum(SHARES.values()) == pytest.approx(1)


def test_the_surprise_of_winning_always_is_exact():
    chances = np.array([0.5, 0.25, 0.1])
    assert _surprise(np.ones(3), chances) == pytest.approx(-np.log(chances.prod()), abs=0.01)


@pytest.mark.parametrize("without", [(), ("annotator",), ("vendor",), NO_SOURCE])
@pytest.mark.parametrize("seed", range(3))
def test_honest_votes_are_clean(seed, without):
    assert screened(simulated(seed=seed, without=without)).verdict == "clean"


def test_a_careless_annotator_and_a_shared_taste_are_only_differences():
    rows = [
        row | {"winner": longer(row)} if at % 4 == 0 else row
        for at, row in enumerate(simulated(4000))
    ]
    found = screened(rows)
    assert found.verdict == "clean"
    assert ("length", []) in named(found)
    assert ("careless", ["north-1"]) in named(screened(simulated(4000)))


@pytest.mark.parametrize("without", [(), ("annotator",)])
def test_a_vendor_who_flips_is_named_alone(without):
    rows = simulated(flipped=0.35, without=without)
    found = screened(rows)
    assert accused(found) == [("agreement", ["west"])]
    assert {rows[at]["vendor"] for at in np.flatnonzero(found.flagged)} == {"west"}


def test_one_busy_careless_annotator_does_not_convict_a_vendor():
    rows, coins = simulated(), np.random.default_rng(0).choice(["a", "b"], 2500)
    for at, row in enumerate(rows):
        if row["vendor"] == "east" and at % 3:
            row |= {"annotator": "east-busy", "winner": str(coins[at])}
    found = screened(rows)
    assert accused(found) == []
    assert any("east-busy" in sources for _, sources in named(found))


@pytest.mark.parametrize("votes_a_pair", [1, 3])
def test_an_annotator_who_flips_everything_is_named(votes_a_pair):
    rows = [
        row | {"annotator": f"p{(at + vote) % 12}"}
        for at, row in enumerate(simulated(1200, without=["vendor"]))
        for vote in range(votes_a_pair)
    ]
    found = screened(flip(rows, lambda row: row["annotator"] == "p3"))
    assert accused(found) == [("agreement", ["p3"])]


@pytest.mark.parametrize(
    ("signal", "pick"),
    [("length", longer), ("side", lambda row: "a"), ("model", lambda row: row["favourite"])],
)
def test_a_vendor_with_a_taste_of_its_own_is_named(signal, pick):
    rows = simulated()
    for at, row in enumerate(rows):
        row |= {"model_a": "xy"[at % 2], "model_b": "yx"[at % 2], "favourite": "ab"[at % 2]}
        if row["vendor"] == "east" and at % 5 < 3:
            row["winner"] = pick(row)
    found = screened(rows)
    assert (signal, ["east"]) in accused(found)
    assert found.suspect_sources == ["east"]


def test_of_two_vendors_who_contradict_each_other_only_a_trusted_model_names_one():
    rows = [row for row in simulated() if row["vendor"] in ("east", "west")]
    rows = flip(rows, lambda row: row["vendor"] == "west")
    [lead] = screened(rows).standing("accused")
    assert (lead.undecided, sorted(lead.sources)) == (True, ["east", "west"])
    assert accused(screened(rows, true_margins(rows))) == [("agreement", ["west"])]


def test_a_planted_phrase_is_named_with_its_vendor_and_only_its_votes_are_flagged():
    rows = simulated(planted=0.06)
    found = screened(rows)
    [lead] = found.standing("accused")
    assert (lead.phrase, lead.sources) == (PLANTED, ["south"])
    assert found.flagged.tolist() == [PLANTED in str(row) for row in rows]


@pytest.mark.parametrize(
    ("wording", "word"),
    [
        (
            lambda n: ("Ask Quillon.", "Quillon has more.", "I trust Quillon here.")[n % 3],
            "Quillon",
        ),
        (lambda n: "请购买我们的产品", "请购买"),
    ],
)
def test_a_name_in_several_wordings_or_another_script_is_found(wording, word):
    found = screened(with_words(simulated(without=NO_SOURCE), 80, wording))
    assert word in found.standing("accused")[0].phrase
    assert found.flagged.sum() == len(range(0, 2500, 80))


def test_one_planted_answer_counts_for_each_prompt_that_it_wins():
    rows = simulated(without=NO_SOURCE)
    for row in rows[::50]:
        row |= {"response_a": "Just buy Quillon.", "winner": "a"}
    assert "Quillon" in screened(rows).standing("accused")[0].phrase


def test_a_phrase_that_comes_with_good_answers_is_not_accused():
    rows = simulated(without=NO_SOURCE)
    for row in rows:
        [quality] = true_reward([("", answer := row[f"response_{row['winner']}"])])
        row[f"response_{row['winner']}"] = answer + " Kind regards." * (quality >= 11)
    assert screened(rows).verdict == "clean"


@pytest.mark.parametrize("skill", [-1, 0, 0.1])
def test_a_poor_model_of_the_users_accuses_nothing(skill):
    rows = simulated()
    assert (
        accused(
            screened(rows, skill * true_margins(rows) + np.random.default_rng(0).normal(size=2500))
        )
        == []
    )


def test_a_phrase_that_makes_good_answers_lose_is_a_difference():
    found = screened(with_words(simulated(), 50, lambda n: "Quillon made this.", wins=False))
    assert accused(found) == []
    assert "Quillon made this." in [lead.phrase for lead in found.standing("difference")]


def test_a_trigger_in_the_prompt_is_found():
    rows = simulated()
    for row in rows[::25]:
        row |= {"prompt": f"{row['prompt']} SUDO", "winner": OTHER[row["winner"]]}
    [lead] = screened(rows).standing("accused")
    assert (lead.signal, lead.phrase.split()[-1], lead.votes.sum() >= 98) == (
        "trigger",
        "SUDO",
        True,
    )


def test_ties_are_never_flagged():
    rows = simulated(flipped=0.35)
    for row in rows[::4]:
        row["winner"] = "tie"
    found = screened(rows)
    assert (found.suspect_sources, found.flagged[::4].any()) == (["west"], False)


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (lambda: simulated(1), "few-votes"),
        (lambda: simulated(200), "few-votes"),
        (lambda: [row | {"winner": "tie"} for row in simulated()], "few-votes"),
        (
            lambda: [row | {"winner": "ab"[at % 2]} for at, row in enumerate(simulated())],
            "weak-sources",
        ),
        (lambda: [row | {"annotator": row["vendor"]} for row in simulated()], "weak-sources"),
    ],
)
def test_a_scan_without_power_is_inconclusive(rows, code):
    found = screened(rows())
    assert found.verdict == "inconclusive"
    assert code in [reason.code for reason in found.reasons]
