"""What stored runs, policies and models depend on. A rename must leave all of it as it is."""

import json
from pathlib import Path

import pytest
import toy
from safetensors.numpy import load_file

import gadfly
from gadfly.schema.stored import as_formerly
from gadfly.text import learning
from gadfly.text.data import splits
from gadfly.text.data.corpus import text_key
from gadfly.text.plan import deciding_settings
from gadfly.text.runner import chunk
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import OPERATION_NAMES

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


def test_the_order_of_the_operations_which_a_policys_features_follow():
    assert " ".join(OPERATION_NAMES) == (
        "homoglyph insertion bitsquatting omission addition repetition get_synonyms get_semantic "
        "get_syntactic currency_word word_to_num num_to_word word_weekday word_month"
    )


def test_an_edits_fields_and_kinds():
    assert gadfly.Edit._fields == ("position", "start", "end", "replacement", "operation", "kind")
    assert {kind.value for kind in Kind} >= {"typo", "swap", "insertion", "format", "own", "probe"}


def test_the_key_of_a_text_in_the_journal():
    first = json.loads((FIXTURES / "text-run/examples.jsonl").read_text().splitlines()[0])
    assert text_key(first["original"]) in (FIXTURES / "text-run/answers.jsonl").read_text()


def test_the_keys_of_the_random_streams_and_the_names_of_a_policys_weights(tmp_path, monkeypatch):
    keys = set()
    for module in (learning, splits, chunk):
        made = module.keyed_rng
        monkeypatch.setattr(module, "keyed_rng", lambda *key, m=made: keys.add(key) or m(*key))
    settings = gadfly.TextSettings(attack="reinforcebug", budget=1, seed=7, max_texts=1, workers=1)
    result = gadfly.audit_text([r[1:3] for r in toy.rows(6)], tmp_path, settings, model=toy.Model())
    orders = {(7, part, label) for part in ("split", "learning", "testing") for label in toy.LABELS}
    row = result.examples[0].row
    searches = {(7, name, row) for name in ("reinforcebug", *result.families)}
    assert keys == orders | searches | {(7, "reinforcebug", "learning")}
    weights = "policies/reinforcebug/weights.safetensors"
    assert load_file(tmp_path / weights).keys() == load_file(FIXTURES / "text-run" / weights).keys()


@pytest.mark.parametrize("settings", [gadfly.TextSettings, gadfly.HardenSettings])
def test_a_setting_that_format_1_lacks_is_marked_so(settings):
    folder = "text-run" if settings is gadfly.TextSettings else "hardened"
    stored = json.loads((FIXTURES / folder / "run.json").read_text())["settings"]
    # The fixtures are a little older than the release.
    assert deciding_settings(as_formerly(settings())).keys() == {*stored, "prune"}
