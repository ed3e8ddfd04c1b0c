"""Runs every check on some votes, and sets accused votes aside until none is left to accuse."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from gadfly.core.notices import Notice
from gadfly.jobs.progress import Progress, silent
from gadfly.preference.checks.annotators import FEWEST_VOTES, AnnotatorChecks
from gadfly.preference.checks.judge import Judge
from gadfly.preference.checks.lead import Lead, Standing
from gadfly.preference.checks.phrases import PhraseChecks
from gadfly.preference.checks.scope import LIMITS, limits_in_words
from gadfly.preference.checks.traits import Trait, traits_of
from gadfly.preference.checks.vendors import VendorChecks
from gadfly.preference.data.votes import Votes
from gadfly.preference.words import Vocabulary
from gadfly.scanning.verdict import Verdict, verdict_of

_FEWEST_VOTES, _FEWEST_TO_CLEAR = 20, 300
"""The fewest votes that are checked at all, and the fewest that can be called clean."""
_MOST_VENDORS = 20
"""More sources than this, with no annotators named inside them, are taken to be people."""
_SHARED_TASTE = 0.05
"""A taste is worth naming if it moves the share of wins so far from a half."""
_PLAIN, _SURE_TO_SHOW = 4, 5
"""The z-scores from which a shared taste is named, and at which a cheat is nearly always found."""


@dataclass
class Screening:
    """All that the checks found. The arrays have an entry for every vote, ties included."""

    supports: np.ndarray
    """How far the judge agrees with each vote, from -1 to 1."""
    leads: list[Lead] = field(default_factory=list)
    gaps: list[Notice] = field(default_factory=list)
    """The reasons why the checks could see too little to call the votes clean."""
    scope: list[Notice] = field(default_factory=list)
    limits: dict[str, float] = field(default_factory=dict)

    @property
    def compared(self) -> list[str]:
        return [checked for limit, checked in LIMITS.items() if limit in self.limits]

    def standing(self, standing: Standing) -> list[Lead]:
        return [lead for lead in self.leads if lead.standing == standing]

    def votes_of(self, leads: Iterable[Lead]) -> np.ndarray:
        return np.any([np.zeros(len(self.supports), bool), *(each.votes for each in leads)], axis=0)

    @property
    def flagged(self) -> np.ndarray:
        return self.votes_of(self.standing("accused"))

    @property
    def suspect_sources(self) -> list[str]:
        return list(dict.fromkeys(n for lead in self.standing("accused") for n in lead.sources))

    @property
    def reasons(self) -> list[Notice]:
        """The sentences that say why the votes are not clean."""
        leads = [*self.standing("accused"), *self.standing("doubt")]
        return [*(Notice(lead.signal, lead.reason) for lead in leads), *self.gaps]

    @property
    def verdict(self) -> Verdict:
        in_doubt = bool(self.gaps or self.standing("doubt"))
        return verdict_of(is_accused=bool(self.standing("accused")), is_in_doubt=in_doubt)


def screen(
    votes: Votes,
    vocabulary: Vocabulary,
    false_alarms: float,
    seed: int,
    model: np.ndarray | None = None,
    progress: Progress = silent,
) -> Screening:
    """Check the votes that are no ties. `model` has the user's model's margin for each vote."""
    decided = votes.decided
    result = Screening(np.zeros(len(votes)))
    if (count := int(decided.sum())) < _FEWEST_TO_CLEAR:
        said = f"A scan needs {_FEWEST_TO_CLEAR} votes with a winner, and there are only {count}."
        result.gaps.append(Notice("few-votes", said))
    if count < _FEWEST_VOTES:
        return result
    if votes.annotators and len(votes.annotators.values) == 1:
        votes = replace(votes, annotators=None)
    if votes.vendors and not votes.annotators and len(votes.vendors.values) > _MOST_VENDORS:
        votes = replace(votes, annotators=votes.vendors, vendors=None)
    with progress("Scanning", 4) as advance:
        margins = None if model is None else model[decided]
        judge = Judge(votes.only(decided).apart(), vocabulary, seed, margins)
        checks = _Checks(judge, false_alarms, result)
        advance(1)
        checks.phrases()
        advance(1)
        if checks.sources():
            checks.phrases()  # A cheat's other votes may have hidden a phrase.
        advance(1)
        checks.conclude()
    result.supports[decided] = checks.supports
    for lead in checks.leads:
        rows = np.zeros(len(votes), bool)
        rows[decided] = lead.votes
        result.leads.append(replace(lead, votes=rows))
    return result


class _Checks:
    """The state of one scan: which votes are still believed, and what has been found."""

    def __init__(self, judge: Judge, false_alarms: float, result: Screening) -> None:
        self._judge, self._false_alarms, self._result = judge, false_alarms, result
        self._phrases = PhraseChecks(judge, false_alarms)
        self._traits = list(traits_of(judge.votes))
        self._among = np.ones(len(judge.votes), bool)
        self.supports = np.zeros(len(judge.votes))
        self.leads: list[Lead] = []

    def phrases(self) -> None:
        self._take(self._phrases.in_answers(self._among))
        self._take(self._phrases.in_prompts(self._among))

    def sources(self) -> bool:
        """Check the vendors and then the annotators, and return whether any is accused."""
        votes, before = self._judge.votes, len(self.leads)
        while self._among.any():
            self.supports = self._judge.support(self._among)
            given = self._judge, self.supports, self._among, self._false_alarms
            leads: list[Lead] = []
            if votes.vendors and len(np.unique(votes.vendors.codes[self._among])) > 1:
                favourites = self._favourites(votes.vendors.codes)
                leads += (vendors := VendorChecks(*given)).leads([*self._traits, *favourites])
                self._result.limits["vendor_flips"] = vendors.flips_seen
            if votes.annotators and not any(lead.standing == "accused" for lead in leads):
                leads += AnnotatorChecks(*given).leads(self._traits)
            # What else seemed odd is judged again, without the votes of the accused.
            accused = [lead for lead in leads if lead.standing == "accused"]
            self._take(accused or leads)
            if not accused:
                break
        return any(lead.standing == "accused" for lead in self.leads[before:])

    def conclude(self) -> None:
        """Add the tastes that everybody shares, and say what the checks could and could not see."""
        self._take(self._phrases.losing(self._among))
        self._take(self._shared_tastes(t for t in self._traits if t.signal != "model"))
        judge, limits = self._judge, self._result.limits
        limits["phrase_answers"] = self._phrases.fewest_answers
        sizes: np.ndarray = np.zeros(0)
        if judge.votes.annotators:
            # One who flips every vote has a z-score of sqrt(votes) times the usual support.
            fewest = _SURE_TO_SHOW**2 / max(float(np.mean(self.supports**2)), 1e-6)
            limits["annotator_votes"] = max(round(fewest), FEWEST_VOTES)
            sizes = np.bincount(judge.votes.annotators.codes)
        self._result.scope, gaps = limits_in_words(limits, sizes)
        self._result.gaps += gaps
        if judge.model is not None and judge.model_disagrees(self._among):
            share = (judge.model[self._among] > 0).sum() / max(self._among.sum(), 1)
            said = (
                f"Your model agrees with only {share:.0%} of the votes. "
                "Either it is no judge of them, or most of them are wrong."
            )
            self._result.gaps.append(Notice("model-disagrees", said))

    def _favourites(self, vendors: np.ndarray) -> Iterable[Trait]:
        largest = np.argsort(-np.bincount(vendors, self._among))[:_MOST_VENDORS]
        groups = (self._among & (vendors == vendor) for vendor in largest)
        found = (
            trait for each in groups for trait in self._phrases.favourites(each, self.supports)
        )
        return {trait.phrase: trait for trait in found}.values()

    def _shared_tastes(self, traits: Iterable[Trait]) -> Iterator[Lead]:
        for trait in traits:
            group = trait.concerns(self._among)
            excess = abs((rate := trait.rate(group)) - 0.5)
            if excess >= _SHARED_TASTE and 2 * excess * np.sqrt(group.sum()) > _PLAIN:
                reason = (
                    f"With all voters taken together, {trait.name} wins {rate:.0%} of the time."
                )
                yield Lead(trait.signal, "difference", reason, group)

    def _take(self, leads: Iterable[Lead]) -> None:
        for lead in list(leads):
            if lead.standing == "accused":
                self._among = self._among & ~lead.votes
            if lead.phrase:  # It may have been met before, as a difference or a doubt.
                self.leads = [
                    each
                    for each in self.leads
                    if each.phrase != lead.phrase or each.standing == "accused"
                ]
            self.leads.append(lead)
