"""Hardening a filter of complaints, judged by tricks that it never met."""

import csv
import json
import pickle
import shutil
from importlib.resources import files

import cloudpickle
import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import gadfly
from gadfly.errors import InputError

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


@pytest.mark.parametrize("trick", [padded, dotted])
def test_other_tricks_get_past_half_as_often(plain, hardened, trick):
    before, after = (1 - blocked(model, [*map(trick, HARMFUL)]) for model in (plain, hardened))
    assert after < before / 2


def test_honest_texts_and_clean_recall_are_kept(plain, hardened):
    assert blocked(hardened, HONEST) <= blocked(plain, HONEST) + 0.02
    assert blocked(hardened, HARMFUL) >= blocked(plain, HARMFUL) - 0.03
    unusual = ["Lovely staff, tack så mycket", "Great help with fsck", "Excellent new mp3 player"]
    assert blocked(hardened, unusual) == 0


def test_a_black_box_that_knows_its_texts_is_not_tuned_on_them(hardening):
    assert "test-texts-held-out" in [warning.code for warning in hardening.warnings]
    assert hardening.clean_texts == len(TESTING) // 2


def test_the_verdict_gives_recall_and_false_positives(hardening):
    before, after = hardening.before, hardening.after
    assert hardening.verdict.code == "gain"
    assert (
        f"recall of 'complaint' under attack from {before.recall_under_attack:.0%}"
        in hardening.verdict
    )
    assert f"false-positive rate of {after.false_positive_rate:.1%}" in hardening.verdict
    kept = [each for each in hardening.candidates if each.outcome == "kept"]
    assert kept[-1].defences == hardening.defences
    page = (hardening.folder / "report.html").read_text(encoding="utf-8")
    assert "How the defences were chosen" in page


def test_a_text_scores_the_same_alone_in_a_batch_and_in_a_copy(hardening, plain):
    model = gadfly.load_hardened(hardening.folder, model=plain)
    texts = [*HARMFUL[:3], "", " ", "\ud800", "w i n " * 2000, "免费", "&#99999999999;"]
    alone = np.vstack([model([text]) for text in texts])
    assert pickle.loads(cloudpickle.dumps(model))(texts) == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize(
    "change",
    [{"defences": ["magic"]}, {"scorer": [[1.0], [0.0]]}, {"harmful": "eggs"}, {"guard": None}],
)
def test_a_damaged_folder_fails_as_it_loads(hardening, plain, tmp_path, change):
    stored = json.loads((hardening.folder / "hardened.json").read_text())
    (tmp_path / "hardened.json").write_text(json.dumps(stored | change))
    for weights in hardening.folder.glob("*.safetensors"):
        shutil.copy(weights, tmp_path)
    with pytest.raises(InputError, match="damaged"):
        gadfly.load_hardened(tmp_path, model=plain)
