"""Guess the likeliest word behind an unknown one, supposing that its writer meant harm.

The guard restores only what it is sure of. These guesses are bold, are never shown to anyone, and
only count as evidence. They know no particular disguise: a word stays readable by keeping most
of its letters or its sound, so a guess weighs the letters that are kept against those that are
lost or added. Evidence is in nats, against the letters being there by chance.
"""

import re
from collections.abc import Mapping
from math import inf, lgamma, log
from typing import NamedTuple

import numpy as np

LONGEST_WORD = 16
_KEPT, _LOST_VOWEL, _LOST, _ADDED, _HIDDEN = 2.6, 0.7, 1.8, 1.3, 0.8
_OUT_OF_ORDER, _OTHER_START, _CUT_SHORT = 1.5, 1.0, 1.0
_VOWELS = "aeiou"
_STRETCH, _DOUBLE = re.compile(r"(.)\1\1+"), re.compile(r"(.)\1+")
_SOUNDS = {"ph": "f", "ck": "k", "c": "k", "q": "k", "x": "ks", "z": "s", "er": "a", "h": ""}
_SOUND, _VOWEL_RUN = re.compile("ph|ck|[cqxz]|er$|(?<![cst])h"), re.compile("[aeiouy][aeiouyw]*")


class Guess(NamedTuple):
    evidence: float
    words: tuple[str, ...]


_NONE = Guess(-inf, ())


class Guesser:
    def __init__(self, counts: Mapping[str, int]) -> None:
        """`counts` maps each word to guess to the number of harmful texts that hold it."""
        self._words, total = list(counts), sum(counts.values())
        self.priors = {word: log(count / total) for word, count in counts.items()}
        commonest_last = sorted(counts, key=counts.__getitem__)
        self._beginnings = {w[:end]: w for w in commonest_last for end in range(1, len(w) + 1)}
        self._by_sound = {_sound(word): word for word in commonest_last}
        self._places = {
            char: np.array([_places(word, char) for word in counts], np.uint32)
            for char in {char for word in counts for char in word}
        }
        self._copies = {char: np.bitwise_count(bits) for char, bits in self._places.items()}
        self._prior = np.array([*self.priors.values()], np.float32)
        self._lengths = np.array([*map(len, counts)], np.float32)
        self._vowels = np.array([sum(map(word.count, _VOWELS)) for word in counts], np.float32)
        self._disorder = np.array([lgamma(len(w) + 1) / 2 + _OUT_OF_ORDER for w in counts], "f")

    def guess(self, letters: str) -> Guess:
        """Return the best guess for lower-case letters, in which a star hides a letter."""
        if not self._words or len(letters) < 2:
            return _NONE
        short = _STRETCH.sub(r"\1\1", letters) if "*" not in letters else letters
        guesses = [self._segmented(short), self._sounded(short), self._completed(short)]
        if len(short) <= 2 * LONGEST_WORD:
            guesses.append(self._nearest(short))
        return max(guesses)

    def _completed(self, letters: str) -> Guess:
        if not (word := self._beginnings.get(letters)):
            return _NONE
        return Guess(_KEPT * len(letters) + self.priors[word] - _CUT_SHORT, (word,))

    def _sounded(self, letters: str) -> Guess:
        if not (word := self._by_sound.get(sound := _sound(letters))):
            return _NONE
        heard = len(sound) - sound.count("a") / 2
        return Guess(_KEPT * heard + self.priors[word], (word,))

    def _nearest(self, letters: str) -> Guess:
        hidden, letters = letters.count("*"), letters.replace("*", "")
        # This finds the longest common subsequence with every word at once (Allison and Dix).
        state: np.ndarray = np.full(len(self._words), 2**32 - 1, np.uint32)
        for char in letters:
            if char in self._places:
                matched = state & self._places[char]
                state = (state + matched) | (state - matched)
        vowels, others = np.zeros((2, len(self._words)), np.uint8)
        for char in set(letters) & self._places.keys():
            shared = vowels if char in _VOWELS else others
            shared += np.minimum(self._copies[char], letters.count(char))
        kept = np.array([np.bitwise_count(~state), vowels + others], np.float32)
        covered = np.minimum(self._lengths - kept, hidden)
        lost = self._lengths - kept - covered
        in_order, shuffled = (
            (_KEPT + _ADDED) * kept
            + (_HIDDEN + _ADDED) * covered
            - _LOST * lost
            + (_LOST - _LOST_VOWEL) * np.minimum(self._vowels - vowels, lost)
        )
        total = np.maximum(in_order, shuffled - self._disorder) + self._prior
        if letters[:1] in self._places:
            total += np.float32(_OTHER_START) * (self._places[letters[0]] & 1).astype(np.float32)
        best = int(total.argmax())
        evidence = float(total[best]) - _ADDED * (len(letters) + hidden) - _OTHER_START
        return Guess(evidence, (self._words[best],))

    def _segmented(self, letters: str) -> Guess:
        """Guess that the letters are several words written without spaces."""
        best = [Guess(-_ADDED * end, ()) for end in range(len(letters) + 1)]
        for start in range(len(letters)):
            evidence, words = best[start]
            best[start + 1] = max(best[start + 1], Guess(evidence - _ADDED, words))
            end = start + 1
            while end <= len(letters) and (word := letters[start:end]) in self._beginnings:
                if word in self.priors:
                    gain = _KEPT * len(word) + self.priors[word]
                    best[end] = max(best[end], Guess(evidence + gain, (*words, word)))
                end += 1
        return best[-1] if best[-1].words else _NONE


def _places(word: str, char: str) -> int:
    return sum(1 << at for at, letter in enumerate(word) if letter == char)


def _sound(letters: str) -> str:
    """Return a key that is the same for spellings that sound roughly alike in English."""
    spoken = _SOUND.sub(lambda match: _SOUNDS[match[0]], _DOUBLE.sub(r"\1", letters))
    return _DOUBLE.sub(r"\1", _VOWEL_RUN.sub("a", spoken))
