"""The guard: what it learns, what it stores and what it says of a text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import regex

from gadfly.text.constraints.protected import compile_patterns, find_protected
from gadfly.text.defences.guard import characters
from gadfly.text.defences.guard.channel import Channel
from gadfly.text.defences.guard.corrections import Correction, composed, corrected
from gadfly.text.defences.guard.dictionary import DICTIONARIES
from gadfly.text.defences.guard.language_model import LanguageModel, Usage, count_usage
from gadfly.text.defences.guard.reader import SPACED, Reader, deciphered, respaced
from gadfly.text.defences.guard.tokens import Tokenizer

ODDITIES = ("disguises", "mangled_words", "mixed_scripts", "invisible_characters")
"""What `Guard.oddities` counts: disguises undone, words left that look masked or mangled, words
in two scripts, and invisible characters that have no honest use where they stand."""

_FORMAT = 1
_REACH = 300
# Most texts hold nothing that could be protected, and looking properly is slow.
_MAY_BE_PROTECTED = re.compile(r"\S{200}|[@<&/]|\w[.:]\w| \. |dot\b|\[\.|\(\.|\d{3}", re.IGNORECASE)
_BARE_TAG = re.compile(r"</?\w{1,6}/?>|&(?:shy|zwn?j);|<[^=>]* [^=>]*>")
_SPELT_WITH_DOTS = re.compile(r"(?:\w\.){2}")
_MANGLED = regex.compile(
    r"(?<!\S)[\"'(]?(?:"
    r"(?=\S{4})\p{Latin}{1,12}(?:\*+|[#$%@!^~]{2,}|[$^~|\p{So}]+)\p{Latin}{1,12}"
    r"|\p{Latin}{1,3}[*#$%@]{3,}"
    r"|(?:\p{Latin}{1,2}[^\w\s.'’/,&-]{1,2}){3,30}\p{Latin}{1,2}"
    r")[\"').,!?]*(?!\S)"
)


class Guard:
    def __init__(self, usage: Usage, protect: Sequence[str] = ()) -> None:
        self._usage, self.protect = usage, tuple(protect)
        self._patterns = compile_patterns(protect)
        # The corrections and the oddities of a text are asked for one after the other.
        self._read = lru_cache(maxsize=256)(self._read_anew)

    @classmethod
    def learn(cls, texts: Iterable[str], protect: Sequence[str] = ()) -> Self:
        return cls(count_usage(texts), protect)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """A damaged record gives a KeyError, a TypeError or a ValueError."""
        if record["format"] != _FORMAT:
            raise ValueError(f"its guard has format {record['format']!r}, and not {_FORMAT}")
        if record["dictionary"] not in (None, *DICTIONARIES):
            raise ValueError(f"its guard needs the dictionary {record['dictionary']!r}")
        words, pairs = (
            {str(entry): int(count) for entry, count in dict(record[name]).items()}
            for name in ("words", "pairs")
        )
        if "" in words or min([*words.values(), *pairs.values()], default=1) < 1:
            raise ValueError("its guard has an empty word or a count below 1")
        return cls(Usage(words, pairs, record["dictionary"]), record["protect"])

    def to_record(self) -> dict[str, Any]:
        return {"format": _FORMAT, "protect": list(self.protect), **vars(self._usage)}

    def __reduce__(self) -> tuple[type, tuple]:
        """The caches cannot be pickled, and the indexes are quicker to build than to send."""
        return type(self), (self._usage, self.protect)

    def corrections(self, text: str) -> list[Correction]:
        """In order, and none overlaps another."""
        return list(self._read(text))

    def restore(self, text: str) -> str:
        return corrected(text, self._read(text))

    def oddities(self, text: str) -> tuple[float, ...]:
        """One count for each of `ODDITIES`."""
        restored = self.restore(text)
        spelt_out = sum(sum(map(str.isalpha, run[0])) > 7 for run in SPACED.finditer(restored))
        mixed = () if text.isascii() else filter(characters.MIXED_SCRIPTS.search, text.split())
        return (
            float(sum(correction.disguised for correction in self._read(text))),
            float(len(_MANGLED.findall(restored)) + spelt_out),
            float(len(list(mixed))),
            float(characters.count_invisible(text)),
        )

    def knows(self, word: str) -> bool:
        """Whether a word in lower case is in the dictionary, or in several of the owner's texts."""
        return self._parts[0].knows(word)

    def is_foreign(self, text: str) -> bool:
        """Whether most of it, once restored, is in another language or is code."""
        model, _, tokenizer = self._parts
        return Reader(self.restore(text), model, tokenizer).is_foreign()

    def _read_anew(self, text: str) -> tuple[Correction, ...]:
        model, channel, tokenizer = self._parts
        rounds = (
            characters.as_displayed,
            lambda text: characters.in_plain_letters(text, model.knows),
            lambda text: deciphered(text, model),
            lambda text: respaced(text, model, channel),
            lambda text: Reader(text, model, tokenizer).corrections(),
        )
        corrections: list[Correction] = []
        for find in rounds:
            found = [c for c in find(text) if c.meant != text[c.start : c.end]]
            if found := found and self._unprotected(text, found):
                corrections, text = composed(corrections, text, found), corrected(text, found)
        return tuple(corrections)

    def _unprotected(self, text: str, corrections: list[Correction]) -> list[Correction]:
        near = (_MAY_BE_PROTECTED.search(_around(text, c)) for c in corrections)
        if not self._patterns and not any(near):
            return corrections
        kept = bytearray(len(text))
        for start, end, kind in find_protected(text, self._patterns):
            # "b@d", "#b4d" and "b.a.d.ly" only look like a mention, a hashtag and a link.
            is_lookalike = kind in ("hashtag", "mention") or (
                kind == "link"
                and _SPELT_WITH_DOTS.match(text, start, end)
                and "/" not in text[start:end]
            )
            if not is_lookalike and not (kind == "markup" and _BARE_TAG.match(text, start)):
                kept[start:end] = b"\1" * (end - start)
            elif kind == "mention" and not text[start - 1 : start].isalnum():
                kept[start:end] = b"\2" * (end - start)
        return [
            c
            for c in corrections
            if 1 not in kept[c.start : c.end]
            and (2 not in kept[c.start : c.end] or text[c.start] + c.meant[:1].lower() == "@a")
        ]

    @cached_property
    def _parts(self) -> tuple[LanguageModel, Channel, Tokenizer]:
        model = LanguageModel(self._usage)
        channel = Channel(model)
        return model, channel, Tokenizer(model, channel)


def _around(text: str, correction: Correction) -> str:
    """It, and enough on each side to show a link that it is part of."""
    start, end = correction.start, correction.end
    before = text[max(start - _REACH, 0) : start].rsplit(" ", 3)[-3:]
    after = text[end : end + _REACH].split(" ", 3)[:3]
    return " ".join(before) + text[start:end] + " ".join(after)
