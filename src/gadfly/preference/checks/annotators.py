"""Checks each annotator. Honest people differ a great deal, so little is held against one.

Voting at random, or always for the first or the longer answer, is only careless. An annotator is
accused for doing worse than chance, or for backing one model whatever it writes.
"""

from collections.abc import Iterator

import numpy as np

from gadfly.preference.checks.judge import Judge
from gadfly.preference.checks.lead import SHARES, TELLING, Lead, Standing
from gadfly.preference.checks.traits import Trait, agreement, agrees, picks, taste
from gadfly.report.formatting import counted, listed
from gadfly.scanning.randomisation import threshold

FEWEST_VOTES = 15
_CARELESS = 0.35
"""An annotator is careless whose agreement is plainly low, and under this share of the usual."""
_ONE_SIDED = 0.8
"""The mean sign of the votes of someone who picks a kind of answer nine times in ten."""
_PLAIN, _FEW = 3.0, 5
"""The z-score from which a habit is named, and the number of annotators that counts as few."""


class AnnotatorChecks:
    """Checks the annotators of the votes in `among`, given the judge's support for each vote."""

    def __init__(
        self, judge: Judge, supports: np.ndarray, among: np.ndarray, false_alarms: float
    ) -> None:
        assert judge.votes.annotators
        self._judge, self._supports, self._among = judge, supports, among
        self._names, self._units = judge.votes.annotators.values, judge.votes.annotators.codes
        self._false_alarms, self._weights = false_alarms, judge.weights * among
        self._is_active = np.bincount(self._units, self._weights) >= FEWEST_VOTES
        self._agreement = agreement(self._units, supports, self._weights)

    def leads(self, traits: list[Trait]) -> Iterator[Lead]:
        yield from self._opponents()
        yield from self._careless()
        for trait in traits:
            yield from self._tastes(trait)

    def _opponents(self) -> Iterator[Lead]:
        """Yield the annotators who agree with the judge less often than a coin would."""
        judge, among, supports = self._judge, self._among, self._supports
        if judge.model_disagrees(among):
            # The user's model may outvote a majority, provided that it sides with somebody.
            by_model = judge.from_outside(among, among)
            if agreement(self._units, by_model, self._weights).strengths.max() > _PLAIN + 1:
                supports = by_model
        strengths = agreement(self._units, supports, self._weights).strengths * self._is_active
        # Only those who vote at random can raise a false alarm, and half of them fall below zero.
        tests = 2 * max((strengths < 0).sum(), 1)
        needed = threshold(2 * self._false_alarms * SHARES["annotator against all"], tests)
        present = [self._names[unit] for unit in np.unique(self._units[among])]
        # Among a few annotators, one cheat bends the judge of all the others.
        most = 1 if len(present) < _FEW else None
        for unit in np.argsort(strengths)[: (strengths < -needed).sum()][:most]:
            group, name = among & (self._units == unit), self._names[unit]
            reason = agrees(f"Annotator {name}", supports, group, among)
            alike = judge.matched(group, among) & group
            if len(present) == 2 and judge.model is None:
                reason = f"The annotators {listed(present)} vote against each other."
                yield Lead("agreement", "accused", reason, among, present, undecided=True)
            elif supports[alike].sum() >= 0:
                reason += " Nobody else votes on such pairs, which may explain that."
                yield Lead("agreement", "doubt", reason, group, [name])
            elif not self._keeps_to_one_side(group):
                yield Lead("agreement", "accused", reason, group, [name])

    def _keeps_to_one_side(self, group: np.ndarray) -> bool:
        """Return whether some votes always go to one side, although the others go to either."""
        outcomes = self._judge.votes.outcomes
        own, others = (abs(outcomes[rows].mean()) for rows in (group, self._among & ~group))
        return others < _ONE_SIDED <= own

    def _careless(self) -> Iterator[Lead]:
        slopes, usual = self._agreement, self._agreement.levelled().mean
        is_low = (usual - slopes.values) * np.sqrt(slopes.sizes) > _PLAIN
        is_careless = self._is_active & is_low & (slopes.values < _CARELESS * usual)
        if usual > _CARELESS and is_careless.any():
            yield self._habit("careless", is_careless, "hardly better than at random")

    def _tastes(self, trait: Trait) -> Iterator[Lead]:
        surprises = 1 - self._agreement.values.clip(0, 1)[self._units] * self._supports
        tastes = taste(trait, self._units, surprises, self._weights)
        leanings = taste(trait, self._units, np.ones(len(surprises)), self._weights).values
        levelled, is_tested = tastes.levelled(), tastes.sizes >= FEWEST_VOTES
        strengths = (tastes.values - levelled.mean) * np.sqrt(levelled.sizes) * is_tested
        for sign, side in ((1, "for"), (-1, "against")):
            is_one_sided = (sign * leanings >= _ONE_SIDED) & (sign * strengths > TELLING)
            if trait.signal != "model" and is_one_sided.any():
                yield self._habit(trait.signal, is_one_sided, f"nearly always {side} {trait.name}")
            elif trait.signal == "model":
                share = self._false_alarms * SHARES["annotator's taste"]
                needed = threshold(share, trait.rivals * max(is_tested.sum(), 1))
                for unit in np.flatnonzero(is_one_sided & (sign * strengths > _PLAIN)):
                    standing: Standing = (
                        "accused" if abs(strengths[unit]) > needed else "difference"
                    )
                    group, name = self._among & (self._units == unit), self._names[unit]
                    reason = picks(f"Annotator {name}", trait, group, self._among)
                    yield Lead("model", standing, reason, trait.concerns(group), [name])

    def _habit(self, signal: str, is_named: np.ndarray, how: str) -> Lead:
        """Return one difference for all the annotators with a habit, the busiest first."""
        order = np.argsort(-np.bincount(self._units, self._weights), kind="stable")
        names = [self._names[unit] for unit in order[is_named[order]]]
        group = self._among & is_named[self._units]
        more = [f"{len(names) - _FEW} more"] * (len(names) > _FEW)
        who = "Annotator {} votes" if len(names) == 1 else "Annotators {} vote"
        votes = counted(int(group.sum()), "vote")
        reason = f"{who.format(listed(names[:_FEW] + more))} {how}, in {votes}."
        return Lead(signal, "difference", reason, group, names)
