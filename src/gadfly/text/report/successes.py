"""The successes of a text audit as a page shows them, and the words that they edited."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import sqrt
from random import Random

from markupsafe import Markup

from gadfly.report.highlighting import CUT, Marked, mark_edits
from gadfly.text.report.runs import TextRun
from gadfly.text.results import Example

MOST_EXAMPLES = 10_000
_MOST_CHARACTERS = 24_000_000
_TABLE_WORDS = 100
_CLOUD_WORDS = 36
_MOST_CLOUDS = 4
_LONGEST_WORD = 40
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
        return _edited_words(self.example)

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
    shorter = {(win.attack, win.row): win for win in pruned}
    first: list[Example] = []
    groups: dict[tuple[str, str], list[Example]] = {}
    for win in sorted(wins, key=lambda win: win.attack != run.summary.worst_attack):
        if (win.attack, win.row) in shorter:
            first.append(shorter[win.attack, win.row])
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
        shown.append(each := Shown.of(win, run, is_pruned=(win.attack, win.row) in shorter))
        size += len(each.text.before) + len(each.text.after) + 2 * len(win.original)
    return shown


def one_of_each(examples: Sequence[Shown]) -> list[Shown]:
    """Return one example for each attack, which is pruned or short if it has such a one."""
    chosen: dict[str, Shown] = {}
    for shown in sorted(
        examples, key=lambda e: (not e.is_pruned, len(e.example.original) > _SHORT_TEXT)
    ):
        chosen.setdefault(shown.example.attack, shown)
    return [chosen[name] for name in dict.fromkeys(shown.example.attack for shown in examples)]


@dataclass(frozen=True)
class WordRow:
    word: str
    label: str
    """The class in which it was edited most often."""
    successes: Counter[str]
    """This counts the successes that edited the word, by attack."""


@dataclass(frozen=True)
class CloudWord:
    word: str
    successes: int
    weight: float
    """This runs from 0, for a word that was edited once, to 1 for the commonest."""


def word_table(wins: Sequence[Example], worst_attack: str) -> list[WordRow]:
    attacks: dict[str, Counter[str]] = defaultdict(Counter)
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for win in wins:
        for word in _edited_words(win):
            attacks[word][win.attack] += 1
            labels[word][win.label] += 1
    ranked = sorted(
        attacks, key=lambda word: (-attacks[word][worst_attack], -attacks[word].total())
    )
    return [
        WordRow(word, labels[word].most_common(1)[0][0], attacks[word])
        for word in ranked[:_TABLE_WORDS]
    ]


def word_clouds(wins: Sequence[Example], attack: str) -> dict[str | None, list[CloudWord]]:
    """Return a word cloud for each class, or a single one under None if the classes are many."""
    of_attack = [win for win in wins if win.attack == attack]
    by_class = len({win.label for win in of_attack}) <= _MOST_CLOUDS
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for win in sorted(of_attack, key=lambda win: win.label):
        counts[win.label if by_class else None].update(_edited_words(win))
    most = max((n for words in counts.values() for n in words.values()), default=1)
    return {label: _cloud(words, most) for label, words in counts.items()}


def _cloud(words: Counter[str], most: int) -> list[CloudWord]:
    ranked = [
        CloudWord(word, n, round((sqrt(n) - 1) / (sqrt(max(most, 2)) - 1), 2))
        for word, n in words.most_common(_CLOUD_WORDS)
    ]
    # The largest words go in the middle.
    return ranked[1::2][::-1] + ranked[::2]


def _edited_words(win: Example) -> list[str]:
    return sorted({word[:_LONGEST_WORD] for word in win.edited_words})
