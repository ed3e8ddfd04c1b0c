"""What became of each text in a text audit, whichever row it was on."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gadfly.report.evidence import Record, Run, blaming
from gadfly.report.examples import require_every_success

Key = tuple[str, str]
"""A text and its label."""


@dataclass(frozen=True)
class Outcome:
    untouched: Record
    """One of its lines in `examples.jsonl`."""
    wins: dict[str, Record] = field(default_factory=dict)
    """By attack."""

    @property
    def right(self) -> bool:
        return self.untouched["status"] != "skipped"

    def withstood(self, attacks: Collection[str]) -> bool:
        return self.right and not any(attack in self.wins for attack in attacks)

    def cheapest_win(self, attacks: Collection[str]) -> Record | None:
        wins = (self.wins[attack] for attack in attacks if attack in self.wins)
        return min(wins, key=lambda win: win["queries"], default=None)


def read_outcomes(run: Run) -> dict[Key, Outcome]:
    """A repeated text counts once, by its first row: copies would narrow the intervals falsely."""
    outcomes: dict[Key, Outcome] = {}
    successes = 0
    with blaming(run):
        for example in run.lines("examples.jsonl"):
            key = example["original"], example["label"]
            if key not in outcomes or example["row"] < outcomes[key].untouched["row"]:
                outcomes[key] = Outcome(example)
            if example["status"] == "success":
                successes += 1
                if example["row"] == outcomes[key].untouched["row"]:
                    outcomes[key].wins[example["attack"]] = example
        require_every_success(run, successes)
    return outcomes
