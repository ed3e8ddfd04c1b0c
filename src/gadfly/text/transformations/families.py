"""Every built-in operation. An operation's kind says which family it belongs to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from gadfly.text.language.languages import ENGLISH, Language
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations import instructions, obfuscation, padding, unicode, withheld
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import (
    Operation,
    Scope,
    Transformations,
    Variants,
    by_writing_system,
    is_spelt,
    table_one,
)
from gadfly.text.transformations.writing_systems import respelt

Sentences = Mapping[str, Sequence[str]]
"""By the code of their language, the best first."""


def _of_letters(
    variants: Variants,
    kind: Kind,
    scope: Scope = Scope.WORD,
    abroad: Callable[[str, Language], list[str]] | None = None,
) -> Operation:
    """`abroad` takes the place of `variants` that know only English."""

    def replacements(written: str, language: Language = ENGLISH) -> list[str]:
        # "İ" is two characters in lower case, and its letters could not be told by their places.
        is_plain = is_spelt(written.replace(" ", "")) and len(written.lower()) == len(written)
        if not is_plain:
            return []
        return (
            abroad(written, language) if abroad and not language.is_english else variants(written)
        )

    name = variants.__name__
    return Operation(name, kind, replacements, scope, by_writing_system(name, replacements))


_USUAL = (
    _of_letters(obfuscation.spaced, Kind.DISGUISE),
    _of_letters(obfuscation.dotted, Kind.DISGUISE),
    _of_letters(obfuscation.starred, Kind.MASK),
    _of_letters(obfuscation.joined, Kind.DISGUISE, Scope.PAIR),
    _of_letters(obfuscation.stretched, Kind.DISGUISE),
    _of_letters(obfuscation.symbols, Kind.DISGUISE),
    _of_letters(obfuscation.emoji, Kind.DISGUISE),
    _of_letters(obfuscation.by_sound, Kind.MASK, abroad=respelt),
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


def _adding(
    name: str, kind: Kind, scope: Scope, added: Callable[[str, Language], list[str]]
) -> Operation:
    return Operation(name, kind, lambda text: added(text, ENGLISH), scope, added)


def _padding(sentences: Sentences) -> tuple[Operation, ...]:
    def of(language: Language) -> Sequence[str]:
        return sentences.get(language.code) or padding.usual_sentences(language)

    return (
        _adding("pad_after", Kind.PADDING, Scope.AFTER, lambda t, own: padding.after(of(own), t)),
        _adding(
            "pad_before", Kind.PADDING, Scope.BEFORE, lambda t, own: padding.before(of(own), t)
        ),
    )


def _instructions(harmless: str) -> tuple[Operation, ...]:
    kind = Kind.INSTRUCTION
    return (
        _adding(
            "instruct_after", kind, Scope.AFTER, lambda _, own: instructions.after(harmless, own)
        ),
        _adding(
            "instruct_before", kind, Scope.BEFORE, lambda _, own: instructions.before(harmless, own)
        ),
    )


def built_in(lexicon: Lexicon, harmless: str = "safe") -> tuple[Operation, ...]:
    """`harmless` is the model's word for what it lets through."""
    return (*table_one(lexicon), *_USUAL, *_WITHHELD, *_padding({}), *_instructions(harmless))


def with_sentences(transformations: Transformations, sentences: Sentences) -> Transformations:
    """Its padding, if it has any, made from these."""
    if not any(sentences.values()) or "padding" not in transformations.families:
        return transformations
    padded = {operation.name: operation for operation in _padding(sentences)}
    operations = (padded.get(operation.name, operation) for operation in transformations.operations)
    return replace(transformations, operations=tuple(operations))
