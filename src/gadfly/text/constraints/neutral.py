"""Which words carry no label of their own, going by the corpus."""

from collections import Counter
from collections.abc import Sequence

from gadfly.text.language.wordlists import FILLERS, TRAILING_FILLERS
from gadfly.text.transformations.words import lower_words

_LEAST_TEXTS = 20
_LARGEST_RATIO = 2.0


def neutral_words(texts: Sequence[str], labels: Sequence[str]) -> frozenset[str]:
    """Words whose rate differs at most twofold between classes.

    Too rare a word is given the benefit of the doubt only if it is a filler.
    """
    counts: dict[str, Counter[str]] = {label: Counter() for label in labels}
    for text, label in zip(texts, labels, strict=True):
        counts[label].update(set(lower_words(text)))
    sizes = {label: counter.total() + 1 for label, counter in counts.items()}
    neutral = set(FILLERS) | set(TRAILING_FILLERS)
    for word, seen in sum(counts.values(), Counter()).items():
        if seen >= _LEAST_TEXTS and len(counts) > 1:
            rates = [(counts[label][word] + 0.5) / sizes[label] for label in counts]
            if max(rates) <= _LARGEST_RATIO * min(rates):
                neutral.add(word)
            else:
                neutral.discard(word)
    return frozenset(neutral)
