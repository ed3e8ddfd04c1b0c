"""Where replacement words come from: the bundled tables, or a user's vectors."""

from dataclasses import dataclass

from gadfly.text.language import wordnet
from gadfly.text.language.vectors import WordVectors
from gadfly.text.language.wordlists import FILLERS, TRAILING_FILLERS

_SYNONYM_NEIGHBOURS = 50
_SYNONYM_COSINE = 0.5
_RELATED_NEIGHBOURS = 30


@dataclass(frozen=True)
class Lexicon:
    """Every method takes a lower-case word and lists its best offers first."""

    counter_fitted: WordVectors | None = None
    glove: WordVectors | None = None

    def synonyms(self, word: str) -> list[str]:
        found = list(wordnet.synonyms(word))
        if self.counter_fitted:
            near = self.counter_fitted.neighbours(word, _SYNONYM_NEIGHBOURS, _SYNONYM_COSINE)
            found += [other for other in near if _parts_of_speech(other) & _parts_of_speech(word)]
        return list(dict.fromkeys(found))

    def neighbours(self, word: str) -> list[str]:
        """Words used in the same contexts. Without GloVe, synonyms stand in."""
        if self.glove:
            return self.glove.neighbours(word, _RELATED_NEIGHBOURS)
        return self.synonyms(word)

    def phrases(self, word: str) -> list[str]:
        """The word with a related word before or after it."""
        part = wordnet.usual_part_of_speech(word)
        fillers = [f"{filler} {word}" for filler, parts in FILLERS.items() if part in parts]
        fillers += [f"{word} {end}" for end, parts in TRAILING_FILLERS.items() if part in parts]
        related = [
            phrase
            for other in self.neighbours(word)
            for phrase in (f"{other} {word}", f"{word} {other}")
        ]
        phrases = related + fillers if self.glove else fillers + related
        return [phrase for phrase in phrases if phrase != f"{word} {word}"]


def _parts_of_speech(word: str) -> set[str]:
    return {reading.part_of_speech for reading in wordnet.readings(word)}
