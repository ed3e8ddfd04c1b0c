"""A hardened folder knows the model that it was hardened with."""

import csv
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import gadfly
from gadfly.errors import InputError
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.oracle import Oracle
from gadfly.text.data.corpus import Row
from gadfly.text.defences.probe_writing import write_probes
from gadfly.text.defences.probes import Probes
from gadfly.text.loading import load_target

with (files("gadfly.text") / "resources" / "messages.csv").open(encoding="utf-8") as file:
    ROWS = [Row(at, row["text"], row["label"]) for at, row in enumerate(csv.DictReader(file))]
LABELS = ("complaint", "praise")


def fitted(classifier, rows):
    pipeline = make_pipeline(TfidfVectorizer(), classifier)
    pipeline.fit([row.text for row in rows], [row.label for row in rows])
    return lambda texts: pipeline.predict_proba(texts)


MODEL = fitted(LogisticRegression(C=10), ROWS)
OTHER = fitted(MultinomialNB(), ROWS[:100])


def labels_of(model):
    return lambda texts: [LABELS[at] for at in model(texts).argmax(axis=1)]


def shaken(spread, seed):
    rng = np.random.default_rng(seed)

    def model(texts):
        first = (MODEL(texts)[:, 0] + rng.normal(0, spread, len(texts))).clip(0, 1)
        return np.column_stack([first, 1 - first])

    return model


def oracle_of(model):
    settings = gadfly.ModelSettings()
    return Oracle(AnswerParser(load_target(model, settings), LABELS, settings))


def compare(hardened_with, served, rows=ROWS):
    record = json.dumps(write_probes(rows, None, oracle_of(hardened_with)).to_record())
    probes = Probes.from_record(json.loads(record), len(LABELS))
    probes.require_same_model(oracle_of(served).ask, Path("folder"))


@pytest.mark.parametrize(
    ("hardened_with", "served"),
    [
        (MODEL, shaken(0.003, 0)),
        (labels_of(MODEL), labels_of(shaken(0.003, 0))),
        (shaken(0.05, 1), shaken(0.05, 2)),
    ],
)
def test_noise_is_no_other_model(hardened_with, served):
    compare(hardened_with, served)


@pytest.mark.parametrize(
    ("hardened_with", "served", "symptom"),
    [
        (MODEL, lambda texts: [[0.0, 1.0]] * len(texts), "the same answer"),
        (MODEL, lambda texts: MODEL(texts)[:, ::-1], "another order"),
        (MODEL, fitted(LogisticRegression(C=10), ROWS[:600]), "probes differently"),
        (shaken(0.05, 1), lambda texts: MODEL(texts)[:, ::-1], "another order"),
        (labels_of(MODEL), lambda texts: ["praise"] * len(texts), "the same answer"),
        (labels_of(MODEL), labels_of(OTHER), "probes differently"),
    ],
)
def test_another_model_is_refused(hardened_with, served, symptom):
    with pytest.raises(InputError, match=symptom):
        compare(hardened_with, served)


def test_probes_tell_models_apart_in_a_script_without_spaces():
    texts = {"complaint": "这个房间很脏服务太差", "praise": "我们喜欢这里的早餐非常好"}
    rows = [Row(at, f"{texts[label]}{at}", label) for at, label in enumerate(LABELS * 15)]

    def model(texts):
        return ["complaint" if "服务" in text else "praise" for text in texts]

    with pytest.raises(InputError, match="the same answer"):
        compare(model, lambda texts: ["praise"] * len(texts), rows)


def test_a_probe_holds_no_name_or_text_of_a_user():
    rows = [row._replace(text=f"{row.text} Ask Priya.") for row in ROWS if row.label == "praise"]
    rows += [row for row in ROWS if row.label == "complaint"]
    probes = write_probes(rows, "complaint", oracle_of(MODEL))
    everything = " ".join(row.text.lower() for row in rows)
    assert not any("priya" in text or text in everything for text in probes.texts)


def test_a_folder_refuses_another_model_as_it_loads(tmp_path):
    small = {"attack": "random", "budget": 2, "max_texts": 2, "family_texts": 0, "workers": 1}
    settings = gadfly.HardenSettings(labels=LABELS, defence=("guard",), **small)
    gadfly.harden_text([row[1:3] for row in ROWS[:150]], tmp_path, settings, model=MODEL)
    assert gadfly.load_hardened(tmp_path, model=MODEL).labels == LABELS
    with pytest.raises(InputError, match="not the one that was hardened"):
        gadfly.load_hardened(tmp_path, model=OTHER)
