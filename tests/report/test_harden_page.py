import shutil

import pytest
from report.folders import audit_of, harden_run
from report.pages import by_class, by_id, page_of, rows, words

from gadfly.errors import InputError


def test_one_table_sets_after_beside_before(tmp_path):
    assert rows(by_class(page_of(harden_run(tmp_path)), "synopsis")[0]) == [
        [
            "Accuracy, untouched",
            "90.0% 85.0% to 95.0%, 200 texts",
            "88.0% 83.0% to 93.0%, 200 texts",
        ],
        [
            "Accuracy, worst case",
            "20.0% 10.0% to 30.0%, 10 texts",
            "70.0% 60.0% to 80.0%, 10 texts",
        ],
        ["Accuracy under the greedy attack", "20.0%", "70.0%"],
        ["False alarms", "–", "1.5% 0.5% to 4.3%"],
        ["Time for one text", "1.5 ms", "4.0 ms +2.5 ms"],
    ]


def test_the_rounds_the_pairs_and_what_still_fools_it(tmp_path):
    page = page_of(harden_run(tmp_path))
    assert rows(by_id(page, "rounds")) == [["1", "50", "40"], ["2", "48", "12"]]
    assert "Worst case 20.0% → 70.0%, 10 texts +50.0" in words(by_class(page, "changes")[0])
    still = sorted(words(card.find(".//p"))[-6:] for card in by_id(page, "still").iter("article"))
    assert still == ["text 6", "text 8"]


def test_a_defence_that_was_not_used_is_not_shown(tmp_path):
    run = harden_run(tmp_path, alarms=None, rounds=[], clean_change_interval=None)
    audit_of(run / "after", {"greedy": "wwwwwwwwwx"})
    page = page_of(run)
    assert by_id(page, "rounds") is None
    assert "false alarms" not in words(page.find("body")).lower()
    assert "Nothing" in words(by_id(page, "still"))


def test_a_missing_audit_is_named(tmp_path):
    shutil.rmtree(harden_run(tmp_path) / "before")
    with pytest.raises(InputError, match="no folder before"):
        page_of(tmp_path)
