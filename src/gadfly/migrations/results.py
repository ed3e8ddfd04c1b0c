"""The summaries and examples of releases 0.1 and 0.2.

A field whose default says what those releases meant needs nothing here. This is the only place
that reads a notice's English, since those releases' wording can no longer change.
"""

import re
from collections.abc import Callable
from statistics import fmean
from typing import Any

from gadfly.migrations.attacks import by_todays_names, in_todays_words, todays_name

Record = dict[str, Any]

_UNCODED = "uncoded"
_PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
_DOUBT_CODES = {
    "--env": "no-simulator",
    "--seeds": "few-seeds",
    "--attacker-updates": "weak-attacker",
    "is not worth keeping": "small-lead",
    "--updates": "weak-victim",
}
_QUOTED_REPLY = re.compile(r"""The commonest was (['"])(?:\\.|(?!\1).)*\1\. """)
_FAMILIES = (
    "typo",
    "obfuscation",
    "unicode",
    "padding",
    "wording",
    "instruction",
    "rewrite",
    "edit",
)
_WORDING = (
    "get_synonyms", "get_semantic", "neighbour", "currency_word", "word_to_num", "num_to_word",
    "word_weekday", "word_month",
)  # fmt: skip


def summary(record: Record, run: Record) -> Record:
    """Bring `summary.json` up to date. `run` is the `run.json` beside it."""
    match run["kind"]:
        case "text":
            implied = {"arguments": _arguments(record, run["inputs"])}
            return _text_audit(implied | _with_todays_names(record), run["settings"])
        case "harden":
            return _hardening(_with_todays_names(record))
        case "rl":
            return _rl_audit(record)
    return record


def example(record: Record, settings: Record) -> Record:
    """Add what an older example lacks. Release 0.1 spent up to one uncounted probe a word."""
    attack = todays_name(record["attack"])
    record = record | {"attack": attack, "stage": _stage(attack, settings)}
    if "probes" in record and "families" in record:
        # Release 0.2 called a text untested if none of its edits got a verdict.
        return record | {"untested": False} if record.get("unreadable") else record
    ranks_words = record["attack"] in ("greedy", "textfooler", "textbugger")
    words = len(re.findall(r"[^\W_]+", record["original"])) if ranks_words else 0
    operations = {edit["operation"] for edit in record["edits"]}
    families = {"edit" if ":" in o else "wording" if o in _WORDING else "typo" for o in operations}
    return {
        "probes": min(record["queries"], words),
        "untested": record["status"] == "failed" and not record["queries"],
        "families": sorted(families),
    } | record


def _stage(attack: str, settings: Record) -> str:
    """Work out from an attack's name, and from the run's settings, which stage it belonged to."""
    if attack in ("greedy", "random") and not settings.get("in_full", True):
        return "baseline"
    if attack in _FAMILIES:
        return "family"
    if attack == "paraphrase":
        return "rewording"
    return "follow-up" if attack.endswith("-follow-up") else "leading"


def _with_todays_names(record: Record) -> Record:
    """Rename the attack in a text audit, a hardening, or the model before or after one."""
    renamers: dict[str, Callable[[Any], Any]] = {
        "attacks": by_todays_names,
        "on_sample": by_todays_names,
        "accuracy_by_attack": by_todays_names,
        "worst_attack": todays_name,
        "verdict": in_todays_words,
        "before": _with_todays_names,
        "after": _with_todays_names,
    }
    return record | {key: rename(record[key]) for key, rename in renamers.items() if key in record}


def _text_audit(record: Record, settings: Record) -> Record:
    attacks = {
        name: each | {"stage": _stage(name, settings)} for name, each in record["attacks"].items()
    }
    record = record | {"attacks": attacks}
    is_fooled = any(attack["succeeded"] for attack in record["attacks"].values())
    verdict = "fooled" if is_fooled else "withstood"
    warnings = [_UNCODED for _ in record["warnings"]]
    if record["inconclusive"]:
        verdict = "inconclusive"
        if warnings and "--budget" in record["warnings"][0]:
            warnings[0] = "small-budget"
    implied = {
        "untested_families": ["obfuscation", "unicode", "padding"],
        "gates": {} if record["passed"] is None else {"--fail-under": record["passed"]},
    }
    return implied | _with_codes(_without_quotes(record), verdict=verdict, warnings=warnings)


def _arguments(record: Record, inputs: Record) -> Record:
    """Rebuild a command's arguments, which release 0.1 did not store."""
    name = record["model"]
    return {
        "data": [record["data"], *(["SECOND_FILE"] if "second file" in inputs else [])],
        # A function that was passed from Python had its name in place of a hash.
        "model": ["--model", "your_model.py:predict"] if name == inputs.get("model") else [],
        "flags": ["--trust-model"] if name.endswith(_PICKLES) else [],
    }


def _hardening(record: Record) -> Record:
    verdict = "no-clear-gain" if "no clear gain" in record["verdict"] else "gain"
    verdict = "inconclusive" if record["inconclusive"] else verdict
    return _with_codes(_without_quotes(record), verdict=verdict)


def _without_quotes(record: Record) -> Record:
    """Remove the reply that a warning quoted, and the texts that an advised command held."""
    if not isinstance(record["warnings"], list):
        return record
    verdict, *warnings = (
        _QUOTED_REPLY.sub("", x) for x in (record["verdict"], *record["warnings"])
    )
    record = record | {"verdict": verdict, "warnings": warnings}
    if (given := record.get("arguments")) and any(w.startswith("--text=") for w in given["data"]):
        data = [word for word in given["data"] if not word.startswith("--text=")]
        record["arguments"] = given | {"data": [*data, "--text=YOUR_TEXT"]}
    return record


def _rl_audit(record: Record) -> Record:
    learners = {name: _victim(each) for name, each in record["learners"].items()}
    return _victim(record) | {"learners": learners}


def _victim(record: Record) -> Record:
    # Release 0.1 stated the breaking point without reserve.
    record = record | {"breaking_point": {"certain": True} | record["breaking_point"]}
    doubts = [
        next((code for words, code in _DOUBT_CODES.items() if words in doubt), _UNCODED)
        for doubt in record["doubts"]
    ]
    record = _with_codes(record, verdict=record["finding"], doubts=doubts)
    return _with_seeds(record) | {"sizes_to_raise": _sizes_to_raise(record)}


def _with_seeds(record: Record) -> Record:
    """Count each figure's seeds. One seed had an interval that was copied from other conditions."""
    clean, breaking = record["conditions"]["clean"]["scores"], record["breaking_point"]

    def counted(figure: Record) -> Record:
        seeds = len(figure["scores"])
        copied = {"interval": None, "harm_interval": None} if seeds == 1 else {}
        return figure | copied | {"seeds": seeds, "clean_score": fmean(clean[:seeds] or [0])}

    conditions = {name: counted(figure) for name, figure in record["conditions"].items()}
    curve = list(map(counted, breaking["curve"]))
    if any(point["rate"] == breaking["rate"] and point["seeds"] == 1 for point in curve):
        breaking = breaking | {"certain": False}
    if unseen := record.get("unseen"):
        unseen = unseen | {"harm_interval": conditions[unseen["attack"]]["harm_interval"]}
    changed = {"conditions": conditions, "breaking_point": breaking | {"curve": curve}}
    return record | changed | {"unseen": unseen}


def _sizes_to_raise(record: Record) -> list[str]:
    """Return the settings that an older audit's doubts ask to raise. `fqi` needs width instead."""
    if not {"weak-victim", "small-lead", "weak-attacker"} & set(record["codes"]["doubts"]):
        return []
    return ["width"] if "fqi" in record["learner"] else ["updates", "attacker_updates"]


def _with_codes(record: Record, **derived: Any) -> Record:
    return record | {"codes": derived | record.get("codes", {})}
