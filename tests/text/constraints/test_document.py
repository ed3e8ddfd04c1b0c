import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import TRANSFORMATIONS

from gadfly.text.constraints.document import Document
from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.constraints.meaning import neutral_words
from gadfly.text.language.encoder import default_encoder
from gadfly.text.transformations.edit import Kind, apply_edits

TEXT = (
    "We thought the movie was not terrible, and the friendly staff at the old theatre "
    "near the river made the whole evening a pleasure for all children who came."
)


def document(limits="default", text=TEXT):
    return Document(
        text, Constraints(PROFILES[limits], neutral_words=frozenset(["really", "never"]))
    )


def edits(of, kind, **replacements):
    words = [word.text for word in of.words]
    return tuple(of.edit(words.index(old), new, "", kind) for old, new in replacements.items())


@pytest.mark.parametrize(
    ("kind", "old", "new", "admitted_by"),
    [
        (Kind.SWAP, "movie", "film", "default strict paper open"),
        (Kind.INSERTION, "thought", "really thought", "default strict paper open"),
        (Kind.TYPO, "terrible", "terrrible", "default paper open"),
        (Kind.TYPO, "not", "n0t", "paper open"),  # a negation
        (Kind.INSERTION, "thought", "never thought", "paper open"),
        (Kind.SWAP, "friendly", "unfriendly", "paper open"),  # an antonym
        (Kind.TYPO, "staff", "stuff", "paper open"),  # another word
        (Kind.TYPO, "old", "od", "paper open"),  # unreadable
        (Kind.INSERTION, "staff", "rude staff", "paper open"),  # it carries a label
        (Kind.PROBE, "movie", "", ""),
    ],
)
def test_each_profile_admits_what_it_should(kind, old, new, admitted_by):
    documents = {name: document(name) for name in PROFILES}
    admitting = [name for name, of in documents.items() if of.admits(edits(of, kind, **{old: new}))]
    assert admitting == admitted_by.split()


@pytest.mark.parametrize(("text", "offered"), [("win $5 today", True), ("win $5 million", False)])
def test_an_amount_is_spelt_out_only_where_it_ends(text, offered):
    replacements = [edit.replacement for edit in document(text=text).edits_of(1, TRANSFORMATIONS)]
    assert ("5 dollars" in replacements) == offered


def test_a_fifth_of_the_words_may_change_and_always_two():
    assert (len(document().words), document().most_edits) == (29, 5)
    assert document(text="good film").most_edits == 2
    of = document()
    six = edits(of, Kind.TYPO, **{w: w + w[-1] for w in "and the was who all near".split()})
    assert of.similarity(six) > 0.8
    assert of.fits(six[:5]) and not of.fits(six)


def test_a_typo_may_not_read_as_a_negation():
    of = document(text="we would go again")
    assert of.allows(*edits(of, Kind.TYPO, would="wouldr"))
    assert not of.allows(*edits(of, Kind.TYPO, would="wouldt"))


def test_a_word_takes_one_edit():
    of = document("open")
    assert not of.fits(edits(of, Kind.TYPO, movie="m0vie") + edits(of, Kind.TYPO, movie="mov1e"))


def test_similarity_is_limited():
    of = document(text="wonderful holiday")
    both = edits(of, Kind.TYPO, wonderful="w0nderful", holiday="h0liday")
    assert all(map(of.allows, both)) and not of.fits(both)


def test_error_rates_are_for_each_word():
    of = document("paper", "She ate an apple and they were hapy")
    typos = edits(of, Kind.TYPO, ate="atte", apple="aple", they="thhey", were="werre")
    assert [of.spelling_rate(typos[:count]) for count in (0, 3, 4)] == [1 / 8, 4 / 8, 5 / 8]
    wrong = edits(of, Kind.SWAP, apple="pear")
    assert (of.grammar_rate(()), of.grammar_rate(wrong)) == (0, 1 / 8)
    assert of.is_grammatical(wrong) and not document("strict", of.text).is_grammatical(wrong)


@given(
    st.lists(st.sampled_from([*TEXT.split(), " ", "\n", "😀", "well-kept", "(fine)"])), st.data()
)
def test_the_running_similarity_equals_a_fresh_encoding(pieces, data):
    of = document("open", " ".join(["film", *pieces]))
    offered = of.edits_by_word(TRANSFORMATIONS)
    positions = data.draw(st.sets(st.sampled_from(list(offered))))
    candidate = tuple(data.draw(st.sampled_from(offered[at])) for at in sorted(positions))
    old, new = default_encoder().embed([of.text, apply_edits(of.text, candidate)])
    assert of.similarity(candidate) == pytest.approx(old @ new, abs=1e-5)


def test_a_word_that_leans_to_one_class_is_not_neutral():
    neutral = neutral_words(["table truly"] * 30 + ["table awful"] * 30, ["a"] * 30 + ["b"] * 30)
    assert "table" in neutral and not {"truly", "awful"} & neutral
