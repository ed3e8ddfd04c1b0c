"""Measure each defence on held-out texts, set its alarm, and keep it only if it helps.

This is for models without a harmful class. Those with one get the detector, in `calibration.py`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from gadfly.models.answers.decision import Decision
from gadfly.text.defences.evidence import Evidence
from gadfly.text.defences.rule import Rule, alarm_level
from gadfly.text.results import DefenceTrial
from gadfly.text.settings import DEFENCES, HardenSettings

CLEAN = "clean"
"""The kind of a held-out text that is not an evasion."""

MOST_CLEAN_LOSS = 0.03
_FEWEST_LOST_OF_A_CLASS = 3
_LEAST_GAIN, _STANDARD_ERRORS = 0.01, 1.65


@dataclass(frozen=True)
class HeldOutSample:
    """The held-out texts and their evasions, with the evidence on each."""

    kinds: np.ndarray
    sources: np.ndarray
    """For each text, the index of the clean text that it was made from.

    A clean text has its own.
    """
    classes: np.ndarray
    evidence: Evidence
    retrained: Evidence | None = None
    """The evidence on the same texts from the retrained model, if there is one."""


@dataclass(frozen=True)
class _Measured:
    rule: Rule
    is_right: np.ndarray
    """Whether the rule decides correctly on each text of the sample."""
    withstood: np.ndarray
    """For each attacked text, the share of its evasions that were caught, or 0 if it was itself
    missed.

    To ask that all be caught would let one hard kind of evasion hide a gain on the others.
    """
    false_alarms: float | None


@dataclass(frozen=True)
class Selector:
    sample: HeldOutSample
    decision: Decision
    settings: HardenSettings

    def choose(self, possible: Collection[str]) -> tuple[Rule, list[DefenceTrial]]:
        """Return the rule of the defences that help, and a record of each that was tried.

        The cheapest are tried first, each on top of those that have been kept. One that was
        declined is tried again if a later one has been kept since.
        """
        best = plain = self._measure(Rule())
        candidates, tried = [self._record(plain, "plain")], set()
        for name in [name for name in DEFENCES if name in possible] * 2:
            names = _complete({*best.rule.defences, name})
            if names == best.rule.defences or names in tried:
                continue
            tried.add(names)
            measured = self._with_alarm(names)
            outcome = self._outcome(measured, best, plain)
            candidates.append(self._record(measured, outcome))
            best = measured if outcome == "kept" else best
        return best.rule, candidates

    def force(self, names: Collection[str]) -> tuple[Rule, list[DefenceTrial]]:
        plain = self._measure(Rule())
        measured = self._with_alarm(_complete(names))
        return measured.rule, [self._record(plain, "plain"), self._record(measured, "forced")]

    def _outcome(self, measured: _Measured, best: _Measured, plain: _Measured) -> str:
        if self._loss(measured, plain) > MOST_CLEAN_LOSS:
            return "too-costly"
        gains = measured.withstood - best.withstood
        needed = max(_STANDARD_ERRORS * sqrt(gains @ gains), _LEAST_GAIN * len(gains))
        return "kept" if gains.sum() > needed else "no-clear-gain"

    def _loss(self, measured: _Measured, plain: _Measured) -> float:
        """Return the loss of clean recall in the class that loses most."""
        losses = [0.0]
        for at in range(len(self.decision.labels)):
            of_class = self._is_clean & (self.sample.classes == at)
            lost = int(plain.is_right[of_class].sum() - measured.is_right[of_class].sum())
            if lost >= _FEWEST_LOST_OF_A_CLASS:
                losses.append(lost / of_class.sum())
        return max(losses)

    def _with_alarm(self, names: tuple[str, ...]) -> _Measured:
        rule = Rule(names)
        suspicions = rule.suspicions(self._evidence(rule))[self._is_clean]
        alarm = alarm_level(suspicions.tolist(), self.settings.false_alarms)
        return self._measure(replace(rule, alarm=alarm))

    def _measure(self, rule: Rule) -> _Measured:
        sample, evidence, is_clean = self.sample, self._evidence(rule), self._is_clean
        decided = self.decision.scores(rule.probabilities(evidence)).argmax(axis=1)
        is_right, flags = decided == sample.classes, rule.flags(evidence, decided, self.decision)
        attacked, owners = np.unique(sample.sources[~is_clean], return_inverse=True)
        caught = np.bincount(owners, (is_right | flags)[~is_clean]) / np.bincount(owners)
        rate = float(flags[is_clean].mean()) if is_clean.any() else None
        return _Measured(rule, is_right, caught * is_right[attacked], rate)

    def _record(self, measured: _Measured, outcome: str) -> DefenceTrial:
        is_clean = self._is_clean
        return DefenceTrial(
            defences=measured.rule.defences,
            outcome=outcome,
            clean=float(measured.is_right[is_clean].mean()) if is_clean.any() else None,
            under_evasion=float(measured.withstood.mean()) if len(measured.withstood) else None,
            false_positives=measured.false_alarms,
        )

    def _evidence(self, rule: Rule) -> Evidence:
        retrained = self.sample.retrained if "retrain" in rule.defences else None
        return retrained or self.sample.evidence

    @property
    def _is_clean(self) -> np.ndarray:
        return self.sample.kinds == CLEAN


def _complete(names: Collection[str]) -> tuple[str, ...]:
    """Return the defences in their usual order, with `as-written` bringing in the guard.

    `flag` is dropped beside the guard, which already includes it.
    """
    wanted = {*names, *(["guard"] if "as-written" in names else [])}
    wanted -= {"flag"} if "guard" in wanted else set()
    return tuple(name for name in DEFENCES if name in wanted)
