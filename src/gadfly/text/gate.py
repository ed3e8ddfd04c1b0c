"""Whether a run holds enough evidence for `--fail-under`, and if not, what to raise."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from gadfly.schema.notices import Notice
from gadfly.schema.text_results import Example, untested_rows, withstood_rows
from gadfly.schema.text_settings import TextSettings
from gadfly.schema.validation import flag_of
from gadfly.stats import HIGHEST_SHOWN, rate_interval, trials_to_show

FEWEST_TEXTS = 30
FEWEST_EDITS = 10


@dataclass(frozen=True)
class Coverage:
    """How the texts of a run fared under all its attacks together."""

    untested: int
    """No edit was tried on them, and none was left to try."""
    tested: int
    """The others, those that the model gets wrong unedited included."""
    withstood: int
    """Right, and fooled by no attack. The counts below are part of it."""
    undertested: int
    """Their budget ran out before `FEWEST_EDITS` edits were tried."""
    only_probed: int
    """Those of the undertested on which it ran out before the first."""

    @property
    def texts(self) -> int:
        return self.tested + self.untested

    @property
    def accuracy(self) -> float:
        return self.withstood / max(self.tested, 1)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Coverage":
        by_row = defaultdict(list)
        for example in examples:
            by_row[example.row].append(example)
        standing = [
            (sum(e.edits_tried for e in own), any(e.status == "out_of_budget" for e in own))
            for own in map(by_row.__getitem__, withstood_rows(examples))
        ]
        untested = len(untested_rows(examples))
        return cls(
            untested=untested,
            tested=len(by_row) - untested,
            withstood=len(standing),
            undertested=sum(ran_out and edits < FEWEST_EDITS for edits, ran_out in standing),
            only_probed=standing.count((0, True)),
        )


def texts_wanted(least: float, withstood: int, texts: int) -> int | None:
    """None if these settle the gate: there are enough, and they fail it or clearly pass it."""
    rate, shown = withstood / max(texts, 1), min(least, HIGHEST_SHOWN)
    if texts >= FEWEST_TEXTS and (rate < least or rate_interval(withstood, texts)[0] >= shown):
        return None
    # A rate on the line itself would need no end of texts, so it is taken to be a point above.
    hoped = max(rate, shown + 0.01) if rate >= least else 1.0
    return max(trials_to_show(shown, hoped), FEWEST_TEXTS, texts + 1)


def too_few(least: float, withstood: int, texts: int, wanted: int) -> str:
    low, high = rate_interval(withstood, texts)
    return (
        f"--fail-under {least:g} needs about {wanted:,} distinct texts, and this run has "
        f"{texts:,}, which put accuracy between {low:.1%} and {high:.1%}."
    )


def lacking_evidence(
    coverage: Coverage, settings: TextSettings, *, budget: int, available: int, queries: int
) -> tuple[Notice, dict[str, int]] | None:
    """The reason, and the settings that would mend it. `available` texts could be attacked."""
    if (least := settings.fail_under) is None:
        return None
    texts, withstood = coverage.tested, coverage.withstood
    if wanted := texts_wanted(least, withstood, texts):
        reason = too_few(least, withstood, texts, wanted)
        raised = _to_reach(wanted + coverage.untested, coverage, settings, queries)
        if wanted + coverage.untested > available or not raised:
            return Notice(
                "too-few-texts", f"{reason} Add texts to attack: the data leaves {available:,}."
            ), {}
        return Notice("too-few-texts", f"{reason} {_advice(raised)}"), raised
    tested = withstood - coverage.undertested
    is_shown = tested / texts >= least and not texts_wanted(least, tested, texts)
    if withstood / texts >= least and not is_shown:
        raised = {"budget": max(2 * budget, TextSettings.budget)}
        raised |= {"max_queries": 4 * queries} if settings.max_queries else {}
        return (
            Notice(
                "small-budget",
                f"On {coverage.undertested:,} of {texts:,} texts, the budget ran out before "
                f"{FEWEST_EDITS} edits were tried. {_advice(raised)}",
            ),
            raised,
        )
    return None


def _to_reach(
    wanted: int, coverage: Coverage, settings: TextSettings, queries: int
) -> dict[str, int]:
    raised = {"max_texts": wanted} if wanted > (settings.max_texts or wanted) else {}
    if settings.max_queries:
        worst_case = 1 + len(settings.attack) * (settings.budget + 1)
        # Learning takes up to half of the cap, and a text starts only if its worst case is paid.
        needed = 2 * (queries + (wanted - coverage.texts) * worst_case)
        raised |= (
            {"max_queries": ceil(needed / 1000) * 1000} if needed > settings.max_queries else {}
        )
    return raised


def _advice(raised: dict[str, int]) -> str:
    steps = (f"{flag_of(name)} to {value}" for name, value in raised.items())
    return f"Raise {' and '.join(steps)}."
