"""The reports in headless Chromium. One visit serves every test."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from report.folders import HOSTILE, harden_run, rl_run, success, text_run, usual_examples
from report.quoting import rl_run_of, text_run_of

from gadfly.report.comparison import compare_runs
from gadfly.report.html import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """
    --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --allow-file-access-from-files
""".split()

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder, long = tmp_path_factory.mktemp("browser"), "x" * 300
    examples = [
        *usual_examples(),
        success("a prize for you", ("prize", "prze")),
        success(f"{HOSTILE} free", ("free", "fre"), label=HOSTILE),
        *[success(f"{long} gift", (long, long + "x"), label=long)] * 5,
    ]
    write_report(text_run(folder / "text", examples, data=long, model=HOSTILE, warnings=[long]))
    write_report(rl_run(folder / "rl", settings={"trusted_share": 0.01}, data=long, env=HOSTILE))
    write_report(harden_run(folder / "harden", label=long, model=HOSTILE))
    for kind, make in (("texts", text_run_of), ("rewards", rl_run_of)):
        runs = [make(folder / kind / name, long + HOSTILE) for name in ("a" * 200, "b")]
        compare_runs(runs, folder / f"{kind}.html")
    probe = Path(shutil.copy(Path(__file__).with_name("probe.html"), folder))
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    visit = subprocess.run([*command, probe.as_uri()], capture_output=True, text=True, timeout=120)
    printed = re.search("<pre>(.+)</pre>", visit.stdout)
    assert printed, visit.stderr
    return json.loads(html.unescape(printed[1]))


def test_examples_come_a_page_at_a_time(seen):
    assert (seen["atFirst"], seen["afterMore"]) == (6, 11)


def test_search_and_filters_narrow_the_examples(seen):
    assert seen["byEditedText"] == ["see you at lunch"]
    assert seen["byAttack"] == ["free cash now"]
    assert seen["noMatch"] == "No example on this page matches."


def test_a_word_leads_to_the_examples_that_edited_it(seen):
    assert seen["byWord"] == ["a prize for you"]


def test_the_word_table_sorts_by_number_and_by_name(seen):
    assert seen["sorted"] == ["cash", "x" * 40, "prize"]


def test_markup_stays_text(seen):
    assert seen["byMarkup"] == [f"{HOSTILE} free"]
    assert seen["images"] == [0] * 5


def test_nothing_sticks_out_of_a_phone(seen):
    assert seen["overflow"] == [0] * 5


def test_the_next_command_copies_as_one_line(seen):
    flags = f"--attack contrast --attacker iql --out poisoned-{'x' * 300}"
    assert seen["copied"] == f"gadfly rl poison {'x' * 300} {flags}"
