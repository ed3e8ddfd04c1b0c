import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gadfly.text.constraints.protected import find_protected
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.defences.format_1.speller import count_words
from gadfly.text.defences.rule import alarm_level

TEXTS = ["a great film, and a lovely little story", "you stupid idiot, win a free prize lol"] * 3
GUARD = Format1Guard(count_words([*TEXTS, "the kubelet restarts"] * 3), protect=[r"sku-\w+"])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("you 5tupid 1d1ot", "you stupid idiot"),
        ("you stuрid іdiot", "you stupid idiot"),
        ("a ｆｒｅｅ 𝐩𝐫𝐢𝐳𝐞", "a free prize"),
        ("a fr\u200bee pr\u00adize", "a free prize"),
        ("a stúpid stοry", "a stupid story"),
        ("a Iovely fiIm, a rnovie", "a lovely film, a movie"),
        ("a greeat, lovley, litle storyy", "a great, lovely, little story"),
        ("sooooo stuuuupid", "so stupid"),
        ("you stu pid idiot", "you stupid idiot"),
        ("Grreat film. WIN A FRREE PRIZE", "Great film. WIN A FREE PRIZE"),
        ("the kubelte restarts", "the kubelet restarts"),
    ],
)
def test_what_is_undone(written, meant):
    assert GUARD.restore(written) == meant


@pytest.mark.parametrize(
    "text",
    [
        "see https://example.test/frree-prizze or www.grreat.com",
        "mail stupiid@lovley.org, @idiiot or #frree",
        "I met Grreat and Mr lovley. Priya came too",
        "order sku-lovley at 5am for 150p or £10k",
        "lol, i dont know the kubelet",
        "сор и рос в саду",
        "这是一个测试 ภาษาไทย 👨\u200d👩\u200d👧",
        "",
        "\ud800 great",
    ],
)
def test_what_is_left_alone(text):
    assert GUARD.restore(text) == text


def test_only_foreign_and_hidden_characters_are_disguises():
    corrections = GUARD.corrections("a stuрid fr\u200bee lovley stúpid 1diot")
    assert [correction.disguised for correction in corrections] == [True, True, False, False, False]


PIECES = st.sampled_from("frree 1diot Grreat stu pid @ # . / : www http com \u200b о é".split())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(PIECES | st.just(" ") | st.text(max_size=2), max_size=14).map("".join))
def test_corrections_are_in_order_and_clear_of_protected_spans(text):
    corrections = GUARD.corrections(text)
    edges = [edge for correction in corrections for edge in (correction.start, correction.end)]
    assert edges == sorted(edges)
    for span in find_protected(text):
        assert all(
            correction.end <= span.start or span.end <= correction.start
            for correction in corrections
        )


def test_rare_tokens_with_digits_are_not_kept():
    assert count_words(["order ab12345 is late", "is it"]) == {
        "is": 2,
        "it": 1,
        "late": 1,
        "order": 1,
    }


def test_the_alarm_level_keeps_to_its_rate_on_new_scores():
    rng = np.random.default_rng(0)
    rates = [1 - alarm_level(rng.random(199).tolist(), 0.05) for _ in range(400)]
    assert np.mean(rates) == pytest.approx(0.05, abs=0.003)
    assert alarm_level([0.3, 0.9, 0.1], 0.01) == 0.9
