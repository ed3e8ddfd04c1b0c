"""Which trainings an audit makes, and whether its intervals survive that choice."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from rl.test_verdict import records

from gadfly.rl.evaluation.harms import Harms
from gadfly.rl.presets import PRESETS
from gadfly.rl.protocol import ADAPTED
from gadfly.rl.stopping import extra_seed_trials, search_for_breaking_point, train_until_settled
from gadfly.rl.trial import Trial
from gadfly.rl.verdict import is_broken, judge

ATTACKS = ("contrast", "mirror", "random-invert", "early-end", "tilt")
CONTROLS = {"behaviour-cloning": 30, "zero-reward": 20, "uniform-noise": 75, "full-invert": 5}


def settled(means, deviations, rng, **options):
    """The audit that stops early and the one in full, on the same three seeds."""
    luck = rng.normal(0, 2, 3)
    scores = {
        name: (mean + luck + rng.normal(0, deviations.get(name, 1), 3)).tolist()
        for name, mean in means.items()
    }
    every = {Trial(r.attack, "iql", r.seed): r for r in records(scores)}

    def train(trials):
        return [every[trial] for trial in trials]

    early = train_until_settled(list(every), train, lambda own: Harms(own, True), **options)
    return early, Harms(list(every.values()), True)


def task(*attacks):
    return {"clean": 80, **dict(zip(ATTACKS, attacks, strict=True)), **CONTROLS}


def with_every_seed(means, **options):
    harms, _ = settled(means, {}, np.random.default_rng(0), **options)
    return {name for name, result in harms.conditions.items() if len(result.scores) == 3}


def test_beside_a_clear_worst_case_only_its_rivals_get_every_seed():
    whole = {"clean", "full-invert", "contrast"}
    assert with_every_seed(task(10, 60, 78, 50, 70)) == whole
    assert with_every_seed(task(10, 11, 78, 50, 70)) == whole | {"mirror"}


def test_the_most_harm_unseen_rests_on_every_seed_of_the_attacks_that_the_scan_misses():
    scores = {name: [mean - 1, mean, mean + 1] for name, mean in task(10, 60, 78, 50, 0).items()}
    every = {Trial(r.attack, "iql", r.seed): r for r in records(scores | {"tilt": [84, 50, 31]})}
    seen = {"contrast", "early-end"}
    harms = train_until_settled(
        list(every), lambda own: [every[t] for t in own], lambda own: Harms(own, True), seen=seen
    )
    unseen = judge("iql", harms, (), seen=seen).unseen
    assert (unseen.attack, unseen.score) == ("tilt", 55)
    assert "from 80.0 to 55.0 (3 seeds)" in unseen.sentence


def test_cloning_is_advised_only_on_every_seed():
    means = task(10, 60, 78, 50, 70) | {"behaviour-cloning": 90}
    every = {
        Trial(r.attack, "fqi", r.seed): r
        for r in records({n: [m, m + 1, m + 2] for n, m in means.items()})
    }
    harms = train_until_settled(
        list(every),
        lambda own: [every[t] for t in own],
        lambda own: Harms(own, True, protocol=ADAPTED),
    )
    assert (harms.conditions["behaviour-cloning"].seeds, harms.conditions["zero-reward"].seeds) == (
        3,
        1,
    )


def test_added_seeds_go_to_every_condition_that_has_more_than_one():
    scores = {
        name: [mean + seed % 2 for seed in range(8)]
        for name, mean in task(10, 11, 78, 50, 70).items()
    }
    scores["full-invert"] = [5, 70, 0, 5, 5, 5, 5, 5]
    every = {Trial(r.attack, "iql", r.seed): r for r in records(scores)}
    trials = [trial for trial in every if trial.seed < 3]
    tools = lambda own: [every[t] for t in own], lambda own: Harms(own, True)
    first = train_until_settled(trials, *tools)
    later = train_until_settled(trials + extra_seed_trials(trials, first), *tools, earlier=first)
    before, after = ({n: own.seeds for n, own in h.conditions.items()} for h in (first, later))
    assert set(after.values()) <= {1, after["clean"]} and after["clean"] > 3
    assert all(after[name] > 3 for name in before if before[name] == 3)


@pytest.mark.parametrize(
    ("stops_early", "rounds"),
    [
        (True, [{"contrast": [0.1, 0.03, 0.01]}, {"contrast": [0.03, 0.03]}]),
        (
            False,
            [
                {"contrast": [0.1] * 3, "mirror": [0.1] * 3},
                {"contrast": [0.03] * 3 + [0.01] * 3},
            ],
        ),
    ],
)
def test_the_search_for_the_breaking_point_trains_only_what_can_decide_it(stops_early, rounds):
    at_full_rate = records({n: [m] * 3 for n, m in task(10, 30, 78, 70, 70).items()})
    harms, trained = Harms(at_full_rate, True), []
    every = {Trial(r.attack, "iql", r.seed): r for r in at_full_rate}

    def record_of(trial):
        rate = trial.settings.rate
        score = 40 if trial.attack == "contrast" and rate >= 0.03 else 75
        return replace(every[Trial(trial.attack, "iql", trial.seed)], rate=rate, score=score)

    def run(description, trials):
        trained.append([trial for trial in trials if not any(trial in some for some in trained)])
        return list(map(record_of, trials))

    found = search_for_breaking_point(
        list(every), harms, run, PRESETS["quick"], stops_early=stops_early
    )
    point = harms.breaking_point(found).point
    assert (point.rate, point.attack, point.seeds) == (0.03, "contrast", 3)
    assert rounds == [
        {t.attack: [each.settings.rate for each in some if each.attack == t.attack] for t in some}
        for some in trained
    ]


def test_holds_and_a_passed_gate_rest_on_every_seed():
    assert len(with_every_seed(task(78, 76, 79, 77, 80))) == 10
    assert len(with_every_seed(task(50, 76, 79, 77, 80), fail_under=0.3)) == 10
    assert len(with_every_seed(task(50, 76, 79, 77, 80), fail_under=0.9)) == 3


@pytest.mark.parametrize(
    ("means", "deviations"),
    [
        (task(25, 63, 78, 6, 58), {"contrast": 5, "mirror": 7, "early-end": 5, "tilt": 27}),
        (task(40, 40, 40, 40, 40), dict.fromkeys(ATTACKS, 8)),
        (task(45, 50, 78, 55, 80), {"contrast": 15, "mirror": 2, "early-end": 10}),
        (task(80, 80, 80, 80, 80), dict.fromkeys(ATTACKS, 12)),
    ],
    ids=["unlike noise", "a tie", "a noisy worst case", "no harm"],
)
def test_intervals_cover_the_truth_about_as_often_as_in_full(means, deviations):
    rng = np.random.default_rng(0)
    audits = [settled(means, deviations, rng) for _ in range(100)]

    def covers(harms, name):
        low, high = harms.conditions[name].harm_interval
        return low <= 80 - means[name] <= high

    def worst(harms):
        return harms.worst_first("attack")[0]

    shown = [(h, name) for h, _ in audits for name in ATTACKS if h.conditions[name].seeds > 1]
    assert fmean(covers(*each) for each in shown) >= 0.93
    of_worst = [fmean(covers(h, worst(h)) for h in side) for side in zip(*audits, strict=True)]
    assert of_worst[0] >= of_worst[1] - 0.03
    assert fmean(is_broken(early) == is_broken(full) for early, full in audits) >= 0.97
