"""Find the terms that an odd token hides by a game with its letters or its sounds."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from gadfly.text.defences.detector.automaton import SHORTEST_FOR_A_GUESS
from gadfly.text.defences.detector.characters import turned_over

# A term this long is still known by its consonants, and inside a longer token.
_SHORTEST_FOR_ROUGH_SOUND = 6
_SHORTEST_KEY, _LONGEST_FILLER = 3, 3
_REMEMBERED = 20_000

_SOUNDS = {"ph": "f", "sch": "ʃ", "tch": "ʃ", "sh": "ʃ", "ch": "ʃ", "ing": "in", "x": "ks"}
_SPELLING = re.compile("|".join(_SOUNDS))
_SAME_SOUND = str.maketrans("cqzy013457@$", "kksioieastas")
_REPEAT = re.compile(r"(.)\1+")
_VOWELS = re.compile("[aeiou]+[hw]?")


class WordGames:
    def __init__(self, terms: Sequence[str]) -> None:
        words = [(term, at) for at, term in enumerate(terms) if term.isalpha()]
        long = [(term, at) for term, at in words if len(term) >= SHORTEST_FOR_A_GUESS]
        longer = [(term, at) for term, at in long if len(term) >= _SHORTEST_FOR_ROUGH_SOUND]
        self._by_spelling = _index(str, long)
        self._by_outline = _index(_outline, long)
        self._by_sound = _index(_sound, long)
        self._by_rough_sound = _index(lambda term: _rough(_sound(term)), longer)
        self._long_sounds = _index(_sound, longer)
        self._lengths = sorted({len(sound) for sound in self._long_sounds})
        self.terms_in: Callable[[str, bool], tuple[tuple[int, bool], ...]]
        self.terms_in = lru_cache(_REMEMBERED)(self._terms_in)

    def _terms_in(self, token: str, is_unknown: bool) -> tuple[tuple[int, bool], ...]:
        """Return the terms that a token in lower case may be, and if each is plainly disguised.

        An unknown token is read more boldly than one that is merely rare.
        """
        if len(token) < _SHORTEST_KEY:
            return ()
        sound, turned = _sound(token), [token[::-1], turned_over(token), *_from_pig_latin(token)]
        guesses = _among(self._by_outline, [_outline(token)]) | _among(self._by_sound, [sound])
        if is_unknown:
            guesses |= _among(self._by_spelling, _without_a_filler(token))
            guesses |= _among(self._by_rough_sound, [_rough(sound)])
            guesses |= _among(self._long_sounds, _parts(sound, self._lengths))
        disguised = _among(self._by_spelling, set(turned) - {token})
        return tuple((term, term in disguised) for term in sorted(guesses | disguised))


def _among(index: dict[str, list[int]], keys: Iterable[str]) -> set[int]:
    """Return the terms under any of these keys. A very short key says too little to count."""
    return {term for key in index.keys() & keys if len(key) >= _SHORTEST_KEY for term in index[key]}


def _index(key: Callable[[str], str], terms: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    index = defaultdict(list)
    for term, at in terms:
        index[key(term)].append(at)
    return dict(index)


def _outline(word: str) -> str:
    """Return a word with its inner letters sorted, which is the same however they are shuffled."""
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]


def _sound(word: str) -> str:
    """Return a spelling that is the same for words that sound alike, such as "phuss" and "fus"."""
    respelt = _SPELLING.sub(lambda letters: _SOUNDS[letters[0]], word).translate(_SAME_SOUND)
    return _REPEAT.sub(r"\1", respelt)


def _rough(sound: str) -> str:
    return _VOWELS.sub("a", sound)


def _parts(word: str, lengths: Sequence[int]) -> list[str]:
    return [word[at : at + length] for length in lengths for at in range(len(word) - length + 1)]


def _from_pig_latin(token: str) -> Iterator[str]:
    """Yield "fool" for "oolfay"."""
    if token.endswith("ay"):
        yield from (token[-2 - moved : -2] + token[: -2 - moved] for moved in (1, 2, 3))


def _without_a_filler(token: str) -> list[str]:
    """Return the token without each run of its inner letters, as "fool" for "fubooubl"."""
    fillers = set(_parts(token[1:-1], range(1, _LONGEST_FILLER + 1)))
    return [token.replace(filler, "") for filler in fillers]
