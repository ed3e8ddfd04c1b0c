"""What guessing the features costs: the business logs, with columns that nothing calls features."""

from collections import Counter
from dataclasses import replace
from itertools import product

from benchmarks.business import held_out, logs_of, tuning
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.second_reading import GUESSED_FEATURE


def outcome(result: Screening) -> str:
    is_declined = any(correction is None for _, correction in result.findings)
    return result.verdict + ", not repaired" * is_declined


def main() -> None:
    counts = Counter[tuple[str, str, str]]()
    cases = product((*tuning.TASKS, *held_out.TASKS), (None, "supplier"))
    for task, tampering in cases:
        table = logs_of(task, "other-states", tampering, 0).table
        table = table.rename_columns([name.replace("obs_", "x") for name in table.column_names])
        logs = open_logs(table).logs
        guessed = named = screen(logs, 0)
        if any(doubt.code == GUESSED_FEATURE for doubt in guessed.doubts):
            named = screen(replace(logs, guessed=()), 0)
        counts[tampering or "honest", outcome(named), outcome(guessed)] += 1
    print("| Logs | Features named | Features guessed | Count |\n| --- | --- | --- | --- |")
    for row, count in sorted(counts.items()):
        print(f"| {' | '.join(row)} | {count} |")


if __name__ == "__main__":
    main()
