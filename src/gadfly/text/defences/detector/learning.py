"""Learn the detector's terms and weights from labelled texts.

The weights are those of a logistic regression in which none may be negative. It is fitted for the
false positives that the detector would add, so an honest text that the model already blocks does
not count against a term.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
import regex
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array
from scipy.special import expit

from gadfly.jobs.progress import Progress, tracked
from gadfly.text.defences.detector.automaton import SHORTEST_FOR_A_GUESS
from gadfly.text.defences.detector.characters import UNSPACED, has_unspaced
from gadfly.text.defences.detector.detector import Detector, score_of
from gadfly.text.defences.detector.edits import Respellings
from gadfly.text.defences.detector.reader import Found, Reader, terms_in
from gadfly.text.defences.detector.spellings import as_term, pieces_of
from gadfly.text.defences.detector.thresholds import usual_threshold
from gadfly.text.defences.detector.tokens import LONGEST_WORD
from gadfly.text.defences.detector.word_list import look_up
from gadfly.text.language.privacy import FEWEST_TEXTS
from gadfly.text.language.words import find_words

Item = TypeVar("Item")

_MOST_TERMS = 200
# Abuse shows in its worst word, and spam in many mild ones. A sum also grows with the length of an
# honest text, so it is used only if it misses this much fewer harmful texts.
_ONE, _SEVERAL, _FEWER_MISSED = 1, 8, 0.2
# The honest texts together weigh this many times as much as the harmful ones.
_COST_OF_HONEST = 3.0
_RIDGE = 1.0
# Honest texts on other subjects and in other languages hold words that the owner's lack. So a term
# is penalised as if each harmful text came with this many honest words of general language.
_GENERAL_WORDS = 30.0
# A respelling that is commoner than this in honest writing is left to be read as itself.
_COMMONEST_SPELLING = 1e-5
_IS_TERM = regex.compile(rf"[\p{{L}}\p{{N}}\p{{M}}]{{2,}}|\p{{Sc}}|{UNSPACED}", regex.V1).fullmatch


class Example(NamedTuple):
    text: str
    is_harmful: bool
    is_blocked: bool
    """Whether the model blocks it."""


class Learned(NamedTuple):
    detector: Detector
    scores: np.ndarray
    """Each example's score from weights that were learned without it, or NaN if there are none."""


class Split(NamedTuple):
    """The indices of some examples to learn from, and of others to score."""

    training: Sequence[int]
    held: Sequence[int]


def learn_detector(
    examples: Sequence[Example],
    splits: Sequence[Split],
    respellings: Respellings,
    progress: Progress,
) -> Learned:
    """Learn weights from each split, and return the detector that has their mean.

    The terms are chosen on the words as they are written. Their weights are then fitted on what the
    reader finds, so a term that honest texts are often misread as loses weight.
    """
    words = [_words_of(example.text) for example in examples]
    chosen = [
        _choose_terms(_pick(examples, training), _pick(words, training))
        for training, _ in tracked(progress, "Choosing the detector's terms", splits)
    ]
    text_with = {w: each.text for each, held in zip(examples, words, strict=True) for w in held}
    spellings = {
        term: _unread_spellings(term, text_with[term], respellings)
        for term in tracked(progress, "Listing their disguises", sorted(set().union(*chosen)))
    }
    reader = Reader(list(spellings), spellings)
    found = [reader.read(each.text) for each in tracked(progress, "Reading the texts", examples)]
    fitted = [
        _weights(reader, terms, _pick(examples, training), _pick(found, training))
        for (training, _), terms in zip(splits, chosen, strict=True)
    ]
    weights = {_ONE: [_lifted(reader, each) for each in fitted], _SEVERAL: fitted}
    scores = {count: np.full(len(examples), np.nan) for count in weights}
    for count, of_splits in weights.items():
        for (_, held), of_split in zip(splits, of_splits, strict=True):
            scores[count][list(held)] = [score_of(found[at], of_split, count) for at in held]
    counted = _best_count(examples, scores)
    return Learned(_detector(reader, np.mean(weights[counted], axis=0), counted), scores[counted])


def _pick(items: Sequence[Item], indices: Sequence[int]) -> list[Item]:
    return [items[at] for at in indices]


def _weights(
    reader: Reader, terms: Sequence[str], examples: Sequence[Example], found: Sequence[Found]
) -> list[float]:
    """Return a weight for each of the reader's terms, which is 0 for any but these."""
    read = [{reader.terms[at] for at in terms_in(each)} for each in found]
    frequencies = {term: sum(map(_frequency, (term, *reader.spellings[term]))) for term in terms}
    fitted = _fit(examples, read, frequencies)
    return [fitted.get(term, 0.0) for term in reader.terms]


def _lifted(reader: Reader, weights: Sequence[float]) -> list[float]:
    """Return weights in which each term has that of the heaviest term that it is read as.

    A fit gives "fools" little, since it is also read as "fool". But a typo of "fools" may not be.
    A short misspelling keeps its own weight, because too many other words could be read as it.
    """
    lifted = list(weights)
    for at, term in enumerate(reader.terms):
        if len(term) > SHORTEST_FOR_A_GUESS:
            lifted[at] = max(weights[each] for each in (at, *terms_in(reader.read(term))))
    return lifted


def _best_count(examples: Sequence[Example], scores: dict[int, np.ndarray]) -> int:
    """Return how many terms should add up, by the held-out recall at the usual price."""
    is_harmful = np.array([example.is_harmful for example in examples])
    is_blocked = np.array([example.is_blocked for example in examples])

    def missed(count: int) -> int:
        is_held = ~np.isnan(scores[count])
        harmful, honest = is_held & is_harmful, is_held & ~is_harmful
        threshold = usual_threshold(scores[count][honest], is_blocked[honest])
        return int((scores[count][harmful] <= threshold).sum())

    return _SEVERAL if missed(_SEVERAL) < (1 - _FEWER_MISSED) * missed(_ONE) else _ONE


def _detector(reader: Reader, weights: np.ndarray, counted: int) -> Detector:
    """Return the detector with these weights, without the terms that have none."""
    weighed = zip(weights.round(3).tolist(), reader.terms, strict=True)
    kept = {term: weight for weight, term in sorted(weighed, reverse=True) if weight > 0}
    spellings = {term: listed for term in kept if (listed := reader.spellings[term])}
    return Detector(Reader(list(kept), spellings), tuple(kept.values()), counted)


def _words_of(text: str) -> set[str]:
    """Return the words of a text that could be terms."""
    pieces = set(pieces_of(text))
    if has_unspaced(text):  # An attack edits such a script's words, and not its single letters.
        pieces = {piece for piece in pieces if not has_unspaced(piece)}
        pieces |= {word.text for word in find_words(text) if has_unspaced(word.text)}
    return {as_term(piece) for piece in pieces if len(piece) <= LONGEST_WORD and _IS_TERM(piece)}


def _choose_terms(examples: Sequence[Example], words: Sequence[set[str]]) -> list[str]:
    """Return the heaviest words, of those that enough harmful texts hold to be stored."""
    harmful = {e.text: held for e, held in zip(examples, words, strict=True) if e.is_harmful}
    counts = Counter(word for held in harmful.values() for word in held)
    common = sorted(word for word, count in counts.items() if count >= FEWEST_TEXTS)
    weights = _fit(examples, words, {word: _frequency(word) for word in common})
    return sorted(weights, key=weights.__getitem__, reverse=True)[:_MOST_TERMS]


def _frequency(spelling: str) -> float:
    """Return how often a word, or a few in a row, would turn up in general writing."""
    words = [piece for piece in pieces_of(spelling) if piece.isalnum()]
    return prod(look_up(word).frequency for word in words) if words else 0.0


def _unread_spellings(term: str, text: str, respellings: Respellings) -> list[str]:
    """Return the respellings of a term that the general rules miss. `text` shows its language."""
    constraints, reader = respellings.for_text(text), Reader([term], {})
    forms = dict.fromkeys((term.title(), term.upper(), term))
    made = {new for form in forms for new in respellings.of(form, constraints)}
    # Case changes a reading only where a first capital makes a name, so that form is tried.
    tried = {new.title() if new.isascii() else new for new in made}
    unread = {new.lower() for new in tried if not reader.read(new)}
    most = max(_COMMONEST_SPELLING, _frequency(term))
    return sorted(new for new in unread if _frequency(new) <= most)


def _fit(
    examples: Sequence[Example], held: Sequence[Collection[str]], frequencies: dict[str, float]
) -> dict[str, float]:
    """Return the weights above 0 of the terms in `frequencies`. `held` has each example's terms."""
    is_harmful = np.array([example.is_harmful for example in examples])
    is_passed = np.array([not (example.is_harmful or example.is_blocked) for example in examples])
    if not frequencies or is_harmful.all():
        return {}
    holds = _matrix(held, list(frequencies))
    importance = is_harmful + is_passed * _COST_OF_HONEST * is_harmful.sum() / (~is_harmful).sum()
    penalties = _GENERAL_WORDS * is_harmful.sum() * np.array(list(frequencies.values()))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, logits = point[:-1], holds @ point[:-1] + point[-1]
        errors = importance * (expit(logits) - is_harmful)
        total = importance @ np.logaddexp(0, np.where(is_harmful, -logits, logits))
        gradient = np.append(errors @ holds + penalties + _RIDGE * weights, errors.sum())
        return total + penalties @ weights + _RIDGE / 2 * weights @ weights, gradient

    start = np.zeros(len(frequencies) + 1)
    bounds = Bounds(np.append(start[:-1], -np.inf), np.inf)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1].round(3)
    return {term: float(w) for term, w in zip(frequencies, weights, strict=True) if w > 0}


def _matrix(held: Sequence[Collection[str]], terms: Sequence[str]) -> csr_array:
    """Return a matrix with a row for each text, and a 1 for each term that it holds."""
    column_of = {term: column for column, term in enumerate(terms)}
    rows = [sorted(column_of[term] for term in each if term in column_of) for each in held]
    columns = np.array([column for row in rows for column in row], dtype=np.int64)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(columns)), columns, starts), shape=(len(rows), len(terms)))
