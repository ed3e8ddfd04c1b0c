"""Make up the probes by which a hardened folder knows its model.

Bundled sentences would get one answer from a model of another task or language. So a probe is a
random handful of the words that tell the owner's classes apart, and only of those that may be
stored. Some probes mix two classes, since models differ most where they are unsure.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, cycle, islice, zip_longest

import numpy as np

from gadfly.jobs.seeds import keyed_rng
from gadfly.models.oracle import Oracle
from gadfly.text.data.corpus import Row
from gadfly.text.defences.probes import Probes, distances
from gadfly.text.language.privacy import storable_terms
from gadfly.text.language.words import lower_words
from gadfly.text.transformations.padding import usual_sentences

_MOST_ROWS = 3000
_WORDS_A_CLASS = 60
_FEWEST_WORDS, _MOST_WORDS = 3, 8
_FEWEST_PROBES, _PROBES_A_CLASS, _CANDIDATES_A_PROBE = 32, 2, 2


def write_probes(rows: Sequence[Row], harmful: str | None, oracle: Oracle) -> Probes:
    """Return probes for the model that answers through the oracle. The rows must have labels."""
    telling = _telling_words(rows[:_MOST_ROWS], harmful)
    count = max(_FEWEST_PROBES, _PROBES_A_CLASS * len(telling))
    written = {row.text.lower() for row in rows}
    candidates = [t for t in _made_up(telling, _CANDIDATES_A_PROBE * count) if t not in written]
    texts = _in_turn_by_class(candidates, oracle.ask(candidates))[:count]
    answers, again = oracle.ask(texts), oracle.ask_again(texts)
    return Probes(tuple(texts), answers, round(float(distances(answers, again).mean()), 4))


def _telling_words(rows: Sequence[Row], harmful: str | None) -> list[list[str]]:
    """Return, for each class, the storable words that most belong to it."""
    texts = [row.text for row in rows]
    storable = storable_terms(texts, [row.label == harmful for row in rows], lower_words)
    counts = {label: Counter[str]() for label in sorted({row.label for row in rows})}
    for row in rows:
        counts[row.label].update(storable.intersection(lower_words(row.text)))
    in_all = sum(counts.values(), Counter[str]())

    def telling(of_class: Counter[str]) -> list[str]:
        usual = of_class.total() / max(in_all.total(), 1)
        leaning = [word for word, count in of_class.items() if count >= usual * in_all[word]]
        # The few more texts keep a word that is merely rare from coming first.
        ranked = sorted(leaning, key=lambda word: (-of_class[word] / (in_all[word] + 5), word))
        return ranked[:_WORDS_A_CLASS]

    bundled = lower_words(" ".join(usual_sentences()))
    return [telling(of_class) or bundled for of_class in counts.values()]


def _made_up(telling: list[list[str]], count: int) -> list[str]:
    rng, texts = keyed_rng(0, "probes"), []
    for words in islice(cycle(telling), count):
        size, other = rng.integers(_FEWEST_WORDS, _MOST_WORDS + 1), rng.integers(len(telling))
        drawn = [*rng.choice(words, size), *rng.choice(telling[other], rng.integers(size + 1))]
        texts.append(" ".join(rng.permutation(drawn)))
    return list(dict.fromkeys(texts))


def _in_turn_by_class(texts: list[str], answers: np.ndarray) -> list[str]:
    """Return the texts in an order that takes one from each class in turn, as the model decides.

    A text that got no verdict, as from a chat model that refused it, is left out.
    """
    classes, has_verdict = answers.argmax(axis=1), answers.any(axis=1)
    groups = [np.flatnonzero((classes == each) & has_verdict) for each in np.unique(classes)]
    return [texts[at] for at in chain(*zip_longest(*groups)) if at is not None]
