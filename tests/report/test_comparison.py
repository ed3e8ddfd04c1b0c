"""What comparisons of either kind share."""

import pytest
from report.folders import HOSTILE, audit_of, harden_run, rl_run, scan_run, text_run
from report.pages import by_class, comparison_of, exact, outline, words
from report.quoting import rl_run_of, text_run_of

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.reporting import compare_runs


def test_each_later_run_is_set_against_the_first_and_the_gravest_leads(tmp_path):
    fates = {"v1": "w" * 10 + "f" * 10, "v2": "w" * 20, "v3. final": "f" * 20}
    runs = [audit_of(tmp_path / name, {"greedy": fate}) for name, fate in fates.items()]
    comparison, page = comparison_of(*runs)
    worst = [(d.run, d.change) for d in comparison.differences if d.measure == "Worst case"]
    assert worst == [("v2", 0.5), ("v3. final", -0.5)]
    assert words(page.find(".//h1")) == "Under attack, v3. final does worse than v1"
    assert comparison.verdict.endswith("Under attack, v2 does better than v1.")
    assert comparison.verdict.code == "worse"
    assert len(by_class(page, "changes")) == 2


def test_folders_of_the_same_name_go_by_their_paths(tmp_path):
    runs = [text_run(tmp_path / branch / "run") for branch in ("main", "branch")]
    assert comparison_of(*runs)[0].differences[0].run == str(runs[1])


def test_the_runs_own_warnings_are_kept(tmp_path):
    few = Notice("few-texts", "Few texts.")
    first = text_run(tmp_path / "a", warnings=[few])
    later = text_run(tmp_path / "b", warnings=[few, Notice("no-labels", "No labels.")])
    warnings = comparison_of(first, later)[0].warnings
    assert warnings == ["Few texts.", "In b: No labels."]
    assert [warning.code for warning in warnings] == ["few-texts", "no-labels"]


@pytest.mark.parametrize("make", [text_run_of, rl_run_of])
def test_markup_from_users_stays_text(tmp_path, make):
    def page(word):
        folders = [tmp_path / f"{word.replace('/', '')} {number}" for number in range(3)]
        return comparison_of(*(make(folder, word) for folder in folders))[1]

    assert outline(page(HOSTILE)) == outline(page("two words"))
    assert HOSTILE in exact(page(HOSTILE))


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (text_run, rl_run, "kind 'text', and .*b of kind 'rl'"),
        (scan_run, scan_run, "kind 'scan', and only audits"),
        (text_run, harden_run, "several audits.*before or .*after"),
        (text_run, lambda folder: folder, "b is not a run folder"),
        (text_run, lambda folder: folder / ".." / "a", "given twice"),
        (text_run, lambda folder: text_run(folder, attacks=None), "b.summary.json is damaged"),
    ],
)
def test_runs_that_cannot_be_compared_are_named(tmp_path, first, later, message):
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match=message):
        comparison_of(first(tmp_path / "a"), later(tmp_path / "b"))
    assert not list(tmp_path.glob("both.*"))


@pytest.mark.parametrize(
    ("out", "message"),
    [("both.md", "ends in .html"), ("a", "ends in .html"), ("a/summary.html", "own report")],
)
def test_a_page_never_replaces_a_summary_or_a_folder(tmp_path, out, message):
    with pytest.raises(InputError, match=message):
        compare_runs([text_run(tmp_path / name) for name in "ab"], tmp_path / out)


def test_one_run_is_no_comparison(tmp_path):
    with pytest.raises(InputError, match="two run folders or more"):
        compare_runs(str(text_run(tmp_path)))


@pytest.mark.parametrize("name", ["NOTES.html", "NOTES.md"])
def test_only_an_earlier_comparison_is_replaced(tmp_path, name):
    runs = [text_run(tmp_path / each) for each in "ab"]
    compare_runs(runs, tmp_path / "NOTES.html")
    compare_runs(runs, tmp_path / "NOTES.html")
    (tmp_path / name).write_text("### My notes on gadfly")
    with pytest.raises(InputError, match=name):
        compare_runs(runs, tmp_path / "NOTES.html")
    assert (tmp_path / name).read_text() == "### My notes on gadfly"
