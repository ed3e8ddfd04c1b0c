"""The successes of a text audit as a page shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random

from markupsafe import Markup

from gadfly.report.highlighting import CUT, Marked, mark_edits
from gadfly.text.report.runs import TextRun
from gadfly.text.report.words import words_of
from gadfly.text.results import Example

MOST_EXAMPLES = 10_000
_MOST_CHARACTERS = 24_000_000
_SHORT_TEXT = 200


@dataclass(frozen=True)
class Shown:
    example: Example
    text: Marked
    other_side: Markup
    """If the text is one of a pair, this is the other one, which was not edited."""
    is_harmful: bool
    is_pruned: bool = False

    @classmethod
    def of(cls, example: Example, run: TextRun, *, is_pruned: bool = False) -> "Shown":
        other = mark_edits("".join(filter(None, example.pair or ())), ()).before
        marked = mark_edits(example.original, example.edits)
        return cls(example, marked, other, example.label == run.harmful_class, is_pruned)

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(edit.operation for edit in self.example.edits))

    @property
    def words(self) -> list[str]:
        return words_of(self.example)

    @property
    def is_cut(self) -> bool:
        return any(CUT in part for part in (self.text.before, self.text.after, self.other_side))


def choose_examples(
    wins: Sequence[Example],
    run: TextRun,
    most: int | None = None,
    *,
    pruned: Sequence[Example] = (),
) -> list[Shown]:
    """Choose as many examples as open quickly.

    Those that were `pruned` come first and in that form, the easiest to read leading. Among the
    others, attacks and classes take turns, so that rare ones show.
    """
    if not run.shows_texts:
        return []
    most = most or MOST_EXAMPLES
    shortened = set(map(_key, pruned))
    first: list[Example] = []
    groups: dict[tuple[str, str], list[Example]] = {}
    for win in sorted(as_shown(wins, pruned), key=lambda e: e.attack != run.summary.worst_attack):
        if _key(win) in shortened:
            first.append(win)
        else:
            groups.setdefault((win.attack, win.label), []).append(win)
    first.sort(key=lambda win: (len(win.edits), len(win.adversarial or "")))
    # A file is often sorted by date or source, so its first rows are no fair sample.
    draws = [Random(0).sample(group, min(len(group), most)) for group in groups.values()]
    shown: list[Shown] = []
    size = 0
    for win in chain(first, (win for turn in zip_longest(*draws) for win in turn if win)):
        if len(shown) == most or size > _MOST_CHARACTERS:
            break
        shown.append(each := Shown.of(win, run, is_pruned=_key(win) in shortened))
        size += len(each.text.before) + len(each.text.after) + 2 * len(win.original)
    return shown


def as_shown(wins: Sequence[Example], pruned: Sequence[Example]) -> list[Example]:
    """Return the successes, each in its pruned form if it has one."""
    shorter = {_key(example): example for example in pruned}
    return [shorter.get(_key(win), win) for win in wins]


def _key(example: Example) -> tuple[str, int]:
    return example.attack, example.row


def one_of_each(examples: Sequence[Shown]) -> list[Shown]:
    """Return one example for each attack, which is pruned or short if it has such a one."""
    chosen: dict[str, Shown] = {}
    for shown in sorted(
        examples, key=lambda e: (not e.is_pruned, len(e.example.original) > _SHORT_TEXT)
    ):
        chosen.setdefault(shown.example.attack, shown)
    return [chosen[name] for name in dict.fromkeys(shown.example.attack for shown in examples)]
