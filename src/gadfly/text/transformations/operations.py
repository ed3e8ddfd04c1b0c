"""The 14 operations of the paper's Table 1, and a user's own."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gadfly.errors import TargetError
from gadfly.io.user_code import OwnFunction
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.language.words import match_case
from gadfly.text.transformations import formats, typos
from gadfly.text.transformations.edit import Kind

_LONGEST_WORD = 30
# Scripts past this code point (Chinese, Thai, Arabic...) have no typos of these kinds.
_END_OF_ALPHABETS = 0x530


@dataclass(frozen=True)
class Operation:
    name: str
    kind: Kind
    replacements: Callable[[str], list[str]]
    """Every replacement for a word as it is written, the best first."""


@dataclass(frozen=True, eq=False)
class Transformations:
    """The edits that an attack may choose from."""

    operations: tuple[Operation, ...]
    replacements: int
    """The most that one operation offers for one word."""


def typo_operation(name: str, variants: Callable[[str], list[str]]) -> Operation:
    def replacements(word: str) -> list[str]:
        if not (1 < len(word) <= _LONGEST_WORD and word.isalpha()):
            return []
        if max(map(ord, word)) >= _END_OF_ALPHABETS:
            return []
        # A fixed shuffle, so that a capped list is spread over the whole word.
        distinct = set(variants(word)) - {word}
        checksums = map(zlib.crc32, map(str.encode, distinct))
        return [new for _, new in sorted(zip(checksums, distinct, strict=True))]

    return Operation(name, Kind.TYPO, replacements)


def word_operation(name: str, kind: Kind, offered: Callable[[str], list[str]]) -> Operation:
    return Operation(
        name, kind, lambda word: [match_case(offer, word) for offer in offered(word.lower())]
    )


def table_one(lexicon: Lexicon) -> tuple[Operation, ...]:
    return (
        typo_operation("homoglyph", typos.homoglyph),
        typo_operation("insertion", typos.insertion),
        typo_operation("bitsquatting", typos.bitsquatting),
        typo_operation("omission", typos.omission),
        typo_operation("addition", typos.addition),
        typo_operation("repetition", typos.repetition),
        word_operation("get_synonyms", Kind.SWAP, lexicon.synonyms),
        word_operation("get_semantic", Kind.INSERTION, lexicon.phrases),
        typo_operation("get_syntactic", typos.similar_spelling),
        word_operation("currency_word", Kind.FORMAT, formats.currency_word),
        word_operation("word_to_num", Kind.FORMAT, formats.word_to_num),
        word_operation("num_to_word", Kind.FORMAT, formats.num_to_word),
        word_operation("word_weekday", Kind.FORMAT, formats.word_weekday),
        word_operation("word_month", Kind.FORMAT, formats.word_month),
    )


OPERATION_NAMES = tuple(operation.name for operation in table_one(Lexicon()))


def own_operation(spec: str) -> Operation:
    function = OwnFunction(spec, "--edit")
    return Operation(spec, Kind.OWN, partial(_replacements, function))


def _replacements(function: OwnFunction, word: str) -> list[str]:
    with function.blamed():
        made = function(word) or []
        listed = [made] if isinstance(made, str) else list(made)
    if not all(isinstance(each, str) and each.strip() for each in listed):
        raise TargetError(
            f"--edit {function.spec} gave {listed!r:.60} for {word!r}. "
            "It must return a list of strings, none of them blank."
        )
    return sorted(listed) if isinstance(made, set | frozenset) else listed
