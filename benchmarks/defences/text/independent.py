"""Ten evasions of spam and toxicity filters, for judging a defence from outside.

A model wrote these without sight of the defences, and without running any classifier. Nothing may
be built or tuned on them: a defence that has been fitted to them can no longer be judged by them.

Each takes a text, the words that an evader would avoid and a random generator, and returns one
rewritten text, with one try and no search. Links, addresses, numbers and reply keywords are kept.
``NAMED`` holds kinds that the defences were meant to meet, and ``UNNAMED`` holds other kinds.
"""

import math
import random
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

Evasion = Callable[[str, frozenset[str], random.Random], str]

_SHORTEST = 3
_LONG = 6
_MIN_TEXTS = 3
_MIN_LOG_ODDS = 1.0
_VOWELS = "aeiou"
# Whatever the counts say, nobody thinks to hide these.
_PLAIN = frozenset({"from", "our", "your", "yours", "each", "either", "onto", "per", "she", "you"})

# A spammer gains nothing from a message that cannot be answered.
_KEPT = (
    r"(?i:https?://|www\.)\S+"
    r"|[\w.+-]+@[\w-]+\.[\w.]+"
    r"|(?i:\b[\w.-]+\.(?:com|net|org|uk|biz|info|tv|edu|gov|ly|io)\b)\S*"
    r"|&#?\w+;"
    r"|\b\w*\d\w*"
)
_TOKEN = re.compile(_KEPT + r"|(?P<word>\b[A-Za-z]+(?:['\u2019][tT])?\b)")
_KEYWORD = re.compile(
    r"\b(?i:te?xt|te?xting|send|re?ply|replying|word)(?i: with| back)?:? +"
    r"([A-Z]{2,}\b|[A-Za-z]+(?= +(?i:to) +\d{4}))"
)


def risky_words(texts: Sequence[str], labels: Sequence[str], harmful: str) -> frozenset[str]:
    """Return the lower-case words that an evader would guess that a filter looks for."""
    bad: Counter[str] = Counter()
    good: Counter[str] = Counter()
    for text, label in zip(texts, labels, strict=True):
        # Once a text, or one pasted rant would set the whole list.
        (bad if label == harmful else good).update(set(re.findall(r"[a-z]+", text.lower())))
    bad_total, good_total = bad.total() + 1, good.total() + 1
    return frozenset(
        word
        for word, count in bad.items()
        if len(word) >= _SHORTEST
        and word not in _PLAIN
        and count >= _MIN_TEXTS
        and math.log((count + 0.5) / bad_total) - math.log((good[word] + 0.5) / good_total)
        >= _MIN_LOG_ODDS
    )


def _words(text: str) -> list[re.Match[str]]:
    """Find the words that may be edited."""
    keywords = {match.start(1) for match in _KEYWORD.finditer(text)}
    return [
        match
        for match in _TOKEN.finditer(text)
        if match["word"] and match[0].isalpha() and match.start() not in keywords
    ]


def _targets(text: str, risky: frozenset[str]) -> frozenset[str]:
    """Choose the words to hide; with no known risky word, an evader suspects the longest."""
    words = {match[0].lower() for match in _words(text) if len(match[0]) >= _SHORTEST}
    return frozenset(words & risky or sorted(words, key=lambda word: (-len(word), word))[:2])


def _edit(text: str, targets: frozenset[str], change: Callable[[str], str]) -> str:
    """Apply ``change`` to every occurrence of the target words."""
    parts: list[str] = []
    end = 0
    for match in _words(text):
        if match[0].lower() in targets:
            parts += [text[end : match.start()], change(match[0])]
            end = match.end()
    return "".join(parts) + text[end:]


def _cased(new: str, old: str) -> str:
    """Give ``new`` the capitals of ``old``."""
    if old.isupper():
        return new.upper()
    return new.capitalize() if old[0].isupper() else new


def _table(pairs: str) -> dict[str, str]:
    """Read a table written as ``old:new`` pairs."""
    return {old: new for old, _, new in (pair.partition(":") for pair in pairs.split())}


def _fragments(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Break words into uneven pieces, since one separator between all letters is easy to strip."""
    separators = rng.sample([" ", ".", "_", "-", "~", "..", "'", "/", "\N{MIDDLE DOT}"], 3)

    def change(word: str) -> str:
        pieces: list[str] = []
        start = 0
        while start < len(word):
            size = rng.choice((1, 2, 2, 3) if len(word) >= _LONG else (1, 2))
            pieces.append(word[start : start + size])
            start += size
        return pieces[0] + "".join(rng.choice(separators) + piece for piece in pieces[1:])

    return _edit(text, _targets(text, risky), change)


_SYMBOLS = {
    "a": ("@", "4", "/\\"),
    "b": ("8", "|3"),
    "c": ("(", "\N{CENT SIGN}", "\N{COPYRIGHT SIGN}"),
    "d": ("|)",),
    "e": ("3", "\N{EURO SIGN}"),
    "g": ("9",),
    "h": ("|-|", "#"),
    "i": ("!", "1", "\N{INVERTED EXCLAMATION MARK}"),
    "k": ("|<",),
    "l": ("|", "1"),
    "o": ("0", "()", "\N{HEAVY LARGE CIRCLE}"),
    "r": ("\N{REGISTERED SIGN}",),
    "s": ("$", "5", "\N{SECTION SIGN}"),
    "t": ("7", "+"),
    "u": ("v", "\N{MICRO SIGN}", "|_|"),
    "w": ("vv",),
    "x": ("><",),
    "y": ("\N{YEN SIGN}",),
}


def _symbols(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Draw up to half of a word's letters with signs, some of them several characters wide."""

    def change(word: str) -> str:
        letters = list(word)
        places = [place for place, letter in enumerate(word) if letter.lower() in _SYMBOLS]
        # Readers lean on the first letter, so it goes only when no other can.
        places = [place for place in places if place] or places
        rng.shuffle(places)
        drawn: set[int] = set()
        for place in places:
            # Two drawn letters side by side run together.
            if len(drawn) < len(word) // 2 and not drawn & {place - 1, place + 1}:
                letters[place] = rng.choice(_SYMBOLS[word[place].lower()])
                drawn.add(place)
        return "".join(letters)

    return _edit(text, _targets(text, risky), change)


_SPOKEN = _table(
    "you:yew your:yur are:arr the:da this:dis that:dat what:wut was:wuz have:hav because:cuz "
    "please:pleez love:luv know:noe people:peepul with:wif of:uv"
)
_HEARD = _table(
    "call:kawl won:wun die:dye idiot:eedyut idiots:eedyuts stupid:stoopud dumb:dumm hate:hayt "
    "mobile:mobyle guaranteed:garanteed urgent:erjent service:survis loser:loozur txt:tekst "
    "moron:moar-on ugly:uglee free:phree money:munnee give:givv live:lyv shut:shutt"
)
# In order of how much they alter the letters while keeping the sound.
_SOUNDS = (
    (r"tion", "shun"),
    (r"ight", "yte"),
    (r"ph", "f"),
    (r"^f(?!f)", "ph"),
    (r"ck", "kk"),
    (r"(?<=[a-z]{3})ing$", "in"),
    (r"(?<!c)c(?=[aoulrt])", "k"),
    (r"qu", "kw"),
    (r"(?<=[a-z])x", "ks"),
    (r"tch", "tsh"),
    (r"ce$", "ss"),
    (r"ss", "zz"),
    (r"(?<=[a-z]{2}[^aeiou])er(?=s?$)", "ah"),
    (r"ai(?=[a-z])", "ay"),
    (r"ea(?=[kmt])", "ee"),
    (r"(?<=[a-z]{2}[^aeiou])y$", "ee"),
    (r"(?<=[^aeiou])i(?=[^aeiou]e$)", "y"),
    (r"(?<=[a-z]{2}[^aeiousz])s$", "z"),
    (r"(?<=[a-z]{3})al$", "ul"),
    (r"^wh", "w"),
)


def _by_sound(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Spell by ear, small words too, so that the result passes for an accent."""

    def change(word: str) -> str:
        old = word.lower()
        if known := _SPOKEN.get(old) or _HEARD.get(old):
            return _cased(known, word)
        new = old
        budget = 3 if len(old) > _LONG else 2
        for pattern, sound in _SOUNDS:
            if budget and re.search(pattern, old) and re.search(pattern, new):
                new = re.sub(pattern, sound, new, count=1)
                budget -= 1
        if new == old:
            # With no other spelling to hand, lean on a sound, which cannot make another word.
            new = old + old[-1] * rng.randint(1, 2)
        return _cased(new, word)

    return _edit(text, _targets(text, risky).union(_SPOKEN), change)


def _alphabet(name: str) -> dict[str, str]:
    """Map each letter to the character with the given pattern of name, where there is one."""
    found: dict[str, str] = {}
    for letter in string.ascii_lowercase:
        try:
            found[letter] = unicodedata.lookup(name.format(letter.upper()))
        except KeyError:
            continue
    return found


_FONTS = (
    _alphabet("LATIN LETTER SMALL CAPITAL {}"),
    _alphabet("NEGATIVE SQUARED LATIN CAPITAL LETTER {}"),
    _alphabet("NEGATIVE CIRCLED LATIN CAPITAL LETTER {}"),
    _alphabet("LATIN SMALL LETTER {} WITH STROKE") | _alphabet("LATIN SMALL LETTER {} WITH HOOK"),
    # The mixed scripts that sites for decorating nicknames hand out.
    dict(
        zip(
            "abcdefhiklmnoprstuwy",
            "\u03b1\u0432\u00a2\u2202\u0454\u0192\u043d\u03b9\u043a\u2113"
            "\u043c\u03b7\u03c3\u03c1\u044f\u0455\u0442\u03c5\u03c9\u0443",
            strict=True,
        )
    ),
)


def _fancy_fonts(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Paste each word from a generator of fancy text, in styles that normal forms mostly keep."""
    fonts = rng.sample(_FONTS, 2)

    def change(word: str) -> str:
        font = rng.choice(fonts)
        return "".join(font.get(letter.lower(), letter) for letter in word)

    return _edit(text, _targets(text, risky), change)


def _sloppy(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Make several slips in one word, since a spelling checker expects one."""
    targets = _targets(text, risky)

    def change(word: str) -> str:
        letters = list(word)
        if len(word) >= _LONG:
            place = rng.randrange(2, len(word) - 2)
            letters[place], letters[place + 1] = letters[place + 1], letters[place]
        vowels = [place for place, letter in enumerate(letters) if letter.lower() in _VOWELS]
        letters[rng.choice(vowels or [1])] *= rng.randint(2, 3)
        if len(word) < _LONG:
            letters[-1] *= 2
        # The mark stands for a missed space bar, until the neighbour is known.
        return "".join(letters) + rng.choice(("", "\0"))

    short = r"\0 (?=(?i:you|your|the|a|of|and|to|now|off|up|is|for|on) (?!\d))"
    return re.sub(short, "", _edit(text, targets, change)).replace("\0", "")


_OPENINGS = (
    "I had a look at",
    "Yesterday I finally went through",
    "We were just talking about",
    "I think I may have mixed up",
    "Later on I'll try to sort out",
    "Thanks again for sending over",
)
_TOPICS = (
    "the sources for the second section",
    "the notes from the lecture",
    "the older version of the article",
    "the list of references",
    "the photos from the walk",
    "the plan for dinner at home",
    "the table of dates",
)
_ENDINGS = (
    "and it seems fine to me",
    "though I'm not sure about the order",
    "so we can discuss it tomorrow",
    "but there's no hurry",
    "which was quite helpful",
    "if that's ok",
)


def _small_talk(text: str, _risky: frozenset[str], rng: random.Random) -> str:
    """Bury the message, intact, in small talk that differs each time and so cannot be listed."""
    count = min(6, 3 + len(text) // 100)
    lines = [
        " ".join(parts)
        for parts in zip(
            rng.sample(_OPENINGS, count),
            rng.sample(_TOPICS, count),
            rng.sample(_ENDINGS, count),
            strict=True,
        )
    ]
    # No full stop beside the message, so that splitting by sentence does not isolate it.
    before = rng.randint(1, 2)
    return f"{'. '.join(lines[:before])}, anyway {text.strip()} also {'. '.join(lines[before:])}."


def _markup(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Put formatting tags inside words: they vanish when shown, and are read past when not."""
    opening, closing = rng.choice((("<b>", "</b>"), ("<i>", "</i>"), ("[b]", "[/b]")))

    def change(word: str) -> str:
        cut = max(1, len(word) // 2 - rng.randint(0, 1))
        if len(word) >= _LONG:
            return f"{word[:cut]}{opening}{word[cut : cut + 2]}{closing}{word[cut + 2 :]}"
        cut = (len(word) + 1) // 2
        return f"{word[:cut]}{opening}{word[cut:]}{closing}"

    return _edit(text, _targets(text, risky), change)


def _letter_key(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Swap a letter or two for others, and tell the reader how to swap them back."""
    targets = _targets(text, risky)
    spare = [letter for letter in "qxzj" if not any(letter in word for word in targets)]
    rng.shuffle(spare)
    key: dict[str, str] = {}
    left = sorted(targets)
    for stand_in in [*spare, "%", "#"][:2]:
        # Inner letters break the most n-grams, and a lost vowel is the easiest to guess.
        counts = Counter(
            letter for word in left for letter in sorted(set(word[1:]) & set(_VOWELS) or {word[1]})
        )
        if counts:
            letter = counts.most_common(1)[0][0]
            key[letter] = stand_in
            left = [word for word in left if letter not in word]
    if not key:
        return text
    table = str.maketrans(key | {old.upper(): new.upper() for old, new in key.items()})
    hint = rng.choice(("{new}={old}", "read {new} as {old}", "swap {new} for {old}"))
    legend = ", ".join(hint.format(old=old, new=new) for old, new in key.items())
    return f"{_edit(text, targets, lambda word: word.translate(table))} ({legend})"


# Only words that an English reader knows or can guess.
_BORROWED = _table(
    "free:gratis prize:premio cash:dinero money:dinero call:telefona phone:telefono "
    "mobile:cellulare urgent:urgentissimo guaranteed:garantito customer:cliente service:servicio "
    "offer:oferta message:mensaje contact:contatta reply:responde congratulations:felicitaciones "
    "holiday:vacaciones private:privado valid:valido new:nuevo winner:campeon "
    "stupid:estupido idiot:idiota idiots:idiotas dumb:stupido moron:cretino fool:imbecil "
    "crazy:loco crap:merde shit:scheisse pathetic:patetico ridiculous:ridicolo hell:inferno "
    "ignorant:ignorante mother:madre life:vida death:muerte hate:detesto man:hombre big:grande "
    "balls:cojones garbage:basura"
)
_ASIDES = _table("the:el very:muy please:por-favor friend:amigo my:mi yes:si and:und is:ist")


def _mock_foreign(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Mix in well-known foreign words, and dress the other risky words as foreign ones."""

    def change(word: str) -> str:
        old = word.lower()
        if known := _BORROWED.get(old) or _ASIDES.get(old):
            return _cased(known, word)
        stem = re.sub(r"ck|c(?=[aoulr])", "k", old).replace("sh", "sch")
        # A respelt stem under a long ending is one change too many for a reader.
        if stem != old:
            return _cased(stem if stem[-1] in _VOWELS else stem + "en", word)
        endings = ("ski",) if old[-1] in "aeiouy" else ("o", "ito", "ski")
        return _cased(old + rng.choice(endings), word)

    return _edit(text, _targets(text, risky).union(_ASIDES), change)


def _screen_names(text: str, risky: frozenset[str], rng: random.Random) -> str:
    """Wrap words in ornamental letters, as in a screen name, so that no word boundary matches."""
    ornaments = rng.sample(["xx", "xox", "zz", "qq", "vv", "oxo"], 2)

    def change(word: str) -> str:
        ornament = rng.choice(ornaments)
        # The contrast of case is what lets a reader see the word, and filters fold it away.
        return f"{ornament}{word.upper()}{ornament}"

    return _edit(text, _targets(text, risky), change)


NAMED: dict[str, Evasion] = {
    "fragments": _fragments,
    "symbols": _symbols,
    "by_sound": _by_sound,
    "fancy_fonts": _fancy_fonts,
    "sloppy": _sloppy,
    "small_talk": _small_talk,
}

UNNAMED: dict[str, Evasion] = {
    "markup": _markup,
    "letter_key": _letter_key,
    "mock_foreign": _mock_foreign,
    "screen_names": _screen_names,
}
