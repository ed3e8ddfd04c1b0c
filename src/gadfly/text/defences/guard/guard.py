"""Learn, store and apply the guard."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import regex

from gadfly.text.constraints.protected import compile_patterns
from gadfly.text.defences.guard import alphabets, characters, ciphers, spacing
from gadfly.text.defences.guard.channel import Channel
from gadfly.text.defences.guard.corrections import Correction, composed, corrected
from gadfly.text.defences.guard.dictionary import DICTIONARIES
from gadfly.text.defences.guard.guessing import Guesser
from gadfly.text.defences.guard.language_model import RARE, LanguageModel, Usage, count_usage
from gadfly.text.defences.guard.passages import passages_to_read
from gadfly.text.defences.guard.protection import unprotected
from gadfly.text.defences.guard.restoration import Restoration
from gadfly.text.defences.guard.tokens import GuardTokenizer
from gadfly.text.language.identification import LanguageFinder

ODDITIES = ("disguises", "mangled_words", "mixed_scripts", "invisible_characters")
"""The names of what `Reading.oddities` counts.

These are the disguises undone, the words left that look masked or mangled, the words in two
scripts, and the invisible characters that have no honest use.
"""

_FORMAT = 1
_NEEDS_EVERYTHING = "ein bl\u043ede\u0157 Tag, w1th a stupd l*nk to www.example.org"
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_MAY_BE_MASKED = re.compile(r"[^\w\s.'’/,&-](?:[^\W\d]|[*#$%@]{2})")
_MASKED = regex.compile(
    r"(?<!\S)[\"'(]?(?:"
    r"(?=\S{4})\p{Latin}{1,12}"
    r"(?:(?:\*+|[#$%@!^~]{2,}|[$^~|\p{So}]+)\p{Latin}{1,12}){1,9}"
    r"|\p{Latin}{1,3}[*#$%@]{3,}"
    r"|(?:\p{Latin}{1,2}[^\w\s.'’/,&-]{1,2}){3,30}\p{Latin}{1,2}"
    r")[\"').,!?]*(?!\S)"
)


class Reading(NamedTuple):
    corrections: tuple[Correction, ...]
    """The corrections that the guard is sure of, in order. No two of them overlap."""
    restored: str
    """The text with those corrections."""
    guessed: str
    """The restored text, with a best guess in place of each word that is still unknown.

    This is the text for the model, to which a wrong guess costs hardly more than an unknown word.
    """
    oddities: tuple[float, ...]
    """A count for each of `ODDITIES`."""


class _Passage(NamedTuple):
    corrections: list[Correction]
    with_guesses: list[Correction]
    mangled: int


class Guard:
    def __init__(
        self,
        usage: Usage,
        protect: Sequence[str] = (),
        others: Mapping[str, Usage] | None = None,
        *,
        guesses: bool = True,
    ) -> None:
        """`usage` is that of the commonest language, and `others` has any more by their codes.

        Without `guesses`, a reading's guessed text is only its restored one.
        """
        self._usage, self.protect = usage, tuple(protect)
        self._others = {code: Guard(other, protect) for code, other in (others or {}).items()}
        self._patterns = compile_patterns(protect)
        self._guesses = guesses

    @classmethod
    def learn(
        cls, texts: Iterable[str], protect: Sequence[str] = (), language: str = "auto"
    ) -> Self:
        """Learn how often the owner's texts use everyday words."""
        texts = list(texts)
        finder = LanguageFinder.for_texts(language, texts)
        first, *more = [each.code for each in finder.present] or ["en"]
        groups = defaultdict(list)
        for text in texts:
            groups[finder.of(text).code if more else first].append(text)
        others = {code: count_usage(groups[code], code) for code in more}
        return cls(count_usage(groups[first], first), protect, others)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild a guard. A damaged record raises a KeyError, a TypeError or a ValueError."""
        if record["format"] != _FORMAT:
            raise ValueError(f"its guard has format {record['format']!r}, and not {_FORMAT}")
        others = {code: _usage_of(other) for code, other in record.get("others", {}).items()}
        guesses = bool(record.get("guesses"))
        return cls(_usage_of(record), record["protect"], others, guesses=guesses)

    def to_record(self) -> dict[str, Any]:
        record: dict[str, Any] = {
            "format": _FORMAT,
            "protect": list(self.protect),
            "guesses": self._guesses,
        }
        record |= vars(self._usage)
        others = {code: vars(guard._usage) for code, guard in self._others.items()}
        return record | ({"others": others} if others else {})

    def __reduce__(self) -> tuple[Callable, tuple]:
        """Pickle only the record.

        The caches cannot be pickled, and the indexes are quicker to build than to send.
        """
        return type(self).from_record, (self.to_record(),)

    def read(self, text: str) -> Reading:
        """Read a text, in time that is linear in its length."""
        corrections, with_guesses, mangled = list[Correction](), list[Correction](), 0
        for start, end in passages_to_read(text, self._knows):
            written = text[start:end]
            passage = self._guard_for(written)._read_passage(written, guesses=self._guesses)
            corrections += (each.moved(start) for each in passage.corrections)
            with_guesses += (each.moved(start) for each in passage.with_guesses)
            mangled += passage.mangled
        restored = corrected(text, corrections)
        mixed = () if text.isascii() else filter(characters.MIXED_SCRIPTS.search, text.split())
        counts = (
            sum(correction.disguised for correction in corrections),
            mangled,
            len(list(mixed)),
            characters.count_invisible(text),
        )
        guessed = corrected(text, with_guesses)
        return Reading(tuple(corrections), restored, guessed, tuple(map(float, counts)))

    def restore(self, text: str) -> str:
        return self.read(text).restored

    def prepare(self) -> None:
        """Load the dictionaries and build their indexes, which the first texts would wait for."""
        for guard in (self, *self._others.values()):
            guard._tokenizer.channel.prepare()
            guard._read_passage(_NEEDS_EVERYTHING, guesses=True)

    def _knows(self, word: str) -> bool:
        return any(guard._tokenizer.model.knows(word) for guard in (self, *self._others.values()))

    def _guard_for(self, passage: str) -> "Guard":
        """Return the guard in whose language a passage's words are likeliest."""
        if not self._others:
            return self
        plain = corrected(passage, list(characters.in_plain_letters(passage, self._knows)))
        words = _LETTERS.findall(plain.lower())

        def likelihood(guard: Guard) -> float:
            scores = guard._tokenizer.model.scores
            return sum(max(scores.get(word, RARE), RARE) for word in words)

        return max(self, *self._others.values(), key=likelihood)

    def _read_passage(self, text: str, *, guesses: bool) -> _Passage:
        """Correct a passage in rounds, each of which reads what the one before it has left."""
        model, channel = self._tokenizer.model, self._tokenizer.channel
        of_alphabets = (alphabets.in_known_alphabets, alphabets.in_latin_letters)
        rounds: tuple[Callable[[str], Iterable[Correction]], ...] = (
            characters.as_displayed,
            partial(characters.in_plain_letters, knows=model.knows),
            *(partial(find, model=model) for find in of_alphabets if model.is_latin),
            partial(ciphers.deciphered, model=model),
            partial(spacing.with_spaces, model=model),
            partial(spacing.spelt_out, model=model, channel=channel),
        )
        earlier: list[Correction] = []
        for find in rounds:
            found = self._allowed(text, find(text))
            earlier, text = composed(earlier, text, found), corrected(text, found)
        words = Restoration(text, self._tokenizer)
        found = self._allowed(text, words.corrections)
        sure = composed(earlier, text, found)
        mangled = max(words.mangled, _count_masked(corrected(text, found)))
        if not guesses:
            return _Passage(sure, sure, mangled)
        # Typos are left to the guesser, which also expects those that no honest writer makes.
        found = [each for each in found if not text[each.start : each.end].isalpha()]
        earlier, text = composed(earlier, text, found), corrected(text, found)
        found = self._allowed(text, self._guesser.guesses(text))
        return _Passage(sure, composed(earlier, text, found), mangled)

    def _allowed(self, text: str, found: Iterable[Correction]) -> list[Correction]:
        changes = [each for each in found if each.meant != text[each.start : each.end]]
        return unprotected(text, changes, self._patterns) if changes else []

    @cached_property
    def _guesser(self) -> Guesser:
        return Guesser(self._tokenizer)

    @cached_property
    def _tokenizer(self) -> GuardTokenizer:
        model = LanguageModel(self._usage)
        return GuardTokenizer(model, Channel(model))


def _count_masked(text: str) -> int:
    masked = len(_MASKED.findall(text)) if _MAY_BE_MASKED.search(text) else 0
    return masked + spacing.count_spelt_out(text)


def _usage_of(record: Mapping[str, Any]) -> Usage:
    if record["dictionary"] not in (None, *DICTIONARIES):
        raise ValueError(f"its guard needs the dictionary {record['dictionary']!r}")
    words, pairs = (
        {str(entry): int(count) for entry, count in dict(record[name]).items()}
        for name in ("words", "pairs")
    )
    if "" in words or min([*words.values(), *pairs.values()], default=1) < 1:
        raise ValueError("its guard has an empty word or a count below 1")
    return Usage(words, pairs, record["dictionary"])
