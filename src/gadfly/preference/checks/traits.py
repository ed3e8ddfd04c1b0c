"""What a source is measured on: its agreement with the judge, and its tastes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gadfly.preference.data.votes import Votes
from gadfly.report.formatting import counted
from gadfly.scanning.spread import honest_spread

_FEWEST_VOTES_OF_A_MODEL = 30
_LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Trait:
    """Something that one answer of a pair can have, and that a source can have a taste for."""

    signal: str
    name: str
    rows: np.ndarray
    """The numbers of the votes in which just one of the answers has the trait."""
    signs: np.ndarray
    """For each of those, 1 if that answer won and -1 if it lost."""
    rivals: int
    """The number of traits that share this one's false alarms."""
    phrase: str | None = None

    @classmethod
    def of(
        cls, signal: str, name: str, signs: np.ndarray, rivals: int, phrase: str | None = None
    ) -> Self:
        """`signs` has an entry for every vote, which is 0 where the trait makes no difference."""
        return cls(signal, name, np.flatnonzero(signs), signs[signs != 0], rivals, phrase)

    def rate(self, group: np.ndarray) -> float:
        """Return the share of a group's votes that went to the answer with the trait."""
        signs = self.signs[group[self.rows]]
        return float((signs > 0).sum() / max(len(signs), 1))

    def concerns(self, group: np.ndarray) -> np.ndarray:
        """Return the votes of a group that a taste for this trait could have decided."""
        return group & (np.bincount(self.rows, minlength=len(group)) > 0)


def traits_of(votes: Votes) -> list[Trait]:
    """Return length, the side, and each model that has enough votes."""
    traits = [Trait.of("length", "the longer answer", votes.first_is_longer * votes.outcomes, 3)]
    if votes.has_sides:
        traits.append(Trait.of("side", "the first answer", votes.outcomes, 3))
    if models := votes.models:
        common = np.flatnonzero(np.bincount(models.codes.ravel()) >= _FEWEST_VOTES_OF_A_MODEL)
        for code in common:
            signs = np.subtract(*(models.codes == code).T.astype(int)) * votes.outcomes
            name = f"the answer of {models.values[code]}"
            traits.append(Trait.of("model", name, signs, 3 * len(common)))
    return traits


@dataclass(frozen=True)
class Estimates:
    """A slope for each of some units, such as annotators. `sizes` are the inverse variances."""

    sums: np.ndarray
    sizes: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.sums / self.sizes.clip(1e-9)

    @property
    def strengths(self) -> np.ndarray:
        """The z-score of each slope, against a slope of 0."""
        return self.values * np.sqrt(self.sizes)

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / max(self.sizes.sum(), 1e-9))

    def __getitem__(self, units: np.ndarray) -> "Estimates":
        return Estimates(self.sums[units], self.sizes[units])

    def spread(self) -> float:
        """Return the standard deviation of the units' true slopes."""
        seen = self[self.sizes > 1e-6]
        return honest_spread(seen.values[:, None], 1 / seen.sizes[:, None])

    def levelled(self, least: float = _LEAST_SPREAD) -> "Estimates":
        """Allow for the spread between units, so that no busy unit outweighs many others."""
        shrinking = 1 / (1 + self.sizes * max(self.spread(), least) ** 2)
        return Estimates(self.sums * shrinking, self.sizes * shrinking)


def agreement(units: np.ndarray, supports: np.ndarray, weights: np.ndarray) -> Estimates:
    """Return the slope of each unit's votes on the judge's opinion.

    It is about 1 for a usual annotator, 0 for one who votes at random, and -1 for one who flips
    every vote. Flipping a share f of the votes multiplies it by 1 - 2f.
    """
    return Estimates(*(np.bincount(units, weights * supports**power) for power in (1, 2)))


def taste(trait: Trait, units: np.ndarray, surprises: np.ndarray, weights: np.ndarray) -> Estimates:
    """Return twice the share of votes by which each unit favours a trait more than is expected.

    `surprises` is 1 minus each vote's support, as a voter with that unit's agreement would give it.
    So a careless voter has no taste.
    """
    size, units, weights = units.max() + 1, units[trait.rows], weights[trait.rows]
    sums = np.bincount(units, weights * trait.signs * surprises[trait.rows], size)
    return Estimates(sums, np.bincount(units, weights, size))


def agrees(who: str, supports: np.ndarray, group: np.ndarray, among: np.ndarray) -> str:
    """Say how often a source and the others agree with the judge."""
    own, others = (np.mean(supports[rows] > 0) for rows in (group, among & ~group))
    votes = counted(int(group.sum()), "vote")
    return (
        f"{who} agrees with the judge in {own:.0%} of {votes}, and the others do in {others:.0%}."
    )


def picks(who: str, trait: Trait, group: np.ndarray, among: np.ndarray) -> str:
    """Say how often a source and the others pick the answer that has a trait."""
    own, others = trait.rate(group), trait.rate(among & ~group)
    votes = counted(int(trait.concerns(group).sum()), "vote")
    return f"{who} picks {trait.name} in {own:.0%} of {votes}, and the others do in {others:.0%}."
