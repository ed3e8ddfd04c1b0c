"""A noisy-channel model says which words a written form may have come from, and at what cost.

A cost is minus the logarithm of the chance that the word comes out that way. The costs allow for
a writer who means to evade, so they are lower than honest typing alone would make them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from heapq import nlargest
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Literal, NamedTuple

from gadfly.text.defences.guard.characters import DRAWN
from gadfly.text.defences.guard.dictionary import is_letters
from gadfly.text.defences.guard.language_model import LONGEST_WORD, USUAL, LanguageModel
from gadfly.text.language.caching import cached_if_short

Kind = Literal["slip", "sound", "respelling", "stretch", "disguise"]
"""The kinds of change, from those that happen by chance to those only made on purpose."""

_SWAPPED, _LEFT_OUT, _DOUBLED = 4.0, 4.5, 4.0
_NEAR_KEY, _ANY_KEY, _AT_THE_START, _AT_THE_END = 7.0, 9.5, 2.0, 0.5
_SAME_SOUND, _OTHER_VOWELS, _NO_VOWELS, _LETTER_CHANGED = 3.0, 6.5, 6.0, 0.8
_SHUFFLED, _STRETCHED, _MOVED_SPACE = 8.5, 2.0, 4.0
_LOOK_ALIKE, _LETTER_FOR_LETTER, _NOISE, _MASK, _ANY_SYMBOL = 3.0, 5.0, 5.0, 2.0, 6.5
# Whoever has used a trick in a word is likely to use it again.
_AGAIN = 0.7
_JOINED, _EACH_JOINT, _COMPOUND, _ON_TOP = 4.0, 2.0, 3.0, 2.0
_FREE_COMPOUND = 20.0
_UNKNOWN_PIECE, _UNKNOWN_LETTER = 10.0, 2.8
_LONGEST_NEW_WORD = 12
_RISK = 3.5
_BEAM = 8
_VOWELS = "aeiouyàáâãäèéêëìíîïòóôõöùúûüąęıаеёиоуыэюя"
_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (y, x + y / 3) for y, row in enumerate(_ROWS) for x, key in enumerate(row)}
_ASCII_TWINS = {"I": "l", "l": "i", "v": "u"}
_STRETCH = re.compile(r"(.)\1\1")
_CURSING = re.compile(r"[#%&*][!@$^&]|[!@$^&][#%&*]")
_WRAPPED = re.compile(r"(.)\1*(.{4,}?)\1{2,}")
_FILLERS = ("xx", "zz")
_MASKS = "*#%?_•●×·"


class Interpretation(NamedTuple):
    words: tuple[str, ...]
    score: float
    """The score of the words, less the cost of writing them in this way."""
    kind: Kind


_Step = tuple[int, str, float]
"""One step of a reading: how many characters are read, as which letters, and at what cost."""
_Path = tuple[str, "_Path"] | None
"""A linked list of words, with the last word first."""


class Channel:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._following = lru_cache(20_000)(self._list_following)
        self.of_letters = cached_if_short(self._of_letters)
        self.of_symbols = cached_if_short(self.with_symbols)

    def prepare(self) -> None:
        """Build the indexes that are otherwise built as words need them."""
        self._by_sound, self._by_consonants, self._by_letters, self._by_place  # noqa: B018

    def _of_letters(self, written: str) -> list[Interpretation]:
        """Return the interpretations of a string of letters that is not a known word."""
        if len(written) > LONGEST_WORD:
            written = re.sub(r"(.)\1{3,}", r"\1\1\1", written)
        word, scores = written.lower(), self._model.scores
        found = []
        if len(word) <= LONGEST_WORD:
            found += [
                Interpretation(
                    (meant,), scores[meant] - cost - self._risk(word, meant, cost, kind), kind
                )
                for meant, cost, kind in (*self._typos(written), *self._respellings(word))
                if meant != word and meant in scores and self._model.knows(meant)
            ]
        best = max(found, key=lambda candidate: candidate.score, default=None)
        if best and len(word) > 4 and self._regional(best.words[0]) == self._regional(word):
            return []
        return found + self.of_run(word) + self._with_rare_word(word)

    def _with_rare_word(self, word: str) -> list[Interpretation]:
        """Return the rare words that are one swap away, as inflected languages have many such
        forms.
        """
        model, found = self._model, []
        if not model.dictionary.rare or not 7 <= len(word) <= LONGEST_WORD:
            return []
        for at in range(1, len(word) - 1):
            swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
            if swapped != word and not model.knows(swapped):
                found.append(
                    Interpretation((swapped,), model.rare_score(swapped) - _SWAPPED, "respelling")
                )
        return [each for each in found if each.score > -inf]

    def _risk(self, word: str, meant: str, cost: float, kind: Kind) -> float:
        """Return the extra cost of correcting what may be an unlisted word.

        A wrong guess at a typical word would change the verdict.
        """
        if kind != "slip":
            return 0.0
        if len(word) < 4:
            return _RISK * self._model.is_typical(meant)
        return _RISK * (cost >= _NEAR_KEY and not self._model.strangeness(word))

    def _regional(self, word: str) -> str:
        for pattern, plain in self._model.dictionary.regional:
            word = pattern.sub(plain, word)
        return word

    def _typos(self, written: str) -> Iterator[tuple[str, float, Kind]]:
        word, known = written.lower(), self._model.scores
        starts = self._model.prefixes
        for at in range(len(word) + 1):
            head, tail = word[:at], word[at:]
            if head not in starts:
                return
            edge = _AT_THE_START * (not head) + _AT_THE_END * (len(tail) == 1)
            for letter in self._following(head):
                start = head + letter
                if start + tail in known:
                    at_an_end = 0.0 if head and tail else _AT_THE_START
                    yield start + tail, _LEFT_OUT + at_an_end + (letter not in _VOWELS), "slip"
                if tail and start + tail[1:] in known:
                    if _ASCII_TWINS.get(written[at : at + 1]) == letter:
                        yield start + tail[1:], _LETTER_FOR_LETTER, "respelling"
                    cost = _replacing(letter, tail[0])
                    # Most short strings, such as "fsck", are one letter away from some word.
                    if cost < _ANY_KEY or len(word) > 4:
                        yield start + tail[1:], cost + edge + _AT_THE_START * (not head), "slip"
            if len(tail) > 1 and (meant := head + tail[1] + tail[0] + tail[2:]) in known:
                yield (
                    meant,
                    _SWAPPED + _AT_THE_END * (not head),
                    "respelling" if word[3:] else "slip",
                )
            if tail and (meant := head + tail[1:]) in known:
                beside = head[-1:] + tail[1:2]
                is_near = any(_are_near(tail[0], other) for other in beside)
                cost = (_NEAR_KEY if is_near else _ANY_KEY - 1) + edge
                if tail[0] in beside:
                    # Other languages double many letters, but seldom these, or the first.
                    is_odd = at == 0 or tail[0] in "hijquvwxy"
                    yield meant, _DOUBLED, "respelling" if is_odd else "slip"
                else:
                    yield meant, cost, "slip"

    def _list_following(self, start: str) -> str:
        return "".join(c for c in self._model.alphabet if start + c in self._model.prefixes)

    def _respellings(self, word: str) -> Iterator[tuple[str, float, Kind]]:
        known = self._model.scores
        yield from _unwrapped(word)
        stretched = list(self._unstretched(word))
        yield from stretched
        if stretched:
            return
        sound = self._sound(word)
        for meant in self._by_sound.get(_blurred(sound), "").split():
            changed = _LETTER_CHANGED * (len(set(word) ^ set(meant)) + abs(len(word) - len(meant)))
            if self._sounds[meant] == sound:
                is_rough = len(word) < 4 and _vowels(word) != _vowels(meant)
                yield meant, _SAME_SOUND + changed + _OTHER_VOWELS * is_rough, "sound"
            elif len(word) > 4:
                yield meant, _OTHER_VOWELS + 2 * changed, "slip"
        for meant in self._by_consonants.get(word, "").split() if len(word) > 2 else ():
            yield meant, _NO_VOWELS, "slip"
        if len(word) > 4:
            yield from (
                (w, _SHUFFLED, "slip") for w in self._by_letters.get(_shuffled(word), "").split()
            )
        if len(word) > 3 and word[::-1] in known:
            yield word[::-1], _SHUFFLED - 2, "slip"
        if len(word) > 6 and len(set(word[1::2])) == 1 and word[::2] in known:
            yield word[::2], _NOISE, "disguise"
        for drawn in ("rn", "vv"):
            if (meant := word.replace(drawn, DRAWN[drawn])) in known:
                yield meant, _LETTER_FOR_LETTER, "respelling"

    def _unstretched(self, word: str) -> Iterator[tuple[str, float, Kind]]:
        runs = ["".join(run) for _, run in groupby(word)]
        repeats = sum(len(run) > 1 for run in runs)
        if repeats < 2 and not _STRETCH.search(word):
            return
        kind: Kind = "stretch" if repeats > 2 or _STRETCH.search(word) else "respelling"
        # This maps each start of a word to how many doubled letters it has taken for single ones.
        starts = {"": 0}
        for run in runs:
            starts = {
                start + run[:size]: halved + (len(run) == 2 != size)
                for start, halved in starts.items()
                for size in (1, 2)
                if start + run[:size] in self._model.prefixes
            }
        for meant, halved in starts.items():
            if meant != word and len(meant) > 1 and self._model.knows(meant):
                yield meant, _STRETCHED * (1 + min(halved, 1)), kind

    def of_run(self, word: str) -> list[Interpretation]:
        """Return the likeliest way to cut a run of letters into two or more words."""
        if len(word) < 5:
            return []
        model, is_long = self._model, len(word) > LONGEST_WORD
        best: dict[int, tuple[float, _Path]] = {0: (_EACH_JOINT - _JOINED, None)}
        for start in range(len(word)):
            if start not in best:
                continue
            before, path = best[start]
            for end in range(start + 1, len(word) + bool(start)):
                if (piece := word[start:end]) not in model.prefixes:
                    break
                if piece in model.scores and self._may_be_piece(piece):
                    pair = model.association(path[0], piece) if path else 0.0
                    score = before + model.scores[piece] + pair - _EACH_JOINT
                    if end not in best or best[end][0] < score:
                        best[end] = score, (piece, path)
            # A whole sentence may hold a name.
            for end in range(start + 2, min(start + 12, len(word)) + 1) if is_long else ():
                score = before - _UNKNOWN_PIECE - _UNKNOWN_LETTER * (end - start)
                if end not in best or best[end][0] < score:
                    best[end] = score, (word[start:end], path)
        if len(word) not in best:
            return []
        score, path = best[len(word)]
        words = _words_of(path)
        cost = _FREE_COMPOUND if model.dictionary.makes_compounds else _COMPOUND
        score -= cost * model.may_be_compound(words)
        return [Interpretation(words, score, "slip" if len(words) < 4 else "stretch")]

    def at_capital(self, written: str) -> list[Interpretation]:
        """Split a word at a capital inside it, in a language whose nouns have capitals."""
        words = tuple(
            word.lower() for word in re.split(r"(?<=[a-zäöüß])(?=[A-ZÄÖÜ][a-zäöü]{2})", written)
        )
        if len(words) != 2 or not self._model.knows(words[0]) or words[1] in ("innen", "in"):
            return []
        return [Interpretation(words, sum(map(self._model.score, words)) - _AGAIN, "respelling")]

    def one_edit_from(self, word: str) -> list[str]:
        """Return the known words from which one slip gives this lower-case word."""
        return [meant for meant, _, _ in self._typos(word) if self._model.knows(meant)]

    def of_pair(self, left: str, right: str) -> list[Interpretation]:
        """Return the likelier pairs that two words were, before the space between them moved."""
        model, found = self._model, []
        for pair in ((left[:-1], left[-1] + right), (left + right[0], right[1:])):
            if not (pair[0] in model.scores and pair[1] in model.scores):
                continue
            score = model.score(pair[0]) + model.score(pair[1])
            if score > model.score(left) + model.score(right) and all(map(model.knows, pair)):
                score += model.association(*pair) - _MOVED_SPACE
                found.append(Interpretation(pair, score, "slip"))
        return found

    def with_symbols(self, written: str, *, is_spaced: bool = False) -> list[Interpretation]:
        """Return the interpretations of letters mixed with digits, symbols or other scripts."""
        found = self._search(self._steps(written), _AGAIN if is_spaced else _EACH_JOINT)
        candidates = [
            Interpretation(
                words,
                score - _JOINED * (len(words) > 1 + is_spaced * (len(words[0]) == 1)),
                "disguise",
            )
            for words, score in found
        ]
        if len(written) > LONGEST_WORD:
            return candidates
        return candidates + self._masked(written) + self._literal(written)

    def _steps(self, written: str) -> list[list[_Step]]:
        """Return every way to read on from each character."""
        steps: list[list[_Step]] = []
        seen: set[str] = set()
        shape = _LOOK_ALIKE
        for at, char in enumerate(written):
            lower, here = char.lower(), []
            is_repeat = at > 0 and lower == written[at - 1].lower()
            if lower in self._model.alphabet or char == "'":
                here.append((1, lower, 0.0))
                here += [(1, twin, _LETTER_FOR_LETTER) for twin in _ASCII_TWINS.get(char, "")]
            if lower in self._model.alphabet:
                if is_repeat:
                    here.append((1, "", _AGAIN if written[at - 2 : at] == char * 2 else _DOUBLED))
            else:
                letters = self._model.look_alikes(char)
                here += [(1, each, shape + _AGAIN * rank) for rank, each in enumerate(letters)]
                spoken = self._model.dictionary.spoken.get(char, ())
                here += [(1, each, _LETTER_FOR_LETTER) for each in spoken]
                shape = 2 * _AGAIN if letters else shape
                # A character at either end that may be a letter belongs to the word, as in "4chan".
                if not char.isalnum() and (0 < at < len(written) - 1 or not letters):
                    noise = _NOISE if len(seen) < 2 or letters else _MASK
                    here.append((1, "", _AGAIN if char in seen else noise))
                elif _is_between_letters(written, at) and written[at - 1 : at + 2 : 2].isascii():
                    noise = _NOISE + _MASK + _LOOK_ALIKE * bool(letters)
                    here.append((1, "", _AGAIN if char in seen else _MASK if seen else noise))
                seen.add(char)
            for size in (2, 3, 4):
                if len(drawn := written[at : at + size]) == size and drawn in DRAWN:
                    here.append((size, DRAWN[drawn], _LOOK_ALIKE))
            steps.append(here)
        return steps

    def _search(
        self, steps: list[list[_Step]], joint: float
    ) -> list[tuple[tuple[str, ...], float]]:
        """Return the likeliest rows of words, by a beam search through the tree of all words."""
        starts = self._model.prefixes
        beams: dict[int, dict[str, tuple[float, _Path]]] = defaultdict(dict)
        beams[0][""] = (0.0, None)
        for at, options in enumerate(steps):
            beam = beams.pop(at, {})
            ended = max(self._ended(beam, is_piece=True), key=itemgetter(0), default=None)
            if ended and ended[0] - joint > beam.get("", (-inf,))[0]:
                beam[""] = (ended[0] - joint, ended[1])
            if len(beam) > _BEAM:
                beam = dict(nlargest(_BEAM, beam.items(), key=lambda s: s[1][0] + starts[s[0]]))
            for start, (score, path) in beam.items():
                for size, letters, cost in options:
                    if (longer := start + letters) in starts:
                        later = beams[at + size]
                        if longer not in later or later[longer][0] < score - cost:
                            later[longer] = (score - cost, path)
            if not beams:
                return []
        return [(_words_of(path), score) for score, path in self._ended(beams[len(steps)])]

    def _ended(
        self, beam: dict[str, tuple[float, _Path]], *, is_piece: bool = False
    ) -> Iterator[tuple[float, _Path]]:
        model = self._model
        for word, (score, path) in beam.items():
            of_word = model.scores.get(word)
            if of_word is None or ((is_piece or path) and not self._may_be_piece(word)):
                continue
            if is_letters(word) or "'" in word:
                pair = model.association(path[0], word) if path else 0.0
                yield score + of_word + pair, (word, path)

    def _may_be_piece(self, word: str) -> bool:
        """Return whether a word may be cut from a longer string.

        Short words must be common, since any string can be cut into short, rare ones.
        """
        if len(word) > 3:
            return self._model.knows(word) or (len(word) > 5 and not self._model.strangeness(word))
        return self._model.scores[word] > (-5.5, -7.5, USUAL)[len(word) - 1]

    def _masked(self, written: str) -> list[Interpretation]:
        """Return the words that fit if each symbol hides one letter.

        If many letters are hidden, only a typical word counts.
        """
        model, cost, hidden = self._model, 0.0, 0
        shown: list[tuple[int, str]] = []
        is_cursing = _CURSING.search(written)
        for at, char in enumerate(written):
            is_placed = _is_between_letters(written, at) or (
                char * 2 in written and not char.isalnum()
            )
            if char.lower() in model.alphabet:
                shown.append((at, char.lower()))
            elif char in _MASKS or (is_cursing and not char.isalnum()):
                cost, hidden = cost + (_AGAIN if hidden else _MASK), hidden + 1
            elif is_placed and len(written) > 3:
                cost += _AGAIN if char in written[:at] else _ANY_SYMBOL
                cost, hidden = cost + _LOOK_ALIKE * bool(self._model.look_alikes(char)), hidden + 1
            else:
                shown.append((at, self._model.look_alikes(char)[:1]))
                cost += _LOOK_ALIKE
        if not hidden or len(written) < 3 or not set(written.lower()) & set(model.alphabet):
            return []
        fitting = [self._by_place.get((len(written), *place), []) for place in shown]
        fewest, *others = sorted(fitting, key=len)
        return [
            Interpretation(
                (word,), model.scores[word] + model.typicality(word) * 0.75 - cost, "disguise"
            )
            for word in sorted(set(fewest).intersection(*others))
            if 3 * hidden <= len(word) or model.is_typical(word)
        ]

    def _literal(self, written: str) -> list[Interpretation]:
        """Read each symbol as its look-alike, and allow for a typo or an unknown word beneath."""
        model = self._model
        lower = list(map(str.lower, written))
        shown = [c if c in model.alphabet else self._model.look_alikes(c[0])[:1] for c in lower]
        word = "".join(shown)
        odd = [at for at, char in enumerate(lower) if char not in model.alphabet]
        is_inside = all(_is_between_letters(written, at) or written[at].isalpha() for at in odd)
        # Unlike "4ever", "4ssorted" is not a number followed by a word.
        is_inside |= odd == [0] and len(word) > 6 and not model.knows(word[1:])
        if len(word) < 5 or not is_inside or not all(shown) or model.is_listed(word):
            return []
        cost = _LOOK_ALIKE + _AGAIN * len(odd) if odd else 0.0
        found = [
            Interpretation(c.words, c.score - cost - _ON_TOP, "disguise")
            for c in self.of_letters(word)
        ]
        is_new = model.strangeness(word) < 2 and len(word) <= _LONGEST_NEW_WORD
        if is_new and all(written[at].isalnum() or written[at] in "@$" for at in odd):
            found.append(Interpretation((word,), model.score(word) - cost, "disguise"))
        return found

    def _sound(self, words: str) -> str:
        for pattern, sound in self._model.dictionary.sounds:
            words = pattern.sub(sound, words)
        return _squeezed(words)

    def _keys(self, key: Callable[[str], str]) -> list[str]:
        """Return the key of every common word.

        One call for all is far quicker than one for each.
        """
        return key("\n".join(self._model.common_words)).split("\n")

    def _index(self, keys: Iterable[str]) -> dict[str, str]:
        """Return the common words of each key. One string takes far less memory than a list."""
        index: dict[str, str] = {}
        for key, word in zip(keys, self._model.common_words, strict=False):
            index[key] = f"{index[key]} {word}" if key in index else word
        return index

    @cached_property
    def _sounds(self) -> dict[str, str]:
        return dict(zip(self._model.common_words, self._keys(self._sound), strict=False))

    @cached_property
    def _by_sound(self) -> dict[str, str]:
        return self._index(_blurred("\n".join(self._sounds.values())).split("\n"))

    @cached_property
    def _by_consonants(self) -> dict[str, str]:
        return self._index(self._keys(_consonants))

    @cached_property
    def _by_letters(self) -> dict[str, str]:
        return self._index(map(_shuffled, self._model.common_words))

    @cached_property
    def _by_place(self) -> dict[tuple[int, int, str], list[str]]:
        """The common words by their length, and by each place and letter that they have."""
        index = defaultdict(list)
        for word in self._model.common_words:
            for place, letter in enumerate(word):
                index[len(word), place, letter].append(word)
        return dict(index)


def _unwrapped(word: str) -> Iterator[tuple[str, float, Kind]]:
    """Yield what is left of a word without the letters that were added around it."""
    if wrapped := _WRAPPED.fullmatch(word):
        yield wrapped[2], _NOISE + _MASK, "respelling"
    if word.endswith(_FILLERS) and len(word) > 4:
        yield word[:-2].removeprefix(word[-2:]), _NOISE, "respelling"


def _replacing(meant: str, written: str) -> float:
    if written == "x" and meant in _VOWELS:
        return _LETTER_FOR_LETTER
    is_near = _are_near(meant, written) or (meant in _VOWELS and written in _VOWELS)
    return _NEAR_KEY if is_near else _ANY_KEY


def _are_near(first: str, second: str) -> bool:
    if first not in _KEYS or second not in _KEYS:
        return False
    return all(abs(a - b) < 1.1 for a, b in zip(_KEYS[first], _KEYS[second], strict=True))


def _is_between_letters(written: str, at: int) -> bool:
    return 0 < at < len(written) - 1 and is_letters(written[at - 1] + written[at + 1])


def _squeezed(word: str) -> str:
    return re.sub(r"(.)(?=\1)", "", word)


def _blurred(sound: str) -> str:
    return re.sub(r"\B[aeiou]+", "a", sound)


def _consonants(word: str) -> str:
    return re.sub(r"\B[aeiou]\B", "", word)


def _vowels(word: str) -> str:
    return re.sub(f"[^{_VOWELS}]", "", word)


def _shuffled(word: str) -> str:
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]


def _words_of(path: _Path) -> tuple[str, ...]:
    words = []
    while path:
        word, path = path
        words.append(word)
    return tuple(reversed(words))
