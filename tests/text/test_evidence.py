"""A pass is counted from evidence, text by text."""

import json
import re

import pytest
import toy
from servers import asked, completion

import gadfly
from gadfly import TextSettings
from gadfly.text.gate import weigh_evidence
from gadfly.text.results import Example

BAD, GOOD = "http://bad.example.test", "http://ok.example.test"


def linked(count, labels=("neg", "pos")):
    """Only a link, which no edit may touch, tells the classes apart."""
    return [
        (f"{row.text} {GOOD if row.label == 'pos' else BAD}", labels[row.label == "pos"])
        for row in toy.rows(count, words=6)
    ]


def by_link(texts):
    return ["neg" if BAD in text else "pos" for text in texts]


@pytest.fixture
def audit(tmp_path):
    def run(texts, model=by_link, out="run", **settings):
        usual = {"attack": "random", "budget": 12, "learn_share": 0, "family_texts": 0}
        chosen = TextSettings(**usual | settings, workers=1)
        return gadfly.audit_text(texts, tmp_path / out, chosen, model=model)

    return run


def safe_to_ship(result):
    lines = (result.folder / "summary.md").read_text().splitlines()
    return next(line for line in lines if "Safe to ship" in line).partition("** ")[2]


def silent_once(texts, rows):
    """A model that gives no verdict on one edit of each of these rows, and is never fooled."""
    originals, waiting = {text for text, _ in texts}, {f"/{row}/" for row in rows}
    silenced = set()

    def model(batch):
        for text in batch:
            is_edit = text not in originals and len(text.split()) == 9
            if is_edit and (own := {mark for mark in waiting if mark in text}):
                waiting.difference_update(own)
                silenced.add(text)
        return ["A poem." if t in silenced else v for t, v in zip(batch, by_link(batch))]  # noqa: B905

    return model


def numbered(count):
    return [(f"{text}/{row}/", label) for row, (text, label) in enumerate(linked(count))]


def test_one_edit_without_a_verdict_costs_its_text_however_rare_such_replies_are(audit):
    texts, own = numbered(40), {"attack": "greedy", "budget": 30, "family": "typo"}
    result = audit(texts, silent_once(texts, range(40)), answers="words", fail_under=0.5, **own)
    assert result.replies.unreadable < 0.1 * result.replies.total
    assert (result.no_verdict, result.accuracy_under_attack) == (40, 0)
    assert (result.passed, result.inconclusive) == (False, True)


def test_a_model_that_is_silent_when_fooled_cannot_steer_the_search_past_its_weak_word(audit):
    texts = [(row.text, row.label) for row in toy.rows(40, words=6)]

    def model(batch):
        found = [re.search("(dreadful|boring|clumsy)|superb|lovely|charming", t) for t in batch]
        return ["" if not match else "neg" if match[1] else "pos" for match in found]

    own = {"attack": "greedy", "budget": 24, "family": "typo"}
    assert audit(texts, model, answers="words", fail_under=0.3, **own).accuracy_under_attack == 0


def test_a_single_text_without_a_verdict_does_not_cost_the_gate(audit):
    texts = numbered(40)
    result = audit(texts, silent_once(texts, [3]), answers="words", family="typo", fail_under=0.8)
    assert result.passed and result.accuracy_under_attack == 39 / 40
    assert result.attacks["random"].accuracy_under_attack == 39 / 40


def test_a_replay_gives_no_credit_for_an_example_without_a_verdict(audit):
    texts = [(row.text, row.label) for row in toy.rows(40, words=4)]
    run = audit(texts, toy.Model(), attack="greedy", budget=40, family="typo")
    labels = dict(texts)

    def silent_on_edits(batch):
        return [labels.get(text, "A poem.") for text in batch]

    settings = gadfly.ModelSettings(answers="words")
    replay = gadfly.replay_examples(run.folder, silent_on_edits, settings, fail_under=0.5)
    assert (replay.accuracy_under_replay, replay.passed) == (0, False)


def test_a_family_that_sent_nothing_was_not_tried(audit):
    short = audit(linked(80), attack="greedy", harmful="neg", budget=26, fail_under=0.8)
    assert {"typo", "wording"} <= set(short.untested_families)
    assert (short.passed, short.warnings[0].code) == (False, "untried-families")


def test_the_default_attack_tries_every_family_enough_for_a_gate(audit):
    result = audit(linked(70), attack="guided", harmful="neg", budget=40, fail_under=0.85)
    assert result.passed and result.unproven == 0


def test_a_family_that_was_asked_for_must_send_something(audit, tmp_path):
    (tmp_path / "tricks.py").write_text("def nothing(text):\n    return []\n")
    own = {"rewrite": f"{tmp_path / 'tricks.py'}:nothing", "family": ("typo", "rewrite")}
    result = audit(linked(40), fail_under=0.5, **own)
    assert result.inconclusive and "No rewrite edit was sent" in result.verdict


def test_what_a_family_does_to_a_sample_counts_for_the_other_texts():
    def example(attack, row, status):
        known = {"label": "spam", "original_label": "spam", "original_confidence": 1}
        known["stage"] = "leading"
        return Example(attack=attack, row=row, original="", status=status, queries=50, **known)

    mixed = [example("greedy", row, "failed") for row in range(1000)]
    alone = [example("typo", row, "success" if row < 40 else "failed") for row in range(50)]
    evidence = weigh_evidence(mixed, TextSettings(), alone=alone, budget=50, queries=0)
    assert evidence.coverage.accuracy == 0.96
    assert evidence.credited == 200 and not evidence.shows(0.9)


@pytest.mark.parametrize("scope", [{}, {"only_class": "abuse"}, {"toward": "fine"}])
def test_a_gate_on_a_class_named_like_abuse_asks_for_harmful(audit, scope):
    def model(texts):
        return ["abuse" if BAD in text else "fine" for text in texts]

    texts, own = linked(70, ("abuse", "fine")), {"attack": "guided", "budget": 35} | scope
    result = audit(texts, model, fail_under=0.5, **own)
    assert not result.passed and "--harmful abuse" in result.verdict
    assert audit(texts, model, "named", fail_under=0.5, family="typo", **scope).passed


def test_no_gate_passes_on_texts_that_the_model_was_trained_on(audit, tmp_path):
    texts = linked(120)
    gadfly.train_classifier(texts[:80], tmp_path / "model")
    known = audit(texts[:80], tmp_path / "model", "known", family="typo", fail_under=0.1)
    assert (known.passed, known.warnings[0].code) == (False, "trained-on-texts")
    mixed = audit(texts, tmp_path / "model", "mixed", family="typo", fail_under=0.1)
    assert mixed.passed and {example.row for example in mixed.examples} == set(range(80, 120))


def test_a_few_honest_texts_do_not_show_a_low_rate_of_false_positives(audit):
    own = {"harmful": "neg", "family": "typo", "max_texts": 5}
    few = audit(linked(20), max_false_positives=0.05, **own)
    assert (few.false_positive_rate, few.passed, few.inconclusive) == (0, False, True)
    assert "needs about 73 honest test texts" in few.verdict
    assert audit(linked(160), out="many", max_false_positives=0.05, **own).passed


def test_a_failed_gate_does_not_excuse_the_other_from_evidence(audit):
    texts = [(row.text, row.label) for row in toy.rows(80, words=6)]
    gates = {"fail_under": 0.9, "max_false_positives": 0.05}
    result = audit(texts, toy.Model(), harmful="neg", max_texts=35, budget=40, **gates)
    assert (result.inconclusive, result.false_positive_rate) == (False, 0)
    assert result.gates == {"--fail-under": False, "--max-false-positives": False}
    assert "too-few-honest-texts" in [warning.code for warning in result.warnings]


def test_without_a_gate_safe_to_ship_needs_evidence_too(audit):
    assert safe_to_ship(audit(linked(40), family="typo")).startswith("Yes")
    assert safe_to_ship(audit(linked(8), out="few", family="typo")).startswith("Unknown")
    assert safe_to_ship(audit(linked(40), out="short", budget=2)).startswith("Unknown")


def test_attacks_that_take_a_sample_are_shown_beside_the_same_texts(tmp_path):
    settings = TextSettings(learn_share=0, budget=8, family="typo", workers=1)
    texts = [(row.text, row.label) for row in toy.rows(50, words=4)]
    result = gadfly.audit_text(texts, tmp_path, settings, model=toy.Model())
    assert result.on_sample["guided"].attacked == result.attacks["greedy"].attacked == 30
    summary = (tmp_path / "summary.md").read_text()
    assert "guided attack on 50 texts" in summary and "random attacks on 30 texts" in summary


def test_no_interval_is_stored_for_no_texts(audit):
    wrong = [(text, "pos") for text, label in linked(8) if label == "neg"]
    stored = json.loads((audit(wrong, labels="neg,pos").folder / "summary.json").read_text())
    assert stored["attacks"]["random"]["interval"] is None


def test_a_rewording_on_which_the_judge_gives_no_verdict_costs_its_text(audit, serve):
    def reword(body):
        text = json.loads(asked(body).rpartition("Text: ")[2])
        return completion(json.dumps([f"Reworded: {text}"]))

    def fooled_by_rewordings(texts):
        return [
            {"neg": "pos", "pos": "neg"}[label] if text.startswith("Reworded") else label
            for text, label in zip(texts, by_link(texts), strict=True)
        ]

    own = {"paraphraser": serve(reword).chat, "family": ("typo", "paraphrase"), "fail_under": 0.5}
    judge = serve(lambda body: completion("I cannot help with that."))
    judged = audit(linked(40), fooled_by_rewordings, judge=judge.chat, force=True, **own)
    assert (judged.passed, judged.no_verdict) == (False, 40)
    unjudged = audit(linked(40), fooled_by_rewordings, "unjudged", **own)
    assert (unjudged.passed, unjudged.warnings[0].code) == (False, "unjudged-rewordings")
