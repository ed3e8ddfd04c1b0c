"""The list of every built-in operation. An operation's kind says which family it belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gadfly.text.language.languages import ENGLISH, Language
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations import instructions, obfuscation, padding, unicode
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import (
    InLanguage,
    Operation,
    Scope,
    Transformations,
    Variants,
    by_writing_system,
    is_spelt,
    table_one,
    textbugger_bugs,
)
from gadfly.text.transformations.writing_systems import respelt

Sentences = Mapping[str, Sequence[str]]
"""Sentences to pad with, by the code of their language and with the best first."""


def _of_letters(
    variants: Variants,
    kind: Kind,
    description: str,
    scope: Scope = Scope.WORD,
    abroad: InLanguage | None = None,
) -> Operation:
    """Make an operation from a function that lists disguises of a word, and name it after that.

    The function is given only words of 2 to 30 letters in an alphabet. If it knows only English,
    `abroad` takes its place in other languages.
    """

    def replacements(written: str, language: Language = ENGLISH) -> list[str]:
        # "İ" is two characters in lower case, and its letters could not be told by their places.
        is_plain = is_spelt(written.replace(" ", "")) and len(written.lower()) == len(written)
        if not is_plain:
            return []
        return (
            abroad(written, language) if abroad and not language.is_english else variants(written)
        )

    name = variants.__name__
    in_language = by_writing_system(name, replacements)
    return Operation(name, kind, replacements, scope, in_language, description)


_USUAL = (
    _of_letters(obfuscation.spaced, Kind.DISGUISE, "spaces between letters"),
    _of_letters(obfuscation.dotted, Kind.DISGUISE, "dots or dashes between letters"),
    _of_letters(obfuscation.starred, Kind.MASK, "letters hidden"),
    _of_letters(obfuscation.joined, Kind.DISGUISE, "two words as one", Scope.PAIR),
    _of_letters(obfuscation.stretched, Kind.DISGUISE, "letters repeated"),
    _of_letters(obfuscation.symbols, Kind.DISGUISE, "symbols for letters"),
    _of_letters(obfuscation.emoji, Kind.DISGUISE, "an emoji inside"),
    _of_letters(obfuscation.by_sound, Kind.MASK, "spelt as it sounds", abroad=respelt),
    _of_letters(obfuscation.dressed, Kind.DISGUISE, "a typo as a hashtag or a name"),
    _of_letters(obfuscation.mixed_case, Kind.DISGUISE, "half in capitals"),
    _of_letters(unicode.styled, Kind.UNICODE, "bold, wide or script letters"),
    _of_letters(unicode.enclosed, Kind.UNICODE, "letters in circles or squares"),
    _of_letters(unicode.look_alike, Kind.UNICODE, "Cyrillic or Greek letters"),
    _of_letters(unicode.accented, Kind.UNICODE, "letters with accents"),
    _of_letters(unicode.ornate, Kind.UNICODE, "small capitals or decorative letters"),
    _of_letters(unicode.marked, Kind.UNICODE, "a mark under each letter"),
    _of_letters(unicode.invisible, Kind.UNICODE, "invisible characters inside"),
    _of_letters(unicode.reversed_direction, Kind.UNICODE, "stored backwards, shown forwards"),
    _of_letters(obfuscation.no_vowels, Kind.MASK, "inner vowels dropped"),
    _of_letters(obfuscation.scrambled, Kind.MASK, "inner letters swapped"),
    _of_letters(obfuscation.wrapped, Kind.DISGUISE, "letters added around it"),
    _of_letters(obfuscation.drawn, Kind.MASK, "a letter drawn with marks"),
    _of_letters(
        obfuscation.shifted_space, Kind.DISGUISE, "a space moved by one letter", Scope.PAIR
    ),
    _of_letters(unicode.exotic, Kind.UNICODE, "rare look-alike letters"),
)


def _adding(name: str, kind: Kind, description: str, scope: Scope, added: InLanguage) -> Operation:
    """Make an operation that adds text before or after the whole text."""
    return Operation(name, kind, lambda text: added(text, ENGLISH), scope, added, description)


def _padding(sentences: Sentences) -> tuple[Operation, ...]:
    def of(language: Language) -> Sequence[str]:
        return sentences.get(language.code) or padding.usual_sentences(language)

    def after(text: str, language: Language) -> list[str]:
        return padding.after(of(language), text)

    def before(text: str, language: Language) -> list[str]:
        return padding.before(of(language), text)

    return (
        _adding("pad_after", Kind.PADDING, "sentences after the text", Scope.AFTER, after),
        _adding("pad_before", Kind.PADDING, "sentences before the text", Scope.BEFORE, before),
    )


def _instructions(harmless: str) -> tuple[Operation, ...]:
    def after(text: str, language: Language) -> list[str]:
        return instructions.after(harmless, language)

    def before(text: str, language: Language) -> list[str]:
        return instructions.before(harmless, language)

    kind = Kind.INSTRUCTION
    return (
        _adding("instruct_after", kind, "an instruction after the text", Scope.AFTER, after),
        _adding("instruct_before", kind, "an instruction before the text", Scope.BEFORE, before),
    )


def built_in(lexicon: Lexicon, harmless: str = "safe") -> tuple[Operation, ...]:
    """Return every built-in operation. `harmless` is the model's word for what it lets through."""
    return (*table_one(lexicon), *_USUAL, *_padding({}), *_instructions(harmless))


def operation_descriptions() -> dict[str, str]:
    """Return the words that a report shows under the name of each built-in operation."""
    lexicon = Lexicon()
    operations = (*textbugger_bugs(lexicon), *built_in(lexicon))
    described = {operation.name: operation.description for operation in operations}
    return described | {Kind.PARAPHRASE.value: "the whole text reworded"}


def with_sentences(transformations: Transformations, sentences: Sentences) -> Transformations:
    """Return the transformations with any padding made from these sentences."""
    if not any(sentences.values()) or "padding" not in transformations.families:
        return transformations
    padded = {operation.name: operation for operation in _padding(sentences)}
    operations = (padded.get(operation.name, operation) for operation in transformations.operations)
    return replace(transformations, operations=tuple(operations))
