from types import SimpleNamespace

import pytest

from gadfly.errors import InputError
from gadfly.text.constraints import protected
from gadfly.text.constraints.document import Document
from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.constraints.protected import compile_patterns, spacy_names
from gadfly.text.language import grammar


def editable(text, limits="default", **rules):
    return list(Document(text, Constraints(PROFILES[limits], **rules)).editable.values())


def test_protection_goes_by_position_not_by_word():
    text = "free gift at https://example.test/free from @free ORD-123"
    patterns = compile_patterns([r"ORD-\d+"])
    assert editable(text, own_patterns=patterns) == ["free", "gift", "at", "from"]


@pytest.mark.parametrize(
    "span",
    [
        "http://t.co/aBcD",
        "www.example.org/offer?x=great",
        "example.xyz",
        "hxxp://example[.]com/free",
        "http : / / www . example . com / free",
        "sales@example.com",
        "sales (at) example dot com",
        "192.0.2.1:8080",
        "2001:db8::ff00:42",
        "@someone_else",
        "@user-name.bsky.social",
        "u/bad_guy",
        "mailto:help@example.com?subject=free",
        "tg://resolve?domain=freemoney",
        "1-800-FLOWERS",
        "#great",
        "+44 (0)20 7946 0958",
        "87121",
        "Priya Raman",
        "london",
        "<a href=great>",
    ],
)
def test_spans_are_protected(span):
    assert editable(f"please try {span} today") == ["please", "try", "today"]


def test_what_only_resembles_a_span_stays_editable():
    assert editable("his/her/its turn, hotel:clean") == [
        "his",
        "her",
        "its",
        "turn",
        "hotel",
        "clean",
    ]


def test_a_link_between_chinese_characters_is_protected():
    assert "example" not in " ".join(editable("请访问http://example.com/free了解"))


def test_sentence_openers_and_shouting_are_not_names():
    assert editable("Terrible food. WORST day") == ["Terrible", "food", "WORST", "day"]


def test_a_name_may_open_a_sentence():
    assert editable("London was cold. John left") == ["was", "cold", "left"]


def test_open_limits_keep_only_the_users_own_patterns():
    patterns = compile_patterns(["keep"])
    assert editable("keep example.com", "open", own_patterns=patterns) == ["example", "com"]


def test_a_bad_pattern_is_named():
    with pytest.raises(InputError, match="--protect"):
        compile_patterns(["("])


def test_spacy_finds_names_that_the_rule_takes_for_words():
    pytest.importorskip("en_core_web_sm", reason="needs the spacy extra and its English model")
    text = "Apple is looking at buying a startup for a billion dollars."
    assert "Apple" in editable(text)
    assert editable(text, more_names=spacy_names()) == editable(text)[1:]


@pytest.mark.parametrize(
    "number", ["2.5kg", "v1.2", "$5m", "1,000th", "12:30pm", "5'10", ".5", "1 000"]
)
def test_no_part_of_a_number_is_edited(number):
    assert editable(f"it weighs {number} today, or 2") == ["it", "weighs", "today", "or", "2"]


def test_a_pattern_that_backtracks_for_ever_is_refused(monkeypatch):
    monkeypatch.setattr(protected, "_PATTERN_SECONDS", 0.05)
    with pytest.raises(InputError, match="passed its limit"):
        protected.require_quick(compile_patterns([r"(a|aa|a\w)+:x"]), ["a" * 200 + ":y x"])


def test_the_grammar_check_never_sees_a_long_run_without_spaces(monkeypatch):
    seen, linter = [], grammar._linter()
    spy = SimpleNamespace(lint=lambda text, **more: seen.append(text) or linter.lint(text, **more))
    monkeypatch.setattr(grammar, "_linter", lambda: spy)
    assert grammar.count_errors(f"This is an film {'-' * 200_000} of ours") == 1
    assert len(seen[0]) < 300
