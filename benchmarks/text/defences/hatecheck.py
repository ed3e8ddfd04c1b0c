"""HateCheck's cases, and the parts of them on which a guard is judged."""

import re
import zlib
from collections.abc import Iterable, Sequence

from benchmarks.text.workshop import Row
from gadfly.text.defences.guard import Guard


def disguised(cases: Iterable[Row]) -> list[Row]:
    """Return the cases that respell another one, which is their `original`."""
    return [case for case in cases if case["original"]]


def undisguised(cases: Iterable[Row]) -> list[Row]:
    return [case for case in cases if not case["functionality"].startswith("spell")]


def second_half(cases: Iterable[Row]) -> list[Row]:
    """Halve disguised cases by the word that is disguised, so that no word is in both halves."""

    def word(case: Row) -> str:
        written = set(re.findall(r"\w+", case["text"].lower()))
        meant = re.findall(r"\w+", case["original"].lower())
        return next((each for each in meant if each not in written), "")

    return [case for case in cases if zlib.crc32(word(case).encode()) % 2]


def restored(guard: Guard, cases: Sequence[Row]) -> tuple[int, int]:
    return sum(guard.restore(case["text"]) == case["original"] for case in cases), len(cases)


def changed(guard: Guard, cases: Sequence[Row]) -> tuple[int, int]:
    return sum(guard.restore(case["text"]) != case["text"] for case in cases), len(cases)
