"""Compare two text audits over the texts that both hold."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from random import Random
from typing import get_args

from gadfly.core.notices import Notice
from gadfly.core.settings import Role, names_of
from gadfly.errors import InputError
from gadfly.report.charts import Axis, Chart, Line, linear_axis, queries_axis, staircase
from gadfly.report.differences import (
    WORST_CASE,
    Difference,
    RunPair,
    Side,
    Terms,
    by_flag,
    change_axis,
    fingerprint,
    mismatches,
    paired_difference,
    unlike_terms,
)
from gadfly.report.formatting import axis_points, counted, percent, points, round_percent, span
from gadfly.report.synopsis import Tone
from gadfly.text.report.blocking import Blocking
from gadfly.text.report.paired_texts import AuditedText, PairedTexts, Withstood, attacks_of
from gadfly.text.report.runs import TextRun
from gadfly.text.report.successes import Shown
from gadfly.text.results import STAGES_OF
from gadfly.text.settings import Attacker, TextSettings

_MOST_SHOWN = 20
_LOOKS = ("earlier", "later")
UNTOUCHED = "Untouched"


@dataclass(frozen=True)
class Turned:
    """The texts that withstood every attack in one run, and not in the other."""

    count: int
    examples: list[Shown]
    """This is a sample of the texts, taken from the run in which they fell."""


@dataclass(frozen=True, kw_only=True)
class TextRunPair(RunPair):
    held: tuple[int, int]
    """The distinct texts in each run."""
    classes: list[Difference]
    """These are the worst case's changes by class, starting with the class that lost most."""
    axis: Axis
    class_axis: Axis
    right_in_both: int
    charts: dict[str, Chart]
    broken: Turned
    mended: Turned
    blocking: Blocking
    others: list[Difference]
    """The changes under the attackers that do not decide."""
    is_bought: bool
    """Whether a gain under attack may be due to blocking more honest texts, and to nothing else."""

    @property
    def tone(self) -> Tone:
        tone = super().tone
        return "" if tone == "good" and self.is_bought else tone

    @property
    def claim(self) -> Notice:
        claim, first, later = super().claim, self.first.name, self.later.name
        if self.tone == "unsure":
            return claim
        decisive, false_positives = self.differences[0], self.blocking.false_positives
        traded = decisive.tone, false_positives.tone if false_positives else ""
        if self.tone != "good" and (
            traded == ("good", "bad") or (not self.tone and self.is_bought)
        ):
            said = f"{later} catches more than {first} under attack, but blocks more honest texts"
        elif traded == ("bad", "good"):
            said = f"{later} catches less than {first} under attack, and blocks fewer honest texts"
        elif self.tone == "" and (clear := next((e for e in self.others if e.tone), None)):
            how = "better" if clear.tone == "good" else "worse"
            said = f"{claim}, but {later} does {how} in this: {clear.measure.lower()}"
        else:
            return claim
        return Notice(claim.code, said)


def comparer_on(attacker: str) -> Callable[[Side[TextRun], Side[TextRun]], TextRunPair]:
    if attacker not in get_args(Attacker):
        raise InputError(f"--gate-on is {attacker!r}. Choose from {', '.join(get_args(Attacker))}.")
    return partial(compare_text_audits, gate_on=attacker)


def compare_text_audits(
    first: Side[TextRun], later: Side[TextRun], gate_on: str | None = None
) -> TextRunPair:
    """Compare two audits by an attacker: this one, the audits' own choice, or the worst case."""
    gate_on = gate_on or later.run.summary.gate_on or first.run.summary.gate_on
    texts, blocking = PairedTexts(first.run, later.run), Blocking.between(first, later)
    changes = _Changes(texts, blocking, later.name, gate_on)
    differences, classes = changes.every(), changes.by_class()
    right_under = texts.right_under_each_attack()
    return TextRunPair(
        first=first,
        later=later,
        differences=differences,
        guarded=changes.guarded(),
        blocking=blocking,
        others=changes.under_other_attackers(),
        is_bought=changes.is_gain and not changes.is_earned,
        account=_account(differences, blocking, later, texts.unshared),
        mismatches=unlike_terms(
            first, later, _terms(first.run, gate_on), _terms(later.run, gate_on)
        ),
        flattered=later.run.summary.flatters,
        notes=[
            *_other_rules(first, later),
            *texts.relabelled(),
            *blocking.notes,
            *_early_stops(first, later),
        ],
        held=texts.held,
        classes=classes,
        axis=change_axis(differences, axis_points),
        class_axis=change_axis(classes, axis_points),
        right_in_both=sum(map(all, texts.withstood([]))),
        charts=_success_charts((first, later), right_under) if right_under else {},
        broken=_turned(texts.turned(to_fallen=True), texts.judged, later.run),
        mended=_turned(texts.turned(to_fallen=False), texts.judged, first.run),
    )


class _Changes:
    """How each figure changes between two audits. An attacker of None is the worst case."""

    def __init__(
        self, texts: PairedTexts, blocking: Blocking, later: str, gate_on: str | None
    ) -> None:
        self._texts, self._blocking, self._later = texts, blocking, later
        attacker = gate_on if gate_on in texts.attackers else None
        self._decisive = self._against(attacker)
        self._others = {n: self._against(n) for n in (*texts.attackers, None) if n != attacker}
        self._unattacked = blocking.differences if texts.pairs else []
        self.is_gain = any(each.tone == "good" for each in self._decisive)
        self.is_earned = self.is_gain and not self._is_bought(attacker)

    def every(self) -> list[Difference]:
        """Return the change that decides, then the one with no attack, and then all the others."""
        texts = self._texts
        return [
            *self._decisive,
            *self._of(UNTOUCHED, texts.withstood([])),
            *chain.from_iterable(self._others.values()),
            *self._unattacked,
            *(
                each
                for name in texts.shared
                for each in self._of(f"Under {name}", texts.under(name))
            ),
        ]

    def by_class(self) -> list[Difference]:
        changes = (each for group in self._texts.by_class().items() for each in self._of(*group))
        return sorted(changes, key=lambda each: each.change)

    def guarded(self) -> list[Difference]:
        """Return the changes with no attack in which a clear loss makes the later run worse."""
        # A few more false positives are a fair price for a gain that would remain without them.
        is_fair = self.is_earned and not self._blocking.is_steep
        return self._blocking.slices if is_fair else self._unattacked

    def under_other_attackers(self) -> list[Difference]:
        """Return the changes under the attackers that do not decide, except for bought gains."""
        return [
            each
            for attacker, changes in self._others.items()
            for each in changes
            if not (each.tone == "good" and self._is_bought(attacker))
        ]

    def _is_bought(self, attacker: str | None) -> bool:
        """Say whether a gain is no longer clear once the later model blocks no more than before."""
        if not self._blocking.blocks_more or not self._texts.pairs:
            return False
        if (equal := self._blocking.threshold) is None:
            return True
        return self._of("", self._texts.after(attacker, equal.shift))[0].tone != "good"

    def _against(self, attacker: str | None) -> list[Difference]:
        measure = f"Against the {attacker} attacker" if attacker else WORST_CASE
        return self._of(measure, self._texts.after(attacker))

    def _of(self, measure: str, pairs: Sequence[Withstood]) -> list[Difference]:
        """Return the change in a list, which is empty if the runs share no such text."""
        return [paired_difference(self._later, measure, pairs)] if pairs else []


def _account(
    differences: Sequence[Difference],
    blocking: Blocking,
    later: Side[TextRun],
    left_out: Sequence[str],
) -> str:
    if not differences:
        return "The runs have no text in common."
    decisive, untouched = differences[:2]
    under = "in the worst case" if decisive.measure == WORST_CASE else decisive.measure.lower()
    sentences = (
        f"On the {counted(decisive.pairs, 'text')} that both hold, {later.run.summary.measure} "
        f"{under} goes from {_from_to(decisive)}. That is a change of {points(decisive.change)} "
        f"points ({span(decisive.interval, points)}).",
        f"With no attack, it goes from {_from_to(untouched)}.",
        f"That leaves out {', '.join(left_out)}, which only one run faced." if left_out else "",
        blocking.account(later.name),
        *(
            f"{each.measure} clearly changed for the worse, from {_from_to(each)}."
            for each in blocking.slices
            if each.tone == "bad"
        ),
    )
    return " ".join(filter(None, sentences))


def _from_to(difference: Difference) -> str:
    return f"{percent(difference.before)} to {percent(difference.after)}"


def _terms(run: TextRun, gate_on: str | None) -> Terms:
    """Return what two runs must share. The budget matters only where the worst case decides."""
    effort = counted(run.summary.budget, "query", "queries")
    if gate_on and gate_on in STAGES_OF:
        has_it = gate_on in run.summary.attackers and run.settings.has_limited_attackers
        if not has_it:
            raise InputError(
                f"The audit in {run.folder} has no {gate_on} attacker. Repeat it without --attack, "
                "or drop --gate-on."
            )
        effort = counted(run.summary.attackers[gate_on].tries, "try", "tries")
    return {
        "data": fingerprint(run),
        "budget": effort,
        "limits": run.summary.limits,
        "attacks": sorted(attacks_of(run)),
        "families": run.settings.families(for_chat=run.summary.replies is not None),
        "the protection of capitals": run.protected_capitals,
        **by_flag(run, names_of(TextSettings, Role.TERM)),
    }


def _other_rules(first: Side[TextRun], later: Side[TextRun]) -> list[Notice]:
    """Return a note if the thresholds differ. That may be the very change under test."""
    rules = (
        {"--threshold": run.summary.threshold, **by_flag(run, ["probe_share"])}
        for run in (first.run, later.run)
    )
    return list(mismatches(first, later, *rules).values())


def _early_stops(first: Side[TextRun], later: Side[TextRun]) -> list[Notice]:
    advice = "so few texts are paired. Give both audits --max-texts to compare more."
    return [
        Notice("stopped-early", f"The audit of {side.name} stopped at its gate, {advice}")
        for side in (first, later)
        if side.run.summary.stopped_early
    ]


def _success_charts(
    sides: Sequence[Side[TextRun]],
    right_under: dict[str, list[tuple[AuditedText, AuditedText]]],
) -> dict[str, Chart]:
    """Return a chart for each attack, all on the same axes so that they compare at a glance."""
    budgets = [side.run.summary.budget for side in sides]
    x = queries_axis(max(budgets))
    lines = {
        attack: [
            Line(staircase(_success_steps(texts, attack), x.ticks[0], budget), look, side.name)
            for side, texts, budget, look in zip(
                sides, zip(*right, strict=True), budgets, _LOOKS, strict=True
            )
        ]
        for attack, right in right_under.items()
    }
    rates = [line.points[-1][1] for both in lines.values() for line in both]
    y = linear_axis([0, *rates], "Texts fooled", round_percent)
    return {
        attack: Chart(f"The success rate of {attack} against the queries allowed", x, y, both)
        for attack, both in lines.items()
    }


def _success_steps(texts: Sequence[AuditedText], attack: str) -> list[tuple[int, float]]:
    costs = Counter(text.wins[attack].queries for text in texts if attack in text.wins)
    steps = sorted(costs)
    totals = accumulate(costs[queries] for queries in steps)
    return [(queries, total / len(texts)) for queries, total in zip(steps, totals, strict=True)]


def _turned(fallen: Sequence[AuditedText], attacks: Collection[str], run: TextRun) -> Turned:
    drawn = Random(0).sample(fallen, min(len(fallen), _MOST_SHOWN if run.shows_texts else 0))
    examples = [text.cheapest_win(attacks) or text.first for text in drawn]
    return Turned(len(fallen), [Shown.of(example, run) for example in examples])
