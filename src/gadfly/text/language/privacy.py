"""Decide which words of a user's texts may be written to a file.

Policies, guards and linear models keep a vocabulary. Kept whole, it would give away the names and
rare words of honest people's texts, and its word pairs could be chained into their sentences.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gadfly.core.strings import stop_words
from gadfly.text.language import wordnet
from gadfly.text.language.encoder import default_encoder
from gadfly.text.language.identification import LanguageFinder
from gadfly.text.language.languages import ENGLISH
from gadfly.text.language.wordlists import ALSO_NAMES

FEWEST_TEXTS = 3
# About 7,000 words of a language make up this share of running text or more.
_EVERYDAY_FREQUENCY = 1e-5
# Where a language has no word list, the texts alone must show that a word is an everyday one.
_FEWEST_TEXTS_WITHOUT_A_LIST = 10
_LETTERS = re.compile(r"[^\W\d_]+")
_INSIDE_A_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]+")


def storable_terms(
    texts: Sequence[str], is_harmful: Sequence[bool], terms_of: Callable[[str], Iterable[str]]
) -> frozenset[str]:
    """Return the terms of these texts that say nothing about any one honest text.

    `terms_of` gives a text's lower-case words, and its word pairs with a space between them. A term
    is storable if three harmful texts hold it. A single word is also storable if three texts of
    any kind hold it, and it is an everyday word of their language and not a name.
    """
    distinct = dict(zip(texts, is_harmful, strict=True))
    in_any, in_harmful = Counter[str](), Counter[str]()
    for text, harmful in distinct.items():
        terms = set(terms_of(text))
        in_any.update(term for term in terms if " " not in term)
        in_harmful.update(terms if harmful else ())

    languages = LanguageFinder.for_texts("auto", list(distinct)).present or [ENGLISH]
    lacks_a_list = not all(language.frequencies for language in languages)
    capitals = _Capitals.used_in(distinct)

    def is_everyday(word: str) -> bool:
        if lacks_a_list and in_any[word] >= _FEWEST_TEXTS_WITHOUT_A_LIST:
            return not any(map(str.isdigit, word))
        return any(language.frequency(word) >= _EVERYDAY_FREQUENCY for language in languages)

    return frozenset(term for term, count in in_harmful.items() if count >= FEWEST_TEXTS) | {
        word
        for word, count in in_any.items()
        if count >= FEWEST_TEXTS and is_everyday(word) and not capitals.may_be_name(word)
    }


@dataclass(frozen=True)
class _Capitals:
    """This counts how the texts write each word, which best shows whether it is a name."""

    lower: Counter[str]
    """The number of texts that write the word in lower case."""
    titled: Counter[str]
    """The number of texts that give the word a capital inside a sentence."""

    @classmethod
    def used_in(cls, texts: Iterable[str]) -> "_Capitals":
        lower, titled = Counter[str](), Counter[str]()
        for text in texts:
            lower.update(filter(str.islower, set(_LETTERS.findall(text))))
            titled.update(
                map(str.lower, filter(str.istitle, set(_INSIDE_A_SENTENCE.findall(text))))
            )
        return cls(lower, titled)

    def may_be_name(self, word: str) -> bool:
        stem = _LETTERS.match(word)  # "anna's" gives the name away as "anna" does.
        if not stem or word in stop_words() or (word := stem[0]) == word.upper():
            return False
        if self.titled[word] > self.lower[word] or wordnet.is_proper_noun(word):
            return True
        if wordnet.readings(word):
            return word in ALSO_NAMES and not self.lower[word]
        return not self.lower[word] or default_encoder().favours_capital(word)
