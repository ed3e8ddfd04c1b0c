from dataclasses import replace

import pytest
from report.folders import BUDGET, USUAL_SCORES, rl_run
from report.pages import by_class, comparison_of, words
from scipy.stats import ttest_ind, ttest_rel

BETTER = [50, 62, 71]


def compared(folder, contrast=BETTER, learner="td3bc", **changes):
    later = {learner: USUAL_SCORES | {"contrast": ("attack", contrast)}}
    return comparison_of(rl_run(folder / "a"), rl_run(folder / "b", later, **changes))


def test_trainings_are_paired_by_seed(tmp_path):
    comparison, page = compared(tmp_path)
    worst = comparison.differences[0]
    assert (worst.before, worst.after, worst.pairs) == (30, 61, 3)
    assert worst.interval == pytest.approx(ttest_rel(BETTER, [20, 30, 40]).confidence_interval())
    assert comparison.verdict.startswith("Under attack, b does better than a.")
    seeds = [words(seed) for seed in by_class(by_class(page, "scores")[0], "seed")]
    assert (len(seeds), seeds[9]) == (30, "Seed 0: 50.0")


def test_a_seed_without_a_partner_is_left_out(tmp_path):
    worst = compared(tmp_path, [50, 62])[0].differences[0]
    assert (worst.before, worst.after, worst.pairs) == (25, 56, 2)


def test_audits_with_other_seeds_are_not_paired(tmp_path):
    comparison, _ = compared(tmp_path, [50, 90], settings={"seed": 1})
    welch = ttest_ind([50, 90], [20, 30, 40], equal_var=False).confidence_interval()
    worst = comparison.differences[0]
    assert (worst.interval, worst.pairs) == (pytest.approx(welch), 0)
    assert comparison.comparable and "not paired" in comparison.warnings[0]


@pytest.mark.parametrize("seed", [0, 1])
def test_one_seed_gives_no_interval_and_no_claim(tmp_path, seed):
    comparison, _ = compared(tmp_path, [60], settings={"seed": seed})
    assert comparison.differences[0].interval is None
    assert "do not clearly differ" in comparison.verdict


def test_the_worst_case_is_each_runs_own_worst_attack(tmp_path):
    comparison, _ = compared(tmp_path, [90, 90, 90])
    worst = comparison.differences[0]
    assert (worst.before, worst.after) == (30, 80)
    assert comparison.differences[4].measure == "full-invert (control)"


def test_two_learners_can_be_compared(tmp_path):
    comparison, _ = compared(tmp_path, learner="iql")
    assert comparison.comparable and "from 30.0 (td3bc) to 61.0 (iql)" in comparison.verdict


def test_every_learner_of_both_runs_has_a_section(tmp_path):
    victims = dict.fromkeys(["td3bc", "iql"], USUAL_SCORES)
    _, page = comparison_of(*(rl_run(tmp_path / name, victims) for name in "ab"))
    titles = [words(section.find("h2")) for section in by_class(page, "changes")]
    assert titles == ["The change in return, for td3bc", "The change in return, for iql"]


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"budget": replace(BUDGET, rate=0.1)}, "budget: 30% in a; 10% in b"),
        (
            {"env": None, "estimated": True},
            "simulator: Pendulum-v1 with stock physics in a; none in b",
        ),
        ({"settings": {"max_changed": 0.5}}, "--max-changed"),
    ],
)
def test_unlike_audits_support_no_claim(tmp_path, changes, name):
    comparison, _ = compared(tmp_path, **changes)
    assert comparison.verdict.startswith("Not comparable.") and name in comparison.warnings[0]
