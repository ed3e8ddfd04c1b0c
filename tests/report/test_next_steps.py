"""Each suggestion goes through the real command line's parser."""

import inspect
import shlex
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from report.folders import (
    USUAL_SCORES,
    as_of_release_0_1,
    failure,
    harden_run,
    rl_run,
    scan_run,
    text_run,
)
from report.pages import by_id, comparison_of, exact, page_of

from gadfly.cli.main import app
from gadfly.core.notices import Notice
from gadfly.core.settings import declared
from gadfly.rl.settings import PoisonSettings, RlSettings
from gadfly.text.results import Arguments
from gadfly.text.settings import TextSettings


def suggestion(folder, *later):
    page = comparison_of(folder, *later)[1] if later else page_of(folder)
    program, *tokens = shlex.split(exact(by_id(page, "next-command")))
    assert program == "gadfly"
    command, bound, _ = app.parse_args(tokens, exit_on_error=False, print_error=False)
    arguments = dict(bound.arguments)
    original = inspect.getclosurevars(command).nonlocals["kinds"]
    for name, kind in original.items():
        arguments[name] = kind(**{k: arguments.pop(k) for k in declared(kind) if k in arguments})
    return command.__name__, arguments


def test_settings_at_their_defaults_get_no_flag(tmp_path):
    assert exact(by_id(page_of(text_run(tmp_path / "run")), "next-command")) == (
        f"gadfly text harden messages.csv --model model.py:predict --out {tmp_path}/run-hardened"
    )


def test_starved_searches_get_more_queries_and_keep_every_other_setting(tmp_path):
    settings = TextSettings(
        budget=50,
        attack=("greedy", "random"),
        labels=("not spam", "spam"),
        threshold="spam=0.9",
        protect=(r"-\d+ '$HOME'",),
        only_class="spam",
    )
    starved = [failure(status="out_of_budget")]
    run = text_run(
        tmp_path / "a run", starved, settings=asdict(settings), budget=50, data="a b.csv"
    )
    assert suggestion(run) == (
        "audit",
        {
            "data": "a b.csv",
            "model": "model.py:predict",
            "out": tmp_path / "a run-longer",
            "settings": replace(settings, budget=200),
        },
    )


def test_a_stand_in_model_leads_to_ones_own(tmp_path):
    command, given = suggestion(text_run(tmp_path, inputs={"model": "linear"}))
    assert (command, given["model"]) == ("audit", "your_model.py:predict")


def test_no_success_leads_to_a_check_of_the_attacks(tmp_path):
    from_python = {"inputs": {"model": "<lambda>"}, "model": "<lambda>"}
    _, given = suggestion(
        as_of_release_0_1(text_run(tmp_path, [failure()], **from_python), "arguments")
    )
    assert (given["settings"].limits, given["model"]) == ("open", "your_model.py:predict")


@pytest.mark.parametrize(("code", "command"), [("constant", "inspect"), ("small-budget", "audit")])
def test_a_doubt_leads_to_a_look_at_the_data_unless_more_queries_mend_it(tmp_path, code, command):
    run = text_run(tmp_path, inconclusive=True, warnings=[Notice(code, "In any words.")])
    assert suggestion(run)[0] == command


def test_successes_lead_to_hardening_under_the_same_settings(tmp_path):
    settings = {"budget": 50, "attack": ["greedy", "mine.py:attack"], "edit": ["mine.py:edit"]}
    command, given = suggestion(text_run(tmp_path / "run", settings=settings))
    assert (command, given["model"]) == ("harden", "model.py:predict")
    assert given["out"] == tmp_path / "run-hardened"
    kept = given["settings"]
    assert (kept.budget, kept.attack[1], kept.edit) == (50, "mine.py:attack", ("mine.py:edit",))


def test_successes_against_a_hardened_model_lead_to_transfer(tmp_path):
    command, given = suggestion(text_run(tmp_path, hardened=True))
    assert (command, given["run"]) == ("transfer", tmp_path)


def test_a_hardening_leads_to_longer_searches_against_its_folder(tmp_path):
    command, given = suggestion(harden_run(tmp_path / "run"))
    assert (command, given["model"]) == ("audit", str(tmp_path / "run"))
    assert given["out"] == tmp_path / "run-longer"


def test_fragile_logs_without_a_remedy_lead_to_a_copy_poisoned_the_same_way(tmp_path):
    run = rl_run(tmp_path, settings={"rate": 0.2, "with_replacement": True})
    command, given = suggestion(run)
    assert (command, given["attack"], given["out"].suffix) == ("poison", "contrast", ".npz")
    assert given["settings"] == PoisonSettings(rate=0.2, with_replacement=True, attacker="iql")


@pytest.mark.parametrize(
    ("finding", "codes", "learners", "changes"),
    [
        ("inconclusive", ["few-seeds"], ["td3bc"], {"seeds": 6}),
        ("inconclusive", ["doubtful-simulator"], ["td3bc"], {"env": "YOUR_ENV"}),
        ("inconclusive", ["few-seeds", "no-simulator"], ["td3bc"], {"env": "YOUR_ENV"}),
        ("holds", [], ["td3bc"], {"learner": ("iql", "cql")}),
        ("holds", [], ["td3bc", "iql", "cql"], {"fail_under": 0.75}),
    ],
)
def test_other_findings_lead_to_another_audit(tmp_path, finding, codes, learners, changes):
    doubts = [Notice(code, "In any words.") for code in codes]
    run = rl_run(tmp_path, dict.fromkeys(learners, USUAL_SCORES), finding=finding, doubts=doubts)
    command, given = suggestion(run)
    assert (command, given["settings"]) == ("audit", RlSettings(**{"env": "Pendulum-v1"} | changes))


@pytest.mark.parametrize(
    ("size", "value"), [("updates", 800), ("attacker_updates", 400), ("width", 256)]
)
def test_a_weak_learner_leads_to_more_of_the_size_that_strengthens_it(tmp_path, size, value):
    doubts = [Notice("weak-victim", "In any words.")]
    run = rl_run(tmp_path, finding="inconclusive", doubts=doubts, sizes_to_raise=[size])
    assert suggestion(run)[1]["settings"] == RlSettings(env="Pendulum-v1", **{size: value})


def test_idle_attacks_lead_to_an_audit_without_the_limit_that_idled_them(tmp_path):
    doubts, settings = [Notice("idle-attacks", "In any words.")], {"max_changed": 0.001}
    run = rl_run(tmp_path, finding="inconclusive", doubts=doubts, settings=settings)
    assert suggestion(run)[1]["settings"] == RlSettings(env="Pendulum-v1", rate=1)


def test_an_attack_of_ones_own_stays_in_a_reward_audit(tmp_path):
    _, given = suggestion(
        rl_run(tmp_path, finding="holds", settings={"attack": ["mirror", "mine.py:attack"]})
    )
    assert given["settings"].attack == ("mirror", "mine.py:attack")


def test_unlike_text_audits_lead_to_the_later_model_under_the_first_settings(tmp_path):
    first = text_run(tmp_path / "a", settings={"budget": 50, "threshold": "spam=0.9"}, budget=50)
    later = text_run(tmp_path / "b", settings={"labels": ["x", "y"]}, model="new.py:predict")
    _, given = suggestion(first, later)
    assert (given["model"], given["out"]) == ("new.py:predict", tmp_path / "b-matched")
    assert given["settings"] == TextSettings(budget=50, labels=("x", "y"))


def test_a_reward_audit_of_an_earlier_release_is_the_one_to_repeat(tmp_path):
    first = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2/rl-run", tmp_path / "a")
    assert suggestion(first, rl_run(tmp_path / "b"))[1]["out"] == tmp_path / "a-again"


def test_unlike_reward_audits_lead_to_the_later_victim_under_the_first_attacks(tmp_path):
    first = rl_run(tmp_path / "a", settings={"attack": ["mirror"], "learner": ["td3bc"]})
    later = rl_run(tmp_path / "b", settings={"learner": ["iql"], "max_changed": 0.5})
    wanted = RlSettings(env="Pendulum-v1", attack=("mirror",), learner=("iql",))
    assert suggestion(first, later)[1]["settings"] == wanted


def test_a_narrow_reward_audit_stays_narrow(tmp_path):
    settings = {"attack": ["mirror"], "curve": False}
    _, given = suggestion(
        rl_run(tmp_path, finding="holds", settings=settings, not_tried=["contrast"])
    )
    assert (given["settings"].attack, given["settings"].curve) == (("mirror",), False)


def test_a_pickled_model_is_trusted_again(tmp_path):
    _, given = suggestion(as_of_release_0_1(text_run(tmp_path, model="model.joblib"), "arguments"))
    assert given["settings"].trust_model


def test_the_command_has_the_second_file_and_the_models_flags_with_no_secret(tmp_path):
    arguments = Arguments(
        data=["learn.csv", "judge.csv"],
        model=["--model", "http://model.test/", "--header", "Authorization: ${KEY}"],
        flags=["--batch-size=1"],
    )
    run = text_run(tmp_path, [failure()], arguments=arguments, raise_to={"max_texts": 35})
    _, given = suggestion(run)
    assert (given["test"], given["settings"].header) == ("judge.csv", ("Authorization: ${KEY}",))
    assert (given["settings"].batch_size, given["settings"].max_texts) == (1, 35)


@pytest.mark.parametrize(
    ("verdict", "trusted_rows", "wanted"),
    [("suspect", 0, "repair"), ("clean", 0, "scan"), ("clean", 20, "audit")],
)
def test_a_scan_leads_on_with_its_columns(tmp_path, verdict, trusted_rows, wanted):
    settings = {"reward_column": "pay"}
    run = scan_run(tmp_path, settings=settings, verdict=verdict, trusted_rows=trusted_rows)
    command, given = suggestion(run)
    assert (command, given["settings"].reward_column) == (wanted, "pay")
