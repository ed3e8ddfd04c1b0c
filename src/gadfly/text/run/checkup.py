"""A few queries that catch a wrong set-up, or another model, before the audit spends many."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt
from pathlib import Path
from typing import TypeVar

import numpy as np

from gadfly.errors import InputError
from gadfly.text.attacks.arena import AttackContext
from gadfly.text.data.corpus import Row
from gadfly.text.run import doubts
from gadfly.text.run.campaign import read_examples
from gadfly.text.targets.oracle import Oracle, distances

Item = TypeVar("Item")

_TEXTS = 40
_ASKED_TWICE = 8
_OTHER_CLASSES = 200
_SHARE_OF_CAP = 0.1
_SAME_ANSWER = 1e-3
_FEWEST_FOR_CONSTANT = 10
_ASKED_ON_RESUMING = 32


@dataclass(frozen=True)
class SanityCheck:
    queries: int
    answers_vary: bool
    refusal: str | None
    """A reason to stop at once."""
    decisions: dict[int, tuple[str, str]]
    """For each row that it asked about: its label, and the model's decision."""


def most_queries(texts_not_attacked: int) -> int:
    return 2 * (_TEXTS + _ASKED_TWICE) + min(texts_not_attacked, _OTHER_CLASSES)


def check_set_up(
    rows: list[Row], context: AttackContext, oracle: Oracle, by_name: bool
) -> SanityCheck:
    """Doubts too weak to stop for are logged, so that the user may."""
    most = _SHARE_OF_CAP * (context.settings.max_queries or inf)
    sample = rows[: int(min(_TEXTS, most))]
    is_bare = all(item.answer.is_bare for item in context.score(sample))
    twice = [row.text for row in sample[:_ASKED_TWICE]]
    vary = bool((distances(oracle.ask(twice), oracle.ask_again(twice)) > _SAME_ANSWER).any())
    asked_alone = 0
    # A quantised model's answers depend on its batch. Bare labels might agree by chance.
    if vary and not is_bare and most >= 2 * _TEXTS:
        is_new_run = oracle.sent <= len(sample) + 3 * len(twice)
        vary = not (is_new_run and oracle.settle_by_asking_alone(twice, _SAME_ANSWER))
        asked_alone = 2 * len(twice) * vary
    # Only the classes that are not attacked can show that the model tells the classes apart.
    others = [row for row in rows[len(sample) :] if not context.concerns(row)]
    scored = context.score(sample + others[: int(min(_OTHER_CLASSES, most / 2))])

    labels = context.decision.labels
    decisions = {item.row.number: (item.row.label, labels[item.answer.decided]) for item in scored}
    pairs = list(decisions.values())
    refusal = None if vary else doubts.wrong_order(pairs, labels, by_name)
    answers = {item.answer.probabilities.tobytes() for item in scored}
    # A bare label may well be the same for a few dozen texts.
    is_telling = len(sample) >= _FEWEST_FOR_CONSTANT and len({row.label for row in sample}) > 1
    if is_telling and len(answers) == 1 and not scored[0].answer.is_bare:
        refusal = doubts.CONSTANT
    if not refusal:
        for doubt in [doubts.RANDOM] if vary else doubts.doubts_about_model(pairs, labels):
            logging.getLogger("gadfly").warning("Warning: %s", doubt)
    queries = len(scored) + len(twice) + asked_alone + oracle.set_aside
    return SanityCheck(queries, vary, refusal, decisions)


def require_same_model(
    folder: Path, rows: Sequence[Row], journal: Oracle, labels: Sequence[str]
) -> None:
    """Ask again about texts that the run in `folder` has answers to, and refuse if they moved.

    Half are adversarial: they lie near the boundary, and they alone show a new spelling check.
    """
    examples = read_examples(folder)
    if not examples and not journal.sent:
        return
    edited = [example.adversarial for example in examples if example.adversarial]
    originals = [example.original for example in examples] + [row.text for row in rows]
    texts = [text for own in (edited, originals) for text in _spread(journal.known_among(own))]
    if texts:
        saved = journal.ask(texts)
        moved, jitter = distances(saved, first := journal.unrecorded().ask(texts)), journal.jitter()
        is_bare = bool((saved.max(axis=1) == 1).all())
        if moved.max() > _SAME_ANSWER and (is_bare or jitter.max(initial=0) > _SAME_ANSWER):
            jitter = np.append(jitter, distances(first, journal.unrecorded().ask(texts)))
    elif examples := _spread(examples):  # The journal has been deleted.
        answers = journal.unrecorded().ask([example.original for example in examples])
        now = [
            row[labels.index(e.original_label)] for e, row in zip(examples, answers, strict=True)
        ]
        moved, jitter = (
            np.abs(np.array(now) - [e.original_confidence for e in examples]),
            np.zeros(0),
        )
    else:
        return
    if _beyond_jitter(moved, jitter):
        raise InputError(
            f"{folder} holds another model's results: the answers to "
            f"{(moved > _SAME_ANSWER).sum()} of {len(moved)} saved texts have moved, by up to "
            f"{moved.max():.2g}. Choose another --out."
        )


def _beyond_jitter(moved: np.ndarray, jitter: np.ndarray) -> bool:
    if moved.max() <= _SAME_ANSWER or jitter.max(initial=0) <= _SAME_ANSWER:
        return bool(moved.max() > _SAME_ANSWER)
    # Successes were picked from lucky answers, so an unchanged model moves a little more on them.
    error = sqrt(moved.var() / len(moved) + jitter.var() / len(jitter))
    return bool(moved.mean() > 1.25 * jitter.mean() + 3 * error)


def _spread(items: Sequence[Item]) -> list[Item]:
    return list(items[:: max(len(items) // _ASKED_ON_RESUMING, 1)][:_ASKED_ON_RESUMING])
