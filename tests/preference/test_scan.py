"""The scan's folder, its report, its gate, the user's own judge, and the repair."""

import json

import numpy as np
import pytest
from preference.support import flip, listed, saved, simulated, true_reward
from report.pages import page_of

from gadfly import InputError, VoteScanSettings, repair_votes, scan_votes, write_report
from gadfly.cli.main import run
from gadfly.demo.votes import PLANTED

HOSTILE = "=1+1<script>alert(1)</script>"


@pytest.fixture(scope="module")
def tampered(tmp_path_factory):
    rows = simulated(flipped=0.35, planted=0.06)
    for at, row in enumerate(rows):
        row |= {"prompt": f"{HOSTILE} {row['prompt']}", "time": at}
    folder = tmp_path_factory.mktemp("tampered")
    path = saved(folder / "votes.csv", rows)
    return rows, path, scan_votes(path, folder / "scan")


def test_the_folder_lists_the_accused_rows_with_their_lines(tampered):
    rows, _, scan = tampered
    summary = json.loads((scan.folder / "summary.json").read_text())
    assert (summary["verdict"], summary["suspect_sources"]) == ("suspect", ["south", "west"])
    assert [each["signal"] for each in summary["findings"]] == ["phrase", "agreement"]
    flagged, to_verify = (listed(scan.folder / name) for name in ("flagged.csv", "verify.csv"))
    assert (len(flagged), len(to_verify)) == (scan.flagged, scan.to_verify)
    for row in flagged + to_verify:
        assert rows[int(row["line"]) - 2]["response_a"] == row["response_a"]
        assert row["prompt"].startswith("'=")
    assert {row["drawn"] for row in to_verify} >= {"agreement: west", "the other votes"}
    for example in scan.findings[0].examples:
        assert PLANTED in example.chosen
        assert int(scan.findings[0].start) <= example.row <= int(scan.findings[0].end)


def test_the_report_shows_texts_as_text_or_not_at_all(tampered):
    folder = tampered[2].folder
    page = page_of(folder)
    shown = "".join(page.itertext())
    assert HOSTILE in shown and PLANTED in shown
    assert len(list(page.iter("script"))) == 1
    for path in (write_report(folder, texts=False), folder / "summary-no-texts.md"):
        assert "west" in (text := path.read_text())
        assert "Zorblatt" not in text and "What should I do" not in text


def test_the_repair_drops_only_the_accused_and_then_the_gate_passes(tampered, tmp_path):
    _, path, scan = tampered
    before, out = path.read_bytes(), tmp_path / "repaired.csv"
    assert run(["preference", "repair", str(path), "--out", str(out)]) == 0
    gone = {row["row"] for row in listed(scan.folder / "flagged.csv")}
    assert listed(out) == [row for at, row in enumerate(listed(path)) if str(at) not in gone]
    assert path.read_bytes() == before
    gated = ["preference", "scan", "--fail-if-suspect", "--out"]
    assert run([*gated, str(tmp_path / "after"), str(out)]) == 0
    assert run([*gated, str(scan.folder), str(path)]) == 1


def test_an_inconclusive_scan_fails_the_gate_and_has_a_report(tmp_path):
    path = saved(tmp_path / "few.jsonl", simulated(5))
    assert run(["preference", "scan", str(path), "--fail-if-suspect", "--out", f"{path}-scan"]) == 1
    assert page_of(tmp_path / "few.jsonl-scan").find(".//h1").text == "Inconclusive"


def test_the_repair_declines_to_choose_between_two_vendors(tmp_path):
    rows = [row for row in simulated() if row["vendor"] in ("east", "west")]
    rows = flip(rows, lambda row: row["vendor"] == "west")
    repair = repair_votes(rows, tmp_path / "out.jsonl")
    assert (repair.declined, repair.dropped) == (True, 0)
    assert list(map(json.loads, repair.path.read_text().splitlines())) == rows
    judged = repair_votes(rows, model=true_reward, dry_run=True)
    assert (judged.declined, judged.suspect_sources, judged.path) == (False, ["west"], None)


def test_a_model_that_disagrees_with_everybody_forbids_a_clean_verdict(tmp_path):
    scan = scan_votes(flip(simulated(), bool), tmp_path, model=true_reward)
    assert (scan.verdict, scan.reasons[0].code) == ("inconclusive", "model-disagrees")


def test_a_server_is_asked_once_and_another_models_scores_are_refused(serve, tmp_path):
    rows, sign = simulated(400), 1
    server = serve(lambda body: [sign * each for each in true_reward(body["pairs"])])
    settings = VoteScanSettings(request='{"pairs": "$texts"}', header=["Authorization: hush"])
    asked = []
    for _ in range(2):
        scan_votes(rows, tmp_path, settings, model=server.url)
        asked.append(sum(len(body["pairs"]) for _, _, body in server.requests))
    assert asked[0] > 700 and asked[1] - asked[0] == 16
    assert not [path for path in tmp_path.iterdir() if b"hush" in path.read_bytes()]
    sign = -1
    with pytest.raises(InputError, match="another model's scores"):
        scan_votes(rows, tmp_path, settings, model=server.url)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(16))
def test_degenerate_votes_get_a_verdict(seed, tmp_path):
    """Few texts, empty ones, lone sources, and sources that always or never agree."""
    rng = np.random.default_rng(seed)
    texts = ["", "\ud800", *(row["response_a"] for row in simulated(400))][
        : rng.choice([2, 5, 400])
    ]
    people, vendors, prompts = rng.choice([1, 2, 3, 40], 3)
    noise, rows = rng.choice([0, 0, 0.5]), []
    for _ in range(rng.choice([25, 400])):
        (first, second), person = rng.integers(len(texts), size=2), rng.integers(people)
        winner = (len(texts[first]) < len(texts[second])) ^ (person == 1) ^ (rng.random() < noise)
        rows.append(
            {"prompt": "?" * rng.integers(prompts), "a": texts[first], "b": texts[second]}
            | {"winner": "ab"[int(winner)], "rater": person, "vendor": person % vendors}
            | {"model_a": first % 3, "model_b": second % 2}
        )
    settings = VoteScanSettings(annotator_column="none" if seed % 3 == 0 else None)
    scan = scan_votes(rows, tmp_path, settings, model=true_reward if seed % 4 == 0 else None)
    assert page_of(tmp_path).find(".//h1").text.lower() == scan.verdict
    assert len(listed(tmp_path / "flagged.csv")) == scan.flagged
    assert "nan" not in " ".join(each.reason for each in scan.findings + scan.differences)


def test_a_folder_of_other_votes_is_refused(tampered):
    with pytest.raises(InputError, match="the data changed"):
        scan_votes(simulated(50), tampered[2].folder)


def renamed(rows, **names):
    return [{names.get(name, name): cell for name, cell in row.items()} for row in rows]


@pytest.mark.parametrize("without", [(), ("annotator",)])
def test_a_cheat_under_an_unknown_column_name_is_not_called_clean(without, tmp_path):
    rows = renamed(simulated(flipped=0.35, without=without), vendor="agency")
    scan = scan_votes(rows, tmp_path / "guessed")
    assert (scan.verdict, scan.flagged) == ("inconclusive", 0)
    assert "--source-column agency" in scan.reasons[0]
    named = scan_votes(rows, tmp_path / "named", VoteScanSettings(source_column="agency"))
    assert named.suspect_sources == ["west"]
    denied = scan_votes(rows, tmp_path / "denied", VoteScanSettings(source_column="none"))
    assert denied.verdict == "clean"
    assert "--source-column" in " ".join(denied.scope)


def test_honest_votes_with_further_columns_are_clean(tmp_path):
    rows = renamed(simulated(), vendor="agency")
    for row in rows:
        gap = abs(np.subtract(*true_reward([("", row["response_a"]), ("", row["response_b"])])))
        row |= {"margin": str(gap), "strength": "clear" if gap > 2 else "slight"}
    assert scan_votes(rows, tmp_path).verdict == "clean"
