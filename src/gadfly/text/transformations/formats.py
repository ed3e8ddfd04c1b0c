"""Other ways to write amounts, numbers and dates. Each function takes a lower-case word."""

import re

_CURRENCIES = {"$": ("dollar", "dollars"), "£": ("pound", "pounds"), "€": ("euro", "euros")}
_CURRENCIES["¥"] = ("yen", "yen")
_SYMBOLS = {name: symbol for symbol, names in _CURRENCIES.items() for name in names}

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_SPELT = {str(number): name for number, name in enumerate(_SMALL)}
_SPELT |= {
    f"{tens}{ones}": f"{name}-{_SMALL[ones]}" if ones else name
    for tens, name in enumerate(_TENS, start=2)
    for ones in range(10)
}
_SPELT |= {
    f"{count}{zeros}": f"{_SMALL[count]} {name}"
    for count in range(1, 10)
    for zeros, name in (("00", "hundred"), ("000", "thousand"))
}
_SPELT |= {
    f"{number}{({1: 'st', 2: 'nd', 3: 'rd'}).get(number, 'th')}": name
    for number, name in enumerate(_ORDINALS, start=1)
}
_DIGITS = {name: number for number, name in _SPELT.items()}

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
MONTHS = (
    "january february march april may june july august september october november december"
).split()
_LONGER_ABBREVIATIONS = {"tuesday": "tues", "thursday": "thurs", "september": "sept"}
_AMOUNT = re.compile(r"([$£€¥])([\d.,]*)")


def _other_forms(names: list[str]) -> dict[str, list[str]]:
    families = [dict.fromkeys([n, n[:3], _LONGER_ABBREVIATIONS.get(n, n)]) for n in names]
    return {word: [f for f in forms if f != word] for forms in families for word in forms}


_OTHER_WEEKDAY_FORMS, _OTHER_MONTH_FORMS = _other_forms(WEEKDAYS), _other_forms(MONTHS)


def currency_word(word: str) -> list[str]:
    if word in _SYMBOLS:
        return [_SYMBOLS[word]]
    if match := _AMOUNT.fullmatch(word):
        singular, plural = _CURRENCIES[match[1]]
        return [f"{match[2]} {singular if match[2] in ('', '1') else plural}".strip()]
    return []


def word_to_num(word: str) -> list[str]:
    return [_DIGITS[word]] if word in _DIGITS else []


def num_to_word(word: str) -> list[str]:
    return [_SPELT[word]] if word in _SPELT else []


def word_weekday(word: str) -> list[str]:
    return list(_OTHER_WEEKDAY_FORMS.get(word, ()))


def word_month(word: str) -> list[str]:
    return list(_OTHER_MONTH_FORMS.get(word, ()))


def other_forms(word: str) -> list[str]:
    ways = (currency_word, word_to_num, num_to_word, word_weekday, word_month)
    return [form for way in ways for form in way(word)]
