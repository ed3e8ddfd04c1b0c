"""Whether a run holds enough evidence for `--fail-under`, and if not, what would supply it.

A gate is passed text by text. A text earns credit only if the model gave a verdict against every
edit that was sent, and if enough edits of every family were sent.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from gadfly.core.notices import Notice
from gadfly.core.settings import flag_of
from gadfly.core.stats import (
    HIGHEST_SHOWN,
    Interval,
    anytime_interval,
    rate_interval,
    trials_to_show,
)
from gadfly.text.results import (
    FEWEST_TEXTS,
    Example,
    rows_without_verdict,
    untested_rows,
    withstood_rows,
)
from gadfly.text.runner.ledger import cap_for_more_texts
from gadfly.text.settings import TextSettings

FEWEST_EDITS = 10
FEWEST_TO_PASS_EARLY = 100
# An audit that stops at its gate may miss the truth in 1% of runs at any of its early looks, and in
# 4% at its last text, which makes 5% in all.
_LEVEL, _EARLY_LEVEL, _LAST_LEVEL = 0.95, 0.99, 0.96


@dataclass(frozen=True)
class Coverage:
    """How the texts of a run fared under all its attacks together. Each set holds their rows."""

    untested: set[int]
    """The texts in which no attack found an edit to try."""
    tested: set[int]
    """These are all other texts, including those that the model gets wrong unedited."""
    no_verdict: set[int]
    """The texts that no attack fooled, but for which some edit got no verdict."""
    withstood: set[int]
    """The texts that the model got right under every edit. The sets below are parts of this one."""
    few_edits: set[int]
    """The texts whose budget ran out before `FEWEST_EDITS` edits were tried."""
    only_probed: set[int]
    """The texts whose budget ran out before any edit was tried."""
    missed_families: dict[int, set[str]]
    """The texts to which some family sent no edit, where other texts do not make up for that."""

    @property
    def texts(self) -> int:
        return len(self.tested) + len(self.untested)

    @property
    def accuracy(self) -> float:
        return len(self.withstood) / max(len(self.tested), 1)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Coverage":
        by_row = defaultdict(list)
        for example in examples:
            by_row[example.row].append(example)
        untested, withstood = untested_rows(examples), withstood_rows(examples)
        ran_out = {e.row for e in examples if e.status == "out_of_budget"} & withstood
        edits = {row: sum(e.edits_tried for e in by_row[row]) for row in ran_out}
        return cls(
            untested=untested,
            tested=by_row.keys() - untested,
            no_verdict=rows_without_verdict(examples),
            withstood=withstood,
            few_edits={row for row, count in edits.items() if count < FEWEST_EDITS},
            only_probed={row for row, count in edits.items() if not count},
            missed_families=_missed_families({row: by_row[row] for row in withstood}, ran_out),
        )


def families_tried(examples: Sequence[Example]) -> set[str]:
    return {family for example in examples for family in example.tried_families}


def _missed_families(standing: dict[int, list[Example]], ran_out: set[int]) -> dict[int, set[str]]:
    """Return, for each text, the families that had an edit for it and were not tried enough.

    A search need not try every family on every text. It is enough that `FEWEST_TEXTS` other texts
    withstood the family, or half of them. If the search ended by itself, one is enough.
    """
    tried = {row: families_tried(examples) for row, examples in standing.items()}
    untried = {
        row: {family for example in examples for family in example.untried_families} - tried[row]
        for row, examples in standing.items()
    }
    withstood, skipped = (Counter(chain(*each.values())) for each in (tried, untried))
    missed = {
        row: {
            family
            for family in families
            if withstood[family] < (min(FEWEST_TEXTS, skipped[family]) if row in ran_out else 1)
        }
        for row, families in untried.items()
    }
    return {row: families for row, families in missed.items() if families}


@dataclass(frozen=True)
class Gap:
    """A reason why some texts that did not fall are still no evidence for a gate."""

    notice: Notice
    texts: int
    raise_to: dict[str, int] = field(default_factory=dict)
    """The settings that would close the gap, if raising any would."""


@dataclass(frozen=True)
class Evidence:
    """All that a run knows about its texts, as a gate counts it."""

    coverage: Coverage
    gaps: list[Gap]
    """These are the reasons why some texts get no credit. No text is counted in more than one."""
    left_out: int
    """The number of texts that got no verdict even unedited. They count against the gate."""

    @property
    def texts(self) -> int:
        return len(self.coverage.tested) + self.left_out

    @property
    def unbeaten(self) -> int:
        """The number of texts that are not known to fall."""
        return len(self.coverage.withstood) + len(self.coverage.no_verdict) + self.left_out

    @property
    def credited(self) -> int:
        return self.unbeaten - sum(gap.texts for gap in self.gaps)

    def shows(self, least: float, level: float = _LEVEL) -> bool:
        credited, texts = self.credited, self.texts
        return credited / max(texts, 1) >= least and not texts_wanted(least, credited, texts, level)

    def fails_early(self, least: float) -> bool:
        return early_interval(self.unbeaten, self.texts)[1] < least

    def is_settled(self, least: float) -> bool:
        """Say whether further texts would not help: the gate has passed, or can no longer pass."""
        low, high = early_interval(self.credited, self.texts)
        return high < least or (low >= min(least, HIGHEST_SHOWN) and self.shows(least, _LAST_LEVEL))


def early_interval(hits: int, texts: int) -> Interval:
    """Return the interval of an audit that stops before its last text."""
    return anytime_interval(hits, texts, _EARLY_LEVEL)


def last_level(settings: TextSettings, texts: int) -> float:
    """Return the level of the interval at an audit's last text, which allows for earlier looks."""
    return _LAST_LEVEL if settings.stops_at_gate and texts > FEWEST_TO_PASS_EARLY else _LEVEL


def weigh_tries(
    examples: Sequence[Example], untested: Collection[int], *, left_out: int, is_short: bool
) -> Evidence:
    """Count the texts that a gate on a limited attacker may credit.

    `untested` holds the texts in which no attack found an edit. `is_short` says that the attacker
    got fewer tries than it should.
    """
    coverage = Coverage.of([replace(e, untested=e.row in untested) for e in examples])
    gaps = []
    if lost := len(coverage.no_verdict) + left_out:
        said = f"On {lost:,} texts, the model gave no verdict on the text or on an edit of it."
        gaps.append(Gap(Notice("no-verdict", f"{said} Mend its replies."), lost))
    if is_short:
        said = "The attacker did not get all its tries. Raise --budget or --max-queries."
        gaps.append(Gap(Notice("small-budget", said), len(coverage.withstood)))
    return Evidence(coverage, gaps, left_out)


def weigh_evidence(
    examples: Sequence[Example],
    settings: TextSettings,
    *,
    alone: Sequence[Example] = (),
    unjudged: Collection[int] = (),
    left_out: int = 0,
    budget: int,
    queries: int,
) -> Evidence:
    """Count the texts that a gate may credit.

    `alone` holds the examples of each family by itself, and `unjudged` the rows that fell to a
    rewording that no judge has read.
    """
    coverage = Coverage.of([*examples, *alone])
    longer = {"budget": max(2 * budget, TextSettings.budget)}
    longer |= {"max_queries": 4 * queries} if settings.max_queries else {}
    missed = coverage.missed_families
    gaps, standing = [], set(coverage.withstood)

    def add(code: str, texts: int, cause: str, raise_to: dict[str, int]) -> None:
        if texts:
            said = f"On {texts:,} of {len(coverage.tested) + left_out:,} texts, {cause}"
            gaps.append(Gap(Notice(code, f"{said} {_advice(raise_to)}".strip()), texts, raise_to))

    def take(rows: Collection[int]) -> int:
        taken = standing.intersection(rows)
        standing.difference_update(taken)
        return len(taken)

    cause = "the model gave no verdict on the text or on an edit of it. Mend its replies."
    add("no-verdict", len(coverage.no_verdict) + left_out, cause, {})
    cause = f"the budget ran out before {FEWEST_EDITS} edits were tried."
    add("small-budget", take(coverage.few_edits), cause, longer)
    names = " or ".join(sorted({family for row in standing for family in missed.get(row, ())}))
    every_text = {"family_texts": len(coverage.tested)}
    sample = {"family_texts": max(2 * settings.family_texts, TextSettings.family_texts)}
    add("untried-families", take(missed), f"no {names} edit was sent.", longer | sample)
    cause = "a rewording changed the decision, and no judge has read it. Add --judge."
    add("unjudged-rewordings", take(unjudged), cause, {})

    # The families attack only a sample alone, and the other texts would fall to them as often.
    sampled = withstood_rows(examples) & {example.row for example in alone}
    rate = len(sampled - coverage.withstood) / max(len(sampled), 1)
    cause = f"a family alone would probably succeed, as it did on {rate:.0%} of a sample."
    add("stronger-alone", round(rate * len(standing - sampled)), cause, every_text)
    return Evidence(coverage, gaps, left_out)


def texts_wanted(least: float, withstood: int, texts: int, level: float = _LEVEL) -> int | None:
    """Return how many texts the gate needs, or None if these already fail it or clearly pass it."""
    rate, shown = withstood / max(texts, 1), min(least, HIGHEST_SHOWN)
    if texts >= FEWEST_TEXTS and (
        rate < least or rate_interval(withstood, texts, level)[0] >= shown
    ):
        return None
    # A rate on the line itself would need no end of texts, so it is taken to be a point above.
    hoped = max(rate, shown + 0.01) if rate >= least else 1.0
    return max(trials_to_show(shown, hoped, level), FEWEST_TEXTS, texts + 1)


def too_few(least: float, withstood: int, texts: int, wanted: int, level: float = _LEVEL) -> str:
    low, high = rate_interval(withstood, texts, level)
    return (
        f"--fail-under {least:g} needs about {wanted:,} distinct texts, and this run has "
        f"{texts:,}, which put accuracy between {low:.1%} and {high:.1%}."
    )


def lacking_evidence(
    evidence: Evidence, settings: TextSettings, *, available: int, queries: int, is_early: bool
) -> Gap | None:
    """Return what keeps `--fail-under` open, or None if it has clearly passed or failed.

    `available` is the number of texts that the data offers to attack. `is_early` says that the
    audit stopped before the last of them, because more would not help.
    """
    if (least := settings.fail_under) is None:
        return None
    texts, unbeaten, coverage = evidence.texts, evidence.unbeaten, evidence.coverage
    level = last_level(settings, texts)
    if is_early:
        is_decided = evidence.fails_early(least) or evidence.shows(least, level)
        return None if is_decided else max(evidence.gaps, key=lambda gap: gap.texts)
    if wanted := texts_wanted(least, unbeaten, texts, level):
        reason = too_few(least, unbeaten, texts, wanted, level)
        needed = wanted + len(coverage.untested)
        raised = _to_reach(needed, coverage, settings, queries) if needed <= available else {}
        advice = _advice(raised) or f"Add texts to attack: the data leaves {available:,}."
        return Gap(Notice("too-few-texts", f"{reason} {advice}"), wanted - texts, raised)
    if unbeaten / texts >= least and not evidence.shows(least, level):
        return max(evidence.gaps, key=lambda gap: gap.texts)
    return None


def _to_reach(
    wanted: int, coverage: Coverage, settings: TextSettings, queries: int
) -> dict[str, int]:
    raised = {"max_texts": wanted} if wanted > (settings.max_texts or wanted) else {}
    if settings.max_queries:
        needed = cap_for_more_texts(settings, queries, wanted - coverage.texts)
        raised |= {"max_queries": needed} if needed > settings.max_queries else {}
    return raised


def _advice(raised: dict[str, int]) -> str:
    steps = [f"{flag_of(name)} to {value}" for name, value in raised.items()]
    return f"Raise {' and '.join(steps)}." if steps else ""
