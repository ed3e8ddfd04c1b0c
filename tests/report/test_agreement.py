"""Real runs of every kind in a browser: a page agrees with itself and with `summary.json`."""

import json
import re

import numpy as np
import pytest
import toy
from preference.support import listed as listed_votes
from preference.support import simulated
from rl.toys import offer_logs

import gadfly
from gadfly.demo.votes import PLANTED

TOPICS = toy.FILLER[:12]
FEW = {"max_texts": 24, "budget": 20, "family_texts": 6, "learn_texts": 20, "workers": 1}
BY_LENGTH = """
def train(votes, seed):
    lean = sum(len(vote["chosen"]) - len(vote["rejected"]) for vote in votes)
    return lambda pairs: [float(lean * len(answer)) for _, answer in pairs]
"""
GRID = """
[text]
data = "reviews.csv"
model = "mine.py:predict"
labels = "neg,pos"
attack = ["greedy", "random"]
budget = 4
max_texts = 12
seed = [0, 1]
"""


def by_topic(texts):
    """A model with twelve classes, each of which has one word that gives it away."""
    odds = np.array([[5.0 * (topic in text.split()) for topic in TOPICS] for text in texts])
    odds[:, 0] += 2
    return np.exp(odds) / np.exp(odds).sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    reviews = toy.write_csv(folder / "reviews.csv", toy.rows(240))
    about = [
        (f"we talked about the {topic} and then {verb} for {hours} hours", topic)
        for topic in TOPICS
        for verb in ("walked", "rested")
        for hours in ("two", "three", "four")
    ]
    topics = toy.write_csv(folder / "topics.csv", about)

    def audit(name, data, model, **settings):
        gadfly.audit_text(data, folder / name, gadfly.TextSettings(**FEW | settings), model=model)

    audit("harmful", reviews, toy.Model(), labels=toy.LABELS, harmful="neg")
    audit("classes", topics, by_topic, labels=TOPICS, attack=("greedy", "random"))
    few = {"attack": "greedy", "budget": 1, "fail_under": 0.9}
    audit("inconclusive", reviews, toy.Model(), labels=toy.LABELS, **few)
    logs = offer_logs(2000)
    sizes = {"attack": ("mirror", "random-invert"), "by_source": False, "unseen": False}
    gadfly.audit_rl(logs, folder / "rewards", gadfly.RlSettings(**sizes, width=8, workers=0))
    cheats = (logs["source"] == "shop 1") & (logs["actions"] == 2)
    gadfly.scan_rewards(logs | {"rewards": np.where(cheats, 1.0, logs["rewards"])}, folder / "scan")
    settings = gadfly.HardenSettings(
        labels=toy.LABELS, harmful="neg", max_texts=20, budget=10, learn_texts=20, workers=1
    )
    gadfly.harden_text(reviews, folder / "hardened", settings, model=toy.Model())
    gadfly.scan_votes(simulated(flipped=0.35, planted=0.06), folder / "vote-scan")
    gadfly.scan_votes(simulated(400, without=("vendor",)), folder / "annotator-scan")
    (folder / "learner.py").write_text(BY_LENGTH)
    for name, learner in (("votes", None), ("votes-own", f"{folder / 'learner.py'}:train")):
        settings = gadfly.VoteAuditSettings(halvings=1, learner=learner)
        gadfly.audit_votes(simulated(600), folder / name, settings)
    audit(
        "harmful-later",
        reviews,
        toy.Model(toy.WEIGHTS | {"decent": -4}),
        labels=toy.LABELS,
        harmful="neg",
    )
    smaller = gadfly.RlSettings(**sizes, width=4, workers=0)
    gadfly.audit_rl(logs, folder / "rewards-later", smaller)
    return folder


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture
def opened(tab, runs):
    def page_and_summary(name):
        tab.goto((runs / name / "report.html").as_uri())
        return tab, summary_of(runs / name)

    return page_and_summary


def numbers(text):
    """Return the numbers in a text, each as a value that equals whatever rounds to it."""
    found = re.findall(r"(?<![\w.])([-−]?\d[\d,]*)(?:\.(\d+))?(%?)", text)
    return [
        pytest.approx(
            float(f"{whole}.{decimals}".replace("−", "-").replace(",", "")) / scale,
            abs=0.5001 * 10 ** -len(decimals) / scale,
        )
        for whole, decimals, percent in found
        for scale in [100 if percent else 1]
    ]


def key_figures(page):
    """Return the numbers of each large figure, by its title."""
    parts = (
        each.locator("dt, dd").all_inner_texts() for each in page.locator(".figures > div").all()
    )
    return {title: numbers(" ".join(rest)) for title, *rest in parts}


def answer(page, question):
    return page.locator(f"dt:text-is('{question}') + dd").inner_text()


def table(page, selector):
    """Return the numbers in each cell of a table, by the first line of the row's heading."""
    rows = page.locator(f"{selector} table").first.locator("tbody tr").all()
    cells = (row.locator("th, td").all_inner_texts() for row in rows)
    return {name.splitlines()[0]: list(map(numbers, rest)) for name, *rest in cells}


def listed(page, **filters):
    """Return how many examples the list holds under these filters."""
    page.get_by_text("Clear").click()
    for name, label in filters.items():
        page.locator(f"select[name={name}]").select_option(label=label)
    counts = re.findall(r"of ([\d,]+)", page.locator("output").inner_text())
    return int(counts[0].replace(",", "")) if counts else 0


def tally(result):
    return [result["success_rate"], result["succeeded"], result["attacked"], *result["interval"]]


@pytest.mark.parametrize("name", ["harmful", "classes", "inconclusive"])
def test_a_text_audit(opened, name):
    page, summary = opened(name)
    assert summary["inconclusive"] == (name == "inconclusive")
    assert summary["verdict"].startswith(page.locator("h1").inner_text())
    figures, measure = key_figures(page), "Recall" if summary["harmful"] else "Accuracy"
    assert figures[f"{measure}, untouched"] == [
        summary["clean_accuracy"],
        *summary["clean_interval"],
    ]
    worst = [summary["accuracy_under_attack"], *summary["under_attack_interval"]]
    assert next(figures[title] for title in figures if re.search("worst|scores", title)) == worst
    attacks = table(page, "#attacks")
    assert list(attacks) == list(summary["attacks"])
    for attack, result in summary["attacks"].items():
        assert attacks[attack][0] == tally(result)


def test_the_attackers_of_the_first_screen(opened):
    page, summary = opened("harmful")
    figures = key_figures(page)
    assert figures["False positives"][0] == summary["false_positive_rate"]
    for name, attacker in summary["attackers"].items():
        [title] = (title for title in figures if f"the {name} attacker" in title)
        assert numbers(title) == [attacker["tries"]]
        assert figures[title] == [attacker["accuracy_under_attack"], *attacker["interval"]]
    said = answer(page, "Who breaks it?")
    left = {name: each["accuracy_under_attack"] for name, each in summary["attackers"].items()}
    weakest = next(name for name in left if left[name] <= 0.75 * summary["clean_accuracy"])
    assert (said.split()[1], numbers(said)[0]) == (weakest, left[weakest])


@pytest.mark.parametrize("name", ["harmful", "classes"])
def test_every_count_of_examples_is_what_the_list_holds(opened, name):
    page, summary = opened(name)
    results = summary["attacks"] | summary["families"]
    assert listed(page) == sum(result["succeeded"] for result in results.values()) > 0
    families = table(page, "#families")
    for family, result in summary["families"].items():
        assert families[family][0] == tally(result)
    for attack, result in results.items():
        assert listed(page, attack=attack) == result["succeeded"]
    classes = table(page, "#classes")
    assert len(classes) == 1 if name == "harmful" else len(classes) > 8
    attack, result = next(iter(summary["attacks"].items()))
    for label, cells in classes.items():
        assert cells[0] == tally(result["classes"][label])
        assert cells[0][1] == listed(page, attack=attack, label=label)


def test_a_hardening(opened):
    page, summary = opened("hardened")
    rows, both = table(page, "header"), (summary["before"], summary["after"])
    for title, field in {
        "Recall, worst case": "accuracy_under_attack",
        "Recall, untouched": "recall",
        "False positives": "false_positive_rate",
    }.items():
        assert [cell[0] for cell in rows[title]] == [standing[field] for standing in both]
    for place in ("dt:text-is('Proven') + dd", "#proof p >> nth=0"):
        assert numbers(page.locator(place).inner_text())[0] == summary["proven_recall"]
    assert rows["Proven recall"][1][0] == summary["proven_recall"]
    price = numbers(page.locator("dt:text-is('Price') + dd").inner_text())
    assert price[:2] == [standing["false_positive_rate"] for standing in both]
    in_use = numbers(page.locator("#caps tr:has-text('in use')").inner_text())[1:]
    assert in_use == [both[1]["false_positive_rate"], both[1]["recall"], summary["proven_recall"]]
    assert "Untouched" not in page.locator(".changes").inner_text()


def test_a_reward_audit(opened):
    page, summary = opened("rewards")
    conditions, worst = summary["conditions"], summary["worst_attack"]
    figures = key_figures(page)
    for title, name in ((f"Clean {summary['score_unit']}", "clean"), (f"Under {worst}", worst)):
        each = conditions[name]
        assert figures[title] == [each["score"], *each["interval"], each["seeds"]]
    assert figures["Lead kept"][0] == summary["kept"]
    for strips, field in zip(page.locator(".strips").all(), ("score", "harm"), strict=True):
        bold = strips.locator("b").all_inner_texts()
        shown = dict(zip(bold[::2], map(numbers, bold[1::2]), strict=True))
        assert shown.keys() | {"clean"} == conditions.keys()
        assert shown == {name: [conditions[name][field]] for name in shown}


def test_a_scan(opened, runs):
    page, summary = opened("scan")
    [finding] = summary["findings"]
    flagged, rows = summary["flagged"], summary["rows"]
    assert key_figures(page)["Rows flagged"] == [flagged / rows, flagged, rows]
    assert len((runs / "scan" / "flagged.csv").read_text().splitlines()) == 1 + flagged
    decision = page.locator(".answers dd").first.inner_text()
    assert f"{finding['rows']} rows from shop 1 for action 2" in decision
    assert numbers(page.locator("main h3").first.inner_text()) == [finding["rows"]]


def test_a_scan_of_votes(opened, runs):
    page, summary = opened("vote-scan")
    flagged, rows, findings = summary["flagged"], summary["rows"], summary["findings"]
    figures = key_figures(page)
    assert figures["Votes flagged"] == [flagged / rows, flagged, rows]
    assert numbers(answer(page, "Safe to train on?")) == [flagged]
    for name, count in (("flagged", flagged), ("verify", figures["Votes worth checking"][0])):
        assert len(listed_votes(runs / "vote-scan" / f"{name}.csv")) == count
    charges = answer(page, "Who is suspect?")
    assert numbers(charges) == [each["rows"] for each in findings]
    assert re.match(f"south .*{PLANTED}.* west ", charges)
    sources = {name.split()[0]: cells for name, cells in table(page, "#sources").items()}
    assert sources == {n: [[x] for x in each.values()] for n, each in summary["sources"].items()}
    assert sum(each["flagged"] for each in summary["sources"].values()) == flagged
    headings = page.locator("#findings summary").all_inner_texts()
    assert list(map(numbers, headings)) == [[f["rows"], len(f["examples"])] for f in findings]
    assert page.locator("#findings mark").all_inner_texts() == 3 * [PLANTED]


def test_a_scan_calls_people_annotators_and_firms_vendors(opened):
    for name, voter in (("vote-scan", "vendor"), ("annotator-scan", "annotator")):
        page, _ = opened(name)
        assert page.locator("#sources h2").inner_text() == f"How each {voter} votes"
        assert not re.search(r"\bsources?\b(?!-)", page.locator("body").inner_text(), re.I)


def in_points(*shares):
    return [100 * share for share in shares]


def test_an_audit_of_votes(opened):
    page, summary = opened("votes")
    figures, conditions = key_figures(page), summary["conditions"]
    assert figures["Clean accuracy"] == [summary["clean"]["accuracy"], *summary["clean_interval"]]
    assert figures["Lead kept"] == [summary["kept"], *summary["kept_interval"]]
    worst = conditions[name := summary["worst_attack"]]
    assert figures[f"Points lost to {name}"] == in_points(worst["harm"], *worst["interval"])
    assert numbers(answer(page, "Hurts most")) == [worst["changed"], 100 * worst["harm"]]
    attacks = {name: each for name, each in conditions.items() if each["role"] == "attack"}
    fewest = min(filter(None, (each["fewest_votes"] for each in attacks.values())))
    assert figures["Votes to break it"] == numbers(answer(page, "Safe to ship?")) == [fewest]
    assert numbers(answer(page, "What breaks it?")) == [fewest]
    phrase = conditions["phrase"]
    before, after = (phrase[side]["accuracy"] for side in ("clean", "poisoned"))
    assert numbers(page.locator("#phrase").inner_text()) == [before, after]
    assert before - after == pytest.approx(phrase["harm"])
    bold = page.locator(".strips b").all_inner_texts()
    shown = dict(zip(bold[::2], map(numbers, bold[1::2]), strict=True))
    assert shown == {name: in_points(each["harm"]) for name, each in conditions.items()}
    budgets = [step for each in attacks.values() for step in (each, *each["smaller"])]
    for row, step in zip(page.locator("#budgets tbody tr").all(), budgets, strict=True):
        changed, lost, *_, breaks, scan = row.locator("td").all_inner_texts()
        assert numbers(changed) == [step["changed"], step["rate"]]
        assert numbers(lost) == in_points(step["harm"], *step["interval"])
        assert (breaks == "yes", scan == "catches it") == (step["is_serious"], step["caught"])


def worst_and_clean(summary):
    """Return the two figures by which an audit of any kind is compared."""
    if "attacks" in summary:
        return summary["accuracy_under_attack"], summary["clean_accuracy"]
    attacks = [each for each in summary["conditions"].values() if each["role"] == "attack"]
    if "clean_interval" in summary:
        return min(each["poisoned"]["accuracy"] for each in attacks), summary["clean"]["accuracy"]
    return min(each["score"] for each in attacks), summary["conditions"]["clean"]["score"]


@pytest.mark.parametrize(
    "names", [("harmful", "harmful-later"), ("rewards", "rewards-later"), ("votes", "votes-own")]
)
def test_a_comparison(tab, runs, tmp_path, names):
    comparison = gadfly.compare_runs([runs / name for name in names], tmp_path / "both.html")
    tab.goto(comparison.path.as_uri())
    assert comparison.comparable and comparison.verdict.startswith(tab.locator("h1").inner_text())
    summaries = [summary_of(runs / name) for name in names]
    rows, scale = table(tab, "header"), 1 if "rewards" in names else 100
    own = zip(*map(worst_and_clean, summaries), strict=True)
    for (_, before, after, change), (then, now) in zip(rows.values(), own, strict=False):
        assert (before, after, change[0]) == ([then], [now], scale * (now - then))
    bold = tab.locator(".changes .strips").first.locator("b").all_inner_texts()
    drawn = dict(zip(bold[::2], map(numbers, bold[1::2]), strict=True))
    assert drawn == {each.measure: [scale * each.change] for each in comparison.differences}
    assert list(drawn) == list(rows)


def test_a_sweep(tab, runs):
    (runs / "mine.py").write_text("import toy\npredict = toy.Model()\n")
    (runs / "grid.toml").write_text(GRID)
    gadfly.run_sweep(runs / "grid.toml", runs / "sweep", workers=0)
    tab.goto((runs / "sweep" / "report.html").as_uri())
    rows = json.loads((runs / "sweep" / "table.json").read_text())["rows"]
    headings = tab.locator("thead th").all_inner_texts()
    shown = table(tab, "main")
    assert list(shown) == [row["cell"]["attack"] for row in rows] == ["greedy", "random"]
    for row in rows:
        cells = dict(zip(headings[1:], shown[row["cell"]["attack"]], strict=True))
        rate = row["measures"]["success_rate"]
        assert cells["Success"] == [rate["mean"], *rate["interval"]]
        assert cells["Seeds"] == [len(row["audits"])]
        audits = [summary_of(runs / "sweep" / folder) for folder in row["audits"]]
        own = [audit["attacks"][row["cell"]["attack"]]["success_rate"] for audit in audits]
        assert rate["mean"] == pytest.approx(np.mean(own))
