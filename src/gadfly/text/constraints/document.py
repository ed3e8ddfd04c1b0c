"""One text under one set of constraints: which edits it admits, alone and together."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gadfly.text.constraints import meaning
from gadfly.text.constraints.limits import Constraints, Replacements
from gadfly.text.constraints.protected import Span, find_protected, split_numbers
from gadfly.text.language import grammar, spelling
from gadfly.text.language.encoder import default_encoder, unit, word_vector
from gadfly.text.language.words import find_words, lower_words, starts_sentence
from gadfly.text.transformations.edit import Candidate, Edit, Kind, apply_edits
from gadfly.text.transformations.operations import Transformations

_ALWAYS_ALLOWED_EDITS = 2
# Keeps rounding in the running sum from passing a text that a fresh encoding would fail.
_ROUNDING = 1e-5


class Document:
    def __init__(self, text: str, constraints: Constraints) -> None:
        self.text = text
        self.constraints = constraints
        self.limits = constraints.limits
        self.words = find_words(text)
        share = self.limits.edited_share
        self.most_edits = (
            len(self.words)
            if share is None
            else max(_ALWAYS_ALLOWED_EDITS, int(share * len(self.words) + _ROUNDING))
        )

    @cached_property
    def spans(self) -> list[Span]:
        """Links, addresses and the like, whether or not these limits protect them."""
        return find_protected(self.text, self.constraints.own_patterns)

    @cached_property
    def protected(self) -> list[Span]:
        if self.limits.protects_spans:
            names = self.constraints.find_names(self.text, self.words)
            return self.spans + names + split_numbers(self.text, self.words)
        # The user's own patterns hold under every profile.
        return [span for span in self.spans if span.kind == "pattern"]

    @cached_property
    def editable(self) -> dict[int, str]:
        """The words that no protected span covers or touches, by position."""
        covered = bytearray(len(self.text) + 2)
        for span in self.protected:
            covered[span.start : span.end + 2] = b"\1" * (span.end + 2 - span.start)
        return {
            position: word.text
            for position, word in enumerate(self.words)
            if 1 not in covered[word.start + 1 : word.end + 1]
        }

    def edit(self, position: int, replacement: str, operation: str, kind: Kind) -> Edit:
        word = self.words[position]
        return Edit(position, word.start, word.end, replacement, operation, kind)

    def edits_of(self, position: int, transformations: Transformations) -> list[Edit]:
        """The allowed edits of an editable word."""
        start, end, word = self.words[position]
        offered = self.constraints.replacements(word, transformations)
        rejected = self.rejected(position, offered)
        return [
            Edit(position, start, end, new, operation.name, operation.kind)
            for index, (new, operation) in enumerate(offered)
            if index not in rejected
        ]

    def rejected(self, position: int, offered: Replacements) -> list[int]:
        """The indices of a word's offers that do not suit its place."""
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
        offered = (
            (at, self.constraints.replacements(w, transformations))
            for at, w in self.editable.items()
        )
        return [
            at
            for at, offered in offered
            if len(offered) > len(offered.rewordings)
            or len(offered) > len(self.rejected(at, offered))
        ]

    def edits_by_word(self, transformations: Transformations) -> dict[int, list[Edit]]:
        """The allowed edits of every word that has any."""
        return {at: edits for at in self.editable if (edits := self.edits_of(at, transformations))}

    def allows(self, edit: Edit) -> bool:
        """Whether one edit is allowed, whoever made it."""
        return (
            edit.position in self.editable
            and self.words[edit.position][:2] == (edit.start, edit.end)
            and self.constraints.allows(self.editable[edit.position], edit.replacement, edit.kind)
            and self._suits_place(edit.position, edit.replacement, edit.kind)
        )

    def fits(self, candidate: Candidate) -> bool:
        """The quick limits on a set of allowed edits: their number, similarity and spelling."""
        limits = self.limits
        if not len({edit.position for edit in candidate}) == len(candidate) <= self.most_edits:
            return False
        least = limits.least_similarity
        if least is not None and self.similarity(candidate) < least + _ROUNDING:
            return False
        return limits.error_rate is None or self.spelling_rate(candidate) <= limits.error_rate

    def is_grammatical(self, candidate: Candidate) -> bool:
        """The slow limit, to be checked last."""
        most, rate = self.limits.new_grammar_errors, self.limits.error_rate
        return (most is None or self._adds_at_most(most, candidate)) and (
            rate is None or self.grammar_rate(candidate) <= rate
        )

    def admits(self, candidate: Candidate) -> bool:
        """Every limit. Only a candidate that passes can be a success."""
        return (
            bool(candidate)
            and all(map(self.allows, candidate))
            and self.fits(candidate)
            and self.is_grammatical(candidate)
        )

    @cached_property
    def vector(self) -> np.ndarray:
        return default_encoder().vector_sum(self.text)

    def vector_change(self, candidate: Candidate) -> np.ndarray:
        """No token spans a space, so only the pieces between spaces need encoding again."""
        change = np.zeros_like(self.vector)
        for old, new in self._changed_pieces(self._token_bounds, candidate):
            change += word_vector(new) - word_vector(old)
        return change

    def vector_changes(self, edits: Sequence[Edit]) -> np.ndarray:
        """What each edit alone adds to the text's vector, [edits, dimensions]."""
        pieces = [next(self._changed_pieces(self._token_bounds, (edit,))) for edit in edits]
        old, new = (np.array(list(map(word_vector, side))) for side in zip(*pieces, strict=True))
        return new - old

    @cached_property
    def direction(self) -> np.ndarray:
        return unit(self.vector)

    def similarity(self, candidate: Candidate) -> float:
        return float(self.direction @ unit(self.vector + self.vector_change(candidate)))

    def spelling_rate(self, candidate: Candidate) -> float:
        """Misspelt words in the edited text, for each word of the original."""
        errors = self._spelling_errors
        for edit in candidate:
            errors -= spelling.is_misspelt(self.words[edit.position].text)
            errors += sum(map(spelling.is_misspelt, lower_words(edit.replacement)))
        return errors / max(len(self.words), 1)

    def new_grammar_errors(self, candidate: Candidate) -> int:
        changed = self._changed_pieces(self._sentence_bounds, candidate)
        return sum(
            max(errors - grammar.count_errors(old), 0)
            for old, new in changed
            if (errors := grammar.count_errors(new))
        )

    def grammar_rate(self, candidate: Candidate) -> float:
        """Grammar errors in the edited text, for each word of the original."""
        bounds = self._sentence_bounds
        sentences = Counter(self.text[start:end] for start, end in pairwise(bounds))
        for old, new in self._changed_pieces(bounds, candidate):
            sentences[old] -= 1
            sentences[new] += 1
        errors = sum(map(grammar.count_errors, sentences.elements()))
        return errors / max(len(self.words), 1)

    def _adds_at_most(self, errors: int, candidate: Candidate) -> bool:
        """If the edited sentences hold no more in all, their originals need no check."""
        changed = self._changed_pieces(self._sentence_bounds, candidate)
        in_all = sum(grammar.count_errors(new) for _, new in changed)
        return in_all <= errors or self.new_grammar_errors(candidate) <= errors

    def _suits_place(self, position: int, replacement: str, kind: Kind) -> bool:
        if kind is Kind.TYPO or not self.limits.guards_meaning:
            return True
        word = self.words[position].text
        return meaning.suits_place(word, replacement, kind, self._neighbours(position))

    def _neighbours(self, position: int) -> meaning.Neighbours:
        word = self.words[position]
        return meaning.Neighbours(
            before=self._neighbour(position, position - 1),
            after=self._neighbour(position, position + 1),
            starts_sentence=starts_sentence(self.text, self.words, position),
            in_compound=not {"-", "/", "_"}.isdisjoint(
                self.text[max(word.start - 1, 0) : word.end + 1]
            ),
        )

    def _neighbour(self, position: int, other: int) -> str:
        if not 0 <= other < len(self.words):
            return ""
        left, right = sorted((position, other))
        adjacent = self.text[self.words[left].end : self.words[right].start] == " "
        return self.words[other].text.lower().replace("’", "'") if adjacent else ""

    def _changed_pieces(self, bounds: list[int], candidate: Candidate) -> Iterator[tuple[str, str]]:
        """Each piece that holds an edit, before and after."""
        by_piece = defaultdict(list)
        for edit in candidate:
            by_piece[bisect_right(bounds, edit.start)].append(edit)
        text = self.text
        for piece, edits in by_piece.items():
            start, end = bounds[piece - 1], bounds[piece]
            if len(edits) > 1:
                yield text[start:end], apply_edits(text, edits, start, end)
            else:  # The usual case, and worth a short cut.
                [edit] = edits
                yield (
                    text[start:end],
                    text[start : edit.start] + edit.replacement + text[edit.end : end],
                )

    @cached_property
    def _token_bounds(self) -> list[int]:
        # The encoder puts the first space of each run back by itself.
        gaps = re.finditer(r"(?<=[^ ]) ", self.text)
        return [0, *(offset for gap in gaps for offset in gap.span()), len(self.text)]

    @cached_property
    def _sentence_bounds(self) -> list[int]:
        return grammar.sentence_bounds(self.text)

    @cached_property
    def _spelling_errors(self) -> int:
        return sum(spelling.is_misspelt(word.text) for word in self.words)
