"""One more way to change a word: gadfly text audit DATA --edit examples/own_edit.py:starred ..."""


def starred(word: str) -> list[str]:
    """Hide one vowel, as in "st*pid"."""
    inner = range(1, len(word) - 1) if len(word) >= 5 else ()
    return [f"{word[:at]}*{word[at + 1 :]}" for at in inner if word[at] in "aeiou"]
