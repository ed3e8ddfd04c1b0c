"""Remember what a function made of a word, in bounded memory whatever a service is sent."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

_LONGEST_KEPT = 24
_MOST_KEPT = 10_000

Result = TypeVar("Result")


def cached_if_short(function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Return the function with a cache that keeps only strings as short as words are."""
    cached = lru_cache(_MOST_KEPT)(function)

    @wraps(function)
    def call(text: str) -> Result:
        return cached(text) if len(text) <= _LONGEST_KEPT else function(text)

    return call
