"""Hardening a filter of complaints, judged by tricks that it never met."""

import csv
import json
import pickle
from importlib.resources import files
from itertools import compress

import cloudpickle
import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import gadfly
from gadfly.errors import InputError
from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.defences.detector.edits import Respellings, respelling_operations
from gadfly.text.defences.detector.proof import Prover
from gadfly.text.defences.hardened import ModelWrapper
from gadfly.text.loading import load_target

with (files("gadfly.text") / "resources" / "messages.csv").open(encoding="utf-8") as file:
    ROWS = [(row["text"], row["label"]) for row in csv.DictReader(file)]
LABELS = ("complaint", "praise")
TESTING, TRAINING = ROWS[::3], ROWS[1::3] + ROWS[2::3]
HARMFUL, HONEST = ([text for text, label in TESTING if label == own] for own in LABELS)
SMALL = {"attack": "random", "budget": 20, "max_texts": 30, "family_texts": 0, "workers": 1}
CHAT = " Thanks for a lovely dinner last night, it was great to see your friendly mum." * 3


def padded(text):
    return text + CHAT


def dotted(text):
    return " ".join("·".join(word) for word in text.split()) + " Great."


@pytest.fixture(scope="module")
def plain():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    pipeline.fit(*zip(*TRAINING, strict=True))
    return lambda texts: pipeline.predict_proba(texts)


@pytest.fixture(scope="module")
def hardening(plain, tmp_path_factory):
    settings = gadfly.HardenSettings(harmful="complaint", labels=LABELS, **SMALL)
    out = tmp_path_factory.mktemp("hardened")
    return gadfly.harden_text(TRAINING, out, settings, model=plain, test=TESTING)


@pytest.fixture(scope="module")
def hardened(hardening, plain):
    return gadfly.load_hardened(hardening.folder, model=plain)


def blocked(model, texts):
    return model(texts).argmin(axis=1).mean()


def test_a_disguise_gets_past_half_as_often(plain, hardened):
    before, after = (1 - blocked(model, [*map(dotted, HARMFUL)]) for model in (plain, hardened))
    assert after < before / 2


def test_padding_that_hides_everything_from_the_model_hides_nothing_from_the_detector(
    plain, hardened
):
    threshold = hardened.blocking.thresholds.detector
    detected = [each.suspicion > threshold for each in hardened.check(HARMFUL)]
    assert blocked(plain, [*map(padded, HARMFUL)]) == 0 and np.mean(detected) > 1 / 3
    assert blocked(hardened, [*map(padded, compress(HARMFUL, detected))]) == 1


def test_what_the_model_blocks_stays_blocked_and_few_honest_texts_join_it(plain, hardened):
    texts = [*HARMFUL, *HONEST, *map(padded, HARMFUL), *(f"{t} всё очень хорошо" for t in HARMFUL)]
    assert (hardened(texts)[:, 0] >= plain(texts)[:, 0]).all()
    assert blocked(hardened, HONEST) <= blocked(plain, HONEST) + 0.02
    unusual = ["Lovely staff, tack så mycket", "Great help with fsck", "Excellent new mp3 player"]
    assert blocked(hardened, unusual) == 0


def test_each_added_block_and_no_other_has_reasons(plain, hardened):
    texts = [*HARMFUL[:20], *map(dotted, HARMFUL[:20]), *HONEST[:20]]
    checked = hardened.check(texts)
    is_added = (hardened(texts).argmax(axis=1) == 0) & (plain(texts).argmax(axis=1) == 1)
    assert is_added.any() and [bool(each.reasons) for each in checked] == is_added.tolist()
    for text, each in zip(texts, checked, strict=True):
        for reason in each.reasons:
            assert text[reason.start : reason.end] == reason.written
            assert reason.written.replace("·", "").lower().startswith(reason.read_as)


def test_no_attack_in_the_scope_fools_a_proven_text(hardening, hardened, tmp_path):
    constraints, blocking = Constraints(PROFILES["default"]), hardened.blocking
    prover = Prover(blocking.detector, Respellings(constraints, respelling_operations(constraints)))
    threshold = blocking.thresholds.detector
    proven = [text for text in HARMFUL[:20] if prover.floor(text, threshold) > threshold][:6]
    assert len(proven) == 6
    # Behind this model the detector stands alone.
    alone = ModelWrapper(gadfly.TextSettings(labels=LABELS), blocking).model(
        load_target(lambda texts: [[0.1, 0.9]] * len(texts), gadfly.ModelSettings())
    )
    settings = gadfly.TextSettings(
        harmful="complaint",
        attack=("guided", "greedy", "random", "textbugger"),
        family=("typo", "obfuscation", "unicode", "padding"),
        **{"budget": 60, "learn_texts": 0, "family_texts": 0, "workers": 1, "force": True},
    )
    test = [(text, "complaint") for text in proven]
    audit = gadfly.audit_text(TRAINING[:40], tmp_path, settings, model=alone, test=test)
    assert sum(example.queries for example in audit.examples) > 500
    assert [
        e.adversarial for e in audit.examples if e.adversarial and "wording" not in e.families
    ] == []


def test_a_black_box_that_knows_its_texts_is_not_tuned_on_them(hardening):
    codes = [warning.code for warning in hardening.warnings]
    assert "test-texts-held-out" in codes
    assert "known-texts-left-out" not in codes
    assert hardening.clean_texts == len(TESTING) // 2


def test_the_verdict_gives_recall_and_false_positives(hardening):
    before, after = hardening.before, hardening.after
    assert hardening.verdict.code == "gain"
    assert f"recall of 'complaint' from {before.recall_under_attack:.0%}" in hardening.verdict
    assert f"to {after.false_positive_rate:.1%}. A recall" in hardening.verdict
    assert 0 < hardening.proven_recall <= after.recall_under_attack
    assert f"recall of {hardening.proven_recall:.0%} is proven" in hardening.verdict
    page = (hardening.folder / "report.html").read_text(encoding="utf-8")
    assert "<dt>Price</dt>" in page and hardening.proven_recall_scope.leaves_out in page


def test_the_trade_off_holds_the_figures_of_the_cap_in_use(hardening):
    [used] = [
        e for e in hardening.trade_off if e.max_false_positives == hardening.max_false_positives
    ]
    after = hardening.after
    assert (used.recall, used.proven_recall) == (after.recall, hardening.proven_recall)
    assert used.false_positive_rate == after.false_positive_rate


def test_a_new_version_of_the_model_gets_new_thresholds_and_the_same_detector(
    hardening, plain, tmp_path
):
    def stricter(texts):
        harm = np.sqrt(plain(texts)[:, 0]) ** 0.6
        return np.column_stack([harm, 1 - harm])

    with pytest.raises(InputError, match="recalibrate"):
        gadfly.load_hardened(hardening.folder, model=stricter)
    settings = gadfly.RecalibrateSettings(labels=LABELS, max_false_positives=0.05, **SMALL)
    result = gadfly.recalibrate_text(
        hardening.folder, TRAINING, tmp_path, settings, model=stricter, test=TESTING
    )
    old, new = (json.loads((f / "hardened.json").read_text()) for f in (hardening.folder, tmp_path))
    assert new["detector"] == old["detector"]
    assert result.before.false_positive_rate > 0.15 > result.after.false_positive_rate
    assert result.raised_threshold > 0.5 and "had to be raised" in result.verdict
    assert gadfly.load_hardened(tmp_path, model=stricter).harmful == "complaint"


def test_too_few_harmful_texts_give_a_warning_and_no_claim(plain, tmp_path):
    settings = gadfly.HardenSettings(harmful="complaint", labels=LABELS, **SMALL | {"max_texts": 4})
    few = [(text, "complaint") for text in HARMFUL[-2:]] + [(t, "praise") for t in HONEST[-9:]]
    result = gadfly.harden_text(few, tmp_path, settings, model=plain, test=TESTING[:20])
    assert "no-terms" in [warning.code for warning in result.warnings]
    assert (result.proven_recall, result.verdict.code) == (0, "no-clear-gain")


def test_a_text_scores_the_same_alone_in_a_batch_and_in_a_copy(hardening, plain):
    model = gadfly.load_hardened(hardening.folder, model=plain)
    texts = [*HARMFUL[:3], "", " ", "\ud800", "w i n " * 2000, "免费", "&#99999999999;"]
    alone = np.vstack([model([text]) for text in texts])
    assert pickle.loads(cloudpickle.dumps(model))(texts) == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"detector": {"weights": {"awful": -1}, "spellings": {}, "counted": 1}},
        {"detector": None},
        {"thresholds": {"detector": "high"}},
        {"harmful": "eggs"},
    ],
)
def test_a_damaged_folder_fails_as_it_loads(hardening, plain, tmp_path, change):
    stored = json.loads((hardening.folder / "hardened.json").read_text())
    (tmp_path / "hardened.json").write_text(json.dumps(stored | change))
    with pytest.raises(InputError, match="damaged"):
        gadfly.load_hardened(tmp_path, model=plain)
