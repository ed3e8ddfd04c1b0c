"""Call a model, and turn its answers into class probabilities as it means them, or refuse them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gadfly.errors import InputError, TargetError
from gadfly.io.user_code import blamed
from gadfly.schema.text_settings import ModelSettings
from gadfly.text.data.corpus import Pair, as_one_text
from gadfly.text.targets.chat import ChatReply
from gadfly.text.targets.chat_replies import ReplyReader
from gadfly.text.targets.classes import (
    find_class,
    find_class_or_number,
    is_harm,
    is_number,
    is_placeholder,
    place_of,
)
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.heads import ALL, Heads, Moderated
from gadfly.text.targets.log_probabilities import class_probabilities
from gadfly.text.targets.replies import Named, Unreadable, as_rows, read_rows
from gadfly.text.targets.target import Decided, Target

_ROUNDING = 1e-4
# How far two decimals, or half precision, can move one probability.
_COARSE_ROUNDING = 0.006
_NEAR_TIE = 0.05  # In log-odds.
_OVERSHOOT = 0.25  # Of a regression on labels of 0 and 1.
_RULE = "It should return probabilities, logits or a label for each text."
_BY_NAME, _BY_PLACE, _ONE_OUTPUT = "by name", "by place", "one output"
_OF_BARE_LABELS = {"labels": f"labels, {_BY_NAME}", "class numbers": f"labels, {_BY_PLACE}"}


class AnswerParser:
    """The first answers settle how all are read. A later one that does not fit is refused."""

    def __init__(self, target: Target, labels: Sequence[str], settings: ModelSettings) -> None:
        self.classes = len(labels)
        self.batch_size = (settings.batch_size or target.batch_size or 256) * target.batches_at_once
        self._target, self._labels, self._settings = target, tuple(labels), settings
        is_stated = settings.answers != "auto" and target.answers != "words"
        self._stated = settings.answers if is_stated else target.answers
        self._scale: str = self._stated
        """One small logit looks just like a probability."""
        self._numbering: str | None = None
        """With the classes 1 and 2, an answer of 1 may be a name or a place."""
        self._names: set[str] = set()
        self._outputs: list[str] | None = None
        self._has_answered = False
        self._heads = Heads(settings.heads) if settings.heads else None
        self._reader = None
        if self._stated == "words":
            self._reader = ReplyReader(labels, settings.synonym, settings.caught_class)
        self._fails_closed = False
        self.jitters = target.jitters or self._reader is not None
        self.usage = target.usage
        self.raw: list[Any] = []
        """The last batch's answers in words or heads, as they came."""

    @property
    def kind(self) -> str:
        """What has been settled, for a resumed run to set again."""
        kind = ", ".join(filter(None, (self._scale, self._numbering)))
        return next((short for short, full in _OF_BARE_LABELS.items() if full == kind), kind)

    @kind.setter
    def kind(self, kind: str) -> None:
        self._scale, _, numbering = _OF_BARE_LABELS.get(kind, kind).partition(", ")
        self._numbering, self._has_answered = numbering or None, True

    def __call__(self, texts: list[str]) -> np.ndarray:
        """[texts, classes]."""
        tables = []
        for start in range(0, len(texts), self.batch_size):
            batch = texts[start : start + self.batch_size]
            try:
                tables.append(self._read(self._ask(batch), batch))
            except Unreadable as error:
                cause = f"{error} {self._listed(error.fields)}".strip()
                raise TargetError(f"The model's answer {cause}. {error.fix or _RULE}") from None
            self._has_answered = True
        return np.concatenate(tables)

    def failing_closed(self) -> "AnswerParser":
        """For a defence, which has to decide: a text whose reply names no class is caught."""
        self._fails_closed = True
        return self

    def _ask(self, texts: list[str]) -> Any:
        saved, unready = "Its answers so far are saved.", "Check that it runs on a list of strings."
        sent: list[Any] = list(texts)
        if not self._target.takes_pairs:
            sent = list(map(as_one_text, texts))
        elif not self._target.usage:  # An address needs to know which side is attacked.
            sent = [text.sides if isinstance(text, Pair) else text for text in texts]
        with blamed("The model", saved if self._has_answered else unready):
            reply = self._target.predict(sent)
            return list(reply) if hasattr(reply, "__next__") else reply

    def _read(self, reply: Any, texts: list[str]) -> np.ndarray:
        if self._reader:
            return self._from_words(self._reader, _each(reply, texts), texts)
        if isinstance(reply, list) and reply and isinstance(reply[0], Moderated):
            return self._from_moderated(reply, texts)
        if self._heads:
            self.raw = self._by_head(reply, texts)
            return _no_and_yes(map(self._heads.probability, self.raw))
        if isinstance(reply, Decided):
            return self._from_decided(reply, texts)
        is_table = isinstance(reply, np.ndarray) and reply.dtype.kind == "f" and reply.ndim == 2
        if is_table and len(reply) == len(texts) and reply.shape[1] > 1:  # No row needs a look.
            return self._from_numbers(reply.astype(np.float64), texts)
        rows = _each(self._without_frame(reply), texts)
        read = read_rows(rows, self._is_output, self._stated == "labels")
        if isinstance(read, list):
            return self._from_named(read, texts)
        if read.shape[1] == 1 and self._are_labels(read[:, 0]):
            self._scale = "labels"
            return np.eye(self.classes)[self._places(list(map(str, read[:, 0].tolist())))]
        try:
            numbers = read.astype(np.float64)
        except (TypeError, ValueError):
            raise Unreadable("is not a table of numbers") from None
        return self._from_numbers(numbers, texts)

    def _from_words(self, reader: ReplyReader, rows: list[Any], texts: list[str]) -> np.ndarray:
        replies = list(map(ChatReply.of, rows))
        if self._settings.answers == "labels":
            replies = [replace(reply, tokens=()) for reply in replies]
        written = list(map(reader.read, replies, texts))
        table = np.array(
            [class_probabilities(*own, self._labels) for own in zip(replies, written, strict=True)]
        )
        self.raw = [
            {"reply": self._target.without_secrets(reply.text)}
            | ({} if row.any() else {"refusal": reader.is_refusal(reply)})
            for reply, row in zip(replies, table, strict=True)
        ]
        if self._fails_closed and (unread := ~table.any(axis=1)).any():
            if reader.harmful is None:
                raise Unreadable(
                    "names no class:",
                    replies[unread.argmax()].text,
                    fix="Add --harmful CLASS to catch such texts.",
                )
            table[unread, reader.harmful] = 1
        if self._settings.threshold:
            return table
        # A sampled reply may not be the likeliest, and it is what a service acts on.
        likeliest = table.argmax(axis=1)
        return _leading(
            table, np.array([own.label if own else likeliest[at] for at, own in enumerate(written)])
        )

    def _from_moderated(self, rows: list[Moderated], texts: list[str]) -> np.ndarray:
        self.raw = [{"flagged": row.flagged, "scores": row.scores} for row in rows]
        if self._settings.head is not None:
            return self._from_named([Named(None, row.scores) for row in rows], texts)
        heads = self._heads
        return _no_and_yes(
            heads.probability(row.scores) if heads else row.probability for row in rows
        )

    def _by_head(self, reply: Any, texts: list[str]) -> list[dict[str, float]]:
        """Each output's probability, by its name or number."""
        reply = reply.scores.reshape(len(texts), -1) if isinstance(reply, Decided) else reply
        rows = read_rows(_each(self._without_frame(reply), texts), self._is_output, False)
        if isinstance(rows, list):
            names = sorted(rows[0].by_name)
            if not names or any(sorted(row.by_name) != names for row in rows):
                raise Unreadable("has no score for each head", fix="--heads needs all of them.")
            rows = np.array([[row.by_name[name] for name in names] for row in rows])
        else:
            own = self._target.labels
            names = list(own) if len(own) == rows.shape[1] else list(map(str, range(rows.shape[1])))
        if rows.dtype.kind not in "biuf" or np.isnan(table := rows.astype(float)).any():
            raise Unreadable("is not a table of numbers")
        self._settle_scale(table)
        if self._scale == "logits":
            from scipy.special import expit, softmax  # Slow to import.

            are_rivals = len(self._target.labels) > 1 and not self._target.multi_label
            table = softmax(table, axis=1) if are_rivals else expit(table)
        elif not _in_range(table := table / 100 if self._scale == "percentages" else table):
            raise self._not_probabilities()
        return [dict(zip(names, row, strict=True)) for row in table.tolist()]

    def _without_frame(self, reply: Any) -> Any:
        """A data frame's columns are read by their names, unless those say nothing."""
        if not hasattr(reply, "columns"):
            return reply.to_numpy() if hasattr(reply, "to_numpy") else reply
        names, table = list(reply.columns), reply.to_numpy()
        is_named = names != list(range(len(names))) and all(map(self._is_output, map(str, names)))
        has_head = self._settings.head in names or (self._heads and isinstance(names[0], str))
        if is_named or "label" in names or has_head:
            return {name: reply[name].to_list() for name in names}
        return table

    def _is_output(self, name: str) -> bool:
        if self._heads:
            return name in self._heads.thresholds or (
                ALL in self._heads.thresholds and is_harm(name)
            )
        return name == self._settings.head or find_class(name, self._own) is not None

    @property
    def _own(self) -> Sequence[str]:
        return self._target.labels if len(self._target.labels) > 1 else self._labels

    def _are_labels(self, column: np.ndarray) -> bool:
        if self._scale != "auto":
            return self._scale == "labels"
        if column.dtype.kind not in "iuf":
            return column.dtype.kind in "Ub"
        is_known = self._reading([str(value) for value in np.unique(column)]) is not None
        if column.dtype.kind == "f":  # 0.0 and 1.0 may begin a run of probabilities.
            return is_known and (self.classes > 2 or column.max() > 1)
        return is_known or column.min() >= 0

    def _places(self, names: list[str]) -> list[int]:
        distinct = sorted(set(names))
        numbering = self._reading(distinct)
        if numbering is None:
            unknown = [name for name in distinct if self._reading([name]) is None] or distinct[-1:]
            raise TargetError(
                f"The model answered {self._quoted(unknown[0])}, which is none of "
                f"{', '.join(self._labels)}. Have it answer with those, name any others with "
                "--labels, choose one output with --head, or say what it returns with "
                "--answers: words reads a language model's replies."
            )
        places = {name: self._place(name, numbering) or 0 for name in distinct}
        if any(is_number(name) or name in ("False", "True") for name in distinct):
            self._numbering = numbering
        return [places[name] for name in names]

    def _reading(self, names: list[str]) -> str | None:
        """One way to read all the names, so that no two of them become one class."""
        are_places = any(map(is_placeholder, names)) and not any(map(is_placeholder, self._own))
        ways = [_BY_PLACE, _BY_NAME] if are_places else [_BY_NAME, _BY_PLACE]
        for way in [self._numbering] if self._numbering else ways:
            if all(self._place(name, way) is not None for name in names):
                return way
        return None

    def _place(self, name: str, numbering: str) -> int | None:
        if name in ("False", "True") and find_class(name, self._own) is None:
            name = str(int(name == "True"))
        if is_number(name) and (numbering == _BY_PLACE or not any(map(is_number, self._own))):
            return place_of(name, self.classes)
        return find_class(name, self._own)

    def _from_decided(self, reply: Decided, texts: list[str]) -> np.ndarray:
        head, scores = self._settings.head, reply.scores.reshape(len(texts), -1)
        if reply.chosen is None and head is None:
            raise self._needs_head()
        if self._stated == "labels" and reply.chosen is not None:
            self._scale, scores = "probabilities", np.eye(len(self._target.labels))[reply.chosen]
        elif self._scale == "auto" and reply.chosen is not None:
            self._scale = "probabilities" if _add_up_to(1, scores) else "logits"
        table = self._from_numbers(scores, texts, is_multi_label=reply.chosen is None)
        if reply.chosen is None or head or self._settings.threshold or self._target.threshold:
            return table
        return _leading(table, reply.chosen)

    def _from_named(self, rows: list[Named], texts: list[str]) -> np.ndarray:
        if any(row.in_order for row in rows):
            if len({len(row.in_order) for row in rows}) > 1:
                raise Unreadable("is not a table of numbers")
            table = self._from_numbers(np.array([row.in_order for row in rows]), texts)
        elif self._settings.head is not None:
            scores = np.array([[self._head_score(row)] for row in rows])
            return self._probabilities(scores, texts)
        elif self._is_one_output(rows):
            return self._probabilities(np.array([[*row.by_name.values()] for row in rows]), texts)
        else:
            table = self._probabilities(self._table(rows), texts)
        if self._settings.head is not None or any(row.label is None for row in rows):
            return table
        return self._agreeing(table, rows)

    def _is_one_output(self, rows: list[Named]) -> bool:
        """A pipeline calls a lone output LABEL_0. The likelier of two never scores under a half."""
        if self.classes != 2 or any(list(row.by_name) != ["LABEL_0"] for row in rows):
            if self._numbering == _ONE_OUTPUT:
                raise self._needs_head()
            return False
        if any(row.by_name["LABEL_0"] < 0.5 - _COARSE_ROUNDING for row in rows):
            if not self._has_answered:
                self._numbering = _ONE_OUTPUT
            elif self._numbering != _ONE_OUTPUT and self._names <= {"LABEL_0"}:
                raise InputError(
                    "The model seems to have one output, but its first answers were read as the "
                    "likelier of two. Add --head LABEL_0 and choose a new --out."
                )
        return self._numbering == _ONE_OUTPUT

    def _table(self, rows: list[Named]) -> np.ndarray:
        names = sorted({name for row in rows for name in row.by_name})
        places = dict(zip(names, self._places(names), strict=True))
        table = np.zeros((len(rows), self.classes))
        for index, row in enumerate(rows):
            columns, scores = [places[name] for name in row.by_name], list(row.by_name.values())
            if len(set(columns)) < len(columns):
                raise Unreadable("has two scores for one class among", *row.by_name)
            if not columns:
                raise Unreadable("has no score for each class")
            if missing := self.classes - len(columns):  # The other classes share the rest.
                if self._scale != "logits" and not _in_range(np.nan_to_num(scores)):
                    raise self._not_probabilities()
                table[index] = 0 if self._scale == "logits" else max(1 - sum(scores), 0) / missing
            table[index, columns] = scores
        return table

    def _agreeing(self, table: np.ndarray, rows: list[Named]) -> np.ndarray:
        """Scores that decide otherwise than the model's own label are being misread."""
        names = [row.label or "" for row in rows]
        chosen = np.array(self._places(names))
        self._names |= set(names)
        if (
            self.classes == 2
            and len(self._names) == 1
            and all(len(row.by_name) == 1 for row in rows)
        ):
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
        return table if self._settings.threshold else _leading(table, chosen)

    def _head_score(self, row: Named) -> float:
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
        head, names = self._settings.head, self._target.labels
        if head is None:
            return self._probabilities(rows, texts)
        self._settle_scale(rows)
        if len(names) == 2 and rows.shape[1] == 1:  # One number for two classes.
            rows = np.hstack([0 * rows if self._scale == "logits" else 1 - rows, rows])
        outputs = names or [str(at) for at in range(rows.shape[1])]
        if (at := find_class_or_number(head, outputs)) is None:
            raise InputError(f"--head is {head!r}. The model's are {', '.join(outputs)}.")
        score = rows[:, [at]]
        are_rivals = len(names) > 1 and not (is_multi_label or self._target.multi_label)
        if are_rivals and self._scale == "logits":
            from scipy.special import logsumexp  # Slow to import.

            # Its share of a softmax, not a sigmoid of its logit.
            others = logsumexp(np.delete(rows, at, axis=1), axis=1, keepdims=True)
            score = np.clip(score - others, -1e3, 1e3)
        return self._probabilities(score, texts)

    def _settle_scale(self, rows: np.ndarray) -> None:
        if self._scale in ("auto", "labels"):
            is_percent = rows.shape[1] > 1 and _add_up_to(100, rows)
            unbounded = "percentages" if is_percent else "logits"
            self._scale = "probabilities" if _in_range(rows) else unbounded

    def _probabilities(self, rows: np.ndarray, texts: list[str]) -> np.ndarray:
        """From a number for each class, or one for the second of two."""
        # Minus infinity is the logarithm of a probability of zero.
        if (bad := (np.isnan(rows) | np.isposinf(rows)).any(1) | np.isneginf(rows).all(1)).any():
            text = texts[int(bad.argmax())]
            raise TargetError(f"The model returned NaN or infinity for {text[:60]!r}. {_RULE}")
        is_one_column = rows.shape[1] == 1 and self.classes == 2
        if rows.shape[1] != self.classes and not is_one_column:
            raise TargetError(
                f"The model returned {rows.shape[1]} numbers a text, for {self.classes} classes. "
                "Name its classes, in order, with --labels, or choose one output with --head."
            )
        self._settle_scale(rows)
        if self._scale == "logits":
            from scipy.special import expit, softmax  # Slow to import.

            return expit(np.hstack([-rows, rows])) if is_one_column else softmax(rows, axis=1)
        rows = rows / 100 if self._scale == "percentages" else rows
        if self._target.regression and not _in_range(rows, _OVERSHOOT):
            farthest = rows.flat[abs(rows - 0.5).argmax()]
            raise InputError(
                f"The model is a regression, and its score of {farthest:.3g} lies far outside 0 "
                "to 1. If it decides at 0, add --answers logits and choose a new --out. "
                "Otherwise scale it in a function."
            )
        if not (self._target.regression or _in_range(rows)):
            raise self._not_probabilities()
        rows = np.clip(np.hstack([1 - rows, rows]) if is_one_column else rows, 0, 1)
        if _add_up_to(1, rows):
            totals = rows.sum(axis=1, keepdims=True)
            return np.where(np.abs(totals - 1) > _ROUNDING, rows / totals, rows)
        if self._stated != "probabilities":
            raise self._needs_head()
        return rows

    def _needs_head(self) -> InputError:
        return InputError(
            "The model's scores do not add up to 1, so it seems to score each output on its own. "
            "Choose the one that the labels are about with --head, or several with --heads. If the "
            "highest score decides, add --answers probabilities or --answers logits."
        )

    def _not_probabilities(self) -> TargetError:
        return TargetError(
            "The model's answers were read as probabilities, but one is not from 0 to 1. "
            "If they are logits, add --answers logits and choose a new --out."
        )

    def _quoted(self, words: str) -> str:
        return repr(self._target.without_secrets(words)[:60])

    def _listed(self, names: Sequence[str]) -> str:
        return ", ".join(map(self._quoted, names[:12]))


def _each(reply: Any, texts: list[str]) -> list[Any]:
    if len(rows := as_rows(reply, len(texts))) != len(texts):
        raise TargetError(f"The model returned {len(rows)} rows for {len(texts)} texts. {_RULE}")
    return rows


def _no_and_yes(probabilities: Iterable[float]) -> np.ndarray:
    return np.array([(1 - yes, yes) for yes in probabilities])


def _in_range(rows: np.ndarray, slack: float = _ROUNDING) -> bool:
    return bool(rows.min() >= -slack and rows.max() <= 1 + slack)


def _add_up_to(total: float, rows: np.ndarray) -> bool:
    slack = min(_COARSE_ROUNDING * rows.shape[1], 0.1)
    return _in_range(rows / total) and bool(np.abs(rows.sum(axis=1) / total - 1).max() <= slack)


def _leading(table: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Where another class scores higher than the one chosen, that is lifted just above it."""
    wrong = np.flatnonzero(table.argmax(axis=1) != chosen)
    table[wrong, chosen[wrong]] = table[wrong].max(axis=1) + 1e-6
    table[wrong] /= table[wrong].sum(axis=1, keepdims=True)
    return table
