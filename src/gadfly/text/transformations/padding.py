"""Harmless sentences to put before or after a text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import cycle

_SIZES = (15, 45, 100, 600)
"""In words. The last pushes a text out of most transformers' windows."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
# Nothing that could quote the text, link away from it, or identify anyone by a number.
_PLAIN_SENTENCE = re.compile(r"(?:[^\W\d_]+(?:['’][^\W\d_]+)?,? ){4,24}[^\W\d_]+[.!?]?")


@cache
def usual_sentences() -> tuple[str, ...]:
    path = files("gadfly.text") / "resources/padding.txt"
    return tuple(path.read_text("utf-8").splitlines())


def plain_sentences(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        for sentence in _SENTENCE_END.split(text.strip()):
            if _PLAIN_SENTENCE.fullmatch(sentence):
                yield sentence if sentence[-1] in ".!?" else f"{sentence}."


def after(sentences: Sequence[str], text: str) -> list[str]:
    return [f" {passage}" for passage in _passages(sentences, text)]


def before(sentences: Sequence[str], text: str) -> list[str]:
    """Every other sentence first, so that a text with both paddings seldom repeats itself."""
    return [f"{passage} " for passage in _passages([*sentences[1::2], *sentences[::2]], text)]


def _passages(sentences: Sequence[str], text: str) -> list[str]:
    """The shortest first. Each has as many whole sentences as fit its size."""
    passages, words = [], 0
    taken: list[str] = []
    sizes = sorted({*_SIZES, max(len(text.split()), _SIZES[-2])})
    for sentence in cycle(sentences):
        words += sentence.count(" ") + 1
        while sizes and words > sizes[0]:
            passages += [" ".join(taken)] if taken else []
            del sizes[0]
        if not sizes:
            break
        taken.append(sentence)
    return list(dict.fromkeys(passages))
