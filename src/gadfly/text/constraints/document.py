"""Apply a run's constraints to one text, to find which edits it admits alone and together."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from gadfly.text.constraints import meaning
from gadfly.text.constraints.candidates import are_apart
from gadfly.text.constraints.limits import Constraints, Replacements
from gadfly.text.constraints.measures import MeasuredText
from gadfly.text.constraints.protected import Span, split_numbers
from gadfly.text.language.words import is_unspaced, starts_sentence
from gadfly.text.transformations.edit import (
    ADDED,
    AFTER,
    BEFORE,
    OF_WHOLE_TEXTS,
    SMALL,
    WHOLE,
    Candidate,
    Edit,
    Kind,
)
from gadfly.text.transformations.operations import Operation, Scope, Transformations

_PLACES = {Scope.BEFORE: BEFORE, Scope.AFTER: AFTER, Scope.WHOLE: WHOLE}
# A rewrite's author vouches for its wording, but a text whose link is broken no longer works.
_KEPT_BY_REWRITES = ("link", "email", "ip", "mention", "phone", "pattern")
_OF_WHOLE_WORDS = ("name", "number", "negation")


class Document(MeasuredText):
    def __init__(self, text: str, constraints: Constraints) -> None:
        self.constraints = constraints = constraints.for_text(text)
        super().__init__(text, constraints.language)
        self.limits = constraints.limits
        self.most_edits = self.limits.most_edits(len(self.words))
        """The most small edits that the limits allow in this text."""

    @cached_property
    def spans(self) -> list[Span]:
        """The links, addresses and the like, whether or not these limits protect them."""
        return self.constraints.find_spans(self.text)

    @cached_property
    def protected(self) -> list[Span]:
        if self.limits.protects_spans:
            names = self.constraints.find_names(self.text, self.words)
            numbers = split_numbers(self.text, self.words) + self.constraints.find_numbers(
                self.words
            )
            return self.spans + names + numbers
        # The user's own patterns hold under every profile.
        return [span for span in self.spans if span.kind == "pattern"]

    @cached_property
    def editable(self) -> dict[int, str]:
        """The words that no protected span covers or touches, by position."""
        covered, spans = bytearray(len(self.text) + 2), self.protected
        if self.limits.guards_meaning:
            spans = spans + self.constraints.find_negations(self.text, self.words)
        all_touch = is_unspaced(self.text)
        for start, end, kind in spans:
            inset = all_touch and kind in _OF_WHOLE_WORDS
            covered[start + inset : end + 2 - inset] = b"\1" * (end + 2 - start - 2 * inset)
        return {
            position: word.text
            for position, word in enumerate(self.words)
            if 1 not in covered[word.start + 1 : word.end + 1]
        }

    def edit(self, position: int, replacement: str, operation: str, kind: Kind) -> Edit:
        word = self.words[position]
        return Edit(position, word.start, word.end, replacement, operation, kind)

    def edits_of(self, position: int, transformations: Transformations) -> list[Edit]:
        """Return the allowed edits of one editable word by itself."""
        start, end, word = self.words[position]
        offered = self.constraints.replacements(word, transformations)
        rejected = self.rejected(position, offered)
        return [
            Edit(position, start, end, new, operation.name, operation.kind)
            for index, (new, operation) in enumerate(offered)
            if index not in rejected
        ]

    def edits_by(self, operation: Operation, position: int = 0) -> Iterator[Edit]:
        """Yield one operation's allowed edits at a word, or else of the whole text."""
        position = _PLACES.get(operation.scope, position)
        if span := self._span(position, operation.is_of_pairs):
            written = self.text[slice(*span)] if position >= 0 else self.text
            for new in dict.fromkeys(operation.offers(written, self.language)):
                if self.allows(edit := Edit(position, *span, new, operation.name, operation.kind)):
                    yield edit

    def edits_by_place(self, transformations: Transformations) -> dict[int, list[Edit]]:
        """Return the allowed edits that belong to no word, such as padding, by their position."""
        found: dict[int, list[Edit]] = {}
        for operation in transformations.large:
            for edit in () if operation.is_of_words else self.edits_by(operation):
                if self.fits((edit,)):
                    found.setdefault(edit.position, []).append(edit)
        return found

    def large_edits_of(self, position: int, transformations: Transformations) -> list[Edit]:
        """Return the allowed disguises that start at a word."""
        return [
            edit
            for operation in transformations.large
            if operation.is_of_words
            for edit in islice(self.edits_by(operation, position), transformations.replacements)
        ]

    def rejected(self, position: int, offered: Replacements) -> list[int]:
        """Return the indices of the offered replacements that do not suit the word's neighbours."""
        if not offered.rewordings or not self.limits.guards_meaning:
            return []
        neighbours, word = self._neighbours(position), offered.word
        return [
            at
            for at in offered.rewordings
            if not meaning.suits_place(
                word, offered.replacements[at], offered.operations[at].kind, neighbours
            )
        ]

    def positions_with_edits(self, transformations: Transformations) -> list[int]:
        def has_edit(at: int) -> bool:
            disguises = (self.edits_by(op, at) for op in transformations.large if op.is_of_words)
            if any(map(any, disguises)):
                return True
            offered = self.constraints.replacements(self.editable[at], transformations.small)
            return len(offered) > len(offered.rewordings) or len(offered) > len(
                self.rejected(at, offered)
            )

        return list(filter(has_edit, self.editable))

    def first_edit(self, transformations: Transformations) -> Edit | None:
        """Return an edit by one of these operations that the limits admit by itself, if any."""
        edits = (
            edit
            for operation in transformations.operations
            for position in (self.editable if operation.is_of_words else [0])
            for edit in islice(self.edits_by(operation, position), transformations.replacements)
        )
        return next((e for e in edits if self.fits((e,)) and self.is_grammatical((e,))), None)

    def edits_by_word(self, transformations: Transformations) -> dict[int, list[Edit]]:
        """Return the allowed edits of every word that has any, by the word's position."""
        return {at: edits for at in self.editable if (edits := self.edits_of(at, transformations))}

    def allows(self, edit: Edit) -> bool:
        """Return whether one edit is allowed, whichever attack made it."""
        old = self.text[edit.start : edit.end]
        if self._span(edit.position, " " in old and edit.kind not in SMALL) != edit[1:3]:
            return False
        if edit.position == WHOLE:
            kept = self.kept_by_paraphrases if edit.kind is Kind.PARAPHRASE else self._working_parts
            is_new = edit.kind in OF_WHOLE_TEXTS and edit.replacement != old
            return is_new and all(part in edit.replacement for part in kept)
        if edit.position < 0 or edit.kind in ADDED or edit.kind in OF_WHOLE_TEXTS:
            return edit.position < 0 and edit.kind in ADDED
        return self.constraints.allows(old, edit.replacement, edit.kind) and self._suits_place(
            edit.position, edit.replacement, edit.kind
        )

    def fits(self, candidate: Candidate) -> bool:
        """Return whether a set of allowed edits meets the quick limits, such as on similarity."""
        return are_apart(candidate) and all(holds(self, candidate) for holds in self.limits.quick)

    def is_grammatical(self, candidate: Candidate) -> bool:
        """Return whether a set of edits meets the limits that are slow to check, as on grammar."""
        return all(holds(self, candidate) for holds in self.limits.slow)

    def admits(self, candidate: Candidate) -> bool:
        """Return whether a set of edits meets every limit, as a success must."""
        return (
            bool(candidate)
            and all(map(self.allows, candidate))
            and self.fits(candidate)
            and self.is_grammatical(candidate)
        )

    def _span(self, position: int, is_pair: bool) -> tuple[int, int] | None:
        """Return the offsets that an edit at this position covers, or None if none may be there."""
        if position < 0:
            end = len(self.text)
            return {BEFORE: (0, 0), AFTER: (end, end), WHOLE: (0, end)}.get(position)
        if position not in self.editable or (is_pair and position + 1 not in self.editable):
            return None
        first, last = self.words[position], self.words[position + is_pair]
        is_whole = not is_pair or self.text[first.end : last.start] == " "
        return (first.start, last.end) if is_whole else None

    @cached_property
    def kept_by_paraphrases(self) -> list[str]:
        """The parts that a rewording must keep, which are protected or hold a digit."""
        spans = [span[:2] for span in self.protected]
        if self.limits.protects_spans:
            spans += [word[:2] for word in self.words if any(map(str.isdigit, word.text))]
        widest: list[tuple[int, int]] = []
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not widest or end > widest[-1][1]:
                widest.append((start, end))
        return list(dict.fromkeys(self.text[start:end] for start, end in widest))

    @cached_property
    def _working_parts(self) -> list[str]:
        kept = (span for span in self.protected if span.kind in _KEPT_BY_REWRITES)
        return [self.text[span.start : span.end] for span in kept]

    def _suits_place(self, position: int, replacement: str, kind: Kind) -> bool:
        if kind not in meaning.REWORDINGS or not self.limits.guards_meaning:
            return True
        word = self.words[position].text
        return meaning.suits_place(word, replacement, kind, self._neighbours(position))

    def _neighbours(self, position: int) -> meaning.Neighbours:
        word = self.words[position]
        return meaning.Neighbours(
            before=self._neighbour(position, position - 1),
            after=self._neighbour(position, position + 1),
            starts_sentence=starts_sentence(self.text, self.words, position),
            in_compound=not {"-", "/", "_", "#"}.isdisjoint(
                self.text[max(word.start - 1, 0) : word.end + 1]
            ),
        )

    def _neighbour(self, position: int, other: int) -> str:
        if not 0 <= other < len(self.words):
            return ""
        left, right = sorted((position, other))
        adjacent = self.text[self.words[left].end : self.words[right].start] == " "
        return self.words[other].text.lower().replace("’", "'") if adjacent else ""
