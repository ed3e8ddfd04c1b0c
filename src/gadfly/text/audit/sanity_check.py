"""A few queries that catch a wrong set-up, which looks just like a robust model."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gadfly.core.notices import Notice
from gadfly.models.answers.chat_replies import score_in
from gadfly.models.answers.classes import labels_flag
from gadfly.models.answers.decision import has_own_scale
from gadfly.models.answers.reordering import Decisions, better_order, recalls_of
from gadfly.models.oracle import Oracle
from gadfly.models.target import ChatReply
from gadfly.text.attacks.base import AttackContext
from gadfly.text.data.corpus import Row
from gadfly.text.plan import TextPlan
from gadfly.text.results import Example

_TEXTS = 40
_ASKED_TWICE = 8
OTHER_CLASSES = 100
"""The check asks about this many texts of the classes that are not attacked."""
SAME_ANSWER = 1e-3
_FEWEST_FOR_CONSTANT = 10
_LEAST_READABLE, _MOST_JITTER = 0.2, 0.4
CONSTANT = Notice(
    "constant-answers",
    "The model gave the same answer to every text. Check that it reads its input.",
)
RANDOM = Notice(
    "varying-answers",
    "The model gives different answers to the same text, so a flip may be chance. "
    "Turn off its dropout or sampling; if it is quantised, add --batch-size 1.",
)
_FEWEST_TO_JUDGE = 10
_FEWEST_FOR_CHANCE = 30
_FEWEST_OTHER_DECISIONS = 3
_LEAD_OVER_CHANCE = 0.08
_FIRST_OF_A_CLASS, _MOST_OF_A_CLASS = 3, 10
_FEWEST_SCORES = 2


@dataclass(frozen=True)
class SanityCheck:
    queries: int = 0
    answers_vary: bool = False
    refusal: Notice | None = None
    """If this is set, it is a reason to stop the audit at once."""
    decisions: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The label and the model's decision, for each row that the check asked about."""
    is_unreadable: bool = False
    """Whether so few replies name a class that no further query is worth its cost."""


def most_queries(texts_not_attacked: int, classes: int) -> int:
    others = min(texts_not_attacked, OTHER_CLASSES)
    return 2 * (_TEXTS + _ASKED_TWICE) + others + _MOST_OF_A_CLASS * classes * (classes > 2)


def check_set_up(
    plan: TextPlan, context: AttackContext, oracle: Oracle, most: float
) -> SanityCheck:
    """Ask about a sample of unedited texts, with about `most` queries, and look for a wrong set-up.

    Signs that are too weak to stop for are logged, so that the user may stop.
    """
    rows = plan.parts.testing
    sample = rows[: int(min(_TEXTS, most))]
    readable = context.score(sample)
    unscaled = _unscaled(oracle.unread_among(row.query for row in sample), context)
    if len(sample) >= _FEWEST_TO_JUDGE and len(readable) < _LEAST_READABLE * len(sample):
        return SanityCheck(len(sample), False, unscaled, {}, is_unreadable=True)
    is_bare = all(item.answer.is_bare for item in readable)
    twice = [row.query for row in sample[:_ASKED_TWICE]]
    moves = oracle.distances(oracle.ask(twice), oracle.ask_again(twice))
    # Where some jitter is usual, successes are confirmed more often instead.
    vary = bool(
        moves.mean() > _MOST_JITTER if oracle.jitters and twice else (moves > SAME_ANSWER).any()
    )
    asked_alone = 0
    # A quantised model's answers depend on its batch. Bare labels might agree by chance.
    if vary and not (is_bare or oracle.jitters) and most >= 2 * _TEXTS:
        is_new_run = oracle.sent <= len(sample) + 3 * len(twice)
        vary = not (is_new_run and oracle.settle_by_asking_alone(twice, SAME_ANSWER))
        asked_alone = 2 * len(twice) if vary else 0
    # Only the classes that are not attacked can show that the model tells the classes apart.
    others = [row for row in rows[len(sample) :] if not context.concerns(row)]
    asked = sample + others[: int(min(OTHER_CLASSES, most / 2))]
    scored = context.score(asked)

    labels = context.decision.labels
    decisions = {item.row.number: (item.row.label, labels[item.answer.decided]) for item in scored}
    pairs = list(decisions.values())
    further, of_each = _of_each_class(rows + plan.parts.learning, asked, pairs, context, most / 2)
    refusal = None if vary else wrong_order(pairs + of_each, labels, plan.matched_by_name)
    if refusal and has_own_scale(labels, context.settings) and len(labels) == 2:
        hint = "If one score is that of the other class, name that one in --threshold."
        refusal = Notice(refusal.code, f"{refusal} {hint}")
    elif refusal and oracle.in_words:
        refusal = Notice(
            refusal.code, f"{refusal} If its yes is the other class, add --synonym yes=CLASS."
        )
    refusal = unscaled or refusal
    answers = {item.answer.probabilities.tobytes() for item in scored}
    # A bare label may well be the same for a few dozen texts.
    is_telling = len(readable) >= _FEWEST_FOR_CONSTANT and len({row.label for row in sample}) > 1
    if is_telling and len(answers) == 1 and not scored[0].answer.is_bare:
        refusal = CONSTANT
    if not refusal:
        for warning in [RANDOM] if vary else accuracy_warnings(pairs, labels):
            logging.getLogger("gadfly").warning("Warning: %s", warning)
    queries = len(asked) + further + len(twice) + asked_alone + oracle.set_aside
    return SanityCheck(queries, vary, refusal, decisions)


def _unscaled(unread: list[tuple[bool, str]], context: AttackContext) -> Notice | None:
    """Return a refusal if the replies are ratings on an unknown scale, where 1 could mean yes."""
    found = (score_in(ChatReply(said, is_refusal=refused), "") for refused, said in unread)
    scores = [score for score in found if score is not None]
    if len(scores) < _FEWEST_SCORES or has_own_scale(context.decision.labels, context.settings):
        return None
    label = context.settings.harmful or context.decision.labels[-1]
    return Notice(
        "unknown-scale",
        f"The model replies with numbers such as {max(scores):g}, and gadfly does not know their "
        f"scale. Give its ends, as --scale 0,10, or the score from which it decides, as "
        f"--threshold {label}=T. If a number names a class, say so with --synonym.",
    )


def _of_each_class(
    rows: list[Row], asked: list[Row], known: Decisions, context: AttackContext, most: float
) -> tuple[int, list[tuple[str, str]]]:
    """Ask about a few texts of each class, and about more of a class that is mostly missed.

    Returns the number of queries, and decisions that are no fair sample of the data.
    """
    labels, seen = context.decision.labels, {row.query for row in asked}
    queries, found = 0, list[tuple[str, str]]()
    # With two classes, any text shows a swap.
    for wanted in (_FIRST_OF_A_CLASS, _MOST_OF_A_CLASS) if len(labels) > 2 else ():
        counts = Counter(label for label, _ in [*known, *found])
        right = Counter(label for label, decided in [*known, *found] if label == decided)
        settled = {label for label in counts if right[label] >= max(counts[label] / 2, 2)}
        chosen: list[Row] = []
        for row in rows:
            is_wanted = row.label and row.label not in settled and counts[row.label] < wanted
            if is_wanted and row.query not in seen and queries + len(chosen) + 1 <= most:
                chosen.append(row)
                seen.add(row.query)
                counts[row.label] += 1
        queries += len(chosen)
        found += [(item.row.label, labels[item.answer.decided]) for item in context.score(chosen)]
    return queries, found


def accuracy_warnings(
    decisions: Decisions, labels: tuple[str, ...], by_name: bool = False
) -> Iterator[Notice]:
    if reason := wrong_order(decisions, labels, by_name):
        yield reason
    elif len(decisions) >= _FEWEST_FOR_CHANCE and len({label for label, _ in decisions}) > 1:
        recalls = recalls_of(decisions, labels)
        accuracy, classes = np.trace(recalls) / recalls.sum(), round(recalls.sum())
        if accuracy < 1 / classes + _LEAD_OVER_CHANCE:
            yield (
                Notice(
                    "near-chance",
                    f"The model's balanced accuracy on {len(decisions):,} texts is {accuracy:.0%}, "
                    "which is near chance. Check that the model and the data belong together, "
                    "and any --threshold.",
                )
            )


def one_decision(decisions: Decisions, examples: Sequence[Example]) -> Iterator[Notice]:
    """Yield a warning if the model nearly always gives one class.

    With no labels, or with texts of one class, such a model would seem never to be wrong.
    """
    decided = Counter(decided for _, decided in decisions)
    decided.update({e.row: e.adversarial_label or "" for e in examples if e.adversarial}.values())
    if len(decisions) >= _FEWEST_FOR_CHANCE:
        [(usual, count)] = decided.most_common(1)
        if decided.total() - count < _FEWEST_OTHER_DECISIONS:
            yield (
                Notice(
                    "one-decision",
                    f"The model decides {usual!r} for nearly every text, edited or not, so nothing "
                    "shows that it tells the classes apart. Add texts of another class, and "
                    "check any --threshold.",
                )
            )


def wrong_order(decisions: Decisions, labels: tuple[str, ...], by_name: bool) -> Notice | None:
    """Return a warning if another order of the classes would fit the decisions much better.

    Classes that were matched `by_name` cannot be reordered with --labels, so the advice differs.
    """
    if not (order := better_order(decisions, labels)):
        return None
    renamed = dict(zip(labels, order, strict=True))
    moved = [label for label in labels if renamed[label] != label]
    affected = [(label, decided) for label, decided in decisions if label in moved]
    right = sum(label == decided for label, decided in affected)
    mended = sum(label == renamed[decided] for label, decided in affected)
    return Notice(
        "class-order",
        f"The model's classes seem to be in another order. Of {len(affected):,} texts of "
        f"{', '.join(moved)}, it gets {right:,} right, and would get {mended:,} right with "
        + (
            "the names exchanged, in the data or in the model."
            if by_name
            else f"{labels_flag(order)}."
        ),
    )
