"""Read words that are spelt out letter by letter, and sentences with a symbol for each space."""

from collections import Counter
from collections.abc import Iterator

import regex

from gadfly.text.defences.guard.channel import Channel, Interpretation
from gadfly.text.defences.guard.corrections import Correction, cased_like
from gadfly.text.defences.guard.dictionary import is_letters
from gadfly.text.defences.guard.language_model import USUAL, LanguageModel

# This matches one letter, or one syllable of Devanagari.
_ONE = r"(?:(?=\p{Devanagari})\X|[^\W_]|[$@!*|+€])"
_GAP = r"(?:[^\w\s$@*]|_)?\s{1,9}(?:(?:[^\w\s$@!*|+€]{1,2}|_)\s{1,3})?"
_SPELT_OUT = regex.compile(
    rf"(?<![^\s(\"“#:]){_ONE}(?:{_GAP}{_ONE}(?![^\W_]|[-'’*_$@]\w|[^\w\s]\w[^\w\s]\w)){{2,}}"
)
_STEP = regex.compile(rf"({_ONE})({_GAP})?")
# In a list or a formula, a single letter is far likelier than it is in prose.
_LETTER_IN_A_ROW = -4.5
_WORD_OF_ONE_LETTER = -5.0
_TOO_LONG_FOR_A_LIST = 8

_JOINED = regex.compile(r"([^\w\s'’/,=&:;\\][^\w\s]?|_)[^\W\d_]{1,20}\1[^\W\d_]")
_CHUNK = regex.compile(r"\S+")
_IN_COMPOUNDS_AND_CODE = frozenset("-_.+|>")
_SHARE_OF_USUAL_WORDS = 0.7


def spelt_out(text: str, model: LanguageModel, channel: Channel) -> Iterator[Correction]:
    for run in _SPELT_OUT.finditer(text):
        groups = list(_groups(run))
        is_alone = sum(len(written) > 2 for _, _, written in groups) < 2
        for start, end, written in groups:
            if _may_be_words(written, model, is_alone):
                best = max(_readings(written, model, channel), key=lambda c: c.score, default=None)
                apart = sum(max(model.score(char), _LETTER_IN_A_ROW) for char in written.lower())
                if best and (best.score > apart - 0.5 or not is_alone):
                    yield Correction(start, end, cased_like(written, best.words), True)


def count_spelt_out(text: str) -> int:
    """Count the rows of single letters that are too long for a list, and are not in order."""
    rows = ([char for char in run[0] if char.isalpha()] for run in _SPELT_OUT.finditer(text))
    return sum(
        len(row) >= _TOO_LONG_FOR_A_LIST and row != sorted(row) and row[0].isascii() for row in rows
    )


def _groups(run: regex.Match[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the words of a spelt-out run. Any gap but the usual one ends a word."""
    steps = list(_STEP.finditer(run.string, *run.span()))
    [(usual, _)] = Counter(step[2] for step in steps[:-1]).most_common(1)
    first = 0
    for at, step in enumerate(steps):
        if step[2] != usual or at + 1 == len(steps):
            yield steps[first].start(), step.end(1), "".join(s[1] for s in steps[first : at + 1])
            first = at + 1


def _may_be_words(written: str, model: LanguageModel, is_alone: bool) -> bool:
    lower, letters = written.lower(), sum(map(is_letters, written))
    return (
        len(written) >= 2 + is_alone
        and (2 * letters > len(written) or (letters > 1 and len(written) > 4))
        and any(char in model.alphabet for char in lower)
        and len(set(lower)) > 1
        and (lower not in model.alphabet or len(lower) == 2)
    )


def _readings(written: str, model: LanguageModel, channel: Channel) -> Iterator[Interpretation]:
    for found in channel.with_symbols(written, is_spaced=True):
        if len(written) > 5 or len("".join(found.words)) == len(written):
            yield found
    lower = written.lower()
    if len(lower) > 4 and is_letters(lower):
        yield from channel.of_run(lower)
        # The first letter may be a word of its own, before one that is not known.
        first, rest = model.scores.get(lower[0], USUAL), lower[1:]
        if first > _WORD_OF_ONE_LETTER and (model.knows(rest) or model.strangeness(rest) < 2):
            score = model.score(rest) + first * model.knows(rest)
            yield Interpretation((lower[0], rest), score, "disguise")


def with_spaces(text: str, model: LanguageModel) -> Iterator[Correction]:
    """Put spaces for the symbols that join words. That is a style, and so counts as no disguise."""
    if not _JOINED.search(text):
        return
    for chunk in _CHUNK.finditer(text):
        if not (found := _JOINED.search(chunk[0])):
            continue
        pieces = chunk[0].split(found[1])
        words = [piece.strip(".,!?\"'()").lower() for piece in pieces]
        usual = sum(len(word) > 1 and model.scores.get(word, USUAL) > USUAL for word in words)
        fewest = 5 if found[1][0] in _IN_COMPOUNDS_AND_CODE else 3
        if len(words) >= fewest and usual >= _SHARE_OF_USUAL_WORDS * len(words):
            yield Correction(chunk.start(), chunk.end(), " ".join(pieces), False)
