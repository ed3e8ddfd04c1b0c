"""Messages that are written to take a defence as long as possible."""

import gc
import random
import string
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gadfly.text.defences.guard.dictionary import english

LENGTHS = (10_000, 100_000)
_ALPHABETS = ("etaoinshrl", "etao1n5h*@$!|", "аеосхαβ₳₴ǟᎪᏴabe", string.punctuation + "etao")
_WORD_LENGTHS = (1, 3, 5, 18, 150)
_REPEATED = (" ", "\u0301\u0316", "l'", "a ", "ab ", "www.", "\u202ea", "a\u200b", "𝐚 ", "as harp ")


def slowest_seconds(read: Callable[[str], object], length: int) -> float:
    """Return the most processor time that any of the messages takes."""

    def timed(message: str) -> float:
        began = time.process_time()
        read(message)
        return time.process_time() - began

    gc.freeze()  # A sweep of the benchmark's own corpora would be counted against one message.
    return max(map(timed, _messages(length)))


def _messages(length: int) -> Iterator[str]:
    rng = random.Random(length)

    def made_up(alphabet: Sequence[str], size: int) -> str:
        return "".join(rng.choices(alphabet, k=size))

    def filled(word: Callable[[], str], length: int) -> str:
        count = length // (len(word()) + 1)
        return " ".join(word() for _ in range(2 * count))[:length]

    short = partial(rng.choice, [word for word in english().words if 1 < len(word) < 4][:600])
    for alphabet in _ALPHABETS:
        for size in _WORD_LENGTHS:
            yield filled(partial(made_up, alphabet, size), length)
        # Known words cost little effort, so most is left for the unknown ones after them.
        unknown = filled(partial(made_up, alphabet, 5), length // 5)
        yield f"{filled(short, length - len(unknown))} {unknown}"
    yield from ("a" + unit * (length // len(unit)) for unit in _REPEATED)
