"""Take from a detector what it was told of one kind of edit, and see what it still catches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from string import ascii_lowercase
from unittest.mock import patch

from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.defences.blocking import Blocking
from gadfly.text.defences.detector import characters
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.detector.edits import Respellings, respelling_operations
from gadfly.text.defences.detector.proof import Prover
from gadfly.text.defences.detector.reader import Reader
from gadfly.text.transformations.operations import Operation

_CONSTRAINTS = Constraints(PROFILES["default"])


def left_out(blocking: Blocking, texts: Sequence[str]) -> dict[str, dict[str, float]]:
    """Return, for each operation, the share of texts that no use of it gets past the detector."""
    operations, detector = respelling_operations(_CONSTRAINTS), blocking.detector
    threshold, made = blocking.thresholds.detector, _spellings_by_name(detector, operations)

    def caught(detector: Detector, name: str) -> float:
        alone = Respellings(_CONSTRAINTS, [each for each in operations if each.name == name])
        prover = Prover(detector, alone)
        return fmean(prover.floor(text, threshold) > threshold for text in texts)

    found = {}
    for name in made:
        by_others = set().union(*(each for other, each in made.items() if other != name))
        spellings = {
            term: [each for each in listed if each in by_others]
            for term, listed in detector.reader.spellings.items()
        }
        shipped = caught(detector, name)
        with _without_alphabets_of([each for each in operations if each.name == name]):
            unaware = replace(detector, reader=Reader(detector.reader.terms, spellings))
            found[name] = {"shipped": shipped, "left_out": caught(unaware, name)}
    return found


def _spellings_by_name(detector: Detector, operations: Sequence[Operation]) -> dict[str, set[str]]:
    words = [f for t in detector.reader.spellings for f in (t, t.title(), t.upper())]
    made: dict[str, set[str]] = {}
    for operation in operations:
        alone = Respellings(_CONSTRAINTS, [operation])
        spellings = (new.lower() for word in words for new in alone.of(word, _CONSTRAINTS))
        made.setdefault(operation.name, set()).update(spellings)
    return made


@contextmanager
def _without_alphabets_of(operations: Sequence[Operation]) -> Iterator[None]:
    of_letters = [each for each in operations if each.family == "unicode"]
    theirs = {new for each in of_letters for new in each.replacements(ascii_lowercase)}
    others = [
        each for each in characters.ALPHABETS if ascii_lowercase.translate(each) not in theirs
    ]
    caches = characters._twins, characters._script_of
    with patch.object(characters, "ALPHABETS", others):
        for cache in caches:
            cache.cache_clear()
        yield
    for cache in caches:
        cache.cache_clear()
