"""Make random evasions of the owner's texts, for defences to learn from and be chosen on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from math import log, sqrt
from string import ascii_lowercase

import numpy as np

from gadfly.text.attacks.sampling import RandomEvasions
from gadfly.text.data.corpus import Row
from gadfly.text.language.words import find_words, lower_words
from gadfly.text.transformations import padding

# An evader may hide only the worst words, or every word that leans towards the class.
_LEANINGS = (1.0, 1.5, 2.5)
_TEXTS_TO_LEAN = 3
_LONGEST_TEXT = 1000
_FEWEST_PADS, _MOST_PADS = 2, 8
_PADDING_TEXTS, _BLANDEST = 6000, 60
_MARKS = "*#$%!@+^~|_.-/03157"
EDITED, GARBLED, PADDED = "edited", "garbled", "padded"


class Evasions:
    def __init__(self, random: RandomEvasions, rows: Sequence[Row], harmful: str | None) -> None:
        self._random = random
        self._edits = [each for each in random.operations if each.family != "padding"]
        leanings = _leanings(rows)
        self._key_words = {
            label: [_key_words(of_class, least) for least in _LEANINGS]
            for label, of_class in leanings.items()
        }
        honest = [row.text for row in rows if row.label != harmful][:_PADDING_TEXTS]
        can_pad = "padding" in random.transformations.families and harmful in leanings
        self._pads = _blandest(honest, leanings[harmful or ""]) if can_pad else []

    def of(self, row: Row, rng: np.random.Generator) -> dict[str, str]:
        """Return one evasion of each kind for a text, by the name of the kind."""
        text = row.text[:_LONGEST_TEXT]
        first, second = (self._key_words[row.label][at] for at in rng.integers(3, size=2))
        made = {GARBLED: _garbled(text, first, rng)}
        if self._edits:
            families = sorted({operation.family for operation in self._edits})
            family = families[rng.integers(len(families))]
            operations = [each for each in self._edits if each.family == family]
            made[EDITED] = self._random.of(
                text, rng, [operations[rng.integers(len(operations))]], second
            )
        if self._pads:
            made[PADDED] = self._padded(text, rng)
        return made

    def _padded(self, text: str, rng: np.random.Generator) -> str:
        """Return the text with bland sentences before, after, around or inside it."""

        def pad() -> str:
            chosen = rng.integers(len(self._pads), size=rng.integers(_FEWEST_PADS, _MOST_PADS + 1))
            return " ".join(self._pads[at] for at in chosen)

        among = " ".join(chain(*zip(text.split(), cycle(pad().split()), strict=False)))
        ways = (f"{pad()} {text}", f"{text} {pad()}", f"{pad()} {text} {pad()}", among)
        return ways[rng.integers(len(ways))]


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


def _blandest(texts: Sequence[str], leanings: Mapping[str, float]) -> list[str]:
    """Return the sentences that lean furthest from the harmful class, as an evader would choose."""

    def leaning(sentence: str) -> float:
        words = lower_words(sentence)
        return sum(leanings.get(word, 0) for word in set(words)) / sqrt(len(words) + 1)

    sentences = dict.fromkeys([*padding.usual_sentences(), *padding.plain_sentences(texts)])
    return sorted(sentences, key=leaning)[: min(_BLANDEST, len(sentences) // 4)]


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
