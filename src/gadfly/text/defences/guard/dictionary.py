"""What the guard knows of a language before it sees the owner's texts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from itertools import islice, takewhile

import regex

from gadfly.text.language import wordnet
from gadfly.text.language.languages import Language, folded, language_of
from gadfly.text.transformations.obfuscation import TEXTING

# symspellpy gives each contraction a token count.
_CONTRACTION_COUNT = 5e7
_RARE_COUNT = 2e4
_LEAST_SHARE, _MOST_WORDS = 2e-7, 120_000
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
# German writes ß for ss after a long vowel.
_SHARP_S = re.compile(
    r"(?:(?<=ei|ie|eu|äu)|(?<=au)(?=ss(?:er|en))|(?<=gro|grö|gru|grü|spa|sto|blo)|(?<=stra)|(?<=fu|fü|sü))ss"
)


@dataclass(frozen=True)
class Dictionary:
    """The words and spelling rules of one language.

    By default it is empty, and the guard then goes by the owner's texts alone.
    """

    words: dict[str, float] = field(default_factory=dict)
    """Each word's share of running text."""
    pairs: dict[str, float] = field(default_factory=dict)
    """The share of running text of each pair of words, written with a space between them."""
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[tuple[str, str], ...] = ()
    """Each ending, with what stands in its place in the word that it was made from."""
    clitics: tuple[str, ...] = ()
    """The endings that may follow any word after an apostrophe."""
    titles: tuple[str, ...] = ()
    """The words that come before a name."""
    sounds: tuple[tuple[re.Pattern[str], str], ...] = ()
    """The rewrites, in order, after which words that sound alike are spelt alike."""
    regional: tuple[tuple[re.Pattern[str], str], ...] = ()
    """The rewrites after which the spellings of different countries are alike."""
    spoken: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The letters that a character's name sounds like."""
    texting: dict[str, str] = field(default_factory=dict)
    """The word that each short form of text messages stands for."""
    rare: dict[str, float] = field(default_factory=dict)
    """The shares of words that are too rare to be worth guessing, and may be typos."""
    language: Language | None = None
    """The dictionary's language, or None for English and for an empty dictionary."""

    @property
    def makes_compounds(self) -> bool:
        return self.language is not None and self.language.code in ("de", "nl")

    def lower(self, written: str) -> str:
        """Return a word in lower case, as this dictionary writes its words."""
        if not self.language:
            return written.lower().replace("’", "'")
        if self.language.code == "tr":
            written = written.replace("I", "ı").replace("İ", "i")
        return written.lower() if "\u0640" in written else folded(written)


@cache
def english() -> Dictionary:
    # symspellpy lacks many rare words, names and American spellings.
    rare = [word for word in wordnet.lemmas_and_names() if len(word) > 3 and word.isalpha()]
    words = _counts("frequency_dictionary_en_82_765.txt")
    words |= {word: _CONTRACTION_COUNT for word in words if "'" in word}
    words |= {word: _RARE_COUNT for word in rare if word not in words}
    sounds = (
        ("ph", "f"), ("t?ch", "C"), ("c(?=[eiy])|z", "s"), ("ck|c|q", "k"), ("x", "ks"),
        ("wh", "w"), ("ight", "ite"), (r"\bkn", "n"), (r"mb\b", "m"), ("dg", "j"),
        (r"ing\b", "in"), (r"(?:er|ah|uh)(?=s?\b)", "a"), (r"e[ea]|ie\b|ey\b|y", "i"),
        ("oo|ew|uh", "u"), ("tion", "shun"), (r"aw(?=[^aeiou\s]{1,2}\b)", "o"),
    )  # fmt: skip
    regional = (
        (r"(?<=\w{3})our", "or"), (r"(?<=\w{3})([iy])z", r"\1s"),
        (r"(?<=\w{3}[aeiou])ll(?=ed|ing|er|ous|ment|s?$)", "l"),
        (r"(?<=[tb])re(?=s?$)", "er"), (r"(?<=\w{3})ence", "ense"),
        (r"[ao]e(?=\w{3})", "e"),
    )  # fmt: skip
    return Dictionary(
        words=_shares(words),
        pairs=_shares(_counts("frequency_bigramdictionary_en_243_342.txt")),
        prefixes=tuple("un re non de pre anti mis sub co over inter multi semi pro e".split()),
        suffixes=(
            *((ending, "") for ending in "s ed ing er ers ly ness ish ism ist ists able".split()),
            *((ending, "") for ending in "less ful y ian ians ity al ally ment".split()),
            *((ending, "e") for ending in "ed ing er ers able ion y".split()),
            *((ending, "y") for ending in "ies ied iest".split()),
            ("ive", "ion"),
        ),
        clitics=("s", "d", "ll", "re", "ve", "m"),
        titles=("mr", "mrs", "ms", "dr", "prof"),
        sounds=tuple((re.compile(pattern), sound) for pattern, sound in sounds),
        regional=tuple((re.compile(pattern), plain) for pattern, plain in regional),
        spoken={"8": ("ate", "eat")},
        texting={short: word for word, short in TEXTING.items()},
    )


@cache
def _of_wordfreq(code: str) -> Dictionary:
    language = language_of(code)
    shares = language.frequencies
    common = takewhile(lambda entry: entry[1] >= _LEAST_SHARE, shares.items())
    words = {word: share for word, share in islice(common, _MOST_WORDS) if is_letters(word)}
    if code == "de":  # The list writes every ß as ss.
        sharp = {_SHARP_S.sub("ß", word): word for word in words if _SHARP_S.search(word)}
        words |= {new: words[old] for new, old in sharp.items()}
        words |= {old: words[old] / 10 for old in sharp.values()}
    return Dictionary(
        words=words,
        titles=tuple(sorted(language.titles.words)),
        rare=shares,
        language=language,
    )


def is_letters(text: str) -> bool:
    """Return whether a text is all letters, counting Devanagari's vowel signs as letters."""
    return text.isalpha() or (not text.isascii() and _LETTERS.fullmatch(text) is not None)


DICTIONARIES: dict[str, Callable[[], Dictionary]] = {"english": english} | {
    code: partial(_of_wordfreq, code)
    for code in ("de", "es", "fr", "it", "pt", "nl", "pl", "ru", "tr", "ar", "hi")
}


def _counts(name: str) -> dict[str, float]:
    with (files("symspellpy") / name).open(encoding="utf-8") as lines:
        return {entry: float(count) for entry, count in (line.rsplit(" ", 1) for line in lines)}


def _shares(counts: dict[str, float]) -> dict[str, float]:
    """Turn counts into shares in place, since a second copy would stay in a service's memory."""
    total = sum(counts.values())
    for entry in counts:
        counts[entry] /= total
    return counts
