"""Slices, and what a comparison says of a model that only blocks more."""

import re
from dataclasses import replace

import numpy as np
import pytest
import toy

from gadfly import InputError, TextSettings, audit_text, compare_runs

SETTINGS = TextSettings(
    harmful="spam", attack="random", budget=3, family="unicode", learn_share=0, workers=1
)
CODE = [f"return cache.get(key_{number}) or 0" for number in range(40)]


def scored(texts, blocks_code=False):
    """The link holds the log-odds of spam, and they fall by 1 if any word is disguised."""
    odds = [
        int(link[1]) / 20 - (not text.isascii())
        if (link := re.search(r"com/(-?\d+)", text))
        else 3 * (("jackpot" in text) or (blocks_code and "cache" in text)) - 1.5
        for text in texts
    ]
    spam = 1 / (1 + np.exp(-np.array(odds)))
    return np.column_stack([1 - spam, spam])


def blocks_code(texts):
    return scored(texts, blocks_code=True)


@pytest.fixture
def audit(tmp_path):
    texts = [(f"read the letter example.com/{odds}", "ham") for odds in range(-197, 10, 2)]
    texts += [(f"read my story example.com/{odds}", "spam") for odds in range(1, 41)]
    data = toy.write_csv(tmp_path / "texts.csv", texts)

    def run(out="run", model=scored, **changes):
        return audit_text(data, tmp_path / out, replace(SETTINGS, **changes), model=model)

    return run


@pytest.fixture
def slices(tmp_path):
    toy.write_csv(tmp_path / "code.csv", [(line,) for line in CODE], header=("text",))
    site = [(f"a {word} for you, number {n}", label) for n in range(10) for word, label in
            (("jackpot", "hateful"), ("gift", "hateful"), ("letter", "non-hateful"))]  # fmt: skip
    toy.write_csv(tmp_path / "site.csv", site)
    return (f"code={tmp_path / 'code.csv'}", f"site={tmp_path / 'site.csv'}")


def test_each_slice_is_reported_apart_and_none_is_stored(audit, slices):
    result = audit(model=blocks_code, slice=slices)
    code, site = result.slices.values()
    assert (code.honest_texts, code.false_positive_rate, code.recall) == (40, 1, None)
    assert (site.harmful_texts, site.recall, site.false_positive_rate) == (20, 0.5, 0)
    assert result.false_positive_rate == 5 / 104
    assert "On the slice code, the false-positive rate is 100.0%" in result.verdict
    assert "Your slices" in (result.folder / "report.html").read_text()
    stored = b"".join(path.read_bytes() for path in result.folder.rglob("*") if path.is_file())
    assert b"cache.get" not in stored and b"jackpot" not in stored


@pytest.mark.parametrize("name", ["spam", "abuse", "old:spam"])
def test_a_slice_without_labels_is_harmful_if_its_name_says_so(audit, slices, name):
    [result] = audit(slice=slices[0].replace("code=", f"{name}=")).slices.values()
    assert (result.harmful_texts, result.recall) == (40, 0)


def test_a_slice_that_cannot_be_placed_is_refused(audit, slices, tmp_path):
    with pytest.raises(InputError, match=r"has no labels.*code:ham="):
        audit(slice=slices[0], harmful=None)
    other = toy.write_csv(tmp_path / "other.csv", [("a long text", "red"), ("one more", "blue")])
    with pytest.raises(InputError, match="has the label 'blue'"):
        audit(slice=f"other={other}")
    for written in (["code.csv"], ["a=x", "a=y"]):
        with pytest.raises(InputError, match=r"NAME=FILE|same name"):
            TextSettings(slice=written)


def test_a_regression_on_one_slice_fails_the_comparison(audit, slices, tmp_path):
    runs = [audit("old", slice=slices).folder, audit("new", blocks_code, slice=slices).folder]
    worse = compare_runs(runs, tmp_path / "c.html", fail_if_worse=True)
    assert worse.passed is False and "False positives on code clearly changed" in worse.verdict
    assert compare_runs(runs[::-1], tmp_path / "c.html", fail_if_worse=True).passed


@pytest.mark.parametrize(("threshold", "code"), [(0.42, "no-difference"), (0.1, "worse")])
def test_a_model_that_only_blocks_more_is_not_better(audit, tmp_path, threshold, code):
    runs = [audit("old").folder, audit("new", threshold=f"spam={threshold}").folder]
    comparison = compare_runs(runs, tmp_path / "c.html")
    changes = {each.measure: each for each in comparison.differences}
    assert changes["Worst case"].tone == "good" and changes["False positives"].change > 0
    assert comparison.verdict.code == code and "blocks more honest texts" in comparison.verdict

    equal = re.search(r"--threshold (spam=[\d.]*\d)", comparison.verdict)[1]
    rates = (
        audit(name, threshold=t).false_positive_rate for name, t in (("a", None), ("b", equal))
    )
    assert len(set(rates)) == 1


@pytest.mark.parametrize(
    ("threshold", "code"), [(0.47, "better"), (0.34, "better"), (0.1, "worse")]
)
def test_a_gain_that_survives_the_equal_threshold_is_better(audit, tmp_path, threshold, code):
    def reads_disguises(texts):
        return scored([text.encode("ascii", "ignore").decode() for text in texts])

    runs = [
        audit("old").folder,
        audit("new", reads_disguises, threshold=f"spam={threshold}").folder,
    ]
    comparison = compare_runs(runs, tmp_path / "c.html")
    assert "False positives rise" in comparison.verdict and comparison.verdict.code == code
