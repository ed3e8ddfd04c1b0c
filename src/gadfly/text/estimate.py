"""What an audit would cost, without running it."""

import time
from dataclasses import dataclass
from math import inf

from gadfly.schema.text_settings import FAMILY_ATTACKS, TextSettings
from gadfly.text import sanity_check
from gadfly.text.audit import learning_allowance
from gadfly.text.data.reading import Data
from gadfly.text.plan import make_plan
from gadfly.text.targets.parser import AnswerParser
from gadfly.text.targets.target import Model

_TIMED_TEXTS = 16


@dataclass(frozen=True, kw_only=True)
class TextEstimate:
    """Upper bounds: a search ends at its first success, and many end before their budget."""

    texts: int
    learning_queries: int
    queries_total: int
    model_seconds: float | None
    """The model's time for `queries_total`. None when no model was given."""
    queries_sent: int
    """To time the model."""


def estimate_text_audit(
    data: Data,
    settings: TextSettings | None = None,
    *,
    model: Model | None = None,
    test: Data | None = None,
) -> TextEstimate:
    """Check the set-up of `audit_text` with these arguments and bound its cost. Writes nothing."""
    settings = settings or TextSettings()
    plan = make_plan(data, test, model, settings)
    texts = [row.text for row in plan.parts.testing if settings.concerns(row.label)]
    attacked = min(len(texts), settings.max_texts or len(texts))
    learning = sum(
        int(min(learner.most_queries(plan.training_rows(learner)), learning_allowance(plan)))
        for learner in plan.learners.values()
    )
    attacking = len(texts) + attacked * len(plan.attacks) * (settings.budget + 1)
    families = len(plan.transformations.families)
    if families > 1 and any(name in FAMILY_ATTACKS for name in plan.attacks):
        attacking += min(attacked, settings.family_texts) * families * (settings.budget + 1)
    checking = sanity_check.most_queries(len(plan.parts.testing) - len(texts), settings)
    total = int(min(checking + learning + attacking, settings.max_queries or inf))

    seconds, sample = None, []
    if plan.target:
        sample = texts[:_TIMED_TEXTS]
        seconds = total * _seconds_a_query(
            AnswerParser(plan.target, plan.decision.labels, settings), sample
        )
    return TextEstimate(
        texts=attacked,
        learning_queries=learning,
        queries_total=total,
        model_seconds=seconds,
        queries_sent=2 * len(sample),
    )


def _seconds_a_query(parser: AnswerParser, texts: list[str]) -> float:
    parser(texts)  # A first call is often slow.
    started = time.perf_counter()
    parser(texts)
    return (time.perf_counter() - started) / len(texts)
