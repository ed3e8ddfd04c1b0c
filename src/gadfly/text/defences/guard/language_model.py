"""Estimate how likely a word is, alone and beside another, from texts and a dictionary.

A score is a natural logarithm of a probability, and a cost is what is taken off a score.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from math import inf, log
from unicodedata import normalize

import regex

from gadfly.text.defences.guard import characters
from gadfly.text.defences.guard.dictionary import DICTIONARIES, Dictionary, is_letters
from gadfly.text.language.privacy import storable_terms

LONGEST_WORD = 30
USUAL = -12.0
"""The score of a word that is common enough to surprise no reader."""
RARE = -14.0
_FUNCTION_WORD = -8.0
_TEXTS_TO_BE_KNOWN, _WORDS_TO_BE_A_SPELLING = 3, 3
_ADDRESS = re.compile(r"@\w|://|www\.|\w\.[a-z]{2}")
# The pieces of "f*ck" are no words.
_MASKED = re.compile(r"\w[*$#!@%]+\w|\w\*\*")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'[\p{L}\p{M}\p{N}]+)*")
# This matches words such as "mp3", "gr8" and "2day".
_WORD_WITH_A_DIGIT = re.compile(r"(?=.{2,5}$)[a-z]*\d[a-z]*")
_SHARE_IN_DICTIONARY = 0.6
# The dictionary counts for as much as the owner's texts, and for this many words at least.
_DICTIONARY_WEIGHT = 50_000
# A word that few texts and no dictionary hold is often a typo.
_DISCOUNT = 0.8
_UNKNOWN_COST, _UNKNOWN_COST_A_LETTER, _STRANGE_SPELLING_COST = 8.0, 1.7, 1.5
_AFFIX_COST, _LETTER_COST = 4.5, 10.0
# Typos are among the rarest words of a long list, and few real words are missing from it.
_RARE_COST, _UNLISTED_COST, _NEARLY_ALL_WORDS = 1.5, 3.0, 200_000
_WEAKEST_PAIR, _STRONGEST_PAIR = -1.5, 4.0
_RAREST_PAIR, _LEAST_COMMON_SHARE = 5e-7, 8e-7


@dataclass(frozen=True)
class Usage:
    """The number of the owner's texts that hold each word and each pair of words."""

    words: dict[str, int]
    pairs: dict[str, int]
    """A pair may be private, so only the guards that earlier releases stored have any."""
    dictionary: str | None


def count_usage(texts: Sequence[str], language: str = "en") -> Usage:
    """Count the words of the owner's texts, without those that may be private."""
    counts = Counter(word for text in texts for word in _words_of(text))
    words = {word: count for word, count in counts.items() if _is_word(word, count)}
    storable = sorted(storable_terms(texts, [False] * len(texts), _words_of))
    kept = {word: words[word] for word in storable if word in words}
    return Usage(kept, {}, _dictionary_for(words, language))


def _words_of(text: str) -> set[str]:
    chunks = normalize("NFC", text).replace("İ", "i").lower().replace("’", "'").split()
    prose = [c for c in chunks if c.isalpha() or not (_ADDRESS.search(c) or _MASKED.search(c))]
    return set(_WORD.findall(" ".join(prose)))


def _is_word(word: str, count: int) -> bool:
    """Tell a word from a number or a code."""
    if is_letters(word.replace("'", "")):
        return len(word) <= LONGEST_WORD
    return count >= _TEXTS_TO_BE_KNOWN and bool(_WORD_WITH_A_DIGIT.fullmatch(word))


def _dictionary_for(words: dict[str, int], language: str) -> str | None:
    if language != "en":
        return language if language in DICTIONARIES else None
    listed = sum(count for word, count in words.items() if word in DICTIONARIES["english"]().words)
    return "english" if listed >= _SHARE_IN_DICTIONARY * sum(words.values()) else None


class LanguageModel:
    def __init__(self, usage: Usage) -> None:
        self.usage = usage
        self.dictionary = DICTIONARIES[usage.dictionary]() if usage.dictionary else Dictionary()
        listed = self.dictionary.words
        self._seen = sum(usage.words.values())
        weight = max(self._seen, _DICTIONARY_WEIGHT)
        counts = {word: share * weight for word, share in listed.items()}
        for word, count in usage.words.items():
            counts[word] = counts[word] + count if word in listed else count - _DISCOUNT
        total = log(self._seen + weight)
        ranked = sorted(counts, key=counts.__getitem__, reverse=True)
        self.scores = {word: log(counts[word]) - total for word in ranked}
        """The score of every word, with the likeliest first."""
        # "couldn t" and "dont" are no typos of "could" and "done".
        self._contractions = {
            form: word
            for word in listed
            if "'" in word
            for form in (word.replace("'", ""), word.partition("'")[0])
        }

    def is_listed(self, word: str) -> bool:
        return word in self.dictionary.words or word in self._contractions

    def is_used(self, word: str) -> bool:
        return self.usage.words.get(word, 0) >= _TEXTS_TO_BE_KNOWN

    def knows(self, word: str) -> bool:
        return self.is_listed(word) or self.is_used(word)

    def is_common(self, word: str) -> bool:
        """Return whether a reader would still make out the word when much of it is changed."""
        return self.is_used(word) or self.dictionary.words.get(word, 0.0) > _LEAST_COMMON_SHARE

    def score(self, word: str) -> float:
        """Return the log-probability that a string of letters was meant as it stands."""
        if word in self.dictionary.words:
            return self.scores[word]
        floor = -_LETTER_COST if len(word) == 1 else self._unknown(word)
        if len(word) > 2 and len(self.dictionary.rare) > _NEARLY_ALL_WORDS:
            floor -= _UNLISTED_COST
        floor = max(floor, self.rare_score(word))
        seen = self.scores.get(self._contractions.get(word, word), floor)
        stems = (max(self.scores[stem], USUAL) - _AFFIX_COST for stem in self._stems(word))
        return max(seen, floor, *stems)

    def rare_score(self, word: str) -> float:
        share = self.dictionary.rare.get(word.casefold())
        return log(share) - _RARE_COST if share else -inf

    def _unknown(self, word: str) -> float:
        # Short commands and abbreviations are spelt in any way.
        strange = min(self.strangeness(word), 2) if len(word) > 4 else 0
        letters = len(word) + (len(word) > 4) * 0.75 + max(len(word) - 7, 0) / 2
        return -_UNKNOWN_COST - _UNKNOWN_COST_A_LETTER * letters - _STRANGE_SPELLING_COST * strange

    def _stems(self, word: str) -> list[str]:
        rules = self.dictionary
        if len(word) < 5:
            return []
        stems = [word[: -len(end)] + was for end, was in rules.suffixes if word.endswith(end)]
        # A last letter may be doubled, as in "blogger".
        stems += [stem[:-1] for stem in stems if stem[-2:] == stem[-1:] * 2]
        stems += [
            word[len(start) :] for start in rules.prefixes if start[1:] and word.startswith(start)
        ]
        return [
            stem for stem in stems if len(stem) > 3 and self.knows(stem) and stem in self.scores
        ]

    def strangeness(self, word: str) -> int:
        """Count the word's runs of three letters that known words lack."""
        return sum(1 for _ in filterfalse(self._trigrams.__contains__, _trigrams(f" {word} ")))

    def association(self, first: str, second: str) -> float:
        """Return the pointwise mutual information of two words, kept within fixed bounds."""
        if first not in self.scores or second not in self.scores:
            return 0.0
        pair, apart = f"{first} {second}", self.scores[first] + self.scores[second]
        in_texts = self.usage.pairs.get(pair, 0) / max(self._seen, _DICTIONARY_WEIGHT)
        if share := max(in_texts / 2, self.dictionary.pairs.get(pair, 0.0)):
            return min(max(log(share) - apart, 0.0), _STRONGEST_PAIR)
        # Two common words would have been listed, if they went together.
        return max(min(log(_RAREST_PAIR) - apart, 0.0), _WEAKEST_PAIR)

    def typicality(self, word: str) -> float:
        """Return the log-ratio of a word's use in the owner's texts to that in its language."""
        share = self.dictionary.words.get(word)
        return self.scores[word] - log(share) if share else float(self.is_used(word))

    def is_typical(self, word: str) -> bool:
        """Return whether the owner's texts use a word unusually often.

        A classifier goes by such words, so they are the ones worth disguising.
        """
        return word in self.scores and self.typicality(word) >= 1.0

    def may_be_compound(self, words: Sequence[str]) -> bool:
        """Return whether the words could make a compound, as in "gameplay" but not "todie"."""
        is_free = self.dictionary.makes_compounds
        return not any(
            self.scores.get(word, USUAL) > _FUNCTION_WORD or (self.is_typical(word) and not is_free)
            for word in words
        )

    def has_letters(self, text: str) -> bool:
        """Return whether a text has any letter of the script that this language is written in."""
        if self.is_latin:
            return characters.has_latin(text)
        return any(char in self.alphabet for char in text.lower())

    def look_alikes(self, char: str) -> str:
        """Return the letters of this script that a character may stand for, the likeliest first."""
        if self.is_latin:
            return characters.look_alikes(char)
        return "".join(c for c in characters.foreign_look_alikes(char) if c in self.alphabet)

    @cached_property
    def is_latin(self) -> bool:
        return self.usage.dictionary not in ("ru", "ar", "hi")

    @cached_property
    def prefixes(self) -> dict[str, float]:
        """Every start of a word, with the score of the likeliest word that starts so."""
        best = {"": 0.0}
        for word, score in self.scores.items():
            while word not in best:
                best[word], word = score, word[:-1]
        return best

    @cached_property
    def common_words(self) -> list[str]:
        return [word for word in self.scores if self.is_common(word) and is_letters(word)]

    @cached_property
    def alphabet(self) -> str:
        letters = Counter("".join(self.common_words))
        if self.usage.dictionary not in (None, "english"):  # Such lists hold English words too.
            letters = Counter(
                {c: n for c, n in letters.items() if characters.has_latin(c) == self.is_latin}
            )
        rarest = 5000 if self.dictionary.language else 2000
        return "".join(
            sorted(c for c, count in letters.items() if count > letters.total() / rarest)
        )

    @cached_property
    def _trigrams(self) -> frozenset[tuple[str, ...]]:
        """The runs of three letters in common words.

        They come from the dictionary if there is one, as the owner's texts have typos.
        """
        words = [word for word in self.common_words if self.is_listed(word)] or self.common_words
        counts = Counter(_trigrams(f" {' '.join(words)} "))
        least = _WORDS_TO_BE_A_SPELLING if self.dictionary.words else 1
        return frozenset(trigram for trigram, count in counts.items() if count >= least)


def _trigrams(text: str) -> Iterable[tuple[str, ...]]:
    return zip(text, text[1:], text[2:], strict=False)
