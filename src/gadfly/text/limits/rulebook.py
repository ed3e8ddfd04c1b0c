"""The limits of one run, with all that they need to judge a word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from gadfly.text.edits.edit import Kind
from gadfly.text.edits.operations import Operation, Repertoire
from gadfly.text.language import spelling
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.limits import meaning
from gadfly.text.limits.names import NameFinder, names_by_rule
from gadfly.text.limits.profiles import Limits

Offers = tuple[tuple[str, Operation], ...]


@dataclass(frozen=True)
class Rulebook:
    limits: Limits
    lexicon: Lexicon = field(default_factory=Lexicon)
    neutral_words: frozenset[str] = frozenset()
    own_patterns: Sequence[re.Pattern[str]] = ()
    find_names: NameFinder = names_by_rule
    _offers: dict[tuple[str, Repertoire], Offers] = field(default_factory=dict, init=False)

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

    def offers(self, word: str, repertoire: Repertoire) -> Offers:
        """Each operation's first allowed replacements for a word."""
        if (word, repertoire) not in self._offers:
            found: dict[str, Operation] = {}
            for operation in repertoire.operations:
                allowed = (
                    new
                    for new in operation.replacements(word)
                    if new not in found and self.allows(word, new, operation.kind)
                )
                found |= dict.fromkeys(islice(allowed, repertoire.replacements), operation)
            self._offers[word, repertoire] = tuple(found.items())
        return self._offers[word, repertoire]
