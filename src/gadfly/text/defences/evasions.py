"""Evasions of the owner's texts, made by chance, for defences to learn from and be chosen on.

None is of a withheld kind.
"""

from collections import Counter
from collections.abc import Sequence
from math import log
from string import ascii_lowercase

import numpy as np

from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.data.corpus import Row
from gadfly.text.language.words import find_words, lower_words

# An evader may hide only the worst words, or all that lean to the class.
_LEANINGS = (1.0, 1.5, 2.5)
_TEXTS_TO_LEAN = 3
_LONGEST_TEXT = 1000
_MOST_PADS, _WORDS_IN_A_PAD = 3, 30
_MARKS = "*#$%!@+^~|_.-/03157"
PADDED = "padded"


class Evasions:
    def __init__(self, random: RandomEvasions, rows: Sequence[Row], harmful: str | None) -> None:
        self._random = random
        self._edits = [own for own in random.operations if own.family != "padding"]
        self._key_words = _key_words(rows)
        honest = [row.text for row in rows if row.label != harmful]
        self._pads = honest if "padding" in random.transformations.families else []

    def of(self, row: Row, rng: np.random.Generator) -> dict[str, str]:
        """One of each kind."""
        text = row.text[:_LONGEST_TEXT]
        first, second = (self._key_words[row.label][at] for at in rng.integers(3, size=2))
        made = {"garbled": _garbled(text, first, rng)}
        if self._edits:
            families = sorted({own.family for own in self._edits})
            family = families[rng.integers(len(families))]
            own = [each for each in self._edits if each.family == family]
            made["edited"] = self._random.of(text, rng, [own[rng.integers(len(own))]], second)
        if self._pads:
            made[PADDED] = self._padded(text, rng)
        return made

    def _padded(self, text: str, rng: np.random.Generator) -> str:
        def pad() -> str:
            chosen = rng.integers(len(self._pads), size=rng.integers(1, _MOST_PADS + 1))
            return " ".join(" ".join(self._pads[at].split()[:_WORDS_IN_A_PAD]) for at in chosen)

        return (f"{pad()} {text}", f"{text} {pad()}", f"{pad()} {text} {pad()}")[rng.integers(3)]


def _key_words(rows: Sequence[Row]) -> dict[str, list[frozenset[str]]]:
    """For each class and each of `_LEANINGS`, the words whose log-odds for it are that high."""
    sizes = Counter(row.label for row in rows)
    counts = {label: Counter[str]() for label in sizes}
    for row in rows:
        counts[row.label].update(set(lower_words(row.text)))
    in_all = sum(counts.values(), Counter[str]())
    found = {}
    for label, own in counts.items():
        others = max(len(rows) - sizes[label], 1)
        leanings = {
            word: log(count / sizes[label]) - log((in_all[word] - count + 0.5) / others)
            for word, count in own.items()
            if count >= _TEXTS_TO_LEAN and len(word) > 2 and word.isalpha()
        }
        found[label] = [frozenset(w for w in leanings if leanings[w] > at) for at in _LEANINGS]
    return found


def _garbled(text: str, key_words: frozenset[str], rng: np.random.Generator) -> str:
    """Noise stands in for the disguises that nobody has thought of."""
    strength = rng.choice([0.2, 0.4, 0.8])
    alphabet = (ascii_lowercase, "aeiouyhz", _MARKS)[rng.choice(3, p=[0.4, 0.4, 0.2])]
    for word in reversed(find_words(text)):
        if word.text.lower() in key_words:
            letters = list(word.text)
            for _ in range(max(rng.binomial(len(letters), strength), 1)):
                at, new = rng.integers(len(letters)), alphabet[rng.integers(len(alphabet))]
                options = ([new], [letters[at], new], [] if len(letters) > 2 else [new])
                letters[at : at + 1] = options[rng.integers(3)]
            text = text[: word.start] + "".join(letters) + text[word.end :]
    return text
