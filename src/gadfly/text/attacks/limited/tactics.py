"""Choose what each try is made of, going by what has got past the model in practice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gadfly.text.transformations.edit import ADDED, Kind
from gadfly.text.transformations.operations import Operation, Transformations

_WITH_SMALL_EDITS, _WITHOUT_SMALL_EDITS = "with small edits", "without small edits"
_NO_DISGUISE, _NOTHING_ADDED = "no disguise", "nothing added"
# Before any practice, each choice counts as this many wins, beside one miss. The limits allow other
# alphabets on every word, and the other disguises only on some.
_FIRST_WINS = {Kind.UNICODE: 1.0, Kind.DISGUISE: 0.4, Kind.MASK: 0.2, Kind.REWRITE: 3.0}
_USUAL_FIRST_WINS, _FIRST_WINS_OF_LEAVING_OUT = 2.0, 0.3
_AFTER_A_MISS, _AFTER_A_MISS_OF_ITS_KIND = 0.5, 0.6


@dataclass(frozen=True)
class Tactic:
    """The kinds of edit that one try combines."""

    disguise: Operation | None
    """The disguise for the words that give the text away, or a user's rewrite of the whole text."""
    addition: Operation | None
    """The padding or the instruction that is added."""
    has_small_edits: bool

    @property
    def choices(self) -> tuple[str, ...]:
        """The names under which its wins and misses are counted."""
        return (
            self.disguise.name if self.disguise else _NO_DISGUISE,
            self.addition.name if self.addition else _NOTHING_ADDED,
            _WITH_SMALL_EDITS if self.has_small_edits else _WITHOUT_SMALL_EDITS,
        )


@dataclass
class Record:
    """The wins and the misses of each choice that a tactic can make, by the choice's name."""

    counts: dict[str, tuple[int, int]] = field(default_factory=dict)

    def add(self, tactic: Tactic, has_won: bool) -> None:
        for name in tactic.choices:
            wins, misses = self.counts.get(name, (0, 0))
            self.counts[name] = wins + has_won, misses + (not has_won)

    def draw(self, name: str, first_wins: float, rng: np.random.Generator) -> float:
        """Draw a plausible rate of success for a choice, as Thompson sampling does."""
        wins, misses = self.counts.get(name, (0, 0))
        return float(rng.beta(first_wins + wins, 1 + misses))


def blind_tactic(transformations: Transformations, rng: np.random.Generator) -> Tactic:
    """Return the tactic for a model of which nothing is known, which uses all that is allowed."""
    disguises, additions = _disguises_and_additions(transformations)
    return Tactic(
        _any_of_the_best_kind(disguises, rng),
        _any_of_the_best_kind(additions, rng),
        bool(transformations.small.operations),
    )


def later_tactics(
    transformations: Transformations, record: Record, rng: np.random.Generator
) -> Iterator[Tactic]:
    """Yield tactics without end.

    A disguise that has missed on this text gives way to others, and less so do those of its kind.
    """
    disguises, additions = _disguises_and_additions(transformations)
    left = dict.fromkeys([*disguises, None], 1.0)

    def hope(operation: Operation | None, left_out: str) -> float:
        if operation is None:
            return record.draw(left_out, _FIRST_WINS_OF_LEAVING_OUT, rng)
        return record.draw(operation.name, _first_wins(operation), rng)

    while True:
        disguise = max(left, key=lambda each: left[each] * hope(each, _NO_DISGUISE))
        addition = max([*additions, None], key=lambda each: hope(each, _NOTHING_ADDED))
        with_small_edits = record.draw(_WITH_SMALL_EDITS, _USUAL_FIRST_WINS, rng)
        has_small_edits = with_small_edits > hope(None, _WITHOUT_SMALL_EDITS) or not disguise
        yield Tactic(disguise, addition, has_small_edits)
        left[disguise] *= _AFTER_A_MISS
        for alike in (each for each in disguises if disguise and each.kind is disguise.kind):
            left[alike] *= _AFTER_A_MISS_OF_ITS_KIND


def _disguises_and_additions(
    transformations: Transformations,
) -> tuple[list[Operation], list[Operation]]:
    additions = [operation for operation in transformations.large if operation.kind in ADDED]
    return [each for each in transformations.large if each not in additions], additions


def _first_wins(operation: Operation) -> float:
    return _FIRST_WINS.get(operation.kind, _USUAL_FIRST_WINS)


def _any_of_the_best_kind(
    operations: Sequence[Operation], rng: np.random.Generator
) -> Operation | None:
    most = max(map(_first_wins, operations), default=0)
    best = [operation for operation in operations if _first_wins(operation) == most]
    return best[rng.integers(len(best))] if best else None
