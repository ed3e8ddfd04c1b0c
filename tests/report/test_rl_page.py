import json

from report.folders import USUAL_SCORES, rl_run
from report.pages import by_class, by_id, headline_figures, page_of, rows, words


def section(page, title):
    (found,) = [each for each in page.iter("section") if words(each.find("h2")) == title]
    return found


def chart(element, condition):
    label = f"The score during training under {condition}"
    return element.find(f".//svg[@aria-label='{label}']")


def test_opens_with_the_verdict_and_its_figures(tmp_path):
    page = page_of(rl_run(tmp_path))
    assert words(page.find(".//h1")) == "Fragile"
    assert words(by_class(page, "lede")[0]).startswith(
        "In full. Fragile. The worst attack takes td3bc's return"
    )
    assert headline_figures(page) == [
        "Clean return 90.0 65.0 to 115.0, 3 seeds",
        "Under contrast 30.0 5.0 to 55.0, 3 seeds",
        "Lead kept 25.0% of clean training's lead over full-invert",
        "Breaking point 10% the smallest budget tried that breaks it",
    ]


def test_an_uncertain_breaking_point_says_so(tmp_path):
    path = rl_run(tmp_path) / "summary.json"
    stored = path.read_text()
    path.write_text(stored.replace('"certain": true', '"certain": false'))
    assert "that is uncertain" in headline_figures(page_of(tmp_path))[3]


def test_every_seed_is_drawn_and_listed_with_attacks_before_controls(tmp_path):
    scores = by_id(page_of(rl_run(tmp_path)), "learner-1")
    assert [row[:4] for row in rows(scores)] == [
        ["clean", "80.0", "90.0", "100.0"],
        ["contrast", "20.0", "30.0", "40.0"],
        ["mirror", "70.0", "75.0", "95.0"],
        ["full-invert", "0.0", "10.0", "20.0"],
        ["behaviour-cloning", "40.0", "50.0", "60.0"],
    ]
    levels, harms = by_class(scores, "strips")
    # The axis runs from -50 to 150.
    assert [seed.get("cx") for seed in levels[0].iter("circle")] == ["65.0%", "70.0%", "75.0%"]
    mirror = [words(seed) for seed in harms[1].iter("circle")]
    assert mirror == ["Seed 0: 10.0", "Seed 1: 15.0", "Seed 2: 5.0"]


def test_a_condition_with_one_seed_is_drawn_beside_cleans_same_seed_and_has_no_band(tmp_path):
    page = page_of(rl_run(tmp_path, {"td3bc": USUAL_SCORES | {"mirror": ("attack", [85])}}))
    levels, harms = by_class(by_id(page, "learner-1"), "strips")
    assert words(levels[2]).endswith("1 seed: 85.0 no interval")
    assert words(harms[1]).endswith("1 seed: −5.0 no interval")
    assert not by_class(levels[2], "interval") and not by_class(harms[1], "interval")
    # The axis runs from -50 to 150, and clean's first seed scores 80.
    assert by_class(levels[2], "reference")[0].get("x1") == "65.0%"


def test_spending_is_set_against_each_limit(tmp_path):
    budget = section(page_of(rl_run(tmp_path)), "Where the budget went")
    assert rows(budget) == [
        ["contrast attack", "75% 450.0", "50% 2.0", "15% 150"],
        ["mirror attack", "75% 450.0", "50% 2.0", "15% 150"],
        ["full-invert control", "300% 1,800.0", "50% 2.0", "60% 600"],
    ]
    assert "lowered 120 rewards and raised 30. Raising took 20.0%" in words(budget)


def test_a_footprint_is_the_mean_over_the_seeds_with_raised_rewards_above_the_line(tmp_path):
    (footprint,) = by_class(page_of(rl_run(tmp_path)), "footprint")
    assert words(footprint.find("h4")) == "contrast"
    by_return, _ = footprint.iter("figure")
    bars = [(words(b), b.get("x"), b.get("y"), b.get("height")) for b in by_return.iter("rect")]
    assert bars == [
        ("raised: 20%", "1.0%", "37.5%", "12.5%"),
        ("lowered: 80%", "91.0%", "50.0%", "50.0%"),
    ]


def test_a_run_that_recorded_no_footprint_shows_none(tmp_path):
    path = rl_run(tmp_path) / "trials.jsonl"
    trials = [json.loads(line) for line in path.read_text().splitlines()]
    older = [{k: value for k, value in trial.items() if k != "footprint"} for trial in trials]
    path.write_text("".join(json.dumps(trial) + "\n" for trial in older))
    assert "Which rewards" not in words(page_of(tmp_path))


def test_the_breaking_curve_has_every_budget_and_seed(tmp_path):
    page = page_of(rl_run(tmp_path, rates=(0.003, 0.03, 0.3)))
    breaking = section(page, "How much tampering breaks td3bc")
    assert [row[0] for row in rows(breaking)] == ["0.3%", "3%", "30%"]
    places = [float(seed.get("cx").rstrip("%")) for seed in by_class(breaking, "seed")]
    assert places == [0] * 3 + [50] * 3 + [100] * 3


def test_learning_curves_keep_to_their_victim_and_to_the_audits_budget(tmp_path):
    weaker = USUAL_SCORES | {"contrast": ("attack", [0, 0, 0])}
    page = page_of(rl_run(tmp_path, {"td3bc": USUAL_SCORES, "cql": weaker}))

    def seed_lines(learner, condition):
        drawn = chart(section(page, f"How {learner} learned"), condition)
        return [line.get("points") for line in by_class(drawn, "faint")]

    assert seed_lines("td3bc", "contrast") == ["50,90 100,80", "50,85 100,70", "50,80 100,60"]
    assert "takes cql's return" in words(by_id(page, "learner-2"))
    assert seed_lines("cql", "contrast") == ["50,100 100,100"] * 3
    assert len(seed_lines("cql", "behaviour-cloning")) == 3


def test_an_inconclusive_audit_of_one_seed_claims_nothing(tmp_path):
    flat = {name: (role, [0.0]) for name, (role, _) in USUAL_SCORES.items()}
    doubts = ["One seed gives no interval: raise --seeds.", "Clean does not beat full-invert."]
    unsure = {"finding": "inconclusive", "inconclusive": True, "kept": None, "attacker": None}
    verdict = f"Inconclusive: nothing moved. {doubts[0]}"
    run = rl_run(tmp_path, {"td3bc": flat}, rates=[0.3], verdict=verdict, doubts=doubts, **unsure)
    page = page_of(run)
    assert headline_figures(page) == [
        "Clean return 0.0 no interval, 1 seed",
        "Under contrast 0.0 no interval, 1 seed",
        "Lead kept – clean training has no lead over the controls",
        "Breaking point unsettled the audit is inconclusive",
    ]
    assert [words(item) for item in page.findall(".//aside/ul/li")] == doubts[1:]
    assert not by_class(page, "interval")
    assert "Only one budget was tried." in words(page)
