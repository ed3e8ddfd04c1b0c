"""The words that a text audit's successes edited, as a table and as clouds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from gadfly.text.results import Example

_TABLE_WORDS = 100
_CLOUD_WORDS = 36
_MOST_CLOUDS = 4
_LONGEST_WORD = 40


@dataclass(frozen=True)
class Word:
    word: str
    label: str
    """This is the class of the texts in which it counts most often."""
    counted: int
    """This many of the examples that rank the words edit it."""
    examples: int
    """This many of all the examples edit it, which is what a search for it finds."""


Cloud = list[tuple[Word, float]]
"""Each word has a weight, from 0 for one that counts once to 1 for the commonest in any class."""


@dataclass(frozen=True)
class Words:
    attack: str
    """The words are ranked by the successes of this attack."""
    successes: int
    is_pruned: bool
    """Whether those successes hold only the edits that they need."""
    table: list[Word]
    clouds: dict[str | None, Cloud]
    """There is a cloud for each class, or a single one under None if the classes are many."""


def edited_words(
    ranking: Sequence[Example], examples: Sequence[Example], *, is_pruned: bool
) -> Words:
    """Rank words by how many of `ranking` edit them, and count each among all the `examples`."""
    labels = sorted({win.label for win in ranking})
    table = _ranked(ranking, examples)
    clouds: dict[str | None, list[Word]] = {None: table}
    if len(labels) <= _MOST_CLOUDS:
        clouds = {label: _ranked(ranking, examples, label) for label in labels}
    most = max([2, *(word.counted for word in table)])
    return Words(
        ranking[0].attack,
        len(ranking),
        is_pruned,
        table[:_TABLE_WORDS],
        {label: _cloud(words[:_CLOUD_WORDS], most) for label, words in clouds.items() if words},
    )


def words_of(win: Example) -> list[str]:
    return sorted({word[:_LONGEST_WORD] for word in win.edited_words})


def _ranked(
    ranking: Sequence[Example], examples: Sequence[Example], label: str | None = None
) -> list[Word]:
    """Return the words of one class, or of all, with the commonest first."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for win in ranking:
        for word in words_of(win):
            labels[word][win.label] += 1
    counts = {word: each.total() if label is None else each[label] for word, each in labels.items()}
    found = Counter(w for win in examples if label in (None, win.label) for w in words_of(win))
    return [
        Word(word, labels[word].most_common(1)[0][0], n, found[word])
        for word, n in sorted(counts.items(), key=lambda item: (-item[1], -found[item[0]]))
        if n
    ]


def _cloud(ranked: list[Word], most: int) -> Cloud:
    """Weigh the words against the count `most`, and put the largest in the middle."""
    weighed = [(word, round((sqrt(word.counted) - 1) / (sqrt(most) - 1), 2)) for word in ranked]
    return weighed[1::2][::-1] + weighed[::2]
