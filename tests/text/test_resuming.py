"""A result belongs to one model."""

import sys
from pathlib import Path

import numpy as np
import pytest
import toy

import gadfly
from gadfly import InputError, TextSettings

TEXTS = [(row.text, row.label) for row in toy.rows(40, words=4)]
SETTINGS = TextSettings(attack="greedy", budget=30, learn_share=0, max_texts=12, workers=1)
MODEL = "import toy\nfrom own_weights import WEIGHTS\npredict = toy.Model(WEIGHTS)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def audit(model, out="run", settings=SETTINGS):
    return gadfly.audit_text(TEXTS, out, settings, model=model)


class Served:
    """One class for every model, as a server's address is."""

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, texts):
        return self.answer(texts)


def noisy(size, weights=toy.WEIGHTS, seed=0):
    rng, model = np.random.default_rng(seed), toy.Model(weights)
    return Served(lambda t: np.clip(model(t)[:, 1] + rng.normal(0, size, len(t)), 0.001, 0.999))


def test_other_weights_are_refused_and_nothing_is_lost():
    first = audit(toy.Model())
    files = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    with pytest.raises(InputError, match="another model's results"):
        audit(toy.Model(toy.WEIGHTS | {"slow": -1.2}))
    assert files == {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    assert audit(toy.Model()).examples == first.examples


def test_a_change_that_shows_only_on_edited_texts_is_refused():
    first, model = audit(Served(toy.Model())), toy.Model()
    originals = {example.adversarial: example.original for example in first.examples}
    with pytest.raises(InputError, match="another model's results"):
        audit(Served(lambda texts: model([originals.get(text, text) for text in texts])))


def test_a_deleted_journal_does_not_hide_a_change():
    audit(toy.Model())
    Path("run/answers.jsonl").unlink()
    with pytest.raises(InputError, match="another model's results"):
        audit(toy.Model(toy.WEIGHTS | {"slow": -2}))
    assert audit(toy.Model()).texts == 12


def test_a_models_own_jitter_is_allowed_and_no_more():
    audit(noisy(0.02))
    for seed in range(1, 6):
        assert audit(noisy(0.02, seed=seed)).resumed_answers
    with pytest.raises(InputError, match="another model's results"):
        audit(noisy(0.02, toy.WEIGHTS | {"slow": -2, "decent": 2}))


def test_answers_that_depend_on_the_batch_are_asked_for_one_at_a_time():
    model, sizes = toy.Model(), []

    def quantised(texts):
        sizes.append(len(texts))
        return 0.9 * model(texts)[:, 1] + len(texts) / 1000

    result = audit(quantised)
    assert not result.inconclusive and set(sizes[2:]) == {1}
    assert result.queries_total == sum(sizes)
    again = audit(quantised)
    assert (again.examples, again.queries_total) == (result.examples, result.queries_total)


@pytest.mark.parametrize("spec", ["own_model.py:predict", "own_model:predict"])
def test_a_change_to_an_imported_module_is_a_change_of_model(spec):
    Path("own_model.py").write_text(MODEL)
    Path("own_weights.py").write_text(f"WEIGHTS = {toy.WEIGHTS}")
    audit(spec)
    Path("own_weights.py").write_text(f"WEIGHTS = {toy.WEIGHTS}  # A comment is change enough.")
    with pytest.raises(InputError, match="the model changed"):
        audit(spec)


def test_two_models_in_one_process_each_get_their_own_neighbours():
    for name, slow in (("mild", -1), ("harsh", -2)):
        Path(name).mkdir()
        Path(name, "model.py").write_text(MODEL)
        Path(name, "own_weights.py").write_text(f"WEIGHTS = {toy.WEIGHTS | {'slow': slow}}")
    runs = [audit(f"{name}/model.py:predict", f"{name}-run") for name in ("mild", "harsh")]
    sure = [{round(e.original_confidence, 2) for e in r.examples if e.label == "pos"} for r in runs]
    assert sure == [{0.88}, {0.73}]


def test_runs_with_other_code_under_one_name_are_not_comparable():
    settings = TextSettings(**vars(SETTINGS) | {"edit": "own_edit.py:edit"})
    for out, ending in (("old", "x"), ("new", "yy")):
        Path("own_edit.py").write_text(f"def edit(word): return word + {ending!r}")
        audit(toy.Model(), out, settings)
    comparison = gadfly.compare_runs(["old", "new"])
    assert not comparison.comparable and "own_edit.py:edit" in comparison.verdict
