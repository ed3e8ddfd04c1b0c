"""Disguise a word in plain characters. Each function lists a few results, the most usual first."""

import re

from gadfly.text.language.words import match_case
from gadfly.text.transformations import typos

VOWELS = "aeiouAEIOU"
SYMBOLS = {"a": "@4", "e": "3€", "i": "!1", "o": "0°", "s": "$5", "t": "7+", "c": "¢(", "l": "1|"}
"""The symbols that are read as each letter."""
DRAWN = {
    "k": "|<", "n": "|\\|", "m": "/\\/\\", "w": "\\/\\/", "h": "|-|", "u": "|_|", "o": "()",
    "a": "/\\", "v": "\\/", "d": "|)", "x": "><",
}  # fmt: skip
"""The marks with which each letter can be drawn."""
TEXTING = {
    "you": "u", "your": "ur", "are": "r", "why": "y", "see": "c", "love": "luv", "what": "wut",
    "because": "cuz", "please": "plz", "people": "ppl", "thanks": "thx", "the": "da",
    "that": "dat", "this": "dis", "with": "wif", "was": "wuz", "some": "sum",
    "great": "gr8", "hate": "h8", "mate": "m8", "late": "l8", "later": "l8r", "wait": "w8",
    "today": "2day", "tonight": "2nite", "before": "b4", "forever": "4ever", "money": "munny",
    "enough": "enuf", "though": "tho", "through": "thru", "whore": "hoar", "ass": "azz",
}  # fmt: skip
_SOUNDS = [
    (re.compile(letters), sound)
    for letters, sound in (
        ("ck", "kk"),
        ("ph", "f"),
        ("(?<!f)f(?!f)", "ph"),
        ("c(?=[aoulrt]|$)", "k"),
        ("c(?=[ei])", "s"),
        ("^k(?=[aou])", "c"),
        ("ss", "zz"),
        ("(?<=[aeioudglmnr])s$", "z"),
        ("ing$", "in"),
        ("(?<=..)er(?=s?$)", "ah"),
        ("(?<=[^aeiou])y$", "ee"),
        ("ight", "ite"),
        ("tion", "shun"),
        ("qu", "kw"),
        ("(?<=.)x", "ks"),
        ("ee", "ea"),
        ("oo", "ew"),
        ("(?<=[^aeiou])i(?=[^aeiou])", "y"),
        ("^i(?=[^aeiou])", "y"),
        ("(?<=[^aeiou])o(?=[^aeiouw]{1,2}$)", "aw"),
        ("(?<=[^aeiou])u(?=[^aeiou]{1,2}$)", "uh"),
    )
]
_EMOJI = "🔹🌀🔸"
"""None of these emoji shows a mood, which could change what the text says."""


def spaced(word: str) -> list[str]:
    return [" ".join(word), _inside(word, " "), " ".join(_pairs(word))]


def dotted(word: str) -> list[str]:
    return [".".join(word), "-".join(word), _inside(word, "-"), "_".join(word), _inside(word, "'")]


def emoji(word: str) -> list[str]:
    return [_inside(word, _EMOJI[0]), _EMOJI[1].join(_pairs(word)), _EMOJI[2].join(word)]


def stretched(word: str) -> list[str]:
    at = _vowel_places(word)[:1] or [len(word) // 2]
    return [
        _changed(word, {at[0]: word[at[0]] * 4}),
        _changed(word, {at[0]: word[at[0]] * 2}) + word[-1],
        word + word[-1] * 3,
        "".join(letter * 2 for letter in word),
    ]


def symbols(word: str) -> list[str]:
    """Put symbols in place of a third of the letters, or two of four, starting with the vowels."""
    places = [at for at, letter in enumerate(word.lower()) if letter in SYMBOLS]
    places.sort(key=lambda at: word[at] not in VOWELS)
    return [
        _changed(word, {at: SYMBOLS[word[at].lower()][choice] for at in places[:count]})
        for count in (2 if len(word) == 4 else max(len(word) // 3, 1), 1)
        for choice in (0, 1)
    ]


def mixed_case(word: str) -> list[str]:
    """Put the second half of the word in capitals. Alternating capitals would read as mockery."""
    return [word[: len(word) // 2].lower() + word[len(word) // 2 :].upper()]


def dressed(word: str) -> list[str]:
    """Return typos that pass for a hashtag or a name, which a spelling check leaves alone."""
    slips = [typos.repetition(word)[len(word) // 2], word + word[-1] * 2]
    return [f"#{slips[0]}", slips[0].capitalize(), f"#{slips[1]}", slips[1].capitalize()]


def joined(words: str) -> list[str]:
    first, second = words.split(" ")
    return [first + second, f"{first}_{second}", f"#{first.capitalize()}{second.capitalize()}"]


def starred(word: str) -> list[str]:
    vowels = [at for at in _vowel_places(word) if 0 < at < len(word) - 1]
    first = vowels[0] if vowels else len(word) // 2
    two = [first, first + 1] if first + 2 < len(word) else [first - 1, first]
    hidden = [([first], "*"), (two, "*"), (vowels, "*"), ([first], "#"), ([first], "_")]
    return [_changed(word, dict.fromkeys(places, mark)) for places, mark in hidden]


def by_sound(word: str) -> list[str]:
    lower = word.lower()
    singly = [new for letters, sound in _SOUNDS if (new := letters.sub(sound, lower)) != lower]
    twice = (letters.sub(sound, new) for new in singly[:1] for letters, sound in _SOUNDS[3:])
    both = [new for new in twice if new != singly[0]][:1]
    known = [TEXTING[lower]] if lower in TEXTING else []
    return [match_case(new, word) for new in known + singly[:1] + both + singly[1:]]


def no_vowels(word: str) -> list[str]:
    return [word[0] + re.sub(f"[{VOWELS}]", "", word[1:-1]) + word[-1]]


def scrambled(word: str) -> list[str]:
    """Swap two pairs of neighbouring letters inside a long word."""
    if len(word) < 7:
        return []
    return [word[0] + word[2] + word[1] + word[3:-3] + word[-2] + word[-3] + word[-1]]


def wrapped(word: str) -> list[str]:
    if word.isupper():
        return [f"xx{word}xx", f"{word}zz"]
    return [f"xX{word}Xx", f"xx{word.upper()}xx", f"{word}ZZ"]


def drawn(word: str) -> list[str]:
    """Draw one letter with several punctuation marks."""
    places = [at for at, letter in enumerate(word.lower()) if at and letter in DRAWN]
    return [word[:at] + DRAWN[word[at].lower()] + word[at + 1 :] for at in places]


def shifted_space(words: str) -> list[str]:
    first, second = words.split(" ")
    earlier = [f"{first[:-1]} {first[-1]}{second}"] if len(first) > 2 else []
    return earlier + ([f"{first}{second[0]} {second[1:]}"] if len(second) > 2 else [])


def _vowel_places(word: str) -> list[int]:
    return [at for at, letter in enumerate(word) if letter in VOWELS]


def _changed(word: str, letters: dict[int, str]) -> str:
    return "".join(letters.get(at, letter) for at, letter in enumerate(word))


def _inside(word: str, mark: str) -> str:
    return word[: len(word) // 2] + mark + word[len(word) // 2 :]


def _pairs(word: str) -> list[str]:
    return [word[at : at + 2] for at in range(0, len(word), 2)]
