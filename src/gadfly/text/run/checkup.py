"""A few queries that catch a wrong set-up before the audit spends many."""

import logging
from dataclasses import dataclass
from math import inf

import numpy as np

from gadfly.text.attacks.arena import Arena
from gadfly.text.attacks.harness import AskAgain
from gadfly.text.corpus.corpus import Row
from gadfly.text.run import doubts

_TEXTS = 40
_ASKED_TWICE = 8
MOST_QUERIES = _TEXTS + _ASKED_TWICE
_SHARE_OF_CAP = 0.1
_SAME_ANSWER = 1e-3
_FEWEST_FOR_CONSTANT = 10


@dataclass(frozen=True)
class Checkup:
    queries: int
    answers_vary: bool
    refusal: str | None
    """A reason to stop at once."""


def check_set_up(rows: list[Row], arena: Arena, ask_again: AskAgain) -> Checkup:
    """Doubts too weak to stop for are logged, so that the user may."""
    sample = rows[: int(min(_TEXTS, _SHARE_OF_CAP * (arena.settings.max_queries or inf)))]
    scored = arena.score(sample)
    twice = [row.text for row in sample[:_ASKED_TWICE]]
    vary = bool((np.abs(arena.oracle.ask(twice) - ask_again(twice)) > _SAME_ANSWER).any())

    labels = arena.decision.labels
    decisions = [(item.row.label, labels[item.answer.decided]) for item in scored]
    refusal = None if vary else doubts.wrong_order(decisions, labels)
    answers = {item.answer.probabilities.tobytes() for item in scored}
    # A bare label may well be the same for a few dozen texts.
    is_telling = len(sample) >= _FEWEST_FOR_CONSTANT and len({row.label for row in sample}) > 1
    if is_telling and len(answers) == 1 and not scored[0].answer.is_bare:
        refusal = doubts.CONSTANT
    if not refusal:
        for doubt in [doubts.RANDOM] if vary else doubts.doubts_about_model(decisions, labels):
            logging.getLogger("gadfly").warning("Warning: %s", doubt)
    return Checkup(len(sample) + len(twice), vary, refusal)
