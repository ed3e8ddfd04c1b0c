import pytest
from report.folders import audit_of, failure, success, text_run
from report.pages import by_class, comparison_of, exact, words


def compared(folder, before, after, **changes):
    return comparison_of(audit_of(folder / "a", before), audit_of(folder / "b", after, **changes))


def fooled(text, **others):
    return success(text, (text, text + "x"), **others)


def test_the_worst_case_counts_a_text_only_if_it_withstood_every_attack(tmp_path):
    before, after = {"greedy": "wwffw", "random": "wfwfw"}, {"greedy": "wwwfx", "random": "wwwwx"}
    comparison, _ = compared(tmp_path, before, after)
    assert [(d.measure, d.before, d.after) for d in comparison.differences] == [
        ("Worst case", 0.4, 0.6),
        ("Untouched", 1.0, 0.8),
        ("Under greedy", 0.6, 0.6),
        ("Under random", 0.6, 0.8),
    ]
    # Bonett and Price's formula. Two gained and one lost of five give 1/7 ± 1.96 √(34/343).
    intervals = [(-0.474, 0.760), (-0.616, 0.330), (-0.560, 0.560), (-0.474, 0.760)]
    assert [tuple(round(end, 3) for end in d.interval) for d in comparison.differences] == intervals
    assert (comparison.comparable, comparison.warnings) == (True, [])


@pytest.mark.parametrize(
    ("after", "claim", "tone"),
    [
        ("w" * 20, "b does better than a", "good"),
        ("f" * 20, "b does worse than a", "bad"),
        ("w" * 12 + "f" * 8, "a and b do not clearly differ", ""),
    ],
)
def test_a_claim_needs_the_whole_interval(tmp_path, after, claim, tone):
    _, page = compared(tmp_path, {"greedy": "w" * 10 + "f" * 10}, {"greedy": after})
    assert (words(page.find(".//h1")), page.find(".//h1").get("class")) == (
        f"Under attack, {claim}",
        tone,
    )


def test_pairs_go_by_text_and_label_and_count_a_repeated_text_once(tmp_path):
    before = [fooled("one"), failure("two"), failure("one"), fooled("own"), failure("moved")]
    after = [failure("moved", label="ham"), failure("two"), failure("one"), fooled("one")]
    comparison, page = comparison_of(
        text_run(tmp_path / "a", before), text_run(tmp_path / "b", after)
    )
    worst = comparison.differences[0]
    assert (worst.pairs, worst.before, worst.after) == (2, 0.5, 1.0)
    assert "On the 2 texts that both hold" in comparison.verdict
    assert "hold 4 and 3 distinct texts" in words(page)
    assert comparison.warnings == ["The pairs leave out 1 text that the runs label differently."]


def test_the_class_that_lost_most_comes_first(tmp_path):
    before = [fooled("one", label="ham"), failure("two")]
    after = [failure("one", label="ham"), fooled("two")]
    _, page = comparison_of(text_run(tmp_path / "a", before), text_run(tmp_path / "b", after))
    _, classes = by_class(page, "strips")
    assert [words(row[0]) for row in classes[:2]] == [
        "spam 100.0% → 0.0%, 1 text",
        "ham 0.0% → 100.0%, 1 text",
    ]


def test_broken_and_mended_texts_are_shown_as_they_fell(tmp_path):
    _, page = compared(tmp_path, {"greedy": "wwffw"}, {"greedy": "fxwfw"})

    def shown(name):
        (section,) = by_class(page, name)
        return sorted([exact(p) for p in card.iter("p")] for card in section.iter("article"))

    assert shown("newly-broken") == [["free text 0", "fre text 0"], ["free text 1"]]
    assert shown("mended") == [["free text 2", "fre text 2"]]


def test_success_against_queries_is_over_the_texts_that_both_get_right(tmp_path):
    _, page = compared(tmp_path, {"greedy": "fff"}, {"greedy": "fwx"})
    assert [line.get("points") for line in page.iter("polyline")] == [
        "0,100 30,100 30,0 100,0",
        "0,100 30,100 30,50 100,50",
    ]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"inputs": {"data": "ffff", "model": "1"}}, "data: hash 0a1b in a; hash ffff in b."),
        ({"budget": 1}, "budget: 10 queries in a; 1 query in b."),
        ({"limits": "strict"}, "limits: default in a; strict in b."),
        ({"settings": {"toward": "ham"}}, "--toward: none in a; ham in b."),
    ],
)
def test_unlike_audits_support_no_claim(tmp_path, changes, warning):
    comparison, _ = compared(tmp_path, {"greedy": "f" * 20}, {"greedy": "w" * 20}, **changes)
    assert comparison.verdict.startswith("Not comparable.") and not comparison.comparable
    assert comparison.warnings == [f"The runs differ in {warning}"]


def test_an_attack_that_only_one_run_faced_is_left_out(tmp_path):
    comparison, _ = compared(tmp_path, {"greedy": "ww"}, {"greedy": "ww", "random": "ff"})
    assert [d.change for d in comparison.differences] == [0, 0, 0]
    assert "attacks: greedy in a; greedy and random in b" in comparison.warnings[0]


def test_an_inconclusive_audit_supports_no_claim(tmp_path):
    comparison, _ = compared(
        tmp_path, {"greedy": "f" * 20}, {"greedy": "w" * 20}, inconclusive=True
    )
    assert comparison.verdict.startswith("Inconclusive. No claim can rest on the audit of b")


def test_runs_with_no_text_in_common(tmp_path):
    comparison, _ = compared(tmp_path, {"greedy": "fw"}, {"greedy": "fw"}, label="ham")
    assert comparison.verdict == "Not comparable. The runs have no text in common."
    assert comparison.differences == []
