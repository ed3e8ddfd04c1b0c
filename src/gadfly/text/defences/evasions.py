"""Make random evasions of the owner's texts, for defences to learn from and be chosen on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import log
from string import ascii_lowercase

import numpy as np

from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.data.corpus import Row
from gadfly.text.language.words import find_words, lower_words

# An evader may hide only the worst words, or every word that leans towards the class.
_LEANINGS = (1.0, 1.5, 2.5)
_TEXTS_TO_LEAN = 3
_LONGEST_TEXT = 1000
_MARKS = "*#$%!@+^~|_.-/03157"
EDITED, GARBLED = "edited", "garbled"


class Evasions:
    def __init__(self, random: RandomEvasions, rows: Sequence[Row]) -> None:
        self._random = random
        self._key_words = {
            label: [_key_words(of_class, least) for least in _LEANINGS]
            for label, of_class in _leanings(rows).items()
        }

    def of(self, row: Row, rng: np.random.Generator) -> dict[str, str]:
        """Return one evasion of each kind for a text, by the name of the kind."""
        text = row.text[:_LONGEST_TEXT]
        first, second = (self._key_words[row.label][at] for at in rng.integers(3, size=2))
        made = {GARBLED: _garbled(text, first, rng)}
        if edits := self._random.operations:
            families = sorted({operation.family for operation in edits})
            family = families[rng.integers(len(families))]
            operations = [each for each in edits if each.family == family]
            made[EDITED] = self._random.of(
                text, rng, [operations[rng.integers(len(operations))]], second
            )
        return made


def _leanings(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """Return, for each class, the log-odds that each common word gives to that class."""
    sizes = Counter(row.label for row in rows)
    counts = {label: Counter[str]() for label in sizes}
    for row in rows:
        counts[row.label].update(set(lower_words(row.text)))
    in_all = sum(counts.values(), Counter[str]())
    return {
        label: {
            word: log((of_class[word] + sizes[label] / len(rows)) / sizes[label])
            - log((count - of_class[word] + 0.5) / max(len(rows) - sizes[label], 1))
            for word, count in in_all.items()
            if count >= _TEXTS_TO_LEAN
        }
        for label, of_class in counts.items()
    }


def _key_words(leanings: Mapping[str, float], least: float) -> frozenset[str]:
    return frozenset(w for w in leanings if leanings[w] > least and len(w) > 2 and w.isalpha())


def _garbled(text: str, key_words: frozenset[str], rng: np.random.Generator) -> str:
    """Add noise to a text's key words, to stand in for disguises that nobody has thought of."""
    strength = rng.choice([0.2, 0.4, 0.7, 1.0])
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
