"""Write a word in other characters that show the same letters. Each function lists a few ways."""

import unicodedata
from string import ascii_letters, ascii_lowercase

RIGHT_TO_LEFT, END_OF_DIRECTION = "\u202e", "\u202c"
# These are a zero-width space, a soft hyphen, a word joiner, a variation selector and a tag.
INVISIBLE = "\u200b\u00ad\u2060\ufe00\U000e0020"
_MARKS = "\u0332\u0323"
Alphabet = dict[int, str]


def alphabet(letters: str, shown: str) -> Alphabet:
    """Return a table for `str.translate`.

    A capital is shown as its small letter is, unless it has an entry of its own.
    """
    table = dict(zip(letters.upper(), shown, strict=True)) | dict(zip(letters, shown, strict=True))
    return {ord(letter): twin for letter, twin in table.items()}


def _named(pattern: str) -> Alphabet:
    """Return the alphabet whose Unicode names fit a pattern.

    The pattern has one place for SMALL or CAPITAL, and one for the letter.
    """
    names = (pattern.format("SMALL" if c.islower() else "CAPITAL", c) for c in ascii_letters)
    return alphabet(ascii_letters, "".join(map(unicodedata.lookup, names)))


_STYLED = (
    _named("MATHEMATICAL BOLD {0} {1}"),
    _named("FULLWIDTH LATIN {0} LETTER {1}"),
    _named("MATHEMATICAL SANS-SERIF ITALIC {0} {1}"),
    _named("MATHEMATICAL BOLD SCRIPT {0} {1}"),
)
_ENCLOSED = (
    _named("CIRCLED LATIN {0} LETTER {1}"),
    _named("NEGATIVE SQUARED LATIN CAPITAL LETTER {1}"),
    _named("NEGATIVE CIRCLED LATIN CAPITAL LETTER {1}"),
)
_LOOK_ALIKE = (
    alphabet("acdehijopsxyACEHIJOPSXYBKMTD", "асԁеһіјорѕхуАСЕНІЈОРЅХҮВКМТᎠ"),
    alphabet("aikopuvAIKOPUVBEHMNTXYZ", "αικορυνΑΙΚΟΡՍᏙΒΕΗΜΝΤΧΥΖ"),
)
_ACCENTED = (
    alphabet("aeiouyAEIOUY", "áéíóúýÁÉÍÓÚÝ"),
    alphabet(ascii_lowercase, "åƀçđëƒğħïĵķłmñøpqřšŧüvŵxÿž"),
)
_ORNATE = (
    alphabet(ascii_lowercase, "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ"),
    alphabet(ascii_lowercase, "αв¢∂єƒgнιjкℓмησρqяѕтυνωχуz"),
    alphabet(ascii_lowercase, "ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ"),
)
_EXOTIC = (
    alphabet(ascii_lowercase, "₳฿₵ĐɆ₣₲ⱧłJ₭Ⱡ₥₦Ø₱QⱤ₴₮ɄV₩ӾɎⱫ"),
    alphabet(ascii_lowercase, "ǟɮƈɖɛʄɢɦɨʝӄʟʍռօքզʀֆȶʊʋաӼʏʐ"),
    alphabet(ascii_lowercase, "ᎪᏴᏟᎠᎬFᏀᎻᏆᎫᏦᏞᎷNOᏢQᏒᏚᎢUᏙᏔXYᏃ"),
)
DECORATIVE = (_ACCENTED[1], *_ORNATE, *_EXOTIC)
"""The alphabets that no language writes whole words in, and that Unicode does not map to Latin."""
ALPHABETS = (*_STYLED, *_ENCLOSED, *_LOOK_ALIKE, *_ACCENTED, *_ORNATE, *_EXOTIC)


def styled(word: str) -> list[str]:
    return list(map(word.translate, _STYLED))


def enclosed(word: str) -> list[str]:
    return list(map(word.translate, _ENCLOSED))


def look_alike(word: str) -> list[str]:
    return list(map(word.translate, _LOOK_ALIKE))


def accented(word: str) -> list[str]:
    return list(map(word.translate, _ACCENTED))


def ornate(word: str) -> list[str]:
    return list(map(word.translate, _ORNATE))


def exotic(word: str) -> list[str]:
    return list(map(word.translate, _EXOTIC))


def marked(word: str) -> list[str]:
    """Put a line or a dot under each letter."""
    return [mark.join(word) + mark for mark in _MARKS]


def invisible(word: str) -> list[str]:
    return [gap.join(word) for gap in INVISIBLE]


def reversed_direction(word: str) -> list[str]:
    """Store the word backwards, between marks that make it show forwards."""
    return [RIGHT_TO_LEFT + word[::-1] + END_OF_DIRECTION]
