"""Apply corrections to a text, and merge two rounds of corrections into one list."""

from collections.abc import Sequence
from typing import NamedTuple


class Correction(NamedTuple):
    """A correction says that `text[start:end]` is to be read as `meant`."""

    start: int
    end: int
    meant: str
    disguised: bool
    """Whether the original was disguised, so that no typo or honest style explains it."""

    def moved(self, offset: int) -> "Correction":
        return Correction(self.start + offset, self.end + offset, self.meant, self.disguised)


def corrected(text: str, corrections: Sequence[Correction]) -> str:
    pieces, done = [], 0
    for correction in corrections:
        pieces += [text[done : correction.start], correction.meant]
        done = correction.end
    return "".join([*pieces, text[done:]])


def composed(first: list[Correction], between: str, second: list[Correction]) -> list[Correction]:
    """Merge two rounds of corrections, so that any which overlap become one.

    `first` made the text `between`, which `second` corrects.
    """
    if not first or not second:
        return first or second
    # Each is placed in `between`, with how much longer the first round made the text there.
    placed: list[tuple[Correction, int | None]] = [(each, None) for each in second]
    shift = 0
    for each in first:
        start, growth = each.start + shift, len(each.meant) - (each.end - each.start)
        placed.append((each._replace(start=start, end=start + len(each.meant)), growth))
        shift += growth
    placed.sort(key=lambda pair: pair[0][:2])

    merged, shift, at = [], 0, 0
    while at < len(placed):
        start, end = placed[at][0][:2]
        last = at + 1
        while last < len(placed) and placed[last][0].start < end:
            end, last = max(end, placed[last][0].end), last + 1
        group, at = placed[at:last], last
        later = [each.moved(-start) for each, growth in group if growth is None]
        grown = shift + sum(growth or 0 for _, growth in group)
        meant, disguised = corrected(between[start:end], later), any(c.disguised for c, _ in group)
        merged.append(Correction(start - shift, end - grown, meant, disguised))
        shift = grown
    return merged


def cased_like(written: str, words: Sequence[str]) -> str:
    """Join the words in the case of `written`, allowing for an "l" that stands for an "I"."""
    meant = " ".join(words)
    if len(words) > 1 and written.lower() == "".join(words):
        letters = iter(written)
        return "".join(char if char == " " else next(letters, char) for char in meant)
    capitals, small = sum(map(str.isupper, written)), sum(map(str.islower, written))
    if capitals > 1 and small <= capitals / 4:
        return meant.upper()
    is_title = written[0].isupper() and written[0] + meant[0] != "Il"
    return meant[0].upper() + meant[1:] if is_title else meant
