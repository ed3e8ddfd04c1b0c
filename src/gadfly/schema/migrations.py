"""Records that an earlier release wrote, brought up to date as they load.

A field whose default says what those releases meant needs nothing here. This is the only place
that reads a notice's English: their wording can no longer change.
"""

import re
from typing import Any

from gadfly.schema.notices import UNCODED

Record = dict[str, Any]

_DOUBT_CODES = {
    "--env": "no-simulator",
    "--seeds": "few-seeds",
    "--attacker-updates": "weak-attacker",
    "is not worth keeping": "small-lead",
    "--updates": "weak-victim",
}
_WORDING = (
    "get_synonyms", "get_semantic", "neighbour", "currency_word", "word_to_num", "num_to_word",
    "word_weekday", "word_month",
)  # fmt: skip


def example(record: Record) -> Record:
    """Probes were not counted. These attacks spent up to one a word."""
    if "probes" in record and "families" in record:
        return record
    ranks_words = record["attack"] in ("greedy", "textfooler", "textbugger")
    words = len(re.findall(r"[^\W_]+", record["original"])) if ranks_words else 0
    operations = {edit["operation"] for edit in record["edits"]}
    families = {"edit" if ":" in o else "wording" if o in _WORDING else "typo" for o in operations}
    return {
        "probes": min(record["queries"], words),
        "untested": record["status"] == "failed" and not record["queries"],
        "families": sorted(families),
    } | record


def text_audit(record: Record) -> Record:
    is_fooled = any(attack["succeeded"] for attack in record["attacks"].values())
    verdict = "fooled" if is_fooled else "withstood"
    warnings = [UNCODED for _ in record["warnings"]]
    if record["inconclusive"]:
        verdict = "inconclusive"
        if warnings and "--budget" in record["warnings"][0]:
            warnings[0] = "small-budget"
    untried = {"untested_families": ["obfuscation", "unicode", "padding"]}
    return untried | _with_codes(record, verdict=verdict, warnings=warnings)


def hardening(record: Record) -> Record:
    verdict = "no-clear-gain" if "no clear gain" in record["verdict"] else "gain"
    return _with_codes(record, verdict="inconclusive" if record["inconclusive"] else verdict)


def victim(record: Record) -> Record:
    doubts = [
        next((code for words, code in _DOUBT_CODES.items() if words in doubt), UNCODED)
        for doubt in record["doubts"]
    ]
    return _with_codes(record, verdict=record["finding"], doubts=doubts)


def breaking_point(record: Record) -> Record:
    """Its verdict stated the rate without reserve."""
    return {"certain": True} | record


def _with_codes(record: Record, **derived: Any) -> Record:
    return record | {"codes": derived | record.get("codes", {})}
