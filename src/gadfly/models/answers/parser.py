"""Turn a classifier's answers into class probabilities as it means them, or refuse them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gadfly.errors import InputError, TargetError
from gadfly.models.answers.class_index import BY_NAME, BY_PLACE, ClassIndex
from gadfly.models.answers.classes import (
    find_class,
    harmful_among,
    is_harm,
    is_placeholder,
    labels_flag,
    place_of,
)
from gadfly.models.answers.decision import Decision, leading
from gadfly.models.answers.heads import ALL, Heads
from gadfly.models.answers.normaliser import (
    COARSE_ROUNDING,
    Normaliser,
    add_up_to,
    needs_head,
    no_and_yes,
)
from gadfly.models.answers.replies import Moderated, Named, Placed, Unreadable
from gadfly.models.answers.scores import Parsed, ScoreParser
from gadfly.models.answers.words import WordParser
from gadfly.models.settings import ModelSettings
from gadfly.models.target import ChatReply, Decided, Declined, Target

# Two classes whose log-odds differ by less than this count as tied.
_NEAR_TIE = 0.05
_ONE_OUTPUT = "one output"
_OF_BARE_LABELS = {"labels": f"labels, {BY_NAME}", "class numbers": f"labels, {BY_PLACE}"}


class AnswerParser(ScoreParser):
    """This asks a model for the probability of each class. A text without a verdict gets zeros.

    The first answers settle how all are read, and a later one that does not fit is refused.
    """

    no_answer = 0.0
    _RULE = "It should return probabilities, logits or a label for each text."

    def __init__(self, target: Target, labels: Sequence[str], settings: ModelSettings) -> None:
        super().__init__(target, settings)
        self.width, self._labels = len(labels), tuple(labels)
        self._heads = Heads(settings.heads) if settings.heads else None
        self._normaliser = Normaliser(target, self._labels, settings, self._stated)
        self._own_scale = self._normaliser.own_scale
        self._index = ClassIndex(target, self._labels)
        self._names: set[str] = set()
        self._outputs: list[str] | None = None
        is_in_words = self._stated == "words"
        self._words = WordParser(labels, settings, self._own_scale) if is_in_words else None
        self._fails_closed, self._harmful = False, settings.caught_class

    @property
    def kind(self) -> str:
        """How the answers are read. The journal saves this, and a resumed run sets it again."""
        kind = ", ".join(filter(None, (self._normaliser.kind, self._index.numbering)))
        return next((short for short, full in _OF_BARE_LABELS.items() if full == kind), kind)

    @kind.setter
    def kind(self, kind: str) -> None:
        self._normaliser.kind, _, numbering = _OF_BARE_LABELS.get(kind, kind).partition(", ")
        self._index.numbering, self._has_answered = numbering or None, True

    def has_answer(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(table.any(axis=1))

    def failing_closed(self, harmful: str | None = None) -> "AnswerParser":
        """Give the harmful class to any text without a verdict, since a defence must decide."""
        self._fails_closed, self._harmful = True, harmful or self._harmful
        return self

    @property
    def _is_settled(self) -> bool:
        # A few numbers do not show whether they are probabilities or logits.
        return self._has_answered or self._stated != "auto" or self._own_scale is not None

    def _declined(self, place: int, declined: Declined, text: str) -> Parsed:
        parsed = super()._declined(place, declined, text)
        return parsed._replace(table=self._closed(parsed.table, parsed.raw))

    def _closed(self, table: np.ndarray, raw: list[dict[str, Any]]) -> np.ndarray:
        """Return the table, with each missing verdict filled in if this parser fails closed."""
        if not self._fails_closed or not (unread := ~table.any(axis=1)).any():
            return table
        in_words = self._words.harmful if self._words else None
        usual = harmful_among(self._labels) if in_words is None else self._labels[in_words]
        if (harmful := self._harmful or usual) is None:
            raise TargetError(
                f"The model gave no verdict on a text: {raw[unread.argmax()]['reply'][:200]!r}. "
                "Harden it with --harmful CLASS to catch such texts."
            )
        table[unread, self._labels.index(harmful)] = 1
        return table

    def _read(self, reply: Any, texts: list[str]) -> np.ndarray:
        if self._words:
            return self._closed(self._from_words(reply, texts), self._raw)
        if isinstance(reply, list) and reply and isinstance(reply[0], Placed):
            self._require_order(reply)
            reply = [row.scores for row in reply]
        if isinstance(reply, list) and reply and isinstance(reply[0], Moderated):
            return self._from_moderated(reply, texts)
        if self._heads:
            return self._from_heads(self._heads, reply, texts)
        if isinstance(reply, Decided):
            return self._from_decided(reply, texts)
        is_table = isinstance(reply, np.ndarray) and reply.dtype.kind == "f" and reply.ndim == 2
        if is_table and len(reply) == len(texts) and reply.shape[1] > 1:
            # This commonest form needs no look at each row.
            return self._from_numbers(self._numbers(reply), texts)
        rows = self._rows(reply, texts, labels_only=self._stated == "labels")
        if isinstance(rows, list):
            return self._from_named(rows, texts)
        if rows.shape[1] == 1 and self._are_labels(rows[:, 0]):
            self._normaliser.kind = "labels"
            return np.eye(self.width)[self._index.places(list(map(str, rows[:, 0].tolist())))]
        return self._from_numbers(self._numbers(rows), texts)

    def _read_words(self, replies: list[ChatReply], texts: list[str]) -> np.ndarray:
        assert self._words  # It exists whenever the answers are words.
        return self._words.read(replies, texts)

    def _is_output(self, name: str) -> bool:
        if self._heads:
            return name in self._heads.thresholds or (
                ALL in self._heads.thresholds and is_harm(name)
            )
        return name == self._settings.head or find_class(name, self._index.names) is not None

    def _require_order(self, rows: list[Placed]) -> None:
        """Raise an error if a server names its top score after another class than gadfly would."""
        if self._heads or self._settings.head is not None:
            return
        named: dict[int, str] = {}
        for row in rows:
            is_whole = isinstance(row.scores, list) and len(row.scores) == self.width
            is_name = isinstance(row.name, str) and not is_placeholder(row.name)
            at = find_class(str(row.name), self._labels) if is_name and is_whole else None
            if at is not None and row.scores.count(top := max(row.scores)) == 1:
                named[row.scores.index(top)] = self._labels[at]
        if wrong := [at for at, label in named.items() if self._labels[at] != label]:
            others = (label for label in self._labels if label not in named.values())
            order = [named.get(at) or next(others) for at in range(self.width)]
            raise InputError(
                f"The server calls its output {wrong[0]} {named[wrong[0]]!r}, which was taken for "
                f"{self._labels[wrong[0]]!r}. Give its order with {labels_flag(order)}."
            )

    def _from_moderated(self, rows: list[Moderated], texts: list[str]) -> np.ndarray:
        if self._heads:
            table = self._from_heads(self._heads, [row.scores for row in rows], texts)
        elif self._settings.head is not None:
            table = self._from_named([Named(None, row.scores) for row in rows], texts)
        elif self._own_scale:
            raise InputError(
                "A moderation service decides by its own flag. To decide by its scores, give "
                "their thresholds with --heads."
            )
        else:
            table = no_and_yes(row.probability for row in rows)
        self._raw = [{"flagged": row.flagged, "scores": row.scores} for row in rows]
        return table

    def _from_heads(self, heads: Heads, reply: Any, texts: list[str]) -> np.ndarray:
        """Decide by several outputs at once, and note each one's score for the journal."""
        rows = self._rows(reply, texts)
        names: Sequence[str] = self._target.labels
        if isinstance(rows, list):
            names = sorted(rows[0].by_name)
            if not names or any(sorted(row.by_name) != names for row in rows):
                raise Unreadable("has no score for each head", fix="--heads needs all of them.")
            rows = np.array([[row.by_name[name] for name in names] for row in rows])
        elif len(names) != rows.shape[1]:
            names = list(map(str, range(rows.shape[1])))
        if rows.dtype.kind not in "biuf" or np.isnan(table := rows.astype(float)).any():
            raise Unreadable("is not a table of numbers")
        table = self._normaliser.of_heads(table, heads)
        self._raw = [dict(zip(names, row, strict=True)) for row in table.tolist()]
        return no_and_yes(heads.probability(row, self._own_scale) for row in self._raw)

    def _are_labels(self, column: np.ndarray) -> bool:
        """Return whether a single column of answers holds labels, and not scores."""
        if self._own_scale and column.dtype.kind in "iuf":
            return False
        if self._normaliser.kind not in ("auto", "scores"):
            return self._normaliser.kind == "labels"
        if column.dtype.kind not in "iuf":
            return column.dtype.kind in "Ub"
        is_known = (
            self._index.numbering_for([str(value) for value in np.unique(column)]) is not None
        )
        if column.dtype.kind == "f":  # 0.0 and 1.0 may begin a run of probabilities.
            return is_known and (self.width > 2 or column.max() > 1)
        return is_known or column.min() >= 0

    def _from_decided(self, reply: Decided, texts: list[str]) -> np.ndarray:
        head, scores = self._settings.head, reply.scores.reshape(len(texts), -1)
        if reply.chosen is None and head is None:
            raise needs_head()
        if self._stated == "labels" and reply.chosen is not None:
            self._normaliser.kind, scores = (
                "probabilities",
                np.eye(len(self._target.labels))[reply.chosen],
            )
        elif self._normaliser.kind == "auto" and reply.chosen is not None:
            self._normaliser.kind = "probabilities" if add_up_to(1, scores) else "logits"
        table = self._from_numbers(scores, texts, is_multi_label=reply.chosen is None)
        if reply.chosen is None or head or self._settings.threshold or self._target.threshold:
            return table
        return leading(table, reply.chosen)

    def _from_named(self, rows: list[Named], texts: list[str]) -> np.ndarray:
        if any(row.in_order for row in rows):
            if len({len(row.in_order) for row in rows}) > 1:
                raise Unreadable("is not a table of numbers")
            table = self._from_numbers(np.array([row.in_order for row in rows]), texts)
        elif self._settings.head is not None:
            scores = np.array([[self._head_score(row)] for row in rows])
            return self._probabilities(scores, texts)
        elif self._is_one_output(rows) or self._is_lone_score(rows):
            return self._probabilities(np.array([[*row.by_name.values()] for row in rows]), texts)
        else:
            table = self._probabilities(self._table(rows), texts)
        if self._settings.head is not None or any(row.label is None for row in rows):
            return table
        return self._agreeing(table, rows)

    def _is_one_output(self, rows: list[Named]) -> bool:
        """Return whether the answers are the scores of a lone output that is called LABEL_0.

        They might instead name the likelier of two classes, but that never scores under a half.
        """
        if self.width != 2 or any(list(row.by_name) != ["LABEL_0"] for row in rows):
            if self._index.numbering == _ONE_OUTPUT:
                raise needs_head()
            return False
        if any(row.by_name["LABEL_0"] < 0.5 - COARSE_ROUNDING for row in rows):
            if not self._has_answered:
                self._index.numbering = _ONE_OUTPUT
            elif self._index.numbering != _ONE_OUTPUT and self._names <= {"LABEL_0"}:
                raise InputError(
                    "The model seems to have one output, but its first answers were read as the "
                    "likelier of two. Add --head LABEL_0 and choose a new --out."
                )
        return self._index.numbering == _ONE_OUTPUT

    def _is_lone_score(self, rows: list[Named]) -> bool:
        """Return whether each answer, as {"spam": 80}, scores only the class in --threshold."""
        if not (self._own_scale and self._normaliser.threshold and self.width == 2):
            return False
        names = {name for row in rows for name in row.by_name}
        is_lone = len(names) == 1 and all(row.label is None for row in rows)
        return is_lone and self._index.places(list(names)) == [self._normaliser.threshold[0]]

    def _table(self, rows: list[Named]) -> np.ndarray:
        """Return the named scores as a table, with a column for each class."""
        names = sorted({name for row in rows for name in row.by_name})
        places = dict(zip(names, self._index.places(names), strict=True))
        table = np.zeros((len(rows), self.width))
        for index, row in enumerate(rows):
            columns, scores = [places[name] for name in row.by_name], list(row.by_name.values())
            if len(set(columns)) < len(columns):
                raise Unreadable("has two scores for one class among", *row.by_name)
            if not columns:
                raise Unreadable("has no score for each class")
            if missing := self.width - len(columns):  # The other classes share the rest.
                table[index] = self._normaliser.rest(scores, missing)
            table[index, columns] = scores
        return table

    def _agreeing(self, table: np.ndarray, rows: list[Named]) -> np.ndarray:
        """Return the table, after checking that its scores agree with the model's own labels."""
        names = [row.label or "" for row in rows]
        chosen = np.array(self._index.places(names))
        self._names |= set(names)
        if self.width == 2 and len(self._names) == 1 and all(len(row.by_name) == 1 for row in rows):
            return table  # It may be the name of a lone output, and no decision.
        scores = Decision.parse(self._labels, self._settings.threshold).scores(table)
        behind = scores.max(axis=1) - scores[np.arange(len(rows)), chosen]
        if behind.max() > _NEAR_TIE:
            at = int(behind.argmax())
            raise InputError(
                f"The model answered {self._quoted(names[at])}, but its scores decide for "
                f"{self._labels[scores[at].argmax()]!r}. Return a score for each class in the "
                "order of --labels, give its cut-off with --threshold, or add --answers labels."
            )
        return table if self._settings.threshold else leading(table, chosen)

    def _head_score(self, row: Named) -> float:
        """Return the score of --head, which may be a number if the outputs keep their order."""
        names, scores = list(row.by_name), list(row.by_name.values())
        head = self._settings.head or ""
        if (at := find_class(head, names)) is not None:
            return scores[at]
        self._outputs = self._outputs or names
        may_be_sorted = row.is_list and scores == sorted(scores, reverse=True)
        is_fixed = names == self._outputs and not may_be_sorted and row.label is None
        if is_fixed and (at := place_of(head, len(names))) is not None:
            return scores[at]
        raise InputError(
            f"--head is {head!r}, but the model answered with {self._listed(names)}. "
            "Give --head an output's name, and have the model return that score for every text."
        )

    def _from_numbers(
        self, rows: np.ndarray, texts: list[str], is_multi_label: bool = False
    ) -> np.ndarray:
        """Return class probabilities from a table of numbers, or from its column of --head."""
        head, names = self._settings.head, self._target.labels
        if head is None or (self._own_scale and rows.shape[1] == 1):
            return self._probabilities(rows, texts)
        self._normaliser.settle(rows)
        if len(names) == 2 and rows.shape[1] == 1:  # One number stands for two classes.
            rows = np.hstack([0 * rows if self._normaliser.kind == "logits" else 1 - rows, rows])
        at = self._head_among(names or range(rows.shape[1]))
        score = rows[:, [at]]
        are_rivals = len(names) > 1 and not (is_multi_label or self._target.multi_label)
        if are_rivals and self._normaliser.kind == "logits" and not self._own_scale:
            # The head's probability is its share of a softmax, and not the sigmoid of its logit.
            others = np.logaddexp.reduce(np.delete(rows, at, axis=1), axis=1, keepdims=True)
            score = np.clip(score - others, -1e3, 1e3)
        return self._probabilities(score, texts)

    def _probabilities(self, rows: np.ndarray, texts: list[str]) -> np.ndarray:
        # Minus infinity is allowed, as it is the logarithm of a probability of zero.
        is_bad = (np.isnan(rows) | np.isposinf(rows)).any(axis=1) | np.isneginf(rows).all(axis=1)
        self._require_finite(is_bad, texts)
        return self._normaliser.probabilities(rows)
