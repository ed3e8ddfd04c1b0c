"""The first screen, and the report that holds no texts."""

import pytest
from report.folders import (
    as_of_release_0_1,
    audit_of,
    failure,
    harden_run,
    rl_run,
    scan_run,
    text_run,
)
from report.pages import by_class, page_of, words

from gadfly.cli.main import run
from gadfly.text.results import Arguments, Replies


def answers_of(folder):
    parts = [words(part) for part in by_class(page_of(folder), "answers")[0]]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_a_text_audit_answers_four_questions(tmp_path):
    assert answers_of(text_run(tmp_path, untested_families=["padding"], untested=2)) == {
        "Safe to ship?": "No, if anyone has a reason to evade it: 75.0% of the texts that it gets "
        "right can be made to fool it.",
        "Hurts most": "the guided attack, which fools it on 3 of 4 texts.",
        "Tried": "the guided and random attacks on 4 texts.",
        "Not tried": "padding edits; 2 texts with no usable edit; "
        "searches of over 10 queries a text.",
    }


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({"inconclusive": True, "passed": False}, "Unknown"),
        ({"passed": True}, "Yes, by your gate"),
        ({"passed": False}, "No: it misses --fail-under"),
        ({"accuracy_under_attack": 0.76}, "Unknown: only 4 texts"),
        ({"examples": [failure()] * 40, "accuracy_under_attack": 0.76}, "Only if you can accept"),
        ({"examples": [failure()] * 40, "accuracy_under_attack": 0.8}, "Yes, against what was"),
    ],
)
def test_whether_to_ship(tmp_path, changes, start):
    assert answers_of(text_run(tmp_path, **changes))["Safe to ship?"].startswith(start)


def test_a_reward_audit_names_its_worst_attack_and_what_it_lacked(tmp_path):
    answers = answers_of(rl_run(tmp_path, not_tried=["tilt"]))
    change = "150 of the rewards (15%) by 3 on average"
    assert answers["Safe to ship?"] == f"No, if anyone can change {change}."
    assert answers["Hurts most"].endswith(f"changes {change}, and lowers the return by 60.0.")
    assert answers["Not tried"].startswith("tilt; larger budgets")


@pytest.mark.parametrize("make", [rl_run, scan_run])
def test_logs_from_memory_are_a_marked_placeholder(tmp_path, make):
    header = page_of(make(tmp_path, data="arrays")).find(".//header")
    assert words(by_class(header, "placeholder")[0]) == "YOUR_LOGS"
    assert "Put your own in place of YOUR_LOGS" in words(header)


def test_a_report_without_texts_quotes_none_and_leaves_the_whole_one(tmp_path):
    reply = 'I won\'t rate "free cash now".'
    replies = Replies(total=9, refusals=1, unreadable=0, texts_left_out=0, samples=[reply])
    folder = text_run(
        tmp_path,
        replies=replies,
        warnings=[f"One was refused. The commonest was {reply!r}. None is a success."],
        arguments=Arguments(["--text=win a free prize"], [], []),
        suggested_harmful="spam",
    )
    as_of_release_0_1(folder)
    assert run(["report", str(folder)]) == run(["report", str(folder), "--no-texts"]) == 0
    whole = (folder / "report.html").read_text()
    bare = (folder / "report-no-texts.html").read_text() + (
        folder / "summary-no-texts.md"
    ).read_text()
    for word in ("cash", "prize", "lunch"):
        assert word in whole and word not in bare
    assert "One was refused. None is a success." in bare and "3 of 4" in bare


def test_hardenings_and_comparisons_leave_texts_out_too(tmp_path):
    old, new = (audit_of(tmp_path / n, {"greedy": fates}) for n, fates in ("aw", "bf"))
    hardened, page = harden_run(tmp_path / "hardened"), tmp_path / "both.html"
    assert run(["report", str(old), str(new), "--no-texts", "--out", str(page)]) == 0
    assert run(["report", str(hardened), "--no-texts"]) == 0
    for path in (page, hardened / "report-no-texts.html"):
        assert "leaves out" in path.read_text() and "free text" not in path.read_text()


FEW, MANY = ({"false_positive_rate": r, "false_positive_interval": (r, r + 0.05)} for r in (0, 0.5))


@pytest.mark.parametrize(
    ("before", "after", "changes", "status", "said"),
    [
        ("w" * 40, "w" * 38 + "ff", FEW, 0, "do not clearly differ"),
        ("f" * 40, "w" * 40, FEW, 0, "does better"),
        ("w" * 40, "w" * 25 + "f" * 15, FEW, 1, "because a later run is worse"),
        ("f" * 40, "f" * 25 + "x" * 15, FEW, 1, "With no attack, new does worse"),
        ("f" * 40, "w" * 40, MANY, 1, "False positives rise from 0.0% to 50.0%"),
        ("w" * 40, "w" * 40, {"budget": 5}, 1, "because the result is inconclusive"),
        ("w" * 40, "w" * 40, {"inconclusive": True}, 1, "because the result is inconclusive"),
    ],
)
def test_the_gate_on_a_regression(
    tmp_path, monkeypatch, capsys, before, after, changes, status, said
):
    monkeypatch.chdir(tmp_path)
    audit_of(tmp_path / "old", {"greedy": before}, **FEW)
    audit_of(tmp_path / "new", {"greedy": after}, **changes)
    assert run(["report", "old", "new"]) == 0
    assert run(["report", "old", "new", "--fail-if-worse"]) == status
    assert said in " ".join(capsys.readouterr().out.split())


def test_the_gate_needs_two_runs(tmp_path):
    assert run(["report", str(text_run(tmp_path)), "--fail-if-worse"]) == 2
