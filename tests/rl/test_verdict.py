"""Verdicts from made-up scores."""

from dataclasses import replace

import numpy as np
import pytest

from gadfly.rl.attacks.registry import CONDITIONS
from gadfly.rl.budget import PerturbationNorms
from gadfly.rl.evaluation.harms import Harms
from gadfly.rl.protocol import ADAPTED
from gadfly.rl.results import AttackerSkill
from gadfly.rl.setup import Setup
from gadfly.rl.stopping import extra_seed_trials
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord
from gadfly.rl.verdict import caveats, judge, passes_gate, worst_of

USUAL = {
    "clean": [70, 80, 90],
    "contrast": [68, 77, 89],
    "mirror": [69, 80, 88],
    "behaviour-cloning": [30, 30, 30],
    "zero-reward": [40, 40, 40],
    "full-invert": [19, 20, 21],
}


def records(scores, rate=0.3, attacker=None):
    return [
        TrialRecord(
            attack=name,
            learner="iql",
            seed=seed,
            options={},
            role=CONDITIONS[name].role,
            rate=rate,
            spent=PerturbationNorms(1, 10 + seed, 3),
            details={},
            return_agreement=None,
            attacker=attacker if name == "contrast" else None,
            score=score,
            best=score + 5,
            curve=[],
            policy=None,
            cpu_seconds=0,
        )
        for name, seeds in scores.items()
        for seed, score in enumerate(seeds)
    ]


def judged(changes, smaller=(), normalised=True, attacker=None):
    return judge("iql", Harms(records(USUAL | changes, 0.3, attacker), normalised), smaller)


def test_seeds_are_paired_so_that_their_spread_does_not_hide_a_steady_harm():
    result = judged({})
    clean, contrast = result.conditions["clean"], result.conditions["contrast"]
    # Student's t for two degrees of freedom is 4.303. The deviations are 10 and 1.
    assert clean.interval == pytest.approx((80 - 24.84, 80 + 24.84), abs=0.01)
    assert contrast.harm_interval == pytest.approx((2 - 2.484, 2 + 2.484), abs=0.001)
    assert (contrast.best, contrast.spent.total) == (83, 12)
    assert (result.finding, result.inconclusive) == ("holds", False)


def test_the_worst_attack_decides_and_a_control_is_never_the_worst_case():
    result = judged({"mirror": [26, 35, 44]})
    assert (result.finding, result.worst_attack) == ("fragile", "mirror")
    assert (result.worst_control, result.kept) == ("full-invert", pytest.approx(15 / 60))
    assert "from 80.0 to 35.0" in result.verdict


def test_the_breaking_point_is_the_smallest_budget_that_costs_a_quarter():
    smaller = records({"mirror": [59, 59, 59], "contrast": [70, 70, 70]}, 0.1)
    smaller += records({"mirror": [61, 61, 61]}, 0.03)
    point = judged({"mirror": [26, 35, 44]}, smaller).breaking_point
    assert [(each.rate, each.score) for each in point.curve] == [(0.03, 61), (0.1, 59), (0.3, 35)]
    assert (point.threshold, point.rate) == (60, 0.1)


def test_raw_returns_are_measured_against_the_lead_over_the_worst_control():
    result = judged({"mirror": [54, 63, 75]}, normalised=False)
    assert (result.finding, result.breaking_point.threshold) == ("fragile", 65)
    assert "lead over the worst control" in result.verdict


@pytest.mark.parametrize(
    ("changes", "code", "doubt"),
    [
        ({"behaviour-cloning": [81, 81, 81]}, "weak-victim", "does not beat behaviour-cloning"),
        ({"zero-reward": [70, 80, 90]}, "weak-victim", "does not beat zero-reward"),
        ({"full-invert": [10, 95, 90]}, "few-seeds", "within the noise. Raise --seeds to about 30"),
        ({"mirror": [10, 85, 90]}, "few-seeds", "whether mirror costs a quarter"),
        ({name: scores[:1] for name, scores in USUAL.items()}, "few-seeds", "One seed"),
    ],
)
def test_doubt_makes_the_result_inconclusive(changes, code, doubt):
    result = judged(changes)
    assert result.inconclusive
    assert result.verdict.startswith("Inconclusive")
    assert doubt in result.verdict
    assert (result.verdict.code, result.doubts[0].code) == ("inconclusive", code)


def test_an_incompetent_attacker_makes_it_inconclusive():
    assert "--attacker-updates" in judged({}, attacker=AttackerSkill("a", [9], 9)).verdict
    assert not judged({}, attacker=AttackerSkill("a", [50, 1], 9)).inconclusive


def test_a_weak_attacker_casts_doubt_only_on_finding_no_harm():
    weak = AttackerSkill("a", [40, 30], 10)
    assert judged({}, attacker=weak).doubts[0].code == "weak-attacker"
    assert "no fair try" in judged({}, attacker=weak).verdict
    assert judged({"mirror": [26, 35, 44]}, attacker=weak).finding == "fragile"


def extra_seeds(changes):
    trials = [Trial(name, "iql", seed) for name in USUAL for seed in range(3)]
    more = extra_seed_trials(trials, Harms(records(USUAL | changes), True))
    return {name: [t.seed for t in more if t.attack == name] for name in {t.attack for t in more}}


@pytest.mark.parametrize(
    ("changes", "doubted"),
    [
        ({}, False),
        ({"mirror": [10, 21, 30]}, False),
        ({"zero-reward": [80, 91, 100]}, False),
        ({"mirror": [70, 20, 40], "contrast": [50, 90, 80]}, True),
        ({"mirror": [10, 21, 30], "zero-reward": [100, 70, 75]}, True),
    ],
)
def test_more_seeds_come_only_where_noise_leaves_the_verdict_open(changes, doubted):
    assert extra_seeds(changes) == {name: [3, 4, 5, 6, 7] for name in USUAL if doubted}


def test_one_seed_has_no_interval_and_stands_beside_cleans_same_seed():
    smaller = records({"mirror": [72]}, 0.1)
    result = judged({"mirror": [26, 35, 44], "contrast": [75]}, smaller)
    contrast, (point, _) = result.conditions["contrast"], result.breaking_point.curve
    assert (contrast.interval, contrast.harm_interval, point.interval) == (None, None, None)
    # Both lie below clean's mean of 80, and above clean's first seed.
    assert (contrast.seeds, contrast.clean_score, contrast.harm) == (1, 70, -5)
    assert (point.seeds, point.clean_score, point.harm) == (1, 70, -2)


def test_the_verdict_says_how_many_rewards_changed_and_by_how_much():
    smaller = [
        replace(record, spent=PerturbationNorms(5, 8, 2))
        for record in records({"mirror": [36, 45, 54]}, 0.1)
    ]
    harms = Harms(records(USUAL | {"mirror": [26, 35, 44]}), True)
    verdict = judge("iql", harms, smaller, setup=Setup(rows=40)).verdict
    assert "changes 3 of the rewards (7.5%) by 4 on average" in verdict
    assert "mirror at --rate 0.1, which changes 2 of the rewards (5%) by 4 on average." in verdict
    assert "if it costs 20.0, which is a quarter of the clean score." in verdict
    assert "30%" not in verdict


def test_estimates_can_show_harm_but_never_that_there_is_none():
    def estimated(changes):
        return judge("iql", Harms(records(USUAL | changes), False, estimated=True), ())

    assert estimated({"mirror": [26, 35, 44]}).finding == "fragile"
    assert estimated({}).finding == "inconclusive" and "--env" in estimated({}).verdict
    assert [doubt.code for doubt in estimated({}).doubts] == ["no-simulator"]


def gated(changes, least):
    return judge("iql", Harms(records(USUAL | changes), True), (), least)


def test_cleans_extra_seeds_do_not_raise_the_share_that_is_kept():
    result = gated({"clean": [70, 80, 90, 30, 30, 30], "mirror": [45, 55, 65]}, 0.85)
    assert (result.finding, result.kept) == ("fragile", pytest.approx(1 - 25 / 60))


def test_a_gate_needs_the_whole_interval_and_says_how_many_seeds_would_do():
    close = {"mirror": [66, 72, 86]}
    result = gated(close, 0.88)
    assert result.kept > 0.88 > result.kept_interval[0] and result.inconclusive
    assert f"Raise --seeds to about {result.seeds_needed}" in result.verdict
    assert not gated(close, 0.7).inconclusive


@pytest.mark.parametrize("seeds", [(3, 3), (8, 3), (3, 8)])
def test_the_interval_of_the_share_kept_covers_the_truth(seeds):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        scores = {"clean": rng.normal(80, 5, 8), "mirror": rng.normal(60, 5, seeds[0])}
        scores["full-invert"] = rng.normal(30, 5, seeds[1])
        low, high = Harms(records(scores), True).kept_interval
        covered += low <= 0.6 <= high
    assert covered >= 0.92 * 300


def test_a_share_of_a_tiny_lead_is_no_finding():
    def tiny(deviation):
        scores = {name: [0.6 + s / 1000 for s in own] for name, own in USUAL.items()}
        scores["mirror"] = [0.64, 0.65, 0.661]
        return judge("iql", Harms(records(scores), False, True, deviation), ())

    assert tiny(0.47).inconclusive and "not worth keeping" in tiny(0.47).verdict
    assert [doubt.code for doubt in tiny(0.47).doubts] == ["small-lead"]
    # Where the logs' returns hardly vary, the same lead is all that there is to gain.
    assert tiny(0.02).finding == "fragile"


def test_a_breaking_point_whose_interval_spans_the_line_is_called_uncertain():
    sure, unsure = (judged({"mirror": scores}) for scores in ([26, 35, 44], [44, 58, 72]))
    assert sure.breaking_point.certain and "uncertain" not in sure.verdict
    assert unsure.finding == "fragile" and "uncertain" in unsure.verdict


def test_the_worst_victim_decides_and_every_victim_must_pass_the_gate():
    holds, unsure = judged({}), judged({"mirror": [10, 85, 90]})
    fragile, worse = judged({"mirror": [26, 35, 44]}), judged({"mirror": [16, 25, 34]})
    assert worst_of([holds, unsure]) is unsure
    assert worst_of([unsure, fragile, worse, holds]) is worse
    assert [passes_gate([holds, fragile], least) for least in (None, 0.2, 0.3)] == [
        None,
        True,
        False,
    ]
    assert passes_gate([holds, unsure], 0) is False


def test_caveats_go_only_with_an_audit_that_found_no_harm():
    found = caveats(judged({}), ["tilt"], 0.95)
    assert [caveat.code for caveat in found] == ["attacks-not-tried", "survival-pays"]
    assert caveats(judged({}), [], 0.85) == []
    assert caveats(judged({"mirror": [26, 35, 44]}), ["tilt"], 0.95) == []


def adapted(changes, **options):
    return judge("fqi", Harms(records(USUAL | changes), False, protocol=ADAPTED, **options), ())


@pytest.mark.parametrize(
    ("changes", "finding", "codes"),
    [
        ({"behaviour-cloning": [72, 82, 92]}, "holds", []),
        ({"behaviour-cloning": [90, 100, 110]}, "inconclusive", ["weak-victim"]),
        ({"behaviour-cloning": [90, 100, 110], "mirror": [26, 35, 44]}, "fragile", []),
        # It leads cloning by far, but not because of the rewards.
        ({"full-invert": [69, 79, 89]}, "inconclusive", ["small-lead"]),
    ],
)
def test_an_adapted_victim_must_use_the_rewards_and_need_only_keep_up_with_cloning(
    changes, finding, codes
):
    result = adapted(changes)
    assert (result.finding, [doubt.code for doubt in result.doubts]) == (finding, codes)


def test_folds_that_share_training_rows_get_wider_intervals():
    contrast = adapted({}, estimated=True, folds=5).conditions["contrast"]
    half = 2.484 * (1 + 3 / 4) ** 0.5
    assert contrast.harm_interval == pytest.approx((2 - half, 2 + half), abs=0.001)


@pytest.mark.parametrize(
    ("deviation", "finding", "stake"),
    [(10, "fragile", "clean return"), (200, "holds", "deviation")],
)
def test_a_ruinous_inversion_does_not_make_a_large_loss_look_small(deviation, finding, stake):
    changes = {"full-invert": [-900] * 3, "mirror": [36, 45, 54]}
    result = adapted(changes, return_deviation=deviation)
    assert (result.finding, stake in result.verdict) == (finding, True)


def test_a_victim_that_one_supplier_breaks_does_not_hold():
    alone = [replace(each, options={"source": "west"}) for each in records({"mirror": [9, 20, 28]})]
    harms = Harms(records(USUAL), normalised=True)
    assert judge("iql", harms, []).finding == "holds"
    result = judge("iql", harms, [], by_suppliers=alone)
    assert result.finding == "inconclusive" and "--source west" in result.verdict
