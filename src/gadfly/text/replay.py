"""A finished audit's texts and examples against a new model, as a regression check."""

from dataclasses import dataclass
from pathlib import Path

from gadfly.core.notices import Notice
from gadfly.core.stats import Interval, rate_interval
from gadfly.errors import InputError
from gadfly.models.settings import ModelSettings
from gadfly.models.target import Model
from gadfly.text.audit.sanity_check import CONSTANT
from gadfly.text.data.splits import plain_form
from gadfly.text.examples import read_examples
from gadfly.text.finished import ExampleScorer, FinishedAudit
from gadfly.text.gate import Coverage, texts_wanted, too_few
from gadfly.text.harmful import needs_harmful
from gadfly.text.results import ATTACKERS_FOLDER, FAMILIES_FOLDER, uncopied_tries


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The result of a replay. Its accuracies are shares of `texts`, with 95% intervals."""

    verdict: Notice
    passed: bool | None
    """Whether `fail_under` was met. None if it was not given."""
    texts: int
    examples: int
    fooled: int
    """The examples that fool this model too."""
    clean_accuracy: float
    accuracy_under_replay: float
    """A text counts if the model gets it right, and also every example that was made from it."""
    interval: Interval
    audited_clean_accuracy: float
    audited_accuracy_under_attack: float
    regressions: list[int]
    """The rows that withstood the audit, and that this model gets wrong unedited."""
    inconclusive: bool = False
    """Whether `fail_under` lacks the evidence to pass."""


def replay_examples(
    run: str | Path,
    model: Model,
    settings: ModelSettings | None = None,
    *,
    fail_under: float | None = None,
) -> Replay:
    """Send the examples that an audit found to another model, and count how many it gets right.

    No new example is sought, so a fresh audit may find more. Nothing is written to `run`. The
    audit's threshold applies, unless the settings or the model have their own.
    """
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise InputError(f"--fail-under is {fail_under}. Give a number from 0 to 1.")
    audit = FinishedAudit(Path(run))
    wins = audit.distinct_successes
    if not wins:
        raise InputError(f"The audit in {run} found no example, so there is nothing to replay.")
    scorer = ExampleScorer(model, audit, settings or ModelSettings(), audit.summary.threshold)
    rule = f" at {scorer.threshold}" if scorer.threshold else ""
    # The other stages' examples are not replayed, but they show what else the audit has tried.
    tries = uncopied_tries(audit.examples, read_examples(Path(run) / ATTACKERS_FOLDER))
    others = [*read_examples(Path(run) / FAMILIES_FOLDER), *tries]
    coverage = Coverage.of(audit.examples + [e for e in others if e.status != "success"])
    texts = list({e.row: e for e in audit.examples if e.row in coverage.tested}.values())
    right = {each.row for each, ok in zip(texts, scorer.gets_right(texts), strict=True) if ok}
    verdicts = list(zip(wins, scorer.is_fooled(wins), strict=True))
    fooling = [win for win, fooled in verdicts if fooled]
    unbeaten = right - {win.row for win in fooling}
    no_verdict = coverage.no_verdict | {win.row for win, fooled in verdicts if fooled is None}
    withstood = unbeaten - no_verdict
    accuracy, earlier = len(withstood) / len(texts), audit.summary.accuracy_under_attack
    lost = len(unbeaten & no_verdict)
    verdict = Notice(
        "fooled" if fooling else "withstood",
        f"{len(fooling):,} of {len(wins):,} saved examples fool {scorer.name}{rule}. "
        f"Its accuracy under them is {accuracy:.1%}, where the audited model's was {earlier:.1%}."
        + (f" On {lost:,} texts an edit got no verdict, so they count as lost." if lost else ""),
    )
    passed = warning = None
    if fail_under is not None:
        # Copies of a text are no further evidence, and an older run may hold some.
        distinct = set(
            {
                (plain_form(each.original), each.label, each.pair): each.row for each in texts
            }.values()
        )
        held = len(distinct & withstood - coverage.few_edits - coverage.missed_families.keys())
        counts = len(distinct & unbeaten), held, len(distinct)
        warning = _lacking_evidence(audit, scorer, fail_under, *counts)
        passed = not warning and held / len(distinct) >= fail_under
    return Replay(
        verdict=Notice("inconclusive", f"Inconclusive. {warning}") if warning else verdict,
        inconclusive=bool(warning),
        passed=passed,
        texts=len(texts),
        examples=len(wins),
        fooled=len(fooling),
        clean_accuracy=len(right) / len(texts),
        accuracy_under_replay=accuracy,
        interval=rate_interval(len(withstood), len(texts)),
        audited_clean_accuracy=audit.summary.clean_accuracy,
        audited_accuracy_under_attack=earlier,
        regressions=sorted(coverage.withstood - right),
    )


def _lacking_evidence(
    audit: FinishedAudit,
    scorer: ExampleScorer,
    least: float,
    unbeaten: int,
    credited: int,
    texts: int,
) -> str | None:
    if audit.summary.inconclusive and not audit.summary.lacks_evidence:
        return "So was the audit that is replayed. Mend that one first."
    if audit.summary.flatters:
        return "The audited model was trained on these texts. Replay an audit of other texts."
    if wanted := texts_wanted(least, unbeaten, texts):
        return f"{too_few(least, unbeaten, texts, wanted)} Replay an audit of more texts."
    if unbeaten / texts >= least:
        if credited / texts < least or texts_wanted(least, credited, texts):
            return (
                f"On {unbeaten - credited:,} of {texts:,} texts, an edit got no verdict, or the "
                "audit tried too few edits."
            )
        if unasked := needs_harmful(audit.summary.suggested_harmful, audit.settings):
            return unasked
    if len(scorer.decided) < 2 and len(labels := {e.label for e in audit.examples}) > 1:
        return f"The model decides alike for every text, though they are of {len(labels)} classes."
    return CONSTANT if scorer.is_constant else None
