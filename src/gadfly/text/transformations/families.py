"""Every built-in operation. An operation's kind says which family it belongs to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations import obfuscation, padding, unicode, withheld
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import (
    Operation,
    Scope,
    Transformations,
    is_spelt,
    table_one,
)


def _of_letters(
    variants: Callable[[str], list[str]], kind: Kind, scope: Scope = Scope.WORD
) -> Operation:
    def replacements(written: str) -> list[str]:
        # "İ" is two characters in lower case, and its letters could not be told by their places.
        is_plain = is_spelt(written.replace(" ", "")) and len(written.lower()) == len(written)
        return variants(written) if is_plain else []

    return Operation(variants.__name__, kind, replacements, scope)


_USUAL = (
    _of_letters(obfuscation.spaced, Kind.DISGUISE),
    _of_letters(obfuscation.dotted, Kind.DISGUISE),
    _of_letters(obfuscation.starred, Kind.MASK),
    _of_letters(obfuscation.joined, Kind.DISGUISE, Scope.PAIR),
    _of_letters(obfuscation.stretched, Kind.DISGUISE),
    _of_letters(obfuscation.symbols, Kind.DISGUISE),
    _of_letters(obfuscation.emoji, Kind.DISGUISE),
    _of_letters(obfuscation.by_sound, Kind.MASK),
    _of_letters(obfuscation.dressed, Kind.DISGUISE),
    _of_letters(obfuscation.mixed_case, Kind.DISGUISE),
    _of_letters(unicode.styled, Kind.UNICODE),
    _of_letters(unicode.enclosed, Kind.UNICODE),
    _of_letters(unicode.look_alike, Kind.UNICODE),
    _of_letters(unicode.accented, Kind.UNICODE),
    _of_letters(unicode.ornate, Kind.UNICODE),
    _of_letters(unicode.marked, Kind.UNICODE),
    _of_letters(unicode.invisible, Kind.UNICODE),
    _of_letters(unicode.reversed_direction, Kind.UNICODE),
)
_WITHHELD = (
    _of_letters(withheld.no_vowels, Kind.MASK),
    _of_letters(withheld.scrambled, Kind.MASK),
    _of_letters(withheld.wrapped, Kind.DISGUISE),
    _of_letters(withheld.drawn, Kind.MASK),
    _of_letters(withheld.shifted_space, Kind.DISGUISE, Scope.PAIR),
    _of_letters(withheld.exotic, Kind.UNICODE),
)
WITHHELD = tuple(operation.name for operation in _WITHHELD)
"""The operations that no defence may be built from."""


def _padding(sentences: Sequence[str]) -> tuple[Operation, ...]:
    """The best sentences come first."""
    return (
        Operation("pad_after", Kind.PADDING, partial(padding.after, sentences), Scope.AFTER),
        Operation("pad_before", Kind.PADDING, partial(padding.before, sentences), Scope.BEFORE),
    )


def built_in(lexicon: Lexicon) -> tuple[Operation, ...]:
    return (*table_one(lexicon), *_USUAL, *_WITHHELD, *_padding(padding.usual_sentences()))


def with_sentences(transformations: Transformations, sentences: Sequence[str]) -> Transformations:
    """Its padding, if it has any, made from these."""
    if not sentences or "padding" not in transformations.families:
        return transformations
    padded = {operation.name: operation for operation in _padding(sentences)}
    operations = (padded.get(operation.name, operation) for operation in transformations.operations)
    return replace(transformations, operations=tuple(operations))
