"""Choose what each try is made of, going by what has got past the model in practice."""

from collections import Counter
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
_AFTER_A_MISS = 0.6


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
            *((self.disguise.kind.name, self.disguise.name) if self.disguise else [_NO_DISGUISE]),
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

    Disguises of one kind tend to fail together, so the kind is chosen first, and then one of its
    operations. Whatever has missed on this text gives way to the others.
    """
    disguises, additions = _disguises_and_additions(transformations)
    misses = Counter[str]()

    def best(first_wins: dict[str, float]) -> str:
        def hope(name: str) -> float:
            return record.draw(name, first_wins[name], rng) * _AFTER_A_MISS ** misses[name]

        return max(first_wins, key=hope)

    kinds = {each.kind.name: _first_wins(each) for each in disguises}
    added = {each.name: _first_wins(each) for each in additions}
    small = {_WITH_SMALL_EDITS: _USUAL_FIRST_WINS, _WITHOUT_SMALL_EDITS: _FIRST_WINS_OF_LEAVING_OUT}
    by_name = {each.name: each for each in transformations.large}
    while True:
        kind = best(kinds | {_NO_DISGUISE: _FIRST_WINS_OF_LEAVING_OUT})
        of_kind = {each.name: _first_wins(each) for each in disguises if each.kind.name == kind}
        disguise = by_name[best(of_kind)] if of_kind else None
        addition = by_name.get(best(added | {_NOTHING_ADDED: _FIRST_WINS_OF_LEAVING_OUT}))
        yield Tactic(disguise, addition, best(small) == _WITH_SMALL_EDITS or not disguise)
        misses.update([kind, disguise.name] if disguise else [kind])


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
