"""Compares each vendor with the others, on its agreement with the judge and on its tastes.

An honest vendor is taken to be a random draw of annotators. So the test deals whole annotators to
the vendors anew, and one busy or careless person cannot convict a vendor.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gadfly.preference.checks.judge import Judge
from gadfly.preference.checks.lead import SHARES, TELLING, Lead, Standing
from gadfly.preference.checks.traits import Estimates, Trait, agreement, agrees, picks, taste
from gadfly.preference.data.votes import numbered
from gadfly.report.formatting import listed
from gadfly.scanning.randomisation import Gap, gap_of, threshold

_LEAST_FLIPS, _LEAST_TASTE = 0.15, 0.1
"""A vendor that is off by a smaller share of its votes is only different."""
_USUAL_SPREADS = {"agreement": 0.11, "length": 0.07, "side": 0.07, "model": 0.1, "phrase": 0.12}
"""How far honest vendors are taken to differ, if their annotators are not named."""
_WEIGHT_OF_THE_USUAL, _HEAVY_TAILS = 8, 1.5
"""The usual spread weighs as much as this many vendors, and is widened for its heavy tails."""
_LEAST_SHARE, _MOST_REFITS = 0.05, 8
_OWN_PROMPTS = " Its prompts are unlike theirs, which may explain that."


@dataclass(frozen=True)
class _Comparison:
    vendor: int
    trait: Trait | None
    """This is None for the vendor's agreement with the judge."""
    gap: Gap
    share: float
    """The share of its votes that the vendor would have to change, to differ by so much."""

    @property
    def is_large(self) -> bool:
        return self.share >= (_LEAST_TASTE if self.trait else _LEAST_FLIPS)


class VendorChecks:
    """Checks the vendors of the votes in `among`, given the judge's support for each vote."""

    def __init__(
        self, judge: Judge, supports: np.ndarray, among: np.ndarray, false_alarms: float
    ) -> None:
        votes = judge.votes
        assert votes.vendors
        self._judge, self._supports, self._among = judge, supports, among
        self._names, self._vendors = votes.vendors.values, votes.vendors.codes
        self._false_alarms, self._present = false_alarms, np.unique(self._vendors[among])
        self._units = numbered(self._vendors, (votes.annotators or votes.vendors).codes)
        self._vendor_of_unit = self._vendors[np.unique(self._units, return_index=True)[1]]
        self._agreements = list(self._compared(None, among))

    @property
    def flips_seen(self) -> float:
        """The share of its votes that a vendor of typical size must flip to be usually found.

        It is found by trial, since with few annotators no gap is large enough to be significant.
        """
        slopes, owners = self._estimates(None, self._among)
        vendors = self._vendors[self._among]
        by_size = vendors[np.argsort(np.bincount(vendors)[vendors], kind="stable")]
        is_own = owners == by_size[len(by_size) // 2]
        if is_own.all() or not is_own.any():
            return 1
        usual, now = slopes.levelled().mean, self._gap(slopes, is_own, None)
        # Without annotators, the error is mostly an allowance, which does not vary by chance.
        noise = now.error if self._judge.votes.annotators else slopes[is_own].sizes.sum() ** -0.5
        for flips in np.arange(_LEAST_FLIPS + 0.05, 1, 0.025):
            drop = max(2 * flips * usual - TELLING * noise, 0) + now.effect
            flipped = Estimates(slopes.sums - is_own * drop * slopes.sizes, slopes.sizes)
            if self._gap(flipped, is_own, None).strength > self._needed(None):
                return float(flips)
        return 1

    def leads(self, traits: list[Trait]) -> Iterator[Lead]:
        """Yield what is odd about the vendors. At most one is accused, since it bends the judge."""
        if opponent := self._opponent():
            yield opponent
            if opponent.standing == "accused":
                return
        tastes = [each for trait in traits for each in self._compared(trait, self._among)]

        def excess(each: _Comparison) -> float:
            return each.gap.strength - self._needed(each.trait)

        # A taste for length or for a model shows in many words too, so words come last.
        ordered = sorted(
            (each for each in [*self._agreements, *tastes] if each.share > 0),
            key=lambda each: (bool(each.trait and each.trait.phrase), -excess(each)),
        )
        accused = None
        for each in ordered:
            if accused is not None and (
                each.vendor != accused or (each.trait and each.trait.phrase)
            ):
                continue
            if excess(each) > 0:
                yield (lead := self._lead(each, "accused" if each.is_large else "difference"))
                accused = each.vendor if lead.standing == "accused" else accused
            elif not each.trait and each.is_large and each.gap.strength > TELLING:
                yield self._lead(each, "doubt", " That could still be chance.")
            elif each.trait and not each.trait.phrase and each.is_large and excess(each) > -1:
                yield self._lead(each, "difference", " That could still be chance.")

    def _needed(self, trait: Trait | None) -> float:
        """Return the z-score that accuses. Only low agreement counts, but a taste either way."""
        if trait is None:
            share = 2 * SHARES["vendor's agreement"]
        else:
            share = SHARES["vendor's phrase" if trait.phrase else "vendor's taste"] / trait.rivals
        return threshold(self._false_alarms * share, len(self._present))

    def _estimates(self, trait: Trait | None, among: np.ndarray) -> tuple[Estimates, np.ndarray]:
        """Return each annotator's agreement or taste, and the vendor that each works for."""
        weights = self._judge.weights * among
        if trait:
            slopes = agreement(self._vendors, self._supports, weights).values[self._vendors]
            estimates = taste(trait, self._units, 1 - slopes * self._supports, weights)
        else:
            estimates = agreement(self._units, self._supports, weights)
        is_seen = estimates.sizes > 1e-6
        return estimates[is_seen], self._vendor_of_unit[is_seen]

    def _gap(self, estimates: Estimates, is_own: np.ndarray, trait: Trait | None) -> Gap:
        if not self._judge.votes.annotators:
            return _gap_of_wholes(estimates[is_own], estimates[~is_own], trait)
        levelled = estimates.levelled()
        return gap_of(levelled.sums, levelled.sizes, is_own, np.zeros(len(is_own), int))

    def _compared(self, trait: Trait | None, among: np.ndarray) -> Iterator[_Comparison]:
        estimates, owners = self._estimates(trait, among)
        levelled = estimates.levelled()
        means = {vendor: levelled[owners == vendor].mean for vendor in np.unique(owners)}
        for vendor, mean in means.items() if len(means) > 1 else ():
            gap = self._gap(estimates, owners == vendor, trait)
            # The size is taken from the middle of the others, since one of them may be the odd one.
            others = sorted(means[each] for each in means if each != vendor)
            lower, upper = others[(len(others) - 1) // 2], others[len(others) // 2]
            if trait:
                share = max(lower - mean, mean - upper, 0) / 2
            else:
                share = max(lower - mean, 0) / max(2 * lower, 0.1) * (gap.effect < 0)
            yield _Comparison(vendor, trait, gap, share)

    def _lead(self, found: _Comparison, standing: Standing, note: str = "") -> Lead:
        trait, name = found.trait, self._names[found.vendor]
        group = self._among & (self._vendors == found.vendor)
        if standing == "accused" and not any(
            each.vendor == found.vendor
            and each.gap.strength > TELLING
            and each.share > found.share / 2
            for each in self._compared(trait, self._judge.matched(group, self._among))
        ):
            standing, note = "doubt", _OWN_PROMPTS
        if not trait:
            reason = agrees(f"Vendor {name}", self._supports, group, self._among)
            reason += f" That is as if it had flipped {min(found.share, 1):.0%} of its votes."
            return Lead("agreement", standing, reason + note, group, [name])
        reason = picks(f"Vendor {name}", trait, group, self._among) + note
        lead = Lead(trait.signal, standing, reason, trait.concerns(group), [name], trait.phrase)
        return self._of_both(lead) if len(self._present) == 2 and standing == "accused" else lead

    def _opponent(self) -> Lead | None:
        """Return a large vendor that does worse than chance, by a judge that owes it nothing.

        The usual judge learns from every vendor, so it is lost if half of the votes are flipped.
        """
        judge, among = self._judge, self._among
        sizes = np.bincount(self._vendors[among]) / among.sum()
        large = [v for v in np.argsort(-sizes)[:_MOST_REFITS] if sizes[v] >= _LEAST_SHARE]
        opinions = {vendor: judge.from_outside(self._vendors == vendor, among) for vendor in large}

        def strength(vendor: int, rows: np.ndarray) -> float:
            slopes = agreement(self._units, opinions[vendor], judge.weights * rows)
            own = slopes[self._vendor_of_unit == vendor].levelled(least=0)
            return own.mean * np.sqrt(own.sizes.sum())

        strengths = {vendor: strength(vendor, among) for vendor in large}
        needed = threshold(2 * self._false_alarms * SHARES["vendor against all"], len(large) or 1)
        if min(strengths.values(), default=0) > -needed:
            return None
        if judge.model is not None and max(strengths.values()) < TELLING:
            return None  # A model that sides with nobody is no judge.
        worst = min(strengths, key=strengths.__getitem__)
        group, name = among & (self._vendors == worst), self._names[worst]
        reason = agrees(f"Vendor {name}", opinions[worst], group, among)
        if strength(worst, judge.matched(group, among)) > -TELLING:
            return Lead("agreement", "doubt", reason + _OWN_PROMPTS, group, [name])
        lead = Lead("agreement", "accused", reason, group, [name])
        return self._of_both(lead) if len(self._present) == 2 and judge.model is None else lead

    def _of_both(self, lead: Lead) -> Lead:
        """Turn a lead against one of only two vendors into an undecided one against both."""
        names = [self._names[vendor] for vendor in self._present]
        reason = f"{lead.reason} With only {listed(names)} to compare, either may be the odd one."
        return replace(lead, reason=reason, votes=self._among, sources=names, undecided=True)


def _gap_of_wholes(own: Estimates, rest: Estimates, trait: Trait | None) -> Gap:
    """Compare a vendor whose annotators are unknown, allowing for how honest vendors differ."""
    usual = _USUAL_SPREADS[trait.signal] if trait else _USUAL_SPREADS["agreement"] * rest.mean
    freedom = len(rest.sizes) - 1
    # This is how far the other vendors scatter beyond their noise, as a sum of squares.
    seen = max(rest.sizes @ (rest.values - rest.mean) ** 2 - freedom, 0) / rest.sizes.mean()
    spread = np.sqrt((_WEIGHT_OF_THE_USUAL * usual**2 + seen) / (_WEIGHT_OF_THE_USUAL + freedom))
    noise = np.sqrt(1 / own.sizes.sum() + 1 / rest.sizes.sum())
    return Gap(own.mean - rest.mean, scatter=0, spread=noise).allowing(_HEAVY_TAILS * spread)
