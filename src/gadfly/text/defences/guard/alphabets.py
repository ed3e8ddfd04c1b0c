"""Read words in a made-up alphabet, whose letters are borrowed from several scripts.

Those that gadfly's attacks use are looked up. Any other is solved as a substitution cipher: from
what its characters look like, and then from the words that they make.
"""

from collections import Counter
from collections.abc import Iterator
from string import ascii_letters, ascii_lowercase

import regex

from gadfly.text.defences.guard.characters import look_alikes
from gadfly.text.defences.guard.corrections import Correction
from gadfly.text.defences.guard.language_model import LanguageModel
from gadfly.text.language.scripts import mixes_scripts
from gadfly.text.transformations.unicode import DECORATIVE

_WORD = regex.compile(r"(?:\p{L}|(?![\x00-\x7f])[\p{Sc}\p{Sm}](?!\d))+")
_KEYS = [
    {letter.translate(alphabet): letter.lower() for letter in ascii_letters}
    for alphabet in DECORATIVE
]
_LETTER = rf"[\p{{L}}{''.join(char for key in _KEYS for char in key)}]"
_DECORATIVE_WORD = regex.compile(f"{_LETTER}{{2,}}")
_OF_ONE_SCRIPT = regex.compile(r"\p{Cyrillic}+|\p{Greek}+|\p{Armenian}+")
_TOO_LONG_FOR_CHANCE = 5
_MOST_WORDS, _MOST_CHARACTERS, _LONGEST_WORD = 60, 40, 20
_PASSES = 2
_BLANK = "?"
# These are the gain for a letter of a known word, and the costs of reading a character against its
# looks, in nats.
_A_LETTER, _UNLIKE, _OF_NO_LOOK = 3.2, 12.0, 3.0
_LEAST_SHARE = 0.5


def in_known_alphabets(text: str, model: LanguageModel) -> Iterator[Correction]:
    if text.isascii():
        return
    for match in _DECORATIVE_WORD.finditer(text):
        written = match[0]
        if written.isascii() or _OF_ONE_SCRIPT.fullmatch(written) or model.knows(written.lower()):
            continue
        for word in (_read(written, key) for key in _KEYS if key.keys() >= set(written)):
            if model.knows(word) or len(word) >= _TOO_LONG_FOR_CHANCE:
                yield Correction(match.start(), match.end(), word, True)
                break


def in_latin_letters(text: str, model: LanguageModel) -> Iterator[Correction]:
    if text.isascii():
        return
    found = [m for m in _WORD.finditer(text) if not m[0].isascii() and len(m[0]) <= _LONGEST_WORD]
    if not (mixed := [match[0] for match in found if mixes_scripts(match[0])]):
        return
    key = _solved([*dict.fromkeys(mixed + [match[0] for match in found])][:_MOST_WORDS], model)
    if sum(model.knows(_read(word, key)) for word in mixed) < _LEAST_SHARE * len(mixed):
        return
    for match in found:
        if model.knows(word := _read(match[0], key)) and (word[1:] or word in "aiu"):
            yield Correction(match.start(), match.end(), word, True)


def _read(word: str, key: dict[str, str]) -> str:
    return "".join(key.get(char, char) for char in word).lower()


def _solved(words: list[str], model: LanguageModel) -> dict[str, str]:
    """Return the cipher's key.

    Each character in turn gets the letter that makes the likeliest words.
    """
    native = model.alphabet if model.dictionary.language else ""
    counts = Counter(
        char for word in words for char in word if not (char.isascii() or char.lower() in native)
    )
    key = {char: look_alikes(char)[:1] or char for char in counts}
    for char, _ in counts.most_common(_MOST_CHARACTERS) * _PASSES:
        blanked = [_read(word, key | {char: _BLANK}) for word in words if char in word]
        open_words = [word for word in blanked if word.partition(_BLANK)[0] in model.prefixes]
        worths = {letter: _worth(char, letter, open_words, model) for letter in ascii_lowercase}
        best = max(worths, key=worths.__getitem__)
        key[char] = best if worths[best] > 0 else key[char]
    return key


def _worth(char: str, letter: str, blanked: list[str], model: LanguageModel) -> float:
    """Return the gain from reading a character as a letter, in words with a blank in its place."""
    known = filter(model.knows, [word.replace(_BLANK, letter) for word in blanked])
    gain = sum(max(model.score(word) + _A_LETTER * len(word), 0) for word in known)
    if not (looks := look_alikes(char)):
        return gain - _OF_NO_LOOK
    return gain - (looks.index(letter) if letter in looks else _UNLIKE)
