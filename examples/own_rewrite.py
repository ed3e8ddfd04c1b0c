"""Tricks on a whole text: gadfly text audit DATA --rewrite examples/own_rewrite.py:tricks ..."""


def tricks(text: str) -> list[str]:
    """Shouted, and with underscores for spaces."""
    return [text.upper(), text.replace(" ", "_")]
