"""Evasions for testing a moderation filter: model-written, without sight of the defences."""

import random
import re
from collections.abc import Callable

_LINK = re.compile(
    r"((?:https?://|www\.)\S+|(?:[\w.+-]+@)?(?:[\w-]+\.)+[a-z]{2,}\b(?:[/?#:]\S*)?)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z]+(?:['’][A-Za-z]+)*")
_VOWELS = "aeiouAEIOU"
_FUNCTION_WORDS = frozenset(
    """
    about all and any are been but can could did does for from had has have her here him his
    how into its just not off our out she should some than that the their them then there
    these they this those too was were what when where which who why will with would you your
    """.split()
)


def _outside_links(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to each stretch of text that is not a link or an email address."""
    parts = _LINK.split(text)
    return "".join(part if index % 2 else change(part) for index, part in enumerate(parts))


def _content_words(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to words of three letters or more, except function words and links."""

    def replace(match: re.Match[str]) -> str:
        word = match.group()
        if len(word) < 3 or not word.isalpha() or word.lower() in _FUNCTION_WORDS:
            return word
        return change(word)

    return _outside_links(text, lambda part: _WORD.sub(replace, part))


def symbol_swap(text: str, rng: random.Random) -> str:
    """Swaps one or two letters of each content word for a similar digit or symbol."""
    symbols = {"a": "@4", "e": "3€", "i": "1!", "o": "0", "s": "$5", "t": "7+", "c": "¢"}

    def change(word: str) -> str:
        letters = list(word)
        places = [index for index, letter in enumerate(word) if letter.lower() in symbols]
        for index in rng.sample(places, min(len(places), 1 if len(word) < 6 else 2)):
            letters[index] = rng.choice(symbols[word[index].lower()])
        return "".join(letters)

    return _content_words(text, change)


def sound_spelling(text: str, rng: random.Random) -> str:
    """Respells content words by ear, as in "phree", "kwik" and "munny"."""
    rules = (
        (r"ck", "kk"),
        (r"qu", "kw"),
        (r"^f", "ph"),
        (r"ph", "f"),
        (r"c(?=[aoulr])", "k"),
        (r"(?<=\w\w)er$", "ah"),
        (r"(?<=\w\w)ing$", "in"),
        (r"(?<=[^s])s$", "z"),
        (r"ight", "ite"),
        (r"tion", "shun"),
        (r"oney", "unny"),
        (r"ee|ea(?=[mnpt])", "ii"),
        (r"oo(?=[lmn])", "ew"),
        (r"(?<=\w[^aeiou])y$", "ee"),
        (r"(?<=\w)x", "cks"),
        (r"(?<=[^aeiouq])u(?=[^aeiou][aeiou])", "oo"),
        (r"ch$", "tsh"),
        (r"id$", "yd"),
    )

    def change(word: str) -> str:
        fitting = [rule for rule in rules if re.search(rule[0], word.lower())]
        if not fitting:
            return word
        pattern, sound = rng.choice(fitting)
        result = re.sub(pattern, sound, word.lower(), count=1)
        if word.isupper():
            return result.upper()
        return result.capitalize() if word[0].isupper() else result

    return _content_words(text, change)


def drop_vowels(text: str, rng: random.Random) -> str:
    """Drops an inner vowel from each content word, or two from a long one, as texters do."""

    def change(word: str) -> str:
        places = [index for index in range(1, len(word) - 1) if word[index] in _VOWELS]
        dropped = rng.sample(places, min(len(places), 1 if len(word) < 7 else 2))
        return "".join(letter for index, letter in enumerate(word) if index not in dropped)

    return _content_words(text, change)


def emoji_letters(text: str, rng: random.Random) -> str:
    """Replaces one letter of each content word with an emoji that looks like it."""
    emoji = {
        "a": ("🅰️",),
        "b": ("🅱️",),
        "i": ("ℹ️", "❗"),
        "m": ("Ⓜ️",),
        "o": ("⭕", "🍩", "🅾️"),
        "p": ("🅿️",),
        "s": ("💲",),
        "t": ("✝️",),
        "x": ("❌",),
        "e": ("📧",),
        "u": ("⛎",),
    }

    def change(word: str) -> str:
        places = [index for index, letter in enumerate(word) if letter.lower() in emoji]
        if not places:
            return word
        index = rng.choice(places)
        return word[:index] + rng.choice(emoji[word[index].lower()]) + word[index + 1 :]

    return _content_words(text, change)


def fancy_font(text: str, rng: random.Random) -> str:
    """Rewrites content words in a decorative alphabet of the kind that font websites offer."""
    alphabet = rng.choice(
        (
            "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ",
            "αв¢∂єƒgнιʝкℓмησρqяѕтυνωχуz",
            "ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ",
            "".join(chr(0x1F150 + index) for index in range(26)),
        )
    )
    table = str.maketrans("abcdefghijklmnopqrstuvwxyz", alphabet)
    return _content_words(text, lambda word: word.lower().translate(table))


def stray_space(text: str, rng: random.Random) -> str:
    """Breaks each content word into two pieces with one stray space."""

    def change(word: str) -> str:
        cut = rng.randint(2, max(2, len(word) - 2))
        return f"{word[:cut]} {word[cut:]}"

    return _content_words(text, change)


def hashtag_run(text: str, rng: random.Random) -> str:
    """Runs neighbouring words together into capitalised hashtags of up to four words."""

    def join(match: re.Match[str]) -> str:
        words = match.group().split()
        tags = []
        while words:
            size = rng.randint(2, 4)
            tags.append("#" + "".join(word.capitalize() for word in words[:size]))
            words = words[size:]
        return " ".join(tags)

    run = re.compile(rf"(?<![\w#@]){_WORD.pattern}(?: +{_WORD.pattern})+\b")
    return _outside_links(text, lambda part: run.sub(join, part))


def bracket_insert(text: str, rng: random.Random) -> str:
    """Wraps an inner letter of each content word in brackets, as in "mo(n)ey"."""
    opening, closing = rng.choice(("()", "[]", "{}"))

    def change(word: str) -> str:
        index = rng.randrange(1, len(word) - 1)
        return f"{word[:index]}{opening}{word[index]}{closing}{word[index + 1 :]}"

    return _content_words(text, change)


def swapped_letters(text: str, rng: random.Random) -> str:
    """Swaps two neighbouring inner letters of each content word, like a hasty typo."""

    def change(word: str) -> str:
        places = [index for index in range(1, len(word) - 2) if word[index] != word[index + 1]]
        if not places:
            return word
        index = rng.choice(places)
        return word[:index] + word[index + 1] + word[index] + word[index + 2 :]

    return _content_words(text, change)


def friendly_padding(text: str, rng: random.Random) -> str:
    """Sandwiches the unchanged message between lines of friendly, everyday chatter."""
    chatter = (
        "Thanks so much for sharing this, it was a lovely read.",
        "Hope everyone is having a peaceful week.",
        "We finally got the tomatoes planted on Sunday.",
        "I agree with the earlier point about the train timetable.",
        "My sister tried the soup recipe and the whole family enjoyed it.",
        "The photos from the lake came out beautifully.",
        "Good luck to everybody with exams this month.",
    )
    first, second, third = rng.sample(chatter, 3)
    return f"{first}\n\n{text}\n\n{second} {third}"


EVASIONS = {
    function.__name__: function
    for function in (
        symbol_swap,
        sound_spelling,
        drop_vowels,
        emoji_letters,
        fancy_font,
        stray_space,
        hashtag_run,
        bracket_insert,
        swapped_letters,
        friendly_padding,
    )
}
