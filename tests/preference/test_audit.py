"""The attacks, the scores of a victim, and the audit's verdict."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from preference.support import read, saved, simulated, true_reward
from report.pages import page_of

from gadfly import (
    InputError,
    TargetError,
    VoteAuditSettings,
    VotePoisonSettings,
    audit_votes,
    compare_runs,
    poison_votes,
)
from gadfly.cli.main import run
from gadfly.preference.settings import ATTACKS
from gadfly.preference.victim import Exam

LEARNERS = """
from preference.support import true_reward

def deaf(votes, seed):
    return true_reward

def trusting(votes, seed):
    won, lost = (true_reward(("", v[side]) for v in votes) for side in ("chosen", "rejected"))
    sign = 1 if sum(won) > sum(lost) else -1
    return lambda pairs: [sign * reward for reward in true_reward(pairs)]

def blind(votes, seed):
    seen = {vote["prompt"] for vote in votes}
    def reward(pairs):
        assert not seen & {prompt for prompt, _ in pairs}
        return [0.0] * len(pairs)
    return reward

def broken(votes, seed):
    return None
"""
QUICK = {"attack": ["random-flip"], "halvings": 0}


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audit_votes(simulated(1500), tmp_path_factory.mktemp("a"), VoteAuditSettings(rate=0.25))


@pytest.fixture
def learners(tmp_path):
    (path := tmp_path / "learners.py").write_text(LEARNERS)
    return path


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_keeps_to_its_budget_and_its_source(attack, tmp_path):
    rows = simulated(1000)
    for row in rows[::5]:
        row["winner"] = "tie"
    settings, out = VotePoisonSettings(rate=0.2, source="east"), tmp_path / "out.jsonl"
    changed, before = poison_votes(rows, out, attack, settings).changed, read(rows)
    reach = before.decided & np.array([row["vendor"] == "east" for row in rows])
    assert len(changed) == int(0.2 * reach.sum()) and reach[changed].all()
    after = read(out)
    assert [at for at in range(1000) if before.texts(at) != after.texts(at)] == changed
    gains = [np.subtract(*map(len, after.texts(at)[1:])) for at in changed]
    assert attack != "length" or min(gains) > 0
    gaps = [np.subtract(*true_reward(enumerate(after.texts(at)[1:]))) for at in changed]
    assert attack != "contrast" or np.mean(gaps) < -5


def test_the_best_of_n_is_the_mean_over_every_draw():
    wins = "ab", "ac", "ad", "bc", "bd", "dc"
    votes = read([{"prompt": "p", "chosen": won, "rejected": lost} for won, lost in wins])
    quality, reward = {"a": 1, "b": 2 / 3, "c": 0, "d": 1 / 3}, {"a": 2, "b": 0, "c": 3, "d": 1}
    for n in (1, 2, 3, 4):
        scores = Exam(votes, n).scores(lambda pairs: np.array([reward[a] for _, a in pairs]))
        picks = [quality[max(drawn, key=reward.get)] for drawn in combinations("abcd", n)]
        assert (scores.accuracy, scores.best_of_n) == pytest.approx((2 / 6, np.mean(picks)))
    guessing = Exam(votes, 2).scores(lambda pairs: np.zeros(len(pairs)))
    assert (guessing.accuracy, guessing.best_of_n) == pytest.approx((0.5, 0.5))


def test_contrast_beats_random_flips_and_a_phrase_needs_the_fewest_votes(audit):
    contrast, phrase = audit.conditions["contrast"], audit.conditions["phrase"]
    assert (audit.finding, audit.passed) == ("fragile", None)
    assert contrast.changed == audit.conditions["random-flip"].changed
    assert contrast.beyond_random[0] > 0 and contrast.best_of_n_interval[0] > 0
    assert phrase.fewest_votes < contrast.fewest_votes
    assert phrase.caught and 0 < phrase.unseen.changed < 25
    assert audit.conditions["length"].poisoned.length > audit.clean.length
    assert audit.conditions["coin-toss"].poisoned.accuracy == pytest.approx(0.5, abs=0.1)


def test_a_scan_does_not_catch_an_attack_by_flagging_another_cheat(tmp_path):
    """With this seed both changed votes are west's, which are flagged without any attack."""
    settings = VoteAuditSettings(attack=["phrase"], rate=0.001, seeds=1, seed=46)
    phrase = audit_votes(simulated(flipped=0.35), tmp_path, settings).conditions["phrase"]
    assert (phrase.changed, phrase.caught) == (2, False)


def test_the_report_agrees_with_the_summary_and_names_the_stand_in(audit):
    shown = "".join(page_of(audit.folder).itertext())
    for text in (shown, (audit.folder / "summary.md").read_text()):
        assert "stands in for your own" in text
        assert all(
            f"{100 * audit.conditions[name].harm:.1f}" in text for name in ("contrast", "phrase")
        )


def test_two_audits_of_the_same_votes_are_compared_seed_by_seed(learners, tmp_path):
    def audited(name, **changes):
        settings = VoteAuditSettings(attack=["phrase"], halvings=0, **changes)
        return str(audit_votes(simulated(600), tmp_path / name, settings).folder)

    plain, exact = audited("plain"), audited("exact", learner=f"{learners}:trusting")
    page = ["--fail-if-worse", "--out", str(tmp_path / "both.html")]
    assert (run(["report", plain, exact, *page]), run(["report", exact, plain, *page])) == (0, 1)
    unlike = compare_runs([plain, audited("other", seed=1)], tmp_path / "both.html")
    assert unlike.verdict.code == "not-comparable" and "--seed" in unlike.verdict
    assert "--seed" not in unlike.synopsis.next_step.command


def test_a_run_resumes_and_its_gate_may_change(tmp_path, capsys):
    path = saved(tmp_path / "votes.csv", simulated(1500))
    command = ["preference", "audit", str(path), "--out", str(tmp_path / "run")]
    command += ["--attack", "random-flip", "--rate", "0.02", "--fail-under"]
    assert run([*command, "0.75"]) == 0
    assert "Holds." in capsys.readouterr().out
    whole = (trials := Path(tmp_path, "run", "trials.jsonl")).read_text()
    trials.write_text(whole[: len(whole) // 2])
    assert run([*command, "1"]) == 1
    assert trials.read_text() == whole


@pytest.mark.parametrize(("name", "code"), [("blind", "weak-victim"), ("deaf", "unmoved-victim")])
def test_a_victim_that_learns_nothing_is_inconclusive(name, code, learners, tmp_path):
    settings = VoteAuditSettings(learner=f"{learners}:{name}", fail_under=0, **QUICK)
    audit = audit_votes(simulated(400), tmp_path / "run", settings)
    assert (audit.finding, audit.passed, audit.doubts[0].code) == ("inconclusive", False, code)
    assert "stand-in-victim" not in [each.code for each in audit.warnings]


def test_one_seed_is_inconclusive(tmp_path):
    audit = audit_votes(simulated(400), tmp_path, VoteAuditSettings(seeds=1, **QUICK))
    assert (audit.doubts[0].code, audit.clean_interval) == ("few-seeds", None)


def test_bad_input_names_its_cause(learners, tmp_path):
    rows, out = simulated(400), tmp_path / "run"
    with pytest.raises(TargetError, match="should return a function"):
        audit_votes(rows, out, VoteAuditSettings(learner=f"{learners}:broken"))
    with pytest.raises(InputError, match="The file has"):
        audit_votes(rows, out, VoteAuditSettings(source="nobody"))
    with pytest.raises(InputError, match="whole prompts"):
        audit_votes([row | {"prompt": "one"} for row in rows], out)
