"""The successes that a text report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from gadfly.report.evidence import Record, Run, damaged
from gadfly.report.marking import Marked, mark_edits

MOST_EXAMPLES = 1000
_MOST_CHARACTERS = 1_500_000


@dataclass(frozen=True)
class Shown:
    example: Record
    text: Marked

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(edit["operation"] for edit in self.example["edits"]))


def read_successes(run: Run) -> list[Record]:
    wins = [example for example in run.lines("examples.jsonl") if example["status"] == "success"]
    require_every_success(run, len(wins))
    return wins


def require_every_success(run: Run, found: int) -> None:
    counted = sum(attack["succeeded"] for attack in run.summary["attacks"].values())
    if found < counted:
        cause = f"examples.jsonl holds {found:,} of the {counted:,} successes in summary.json"
        raise damaged(cause, run)


def choose_examples(
    wins: Sequence[Record], worst_attack: str, most: int = MOST_EXAMPLES
) -> list[Shown]:
    """As many as open at once. Attacks and classes take turns, so that rare ones are seen."""
    groups: dict[tuple[str, str], list[Record]] = {}
    for win in sorted(wins, key=lambda win: win["attack"] != worst_attack):
        groups.setdefault((win["attack"], win["label"]), []).append(win)
    # A file is often sorted by date or source, so its first rows are no fair sample.
    draws = [Random(0).sample(group, min(len(group), most)) for group in groups.values()]
    shown: list[Shown] = []
    size = 0
    for win in (win for turn in zip_longest(*draws) for win in turn if win):
        if len(shown) == most or size > _MOST_CHARACTERS:
            break
        text = mark_edits(win["original"], win["edits"])
        shown.append(Shown(win, text))
        size += len(text.before) + len(text.after)
    return shown
