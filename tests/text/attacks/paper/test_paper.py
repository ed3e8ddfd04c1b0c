"""Equation 1, Algorithm 1 and the episode, on a model whose probabilities are set by hand."""

from dataclasses import replace

import numpy as np
import pytest
import toy

from gadfly.text.attacks.base import TrainingData
from gadfly.text.attacks.paper.agent import PaperLearner
from gadfly.text.attacks.paper.environment import Action, Episode, WordState, success_reward
from gadfly.text.attacks.paper.word_selector import measure_importance, word_map
from gadfly.text.data.corpus import Row
from gadfly.text.language.encoder import default_encoder
from gadfly.text.targets.oracle import Meter
from gadfly.text.transformations.edit import Kind

# Each word multiplies the odds of "pos".
ODDS = {"superb": 9, "lovely": 4, "slow": 1 / 3}
TEXTS = [
    "superb slow evening with music in the garden",  # odds 3: 0.75
    "superb lovely evening with music in the garden",  # odds 36: 36/37
    "lovely evening with music at example.com/superb",  # odds 36 too, but that word is in a link
]
ACTIONS = [
    Action("superb", "repetition", Kind.TYPO, "superbb"),
    Action("superb", "homoglyph", Kind.TYPO, "5uperb"),
    Action("slow", "repetition", Kind.TYPO, "sloww"),
    Action("lovely", "repetition", Kind.TYPO, "lovelyy"),
]


@pytest.fixture
def context():
    return toy.context(toy.Model({word: np.log(odds) for word, odds in ODDS.items()}), "paper")


@pytest.fixture
def cases(context):
    return [toy.case(text, where=context) for text in TEXTS]


def start(cases, context, phi=0.9):
    return Episode(cases, word_map(cases), ACTIONS, context, phi)


def test_equation_one(context, cases):
    measured = measure_importance(["superb", "slow", "music"], word_map(cases), cases, context)
    assert measured == pytest.approx(
        {
            "superb": ((0.75 - 0.25) / 0.75 + (36 / 37 - 0.8) / (36 / 37)) / 2,
            "slow": (0.9 - 0.75) / 0.75,  # It raises the score: the equation takes the size.
            "music": 0,
        }
    )


def test_the_reward_for_a_success():
    assert success_reward(0.5, 0.9, 0.1, 0.05, 0.2) == pytest.approx(4)


def test_one_action_edits_every_text_and_earns_their_mean(context, cases):
    episode = start(cases, context)
    old, new = default_encoder().embed([TEXTS[0], TEXTS[0].replace("superb", "superbb")])
    # One of eight words is edited, and misspelt.
    for_flip = ((0.75 - 0.25) / 0.75 + old @ new) / (1 / 8 + 0 + 1 / 8)
    for_drop = (36 / 37 - 0.8) / (36 / 37)
    assert episode.step(0) == pytest.approx((for_flip + for_drop) / 2, abs=1e-4)
    assert [(text.flipped, len(text.edits)) for text in episode.texts] == [(1, 1), (0, 1), (0, 0)]
    assert episode.words.mask.tolist() == [False, False, True, True]
    assert episode.step(2) == 0  # Its only text has flipped.


def test_an_edit_that_raises_the_score_is_punished_and_undone(context, cases):
    episode = start(cases, context)
    assert episode.step(2) == pytest.approx((0.75 - 0.9) / 0.75)
    assert (episode.texts[0].edits, episode.texts[0].score) == ((), pytest.approx(0.75))


def test_a_candidate_outside_the_limits_earns_nothing_and_costs_no_query(context):
    cases = [toy.case("superb", where=context)]  # One typo puts its spelling errors at 100%.
    sent = context.oracle.sent
    assert (start(cases, context).step(0), context.oracle.sent) == (0, sent)


def test_an_episode_ends_at_phi_or_when_the_words_run_out(context, cases):
    easy, hard = start(cases, context, phi=1 / 3), start(cases, context)
    easy.step(0)
    assert easy.is_over
    assert [(hard.step(action), hard.is_over)[1] for action in (0, 2, 3)] == [False, False, True]


def test_the_state_shows_which_replacement_stands():
    first, second = WordState(ACTIONS), WordState(ACTIONS)
    first.take(0)
    second.take(1)
    assert (first.observation != second.observation).tolist() == [True, False, False]


def test_the_agent_learns_the_one_replacement_that_flips():
    offered = toy.context(limits="paper").constraints.replacements("superb", toy.TRANSFORMATIONS)
    fatal = [new for new, operation in offered if operation.name == "repetition"][-1]
    context = toy.context(toy.Model({"superb": 2, "garden": 1, fatal: -3}), "paper")
    meter = Meter(context.oracle)
    rows = [Row(number, text, "pos") for number, text in enumerate(TEXTS[:2])]
    learner = PaperLearner(toy.TRANSFORMATIONS, episodes=400, most_words=100, phi=1)
    rng = np.random.default_rng(0)
    policy = learner.learn(TrainingData(rows, replace(context, oracle=meter), meter, rng))

    assert set(policy.description["importance"]) == {"superb", "garden"} and len(offered) > 20
    assert fatal in [action.replacement for action in learner.adopt(policy).plan]
