"""Cut a text into passages, and choose those that the guard has the time to read.

A word that the guard does not know takes it many times as long as one that it knows. So a text
has an allowance of effort, which grows with its length. Most prose stays inside it. The choice
depends on the text alone, so every machine restores the same words.
"""

import re
from collections.abc import Callable

import regex

# A passage ends with the text, or else with a sentence, or else with a word, or else anywhere.
_PASSAGE = re.compile(
    r"(?=\S)(?:.{1,600}\Z|.{300,599}[.!?\n](?!\S)|.{0,599}\S(?!\S)|.{600})", re.DOTALL
)
# This matches a word or a number as prose writes it. Other single letters may spell a word out.
_PLAIN = regex.compile(
    r"""[("]?(?:(\p{L}[\p{Ll}\p{Lo}\p{M}']+|\p{Lu}{2,}|[aI])|[0-9]{2,9})[")]?[.,!?:;]?"""
)
# Effort is counted in characters of unknown words. Short words give many ways to move a space.
_FOR_A_WORD, _FOR_AN_UNKNOWN_WORD = 0.15, 3
_FOR_A_SHORT_WORD = {1: 0.8, 2: 0.8, 3: 0.45}
_LEAST_ALLOWANCE, _ALLOWANCE_A_CHARACTER = 1000, 0.1

Span = tuple[int, int]


def passages_to_read(text: str, knows: Callable[[str], bool]) -> list[Span]:
    """Return the spans of the passages to read, in order.

    Those most like the guard's language are taken first, so that added gibberish or foreign text
    cannot use up the allowance before the message is read.
    """
    spans = [match.span() for match in _PASSAGE.finditer(text)]
    if len(spans) < 2:
        return spans
    efforts = {span: _effort(text[slice(*span)], knows) for span in spans}
    left = max(_LEAST_ALLOWANCE, _ALLOWANCE_A_CHARACTER * len(text))
    chosen: list[Span] = []
    for span in sorted(spans, key=lambda span: efforts[span] / (span[1] - span[0])):
        if left > 0:
            chosen.append(span)
            left -= efforts[span]
    return sorted(chosen)


def _effort(passage: str, knows: Callable[[str], bool]) -> float:
    effort = 0.0
    for chunk in passage.split():
        plain = _PLAIN.fullmatch(chunk)
        if plain and (not plain[1] or knows(plain[1].lower())):
            effort += _FOR_A_SHORT_WORD.get(len(chunk), _FOR_A_WORD)
        else:
            effort += _FOR_AN_UNKNOWN_WORD + len(chunk)
    return effort
