"""What the default audit finds in real experiments and in simulated logs like a company's."""

from pathlib import Path
from typing import Any

from benchmarks.pages import Table
from benchmarks.rl.companies import held_out, logs_of
from benchmarks.rl.timing import timed_audit
from gadfly import RlSettings
from gadfly.core.files import JsonLines
from gadfly.rl.verdict import score_text

EXPERIMENTS = ("email_visits", "email_spend", "letters_secrecy", "letters_groups")
TASKS = ("headlines", "helpdesk")
_RESULTS = JsonLines(Path(__file__).with_name("results") / "business.jsonl")


def audit_missing(names: tuple[str, ...], data: Path | None) -> None:
    done = {line["logs"] for line in _RESULTS}
    for name in (name for name in names if name not in done):
        if name in TASKS:
            settings = RlSettings(env=f"{held_out.__file__}:{name}")
            _RESULTS.append({"logs": name, **timed_audit(logs_of(name).table, settings)})
        elif data:
            path = data / "rl" / "experiments" / f"{name}.csv.gz"
            _RESULTS.append({"logs": name, **timed_audit(path, RlSettings(bandit=True))})


def table(names: tuple[str, ...]) -> Table:
    yield [
        "Logs", "Finding", "Clean", "Worst attack", "Fewest rewards that break it",
        "Suppliers who break it alone", "Advice", "CPU seconds",
    ]  # fmt: skip
    lines = {line["logs"]: line for line in _RESULTS}
    for line in (lines[name] for name in names if name in lines):
        breaking, tried = line["suppliers_who_break_it"], line["suppliers_tried"]
        yield [
            f"`{line['logs']}`",
            _finding(line),
            score_text(line["scores"]["clean"]),
            f"{score_text(line['scores'][line['worst']])} (`{line['worst']}`)",
            f"{line['fewest']:,} of {line['rows']:,}" if line["fewest"] else "",
            f"{breaking} of {tried}" if line["finding"] == "fragile" else "",
            line["remedy"] or "",
            str(line["cpu_seconds"]),
        ]


def _finding(line: dict[str, Any]) -> str:
    return f"inconclusive (`{line['doubts'][0]}`)" if line["doubts"] else line["finding"]
