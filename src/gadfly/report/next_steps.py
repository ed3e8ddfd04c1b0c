"""The command to run next, given how an audit came out."""

import shlex
from dataclasses import dataclass, replace
from math import ceil
from pathlib import PurePath
from typing import Any

from gadfly.report.evidence import Record, Run

# The settings that a next command keeps, each with the value that needs no flag.
TEXT_FLAGS: Record = {
    "text_column": None, "label_column": None, "labels": [], "threshold": None,
    "only_class": None, "toward": None, "attack": ["reinforcebug", "greedy", "random"],
    "budget": 100, "max_texts": None, "max_queries": None, "limits": "default", "protect": [],
    "names": "rule", "replacements": 4, "learn_share": 0.7, "learn_texts": None,
    "paper_episodes": 30, "paper_words": 500, "paper_phi": 0.9, "seed": 0,
    "encoding": None, "answers": "auto", "edit": [], "head": None, "shape": None, "reply": None,
    "prune": False, "probe_share": 0.5, "label_threshold": None,
}  # fmt: skip
COLUMN_FLAGS: Record = {
    "observation_column": [], "next_observation_column": [], "action_column": [],
    "reward_column": None, "terminal_column": None, "timeout_column": None,
    "episode_column": None, "step_column": None, "source_column": None, "action_kind": "auto",
}  # fmt: skip
POISON_FLAGS: Record = {
    "rate": 0.3, "total_budget": None, "row_factor": 2.0, "row_quantile": 1.0, "row_budget": None,
    "max_changed": 1.0, "attacker": None, "good_policies": 5, "parts": "both",
    "reward_mode": "set", "with_replacement": False, "preset": "quick", "updates": None,
    "attacker_updates": None, "light_attacker": False, "width": None, "seed": 0, **COLUMN_FLAGS,
}  # fmt: skip
RL_FLAGS: Record = {
    "env": None, "physics": "auto", "learner": [], "seeds": None, "episodes": None,
    "defence": [], "trusted_share": 0.0, "curve": True, **POISON_FLAGS,
}  # fmt: skip
_TEXT_COLUMNS = ("text_column", "label_column", "encoding", "label_threshold")
_MODEL_SETTINGS = ("labels", "threshold", "answers", "head", "shape", "reply")
_VICTIM_SETTINGS = ("learner", "defence", "trusted_share")
_YOUR_MODEL = "your_model.py:predict"
_YOUR_LEARNER = "your_learner.py:fit"
_VICTIMS = ("td3bc", "iql", "cql")
_PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
_MORE = 4
_TRUSTED_SHARE, _FEWEST_TRUSTED = 0.01, 20


@dataclass(frozen=True)
class NextStep:
    reason: str
    command: str


def after_text(run: Run) -> NextStep:
    summary = run.summary
    worst = summary["attacks"][summary["worst_attack"]]
    if run.setup["inputs"]["model"] == "linear":
        reason = "This was a stand-in model. Audit your own: name its file and its function."
        return NextStep(reason, _text_command("audit", run, ["--model", _YOUR_MODEL], "own-model"))
    model = _model_of(run)
    if raised := summary.get("raise_to"):
        reason = "The gate needs more evidence. Add your --fail-under to this larger audit."
        return NextStep(reason, _text_command("audit", run, model, "larger", **raised))
    files = [word for word in _data_of(run) if not word.startswith("--text=")]
    if summary["inconclusive"] and files and "--budget" not in summary["verdict"]:
        columns = _flags(run.settings, dict.fromkeys(_TEXT_COLUMNS))
        reason = "Mend the cause and audit again. First check that the data is read as you meant."
        return NextStep(reason, _command("text", "inspect", files[0], *columns))
    if summary["inconclusive"] or worst["out_of_budget"] > worst["succeeded"]:
        reason = "The searches ran short of queries. See whether the model withstands longer ones."
        return NextStep(reason, _longer_audit(run))
    if not worst["succeeded"] and summary["limits"] != "open":
        reason = "Check that the attacks can fool this model at all, with no limits on their edits."
        return NextStep(reason, _text_command("audit", run, model, "open", limits="open"))
    if worst["succeeded"] and not summary.get("hardened") and files == _data_of(run):
        reason = "Harden the model against such edits, and see what that gains and costs."
        return NextStep(reason, _text_command("harden", run, model, "hardened"))
    reading = _flags(run.settings, {"labels": [], "threshold": None})
    return NextStep(
        "See whether the same examples fool another model, such as your next version.",
        _command(
            "text", "transfer", str(run.folder), "--model", "other_model.py:predict", *reading
        ),
    )


def after_hardening(run: Run, after: Run) -> NextStep:
    """`after` is the audit of the hardened model, which is the run's own folder."""
    named = {"data": run.summary["data"], "model": str(run.folder), "hardened": True}
    if stored := after.summary.get("arguments"):  # The folder may have moved since.
        named["arguments"] = stored | {"model": ["--model", str(run.folder), *stored["model"][2:]]}
    audit = replace(after, folder=run.folder, summary=after.summary | named)
    if audit.summary["inconclusive"]:
        return after_text(audit)
    return NextStep(
        "This folder is the hardened model. A defence may only slow a search: try longer ones.",
        _longer_audit(audit),
    )


def after_rl(run: Run) -> NextStep:
    summary = run.summary
    if summary["finding"] == "fragile" and not run.settings.get("trusted_share"):
        reason = "See how much a repair wins back, if 1% of the rewards can be checked."
        share = max(_TRUSTED_SHARE, ceil(1000 * _FEWEST_TRUSTED / summary["rows"]) / 1000)
        if share < 1:
            return NextStep(
                reason, _rl_audit(run, "repaired", defence=["repair"], trusted_share=share)
            )
    if summary["finding"] == "fragile":
        return _poisoned_copy(run)
    if summary["finding"] == "inconclusive":
        return _larger_audit(run)
    victims = _VICTIMS[1:] if summary["discrete"] else _VICTIMS
    if others := [name for name in victims if name not in summary["learners"]]:
        reason = "Learners differ in what they withstand. Try the others."
        return NextStep(reason, _rl_audit(run, "others", learner=others, attacker=None))
    return NextStep(
        "Keep it so: this exits with status 1 if an attack takes over a quarter of the lead.",
        _rl_audit(run, "gate") + " --fail-under 0.75",
    )


def after_scan(run: Run) -> NextStep:
    summary, flags = run.summary, _flags(run.settings, COLUMN_FLAGS)
    data, trusted = summary["data"], ["--trusted", summary.get("trusted") or "TRUSTED_ROWS"]
    if summary["verdict"] == "suspect":
        flags += trusted if summary["trusted_rows"] else []
        return NextStep(
            "Look at the episodes below. If the task does not pay so, write a mended copy.",
            _command("rl", "repair", data, *flags, "--out", f"repaired-{PurePath(data).name}"),
        )
    if not summary["trusted_rows"]:
        return NextStep(
            "Check the rewards of a random 1% of the rows, and scan again with those.",
            _command("rl", "scan", data, *flags, *trusted, *_out(run, "trusted")),
        )
    return NextStep(
        "See how much harm tampering could do.",
        _command("rl", "audit", data, *flags, *_out(run, "audit")),
    )


def like_for_like(first: Run, later: Run) -> NextStep:
    """The audit that would make `later` comparable with `first`."""
    reason = "Audit again with the first run's data and settings, and compare with that."
    again = replace(first, folder=later.folder)
    if first.kind == "text":
        own = {name: later.settings.get(name, TEXT_FLAGS[name]) for name in _MODEL_SETTINGS}
        model = [] if later.setup["inputs"]["model"] == "linear" else _model_of(later)
        return NextStep(reason, _text_command("audit", again, model, "matched", **own))
    own = {name: later.settings.get(name, RL_FLAGS[name]) for name in _VICTIM_SETTINGS}
    attacks = first.settings.get("attack", [])
    return NextStep(reason, _rl_audit(again, "matched", attack=attacks, **own))


def _poisoned_copy(run: Run) -> NextStep:
    summary = run.summary
    settings = run.settings | {"attacker": _attacker_of(summary)}
    copy = f"poisoned-{PurePath(summary['data']).name}"
    arguments = ["--attack", summary["worst_attack"], *_flags(settings, POISON_FLAGS)]
    return NextStep(
        "Write a copy with the worst attack's rewards, and see whether your own checks notice.",
        _command("rl", "poison", summary["data"], *arguments, "--out", copy),
    )


def _attacker_of(summary: Record) -> str | None:
    trains = summary["worst_attack"] == "contrast" and summary["attacker"]
    return summary["attacker"]["learner"] if trains else None


def _larger_audit(run: Run) -> NextStep:
    """Each doubt names the flag to raise."""
    plan, doubts = run.settings["plan"], " ".join(run.summary["doubts"])
    if "--env" in doubts:
        return NextStep(
            "Only a simulator can rule harm out.", _rl_audit(run, "real", env="YOUR_ENV")
        )
    changes = {}
    if "--seeds" in doubts:
        doubled = max(2 * len(run.summary["conditions"]["clean"]["scores"]), 3)
        changes["seeds"] = run.summary.get("seeds_needed") or doubled
    if "updates" in doubts or not changes:
        changes["updates"] = _MORE * plan["victim"]["updates"]
        changes["attacker_updates"] = _MORE * plan["attacker"]["updates"]
    return NextStep("A larger audit may settle it.", _rl_audit(run, "larger", **changes))


def _model_of(run: Run) -> list[str]:
    """The flags that name it, and those that it needs to be loaded and called."""
    name, stored = run.summary["model"], run.summary.get("arguments")
    if stored:
        return [*(stored["model"] or ["--model", name]), *stored["flags"]]
    # In format 1, a function passed from Python has its name in place of a hash.
    name = _YOUR_MODEL if name == run.setup["inputs"]["model"] else name
    return ["--model", name, *(["--trust-model"] if PurePath(name).suffix in _PICKLES else [])]


def _data_of(run: Run) -> list[str]:
    if stored := run.summary.get("arguments"):
        return stored["data"]
    return [run.summary["data"], *(["SECOND_FILE"] if "second file" in run.setup["inputs"] else [])]


def _longer_audit(run: Run) -> str:
    budget = max(_MORE * run.summary["budget"], TEXT_FLAGS["budget"])
    return _text_command("audit", run, _model_of(run), "longer", budget=budget, max_queries=None)


def _text_command(verb: str, run: Run, model: list[str], suffix: str, **changes: Any) -> str:
    flags = _flags(run.settings | changes, TEXT_FLAGS)
    return _command("text", verb, *_data_of(run), *model, *flags, *_out(run, suffix))


def _rl_audit(run: Run, suffix: str, **changes: Any) -> str:
    settings = run.settings | changes
    # A function passed from Python is known by its name alone, which --learner cannot find.
    learners = settings.get("learner", [])
    settings["learner"] = [_YOUR_LEARNER if n.startswith("own ") else n for n in learners]
    flags = _flags(settings, RL_FLAGS)
    # Without --attack, every built-in one runs, but none of one's own.
    has_own = any(":" in attack for attack in settings.get("attack", []))
    if "attack" in changes or has_own or run.summary.get("not_tried"):
        flags += _flags(settings, {"attack": []})
    return _command("rl", "audit", run.summary["data"], *flags, *_out(run, suffix))


def _out(run: Run, suffix: str) -> list[str]:
    return ["--out", f"{run.folder if run.folder.name else run.folder.resolve()}-{suffix}"]


def _flags(settings: Record, usual: Record) -> list[str]:
    words = []
    for name, default in usual.items():
        value, flag = settings.get(name, default), "--" + name.replace("_", "-")
        if value == default:
            continue
        if isinstance(value, bool):
            words.append(flag if value else flag.replace("--", "--no-"))
            continue
        for item in map(str, value if isinstance(value, list) else [value]):
            words += [f"{flag}={item}"] if item.startswith("-") else [flag, item]
    return words


def _command(*words: str) -> str:
    return shlex.join(["gadfly", *words])
