"""A search: gadfly text audit DATA --attack examples/own_attack.py:longest_first ..."""

from collections.abc import Generator

import numpy as np

from gadfly import AttackedText, Edit


def longest_first(
    text: AttackedText, rng: np.random.Generator
) -> Generator[list[list[Edit]], list[float], None]:
    """Try three edits of each word, the longest word first, and keep the one that helps most."""
    kept, margin = [], text.margin
    for position in sorted(text.editable, key=lambda at: -len(text.words[at])):
        offers = text.edits(position)
        candidates = [[*kept, offers[index]] for index in rng.permutation(len(offers))[:3]]
        if candidates := list(filter(text.admits, candidates)):
            margins = yield candidates
            if min(margins) < margin:
                kept, margin = candidates[np.argmin(margins)], min(margins)
