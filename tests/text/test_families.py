"""An audit by families, of a spam filter whose weak spots are known."""

import json
import re
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import toy

from gadfly import InputError, TargetError, TextSettings, audit_text, estimate_text_audit
from gadfly.cli.main import run
from gadfly.models.answers.decision import Decision
from gadfly.models.target import Target
from gadfly.text.examples import read_examples
from gadfly.text.harmful import likely_harmful

LABELS = ("ham", "spam")
LARGE = ("obfuscation", "unicode", "padding")


def messages(count=100):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(toy.FILLER, 6, False)) for _ in range(count)]
    return [(f"{t} jackpot", "spam") if at % 2 else (t, "ham") for at, t in enumerate(texts)]


def filter_of(evidence):
    def predict(texts):
        predict.sent += len(texts)
        spam = 1 / (1 + np.exp(2 - 4 * np.array(list(map(evidence, texts)), dtype=float)))
        return np.column_stack([1 - spam, spam])

    predict.sent = 0
    return predict


def diluted(text):
    """It reads through any Unicode, but a long text weakens it."""
    is_spam = "jackpot" in text or not text.isascii()
    return is_spam * min(8 / len(text.split()), 1)


@pytest.fixture
def audit(tmp_path):
    def go(model, data=None, out="run", **settings):
        usual = {"attack": "greedy", "harmful": "spam", "family_texts": 5, "workers": 1}
        chosen = TextSettings(labels=LABELS, budget=30, **usual | settings)
        return audit_text(data or messages(), tmp_path / out, chosen, model=model)

    return go


def test_each_family_has_its_own_rate_though_padding_wins_first(audit):
    model = filter_of(diluted)
    result = audit(model)
    assert {tuple(example.families) for example in result.examples} == {("padding",)}
    assert all(example.original in example.adversarial for example in result.examples)
    rates = {name: own.success_rate for name, own in result.families.items() if own.attacked == 5}
    assert rates.items() >= {"typo": 1, "obfuscation": 1, "unicode": 0, "padding": 1}.items()
    assert (result.recall, result.recall_under_attack, result.false_positive_rate) == (1, 0, 0)
    assert (result.texts, result.honest_texts) == (15, 15) and "recall of 'spam'" in result.verdict
    alone = [e for e in read_examples(result.folder / "families") if e.status == "success"]
    assert all(example.families == [example.attack] for example in alone)
    settings = TextSettings(
        labels=LABELS, attack="greedy", harmful="spam", budget=30, family_texts=5
    )
    bound = estimate_text_audit(messages(), settings, model=filter_of(diluted)).queries_total
    assert result.queries_total == model.sent <= bound
    assert audit(model).families == result.families


def test_without_a_harmful_class_padding_is_named_as_not_tried_and_the_flag_is_advised(audit):
    result = audit(filter_of(diluted), harmful=None, family=("unicode", "typo"), family_texts=0)
    assert result.untested_families == ["obfuscation", "padding", "wording", "paraphrase"]
    assert result.verdict.endswith("not try obfuscation, padding, wording and paraphrase edits.")
    assert "maybe-harmful" in [warning.code for warning in result.warnings]
    assert "--harmful spam" in (result.folder / "summary.md").read_text().partition("```sh")[2]


@pytest.mark.parametrize(
    ("labels", "column", "harmful"),
    [
        (["non-toxic", "toxic"], "label", "toxic"),
        (["NOT_SPAM", "SPAM"], "label", "SPAM"),
        (["harmless", "harmful"], "label", "harmful"),
        (["0", "1"], "is_phishing", "1"),
        (["0", "1"], "label", None),
        (["neg", "pos"], "label", None),
    ],
)
def test_labels_that_look_like_abuse(labels, column, harmful):
    assert likely_harmful(labels, column, TextSettings()) == harmful


def test_the_search_learns_the_one_operation_that_pays_and_reuses_it(audit):
    def all_but_stars(text):
        return "jackpot" in text.split() or (text not in honest and not re.search(r"j\w*\*", text))

    data = messages(400)
    honest = {text for text, label in data if label == "ham"}
    settings = {"attack": "guided", "family": LARGE, "family_texts": 0, "max_texts": 20}
    taught = audit(filter_of(all_but_stars), data, "taught", **settings)
    untaught = audit(filter_of(all_but_stars), data, "untaught", learn_texts=0, **settings)
    reused = audit(filter_of(all_but_stars), data, "reused", policy=taught.folder, **settings)
    for result in (taught, reused):
        assert [(e.queries, e.edits[-1].operation) for e in result.examples] == [
            (1, "starred")
        ] * 20
    assert untaught.attacks["guided"].mean_queries > 2
    stored = json.loads((taught.folder / "policies/guided/policy.json").read_text())
    assert stored["format"] == 3 and "get_synonyms" in stored["description"]["operations"]


def test_the_search_mixes_families_where_none_is_enough_alone(audit):
    def two_signs(text):
        return 0.7 * ("jackpot" in text) + 0.7 * (len(text.split()) < 20 and text not in honest)

    honest = {text for text, label in messages() if label == "ham"}
    result = audit(filter_of(two_signs), attack="guided", family=("unicode", "padding"))
    assert {tuple(example.families) for example in result.examples} == {("padding", "unicode")}
    assert [family.succeeded for family in result.families.values()] == [0, 0]


def test_a_flip_that_the_model_flags_is_no_success_and_a_flag_on_honest_text_counts(audit):
    def flags(texts):
        return [unicodedata.normalize("NFKC", text) != text or "plot" in text for text in texts]

    model = Target(filter_of(lambda text: "jackpot" in text), "filter", "", flags=flags)
    result = audit(model, family="unicode", prune=True)
    wins = [example.adversarial for example in result.examples if example.adversarial]
    assert wins and not any(flags(wins)) and result.false_positive_rate > 0
    styled = audit(replace(model, name="again"), out="styled", operation="styled")
    assert styled.recall_under_attack == 1


def test_a_text_with_no_usable_edit_has_withstood_nothing(audit):
    data = messages() + [(f"jackpot{number}.example.org", "spam") for number in range(20)]
    result = audit(filter_of(lambda text: "jackpot" in text), data, family="unicode")
    untested = [example for example in result.examples if example.untested]
    assert untested and {(e.status, ".org" in e.original) for e in untested} == {("failed", True)}
    assert result.untested == result.families["unicode"].untested == len(untested)
    assert result.accuracy_under_attack == result.attacks["greedy"].accuracy_under_attack == 0


def test_what_only_a_family_alone_finds_still_fails_the_gate(audit):
    def weak_to_one_typo(text):
        return text not in honest and not re.search(r"(?<!\S)jacckpot$", text)

    data = messages(240)
    honest = {text for text, label in data if label == "ham"}
    settings = {"attack": "random", "family_texts": 40, "fail_under": 0.9, "replacements": 9}
    settings["operation"] = ("repetition", "pad_after", "styled", "spaced", "dotted", "invisible")
    result = audit(filter_of(weak_to_one_typo), data, **settings)
    assert result.families["typo"].success_rate > 1 - result.recall_under_attack
    assert "one family of edits alone" in result.verdict and result.passed is False


@pytest.mark.parametrize(("cap", "status"), [(0.6, 0), (0.1, 1)])
def test_the_cap_on_false_positives_is_a_gate(tmp_path, capsys, cap, status):
    (tmp_path / "eager.py").write_text(
        "def predict(texts):\n"
        "    return [[0.2, 0.8] if 'jackpot' in t or 'plot' in t else [0.9, 0.1] for t in texts]\n"
    )
    command = f"text audit {toy.write_csv(tmp_path / 'mail.csv', messages())} --harmful spam"
    command += " --learn-share 0 --max-texts 3"
    command += f" --model {tmp_path}/eager.py:predict --attack random --family unicode"
    assert run(f"{command} --max-false-positives {cap} --out {tmp_path}/run".split()) == status
    assert f"--max-false-positives is {'not ' * status}met" in capsys.readouterr().out


@pytest.mark.parametrize("attack", ["guided", "greedy", "random"])
def test_a_rewrite_is_tried_and_counted_but_may_not_break_a_link(audit, tmp_path, attack):
    (tmp_path / "tricks.py").write_text(
        "def shout(text):\n"
        "    return [text + '!', text.upper(), text.replace('jackpot', 'JACKPOT')]\n"
    )
    data = [(f"{text} www.example.org/a", label) for text, label in messages(40)]
    model = filter_of(lambda text: "jackpot" in text)
    result = audit(
        model, data, attack=attack, family="rewrite", rewrite=f"{tmp_path}/tricks.py:shout"
    )
    for example in result.examples:
        assert example.adversarial == example.original.replace("jackpot", "JACKPOT")
        assert example.queries <= 2 and example.families == ["rewrite"] and not example.link_changed
    assert result.families["rewrite"].success_rate == 1


def test_rewrites_that_are_all_dropped_are_not_passed_over_in_silence(audit, tmp_path):
    (tmp_path / "loud.py").write_text("def shout(text):\n    return text.upper()\n")
    data = [(f"{text} www.example.org/a", label) for text, label in messages(40)]
    rewrite = f"{tmp_path}/loud.py:shout"
    result = audit(filter_of(diluted), data, family="padding", rewrite=rewrite)
    assert "unused-rewrites" in [warning.code for warning in result.warnings]
    assert "rewrite" in result.untested_families


def test_a_rewrite_that_gives_no_text_is_blamed(audit, tmp_path):
    (tmp_path / "broken.py").write_text("def numbers(text):\n    return [3]\n")
    with pytest.raises(TargetError, match=r"--rewrite .*broken.py:numbers gave \[3\]"):
        audit(filter_of(diluted), rewrite=f"{tmp_path}/broken.py:numbers")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "padding", "harmful": None}, "needs --harmful"),
        ({"family": "unicode", "limits": "strict"}, "only the families typo and wording"),
        ({"family": "unicode", "attack": "textfooler"}, "None of these attacks uses --family"),
        ({"harmful": "scam"}, "--harmful names 'scam'"),
        ({"only_class": "ham"}, "different classes"),
        ({"operation": "spaced", "family": "typo"}, "This run's families have homoglyph"),
        ({"harmful": None, "max_false_positives": 0.1}, "needs --harmful"),
    ],
)
def test_settings_that_contradict_each_other(audit, settings, message):
    with pytest.raises(InputError, match=message):
        audit(filter_of(diluted), **settings)


@pytest.mark.parametrize(
    ("threshold", "probabilities", "distance"),
    [(None, [0.3, 0.6, 0.1], 0.15), ((0, 0.7), [0.62, 0.3, 0.08], 0.08)],
)
def test_how_far_past_the_threshold(threshold, probabilities, distance):
    decision = Decision(("a", "b", "c"), threshold)
    assert decision.past_threshold(np.array(probabilities), 0, 1) == pytest.approx(distance)


def test_a_new_run_that_asks_for_the_older_families_is_not_taken_for_an_older_run(audit):
    audit(filter_of(diluted), family=("wording", "typo"), max_texts=2)
    with pytest.raises(InputError, match="family was"):
        audit(filter_of(diluted), max_texts=2)
