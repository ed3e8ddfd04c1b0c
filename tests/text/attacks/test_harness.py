import numpy as np
import pytest
import toy

from gadfly.text.attacks.harness import run_searches
from gadfly.text.transformations.edit import Kind

TEXT = "superb story about a slow journey to the village, see example.com/lovely for the music"
ARENA_WEIGHTS = {"superb": 1, "lovely": 1, "slow": -1.5}


def play(turns, budget=100, ask_again=None):
    """`turns` holds, for each turn, candidates as (word, replacement, kind)."""
    context = toy.context(toy.Model(ARENA_WEIGHTS))
    case = toy.case(TEXT, where=context)
    words = [word.text for word in case.document.words]

    def search():
        for turn in turns:
            yield [
                (case.document.edit(words.index(old), new, "", kind),) for old, new, kind in turn
            ]

    [outcome] = run_searches([(case, search())], context, budget, ask_again)
    return outcome.status, outcome.queries


MISS = ("story", "storyy", Kind.TYPO)
OTHER_MISS = ("music", "musicc", Kind.TYPO)
HIT = ("superb", "superbb", Kind.TYPO)


def test_a_search_ends_at_its_first_success():
    assert play([[MISS], [HIT], [OTHER_MISS]]) == ("success", 2)


@pytest.mark.parametrize(
    "cheat",
    [("lovely", "lovelyy", Kind.TYPO), ("superb", "", Kind.PROBE), ("superb", "poor", Kind.SWAP)],
)
def test_a_flip_that_breaks_a_limit_is_no_success(cheat):
    assert play([[cheat]]) == ("failed", 1)


def test_a_repeated_candidate_counts_once():
    assert play([[MISS, MISS], [MISS]], budget=1) == ("failed", 1)


@pytest.mark.parametrize(
    ("budget", "expected"),
    [(0, ("out_of_budget", 0)), (2, ("out_of_budget", 2)), (3, ("success", 3))],
)
def test_the_budget_cuts_a_batch(budget, expected):
    assert play([[MISS, OTHER_MISS, HIT]], budget) == expected


def test_a_flip_must_hold_when_asked_again():
    assert (
        play([[HIT]], ask_again=lambda texts: np.tile([0.1, 0.9], (len(texts), 1)))[0] == "failed"
    )


def test_a_search_that_only_repeats_itself_ends():
    assert play(iter(lambda: [MISS], None)) == ("failed", 1)


def test_toward_needs_that_class_to_win():
    def model(texts):
        return [
            {"a": [0.6, 0.3, 0.1], "b": [0.3, 0.6, 0.1], "c": [0.3, 0.1, 0.6]}[t] for t in texts
        ]

    context = toy.context(model, labels=tuple("abc"), toward="c")
    case = toy.case("a", "a", context)
    margins = list(map(case.margin, context.ask([(case, text) for text in "abc"])))
    assert margins == pytest.approx(np.log([6, 6, 0.5]))
