"""The four profiles of limits, and the constraints of one run on the replacement of a word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

import regex

from gadfly.text.constraints import meaning
from gadfly.text.constraints.protected import NameFinder, names_by_rule
from gadfly.text.language import spelling
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import Operation, Transformations

REMEMBERED_WORDS = 20_000


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A limit that is None does not apply. Every profile allows one edit a word."""

    protects_spans: bool = False
    guards_meaning: bool = False
    """Whether each edit must pass the rules in `meaning.py`."""
    least_similarity: float | None = None
    """Cosine to the original, on the default encoder."""
    edited_share: float | None = None
    """Of the words; two edits are always allowed."""
    new_spelling_errors: int | None = None
    new_grammar_errors: int | None = None
    error_rate: float | None = None
    """The paper's eta and iota: spelling errors, and grammar errors, a word."""


_DEFAULT = Limits(
    protects_spans=True,
    guards_meaning=True,
    least_similarity=0.8,
    edited_share=0.2,
    new_grammar_errors=1,
)

PROFILES = {
    "default": _DEFAULT,
    "strict": replace(_DEFAULT, least_similarity=0.9, new_spelling_errors=0, new_grammar_errors=0),
    "paper": Limits(protects_spans=True, least_similarity=0.6, error_rate=0.5),
    "open": Limits(),
}


@dataclass(frozen=True, eq=False, slots=True)
class Replacements:
    """What may replace one word, before looking at where it stands."""

    word: str
    replacements: tuple[str, ...]
    operations: tuple[Operation, ...]
    """The one that made each replacement."""
    rewordings: tuple[int, ...]
    """The indices of those that are not typos, and so depend on the word's neighbours."""

    def __iter__(self) -> Iterator[tuple[str, Operation]]:
        return zip(self.replacements, self.operations, strict=True)

    def __len__(self) -> int:
        return len(self.replacements)


@dataclass(frozen=True, eq=False)
class Constraints:
    limits: Limits
    lexicon: Lexicon = field(default_factory=Lexicon)
    neutral_words: frozenset[str] = frozenset()
    own_patterns: Sequence[regex.Pattern[str]] = ()
    find_names: NameFinder = names_by_rule

    def allows(self, word: str, replacement: str, kind: Kind) -> bool:
        """Whether the word may be so replaced, before looking at where it stands."""
        if kind is Kind.PROBE or replacement == word:
            return False
        if self.limits.new_spelling_errors == 0 and any(
            spelling.is_misspelt(part) and part != word for part in re.split("[ -]", replacement)
        ):
            return False
        return not self.limits.guards_meaning or meaning.suits_word(
            word, replacement, kind, self.lexicon, self.neutral_words
        )

    def replacements(self, word: str, transformations: Transformations) -> Replacements:
        """Each operation's first allowed replacements for a word."""
        return _replacements(self, word, transformations)


@lru_cache(maxsize=REMEMBERED_WORDS)
def _replacements(
    constraints: Constraints, word: str, transformations: Transformations
) -> Replacements:
    found: dict[str, Operation] = {}
    for operation in transformations.operations:
        if made := operation.replacements(word):
            allowed = (
                new
                for new in made
                if new not in found and constraints.allows(word, new, operation.kind)
            )
            found |= dict.fromkeys(islice(allowed, transformations.replacements), operation)
    rewordings = (at for at, made_by in enumerate(found.values()) if made_by.kind is not Kind.TYPO)
    return Replacements(word, tuple(found), tuple(found.values()), tuple(rewordings))
