"""Choosing defences, on evidence that is made up to have a known answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from gadfly import HardenSettings
from gadfly.models.answers.decision import Decision
from gadfly.text.defences.evasions import GARBLED
from gadfly.text.defences.evidence import Evidence
from gadfly.text.defences.guard import ODDITIES
from gadfly.text.defences.rule import alarm_level
from gadfly.text.defences.selection import CLEAN, HeldOutSample, Selector

DECISION = Decision(("ham", "spam"))
HONEST, HARMFUL = 2000, 200
IS_HONEST, IS_EVASION = np.repeat([[1, 0, 0], [0, 0, 1]], [HONEST, HARMFUL, HARMFUL], axis=1) == 1


def evidence(written, restored):
    """From the log-odds of spam."""
    before, after = (np.column_stack([expit(-odds), expit(odds)]) for odds in (written, restored))
    count = len(written)
    blank = np.zeros(count), np.zeros((count, len(ODDITIES)))
    return Evidence(before, after, *blank)


def sample(gain=6.0, loss=0.0, seed=0):
    """Evasions look honest as written. Restoring adds `gain` to them, and takes `loss` off spam."""
    is_spam = ~IS_HONEST & ~IS_EVASION
    written = np.random.default_rng(seed).normal(np.where(is_spam, 3, -3), 1.5)
    restored = written + gain * IS_EVASION - loss * is_spam
    sources = np.arange(len(written)) - HARMFUL * IS_EVASION
    kinds = np.where(IS_EVASION, GARBLED, CLEAN)
    return HeldOutSample(kinds, sources, (~IS_HONEST).astype(int), evidence(written, restored))


def choose(own, **settings):
    rule, candidates = Selector(own, DECISION, HardenSettings(**settings)).choose(["guard"])
    return rule, [each.outcome for each in candidates]


@pytest.mark.parametrize(
    ("gain", "loss", "outcome"), [(6, 0, "kept"), (0, 0, "no-clear-gain"), (6, 2, "too-costly")]
)
def test_a_defence_is_kept_only_if_it_helps_at_a_small_cost(gain, loss, outcome):
    rule, outcomes = choose(sample(gain, loss))
    assert outcomes == ["plain", outcome]
    assert rule.defences == (("guard",) if outcome == "kept" else ())


@given(st.lists(st.floats(0, 1), min_size=1), st.floats(0.001, 0.5))
def test_the_alarm_flags_no_more_than_its_share(honest, share):
    assert sum(each > alarm_level(honest, share) for each in honest) <= share * len(honest)
