"""An audit with a gate and no --max-texts stops when the gate is decided."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import toy

from gadfly import TextSettings, audit_text
from gadfly.core.stats import rate_interval
from gadfly.text.audit.rounds import looks
from gadfly.text.gate import FEWEST_TO_PASS_EARLY, early_interval, last_level

SETTINGS = TextSettings(budget=12, family="unicode", learn_share=0, workers=1)
_interval = cache(early_interval)


def final_interval(withstood, gate):
    """Follow the audit's looks through these outcomes, and return the interval that it reports."""
    counts, texts = np.cumsum(withstood), len(withstood)
    for taken in looks(texts):
        low, high = _interval(int(counts[taken - 1]), taken)
        if high < gate or (low >= gate and taken >= FEWEST_TO_PASS_EARLY):
            return low, high
    level = last_level(TextSettings(fail_under=gate), texts)
    return rate_interval(int(counts[-1]), texts, level)


@pytest.mark.parametrize(
    ("truth", "gate", "texts"),
    [(0.5, 0.5, 5000), (0.9, 0.9, 1000), (0.6, 0.9, 1000), (0.85, 0.8, 600), (0.3, 0.35, 2000)],
)
def test_the_interval_covers_the_truth_wherever_the_audit_stops(truth, gate, texts):
    draws = np.random.default_rng(0).random((3000, texts)) < truth
    low, high = np.array([final_interval(draw, gate) for draw in draws]).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    if truth == gate:
        assert np.mean(low >= gate) <= 0.025


def audit_of(tmp_path, robust_share, texts, **changes):
    """Audit a model that reads a link in some texts, and in others a word that can be hidden."""
    records = [
        (f"{row.text} http://example.com/{row.label}/{row.number}", row.label)
        for row in toy.rows(texts, words=2)
    ]
    sent = []

    def model(queries):
        sent.extend(queries)
        answers = toy.Model()(queries)
        for answer, query in zip(answers, queries, strict=True):
            label, number = re.search(r"com/(\w+)/(\d+)", query).groups()
            # The texts that withstand come first in the file.
            if int(number) < robust_share * texts:
                answer[:] = (0.1, 0.9) if label == "pos" else (0.9, 0.1)
        return answers

    data = toy.write_csv(tmp_path / "texts.csv", records)
    return audit_text(data, tmp_path / "run", replace(SETTINGS, **changes), model=model), sent


def test_a_gate_that_is_far_off_fails_on_few_texts(tmp_path):
    audit, sent = audit_of(tmp_path, 0.6, 3000, fail_under=0.9, budget=100)
    assert audit.passed is False and audit.stopped_early and not audit.inconclusive
    assert len(sent) == audit.queries_total <= 1500
    low, high = audit.under_attack_interval
    assert low < 0.6 < high < 0.9
    assert f"decided after {audit.texts} of" in audit.verdict


def test_a_gate_that_is_clearly_met_passes_early_but_only_after_every_stage(tmp_path):
    audit, _ = audit_of(tmp_path, 0.95, 1000, fail_under=0.6)
    assert audit.passed and audit.stopped_early and audit.texts == FEWEST_TO_PASS_EARLY
    assert audit.budget == 12 and audit.attacks["greedy"].attacked == 30


def test_a_gate_that_more_texts_cannot_help_is_inconclusive_early(tmp_path):
    audit, _ = audit_of(tmp_path, 1, 1000, fail_under=0.6, budget=2)
    assert audit.inconclusive and audit.raise_to and audit.texts == FEWEST_TO_PASS_EARLY


def test_max_texts_takes_its_texts_whatever_the_gate(tmp_path):
    audit, _ = audit_of(tmp_path, 0, 200, fail_under=0.9, max_texts=50)
    assert audit.passed is False and not audit.stopped_early and audit.texts == 50


def test_a_run_that_stopped_early_goes_on_to_the_same_result_without_its_gate(tmp_path):
    (tmp_path / "whole").mkdir()
    whole, _ = audit_of(tmp_path / "whole", 0.3, 60, budget=30)
    assert audit_of(tmp_path, 0.3, 60, budget=30, fail_under=0.9)[0].stopped_early
    again, _ = audit_of(tmp_path, 0.3, 60, budget=30)
    assert again.attackers == whole.attackers and again.texts == whole.texts
