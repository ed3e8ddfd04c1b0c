"""Find names: by a rule, or with spaCy."""

from collections.abc import Callable

from gadfly.errors import InputError, import_extra
from gadfly.text.constraints.protected import Span
from gadfly.text.language import spelling, wordnet
from gadfly.text.language.encoder import without_surrogates
from gadfly.text.language.wordlists import stop_words
from gadfly.text.transformations import formats
from gadfly.text.transformations.words import Word, starts_sentence

NameFinder = Callable[[str, list[Word]], list[Span]]

_TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof"])
_SPACY_MODEL = "en_core_web_sm"
_SPACY_LABELS = frozenset(["PERSON", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "WORK_OF_ART"])


def names_by_rule(text: str, words: list[Word]) -> list[Span]:
    return [
        Span(word.start, word.end, "name")
        for position, word in enumerate(words)
        if is_name(text, words, position)
    ]


def spacy_names() -> NameFinder:
    """The rule's names and spaCy's together, as spaCy misses many in informal text."""
    spacy = import_extra("spacy", "spacy")
    try:
        pipeline = spacy.load(_SPACY_MODEL, enable=["ner"])
    except OSError as error:
        raise InputError(
            f"spaCy's English model is not installed. Run: python -m spacy download {_SPACY_MODEL}"
        ) from error

    def find(text: str, words: list[Word]) -> list[Span]:
        entities = pipeline(without_surrogates(text)[: pipeline.max_length]).ents
        return names_by_rule(text, words) + [
            Span(entity.start_char, entity.end_char, "name")
            for entity in entities
            if entity.label_ in _SPACY_LABELS
        ]

    return find


def is_name(text: str, words: list[Word], position: int) -> bool:
    word = words[position].text
    lower = word.lower().replace("’", "'").partition("'")[0]
    if position and words[position - 1].text.lower() in _TITLES:
        return True
    if lower in stop_words() and not _looks_like_name(word):
        return False
    if formats.word_weekday(lower) or formats.word_month(lower):
        return False
    if word.islower() or not word[0].isalpha():
        return wordnet.is_proper_noun(lower)
    if word.lower() == word:  # a script without capitals
        return False
    is_ordinary = lower in stop_words() or (
        bool(wordnet.readings(lower)) and not wordnet.is_proper_noun(lower)
    )
    if word.isupper():
        # Shouting is not naming: of the words in capitals, only acronyms and known names count.
        is_acronym = len(word) <= 4 and not spelling.is_word(lower)
        return not is_ordinary and (is_acronym or wordnet.is_proper_noun(lower))
    if not is_ordinary or not starts_sentence(text, words, position):
        return True
    following = words[position + 1 : position + 2]
    return lower not in stop_words() and any(
        text[words[position].end : other.start] == " " and _looks_like_name(other.text)
        for other in following
    )


def _looks_like_name(word: str) -> bool:
    return len(word) > 1 and word.istitle()
